"""Keep the parts of locks out of an export."""

from functools import partial

import bpy
from bpy.types import Action, Object

from ... import names
from ...blender import scenes, tags, versions
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...locks import store


def hide_lock_parts(rigs: list[Object], scratch: Journal) -> None:
    for own in map(store.Store, rigs):
        for placed in (*own.base, *own.lock_strips):
            scratch.set(placed.strip, "mute", True)
        for lock in own.all:
            if lock.action and not lock.action.library:
                scratch.tag(lock.action, names.LOCKS_TAG, None)
    for action in bpy.data.actions:
        if tags.serves_locks(action):
            hide_action(action, scratch)
    for empty in store.lock_empties():
        if not empty.children:
            _hide_empty(empty, scratch)


def hide_action(action: Action, scratch: Journal) -> None:
    """Exporters pick up any action whose curves fit an object, used or not."""
    for slot in versions.slots_of(action):
        for curve in Clip(action, slot).curves:
            scratch.set(curve, "data_path", f"hidden_{curve.data_path.replace('.', '_')}")


def _hide_empty(empty: Object, scratch: Journal) -> None:
    path = Clip.played_by(empty.animation_data)
    if path and path.action.users - path.action.use_fake_user == 1:
        hide_action(path.action, scratch)
    scratch.on_failure(partial(scenes.show_as, empty, scenes.how_shown(empty)))
    if empty.parent:
        # Exporters write an object's children, in the scene or not.
        scratch.on_failure(partial(scenes.set_parent, empty, empty.parent, scenes.parenting(empty)))
        empty.parent = None
    for collection in empty.users_collection:
        if not (collection.library or collection.override_library):
            collection.objects.unlink(empty)
            scratch.on_failure(partial(collection.objects.link, empty))
