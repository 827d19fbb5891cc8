"""A prop that is put down goes on with its parent and its own keys, from where it was left.

Its lock lets go, and from then on a constraint adds a recorded move and turn, along the parent's
axes. One that is to stay keeps its lock on instead.
"""

import numpy as np
from bpy.types import Constraint, Object

from ... import names
from ...blender.dependencies import Node, node_at
from ...blender.journal import Journal
from ...blender.sampling import play_pose
from ...blender.typed import Struct, as_copy, assign, named, present
from ...motion import fk, ranges, rotations
from ...motion.rotations import Array
from .. import edit, saving
from ..model import Lock
from . import tracking
from .helpers import delete_unused_helpers, digest, follow, new_helper, own_target
from .limbs import add_constraint
from .naming import Names


def stays(lock: Lock) -> bool:
    """Whether the prop is pinned in the world after it."""
    strip = lock.strips[-1].strip
    holds_on = strip.extrapolation != "NOTHING" or bool(lock.record.offset)
    return holds_on and not (lock.record.goes_on or strip.blend_out)


def offset_spans(locks: list[Lock]) -> dict[Lock, tuple[float, float]]:
    """The locks that end in an offset, with the frames on which that keeps the prop in place.

    A lock cannot hold on for ever if a later one gives the prop back to its parent.
    """
    spans: dict[Lock, tuple[float, float]] = {}
    for lock, later in reversed(list(zip(locks, [*locks[1:], None], strict=True))):
        if lock.record.open_span or lock.strips[-1].strip.blend_out:
            continue
        if lock.record.goes_on:
            spans[lock] = lock.end, lock.end
        elif spans and later and stays(lock):
            spans[lock] = lock.end, max(lock.end, later.held[0])
    return spans


def wire(lock: Lock, has_offset: bool, journal: Journal) -> bool:
    """Have the lock end in its offset, or not. True if it was given a constraint for that."""
    prop, is_new = lock.rig, has_offset and _constraint(lock) is None
    if is_new:
        frame = names.frame_in(lock.name, round(lock.start))
        name = Names(prop).for_constraint(names.OFFSET_CONSTRAINT, frame)
        assign(add_constraint(prop, "", "COPY_TRANSFORMS", name, journal), mix_mode="BEFORE_SPLIT")
        stack, pins = prop.constraints, (name for _, name in lock.constraints)
        stack.move(len(stack) - 1, min(map(stack.find, pins)))
        lock = saving.save(lock, journal, offset=name)
    if constraint := _constraint(lock):
        _set(constraint, "influence", float(has_offset), journal)
        if has_offset:
            _connect(constraint, lock, journal)
    if lock.strips and (constraint or lock.record.goes_on):
        after = "NOTHING" if has_offset else "HOLD_FORWARD"
        _set(lock.strips[-1].strip, "extrapolation", after, journal)
    return is_new


def _constraint(lock: Lock) -> Constraint | None:
    return named(lock.rig.constraints, lock.record.offset)


def _set(owner: Struct, setting: str, value: object, journal: Journal) -> None:
    if getattr(owner, setting) != value:
        journal.set(owner, setting, value)


def _connect(constraint: Constraint, lock: Lock, journal: Journal) -> None:
    own_target(constraint, f"{lock.name} offset", journal, lock.rig.name, lock.key)
    parent, axes = _parent(lock), constraint.space_object
    _set(constraint, "owner_space", "CUSTOM" if parent else "WORLD", journal)
    wanted = digest(parent.block.name, parent.bone) if parent else None
    if wanted != (axes.get(names.BLUEPRINT_TAG) if axes else None):
        axes = _axes_of(parent, journal) if parent else None
        if axes:
            axes[names.BLUEPRINT_TAG] = wanted
        journal.set(constraint, "space_object", axes)
        journal.on_success(delete_unused_helpers)


def _axes_of(parent: Node, journal: Journal) -> Object:
    """Without its scale, under which the prop would be sheared."""
    axes = new_helper(f"{parent.bone or parent.block.name} axes", journal)
    for kind in ("COPY_LOCATION", "COPY_ROTATION"):
        follow(axes, kind, parent.block, subtarget=parent.bone)
    return axes


def _parent(lock: Lock) -> Node | None:
    """What the prop rides on as it is put down: a Child Of's target, or its parent."""
    prop = lock.rig
    childs_of = [as_copy(x) for x in prop.constraints if x.type == "CHILD_OF" and x.enabled]
    childs_of = [each for each in childs_of if each.target]
    if paths := [each.path_from_id("influence") for each in childs_of]:
        shares = play_pose(prop, [], [lock.end], paths=paths).values
        for each, path in zip(childs_of[::-1], paths[::-1], strict=True):
            if shares[path][0] > 0.5:
                return _bone_or_object(present(each.target), each.subtarget)
    bone = prop.parent_bone if prop.parent_type == "BONE" else ""
    return _bone_or_object(prop.parent, bone) if prop.parent else None


def _bone_or_object(block: Object, bone: str) -> Node:
    return node_at(block, bone if block.pose else "")


def record(lock: Lock, span: tuple[float, float], journal: Journal) -> None:
    """With the later locks off, and this one's grip up to date."""
    prop, constraint, end = lock.rig, as_copy(present(_constraint(lock))), span[0]
    frames = np.unique(ranges.whole_frames([span]).clip(*span))
    axes = [constraint.space_object] if constraint.space_object else []
    with edit.disabled([lock]):
        beneath = play_pose(prop, [], frames, objects=axes)
    with edit.disabled([lock], but=[x for x in lock.constraints if x[1] != constraint.name]):
        left = play_pose(prop, [], [end]).rig_world
    to_parent = fk.inverted(beneath.objects[axes[0]]) if axes else np.eye(4)
    offsets = _between(to_parent @ beneath.rig_world, to_parent @ left)
    # Blender's frames have seven digits.
    frames[0] = end + max(ranges.MOMENT, abs(end) * 2.4e-7)
    tracking.record_matrices(
        present(constraint.target), np.r_[end, frames], np.r_[np.eye(4)[None], offsets], journal
    )


def _between(start: Array, end: Array) -> Array:
    """The move and the turn that take one to the other, each on its own."""
    (place, turn, _), (goal, facing, _) = map(rotations.decompose, (start, end))
    turn = rotations.multiply(facing, rotations.inverse(turn))
    return rotations.compose(goal - place, turn, np.ones(3))
