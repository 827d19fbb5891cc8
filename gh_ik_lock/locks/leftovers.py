"""What Blender does to the parts of locks when a character is appended or deleted."""

from collections.abc import Collection

import bpy

from .. import names
from ..blender import tags
from . import remove, saving
from .live import base_track
from .store import Store, lock_empties


def hide_helpers() -> None:
    """Append puts them in the scene, selected, where the next grab would move them."""
    homes = (*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes))
    for home in (x for x in homes if not (x.library or x.override_library)):
        for helper in [x for x in home.objects if tags.role_of(x) == names.HELPER_ROLE]:
            if not helper.override_library:
                helper.use_fake_user = helper.use_fake_user or not helper.library
                home.objects.unlink(helper)


def parts_of(own: Store) -> set[int]:
    """The session ids of the empties and the actions that outlive the rig."""
    return {each.session_uid for lock in own.all for each in (lock.empty, lock.action) if each}


def delete_after(parts: Collection[int], left: list[Store]) -> None:
    """Delete what served the locks of rigs that are gone."""
    base_track.delete_unused_actions()
    # A duplicate's action would pass for a copy of the original's, and get its locks.
    saving.list_locks([x for x in bpy.data.actions if x.session_uid in parts], left)
    remove.delete_empties([x for x in lock_empties() if x.session_uid in parts], left)
