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


def unregister() -> None:
    configuration = scenes.context().window_manager.keyconfigs.addon
    for name, operator, *_ in SHORTCUTS if configuration else ():
        keymap = configuration.keymaps.get(name)
        for item in list(keymap.keymap_items) if keymap else ():
            if item.idname == operator:
                keymap.keymap_items.remove(item)
