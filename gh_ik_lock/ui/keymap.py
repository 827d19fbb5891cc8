"""Shortcuts. They are free in Blender's default and Industry Compatible keymaps."""

from typing import Any

from ..blender import scenes

#: Keymap, operator, and key and modifiers.
SHORTCUTS = (
    ("Pose", "gh_ik_lock.hold", "L", "ctrl shift"),
    ("Pose", "gh_ik_lock.release", "L", "ctrl alt"),
    ("Pose", "gh_ik_lock.lock", "L", "shift alt"),
    ("Pose", "gh_ik_lock.bake_bones", "K", "shift alt"),
    ("Object Mode", "gh_ik_lock.bake_empties", "K", "shift alt"),
)
#: Keymap, its editor, operator, event, value and option. Each passes on what is not meant for it.
GESTURES = (
    ("Pose", "EMPTY", "gh_ik_lock.move_point", "G", "PRESS", "on_selected"),
    *(
        (name, editor, "gh_ik_lock.retime_lock", event, value, "by_mouse")
        for name, editor in (("Dopesheet", "DOPESHEET_EDITOR"), ("3D View", "VIEW_3D"))
        for event, value in (("LEFTMOUSE", "PRESS"), ("MOUSEMOVE", "ANY"))
    ),
    # With right-click select, this one scrubs before the Dope Sheet's own is asked.
    ("Animation", "EMPTY", "gh_ik_lock.retime_lock", "LEFTMOUSE", "PRESS", "by_mouse"),
)
CLASSES = ()


def draw(layout: Any, context: Any) -> None:
    """The user's own copies of the shortcuts, which are the ones that Blender saves."""
    for name, operator, *_ in SHORTCUTS:
        keymap = context.window_manager.keyconfigs.user.keymaps.get(name)
        for item in keymap.keymap_items if keymap else ():
            if item.idname == operator:
                row = layout.row()
                row.prop(item, "active", text=item.name)
                row.prop(item, "type", text="", full_event=True)


def register() -> None:
    configuration = scenes.context().window_manager.keyconfigs.addon
    for name, operator, key, modifiers in SHORTCUTS if configuration else ():
        keymap = configuration.keymaps.new(name=name)
        keymap.keymap_items.new(operator, key, "PRESS", **dict.fromkeys(modifiers.split(), True))
    for name, editor, operator, event, value, option in GESTURES if configuration else ():
        keymap = configuration.keymaps.new(name=name, space_type=editor)
        setattr(keymap.keymap_items.new(operator, event, value).properties, option, True)


def unregister() -> None:
    configuration = scenes.context().window_manager.keyconfigs.addon
    for keymap in configuration.keymaps if configuration else ():
        for item in [x for x in keymap.keymap_items if x.idname.startswith("gh_ik_lock.")]:
            keymap.keymap_items.remove(item)
