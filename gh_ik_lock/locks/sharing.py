"""Keys must change one rig alone, so a rig first gets its own copy of a clip that others play."""

from dataclasses import replace

import bpy
from bpy.types import ActionConstraint, Object

from ..blender import nla
from ..blender.bones import constraint_stacks
from ..blender.curves import Clip
from ..blender.journal import Journal
from . import saving
from .store import Store


def own_clip(rig: Object, clip: Clip | None, journal: Journal, notes: list[str]) -> Clip | None:
    """The clip, or the copy that the rig now has in its place."""
    other = _other_player(rig, clip) if clip and not clip.action.library else ""
    if clip is None or not other:
        return clip
    copy = replace_by_copy(rig, clip, journal)
    # Nothing else holds on to it once the rig plays another action.
    copy.action.use_fake_user = True
    notes.append(
        f"{other} also plays '{clip.action.name}', so '{rig.name}' now has its own copy, "
        f"'{copy.action.name}'"
    )
    return copy


def replace_by_copy(rig: Object, clip: Clip, journal: Journal) -> Clip:
    """Wherever the rig uses the clip, its locks included."""
    locks, copy = [lock for lock in Store(rig).all if lock.clip == clip], clip.copy()
    journal.created(copy.action)
    for player in (rig.animation_data, *(placed.strip for placed in nla.placed_strips(rig))):
        if Clip.played_by(player) == clip:
            copy.assign_to(player, journal)
    for lock in locks:
        saving.save(replace(lock, clip=copy), journal)
    journal.on_success(lambda: saving.list_locks([clip.action, copy.action]))
    return copy


def _other_player(rig: Object, clip: Clip) -> str:
    for owner in (each for each in bpy.data.objects if each.users):
        if owner != rig and owner.animation_data:
            if Clip.played_by(owner.animation_data) == clip:
                return f"'{owner.name}'"
            for placed in nla.placed_strips(owner):
                if not placed.muted and placed.clip == clip:
                    return f"The strip '{placed.strip.name}' on '{owner.name}'"
            if owner.pose and any(lock.clip == clip for lock in Store(owner).all):
                return f"'{owner.name}'"
        for each in (constraint for _, stack in constraint_stacks(owner) for constraint in stack):
            if isinstance(each, ActionConstraint) and Clip.played_by(each) == clip:
                return f"The constraint '{each.name}' on '{owner.name}'"
    return ""
