"""Shortcuts. They are free in Blender's default and Industry Compatible keymaps."""

from typing import Any

from ..blender import scenes

#: Keymap, operator, and the key that goes with Shift and Alt.
SHORTCUTS = (
    ("Pose", "gh_ik_lock.lock", "L"),
    ("Pose", "gh_ik_lock.bake_bones", "K"),
    ("Object Mode", "gh_ik_lock.bake_empties", "K"),
)
CLASSES = ()


def draw(layout: Any, context: Any) -> None:
    """The user's own copies of the shortcuts, which are the ones that Blender saves."""
    for name, operator, _ in SHORTCUTS:
        keymap = context.window_manager.keyconfigs.user.keymaps.get(name)
        for item in keymap.keymap_items if keymap else ():
            if item.idname == operator:
                row = layout.row()
                row.prop(item, "active", text=item.name)
                row.prop(item, "type", text="", full_event=True)


def register() -> None:
    configuration = scenes.context().window_manager.keyconfigs.addon
    for name, operator, key in SHORTCUTS if configuration else ():
        keymap = configuration.keymaps.new(name=name)
        keymap.keymap_items.new(operator, key, "PRESS", shift=True, alt=True)


def unregister() -> None:
    configuration = scenes.context().window_manager.keyconfigs.addon
    for name, operator, _ in SHORTCUTS if configuration else ():
        keymap = configuration.keymaps.get(name)
        for item in list(keymap.keymap_items) if keymap else ():
            if item.idname == operator:
                keymap.keymap_items.remove(item)
