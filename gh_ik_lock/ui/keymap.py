"""Shortcuts. They are free in Blender's default and Industry Compatible keymaps."""

from typing import TYPE_CHECKING

from bpy.types import UILayout

from ..blender import scenes
from ..blender.typed import present

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import EventTypeItems, EventValueItems, SpaceTypeItems

#: Keymap, operator, and key and modifiers.
SHORTCUTS: tuple[tuple[str, str, "EventTypeItems", str], ...] = (
    ("Pose", "gh_ik_lock.hold", "L", "ctrl shift"),
    ("Pose", "gh_ik_lock.release", "L", "ctrl alt"),
    ("Pose", "gh_ik_lock.lock", "L", "shift alt"),
    ("Pose", "gh_ik_lock.bake_bones", "K", "shift alt"),
    ("Object Mode", "gh_ik_lock.bake_empties", "K", "shift alt"),
)
#: Keymap, its editor, operator, event, value and option. Each passes on what is not meant for it.
GESTURES: tuple[
    tuple[str, "SpaceTypeItems", str, "EventTypeItems", "EventValueItems", str], ...
] = (
    ("Pose", "EMPTY", "gh_ik_lock.move_point", "G", "PRESS", "on_selected"),
    ("Dopesheet", "DOPESHEET_EDITOR", "gh_ik_lock.retime_lock", "LEFTMOUSE", "PRESS", "by_mouse"),
    ("Dopesheet", "DOPESHEET_EDITOR", "gh_ik_lock.retime_lock", "MOUSEMOVE", "ANY", "by_mouse"),
    ("3D View", "VIEW_3D", "gh_ik_lock.retime_lock", "LEFTMOUSE", "PRESS", "by_mouse"),
    ("3D View", "VIEW_3D", "gh_ik_lock.retime_lock", "MOUSEMOVE", "ANY", "by_mouse"),
    # With right-click select, this one scrubs before the Dope Sheet's own is asked.
    ("Animation", "EMPTY", "gh_ik_lock.retime_lock", "LEFTMOUSE", "PRESS", "by_mouse"),
)


def draw(layout: UILayout) -> None:
    """The user's own copies of the shortcuts, which are the ones that Blender saves."""
    keymaps = present(scenes.window_manager().keyconfigs.user).keymaps
    for name, operator, *_ in SHORTCUTS:
        for item in keymaps[name].keymap_items if name in keymaps else ():
            if item.idname == operator:
                row = layout.row()
                row.prop(item, "active", text=item.name)
                row.prop(item, "type", text="", full_event=True)


def register() -> None:
    if not (configuration := scenes.window_manager().keyconfigs.addon):
        return
    for name, operator, key, modifiers in SHORTCUTS:
        ctrl, shift, alt = (each in modifiers for each in ("ctrl", "shift", "alt"))
        keymap = configuration.keymaps.new(name=name)
        keymap.keymap_items.new(operator, key, "PRESS", ctrl=ctrl, shift=shift, alt=alt)
    for name, editor, operator, event, value, option in GESTURES:
        keymap = configuration.keymaps.new(name=name, space_type=editor)
        # With Shift, a click adds a bar to the selected ones.
        for shift in (False, True) if event == "LEFTMOUSE" else (False,):
            item = keymap.keymap_items.new(operator, event, value, shift=shift)
            setattr(item.properties, option, True)


def unregister() -> None:
    configuration = scenes.window_manager().keyconfigs.addon
    for keymap in configuration.keymaps if configuration else ():
        for item in [x for x in keymap.keymap_items if x.idname.startswith("gh_ik_lock.")]:
            keymap.keymap_items.remove(item)
