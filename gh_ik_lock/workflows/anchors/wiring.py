"""Make an activation's lock follow its anchor's place, weight and aim, with no script running."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ... import names
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.dependencies import drivers_of
from ...blender.drivers import Value, drive
from ...blender.journal import Journal
from ...locks.find import PINNING_TYPES, Survey, locks_of
from ...locks.live import aim, empties, limbs
from ...locks.live.helpers import delete_unused_helpers, digest, follow, is_helper, rig_behind
from ...locks.live.unlocked import blueprint, bones_between, ghost_chain
from ...locks.model import Lock
from .orientation import Socket

AIM_SETTINGS = ("aim_offset", "aim_angle")


def seat(lock: Lock, anchor: Object, socket: Socket, journal: Journal) -> None:
    """Put a new lock's empty where its bone belongs on the anchor."""
    empty: Any = lock.empty
    offset = socket.offset.copy()
    offset[:3, 3] *= abs(lock.rig.matrix_world.median_scale)
    empty.matrix_parent_inverse = Matrix()
    empties.place(empty, offset)
    empty.empty_display_size /= 4

    sources = {f"aim{i}": Value(anchor, f'["aim_offset"][{i}]') for i in range(3)}
    sources |= {"angle": Value(anchor, '["aim_angle"]'), "weight": Value(anchor, '["weight"]')}
    turned = ["+".join(f"({offset[i, axis]:.7f})*aim{i}" for i in range(3)) for axis in range(3)]
    empty[names.AIM_PROPERTY] = np.zeros(4).tolist()
    for index, formula in enumerate([*turned, "angle"]):
        drive(empty, f'["{names.AIM_PROPERTY}"]', index, f"({formula})*clamp(weight)", sources)
    # The weight pulls the empty back to the animated bone. A driver on the rig would be simpler,
    # but is lost from a library override.
    for kind in ("COPY_LOCATION", "COPY_ROTATION"):
        drive(follow(empty, kind, anchor), "influence", -1, "1-weight", sources)
    if lock.limb:
        limbs.rebuild(lock.rig, [lock.limb.end], journal)


def _is_aimed(anchor: Any) -> bool:
    clip = Clip.played_by(anchor.animation_data)
    curves = [*drivers_of(anchor), *(clip.curves if clip else ())]
    animated = any(setting in curve.data_path for curve in curves for setting in AIM_SETTINGS)
    return animated or any(anchor.get("aim_offset", ())) or bool(anchor.get("aim_angle"))


def connect(lock: Lock, above: Sequence[Lock], journal: Journal) -> None:
    """Build the helpers behind the weight and the aim, unless they are up to date."""
    rig, empty = lock.rig, lock.empty
    if empty is None or lock.anchor is None:
        return
    chain = bones_between(rig, lock.limb.upper if lock.limb else lock.bone, lock.bone)
    steered = len(lock.moved_bones) > 1
    steers = not lock.limb and (steered or _is_aimed(lock.anchor))
    above = [each for each in above if steers and each.weighted and each.start < lock.end]
    built_from = digest(blueprint(rig, chain), steers, [each.weighted[0] for each in above])
    if empty.get(names.BLUEPRINT_TAG) == built_from:
        return
    ghost = ghost_chain(Survey(rig), chain, journal, in_world=True)[lock.bone]
    for constraint in empty.constraints[:2]:
        journal.set(constraint, "target", ghost)
    if steers:
        aim.steer(lock, above, journal)
    journal.on_success(lambda: empty.__setitem__(names.BLUEPRINT_TAG, built_from))
    journal.on_success(delete_unused_helpers)


def restack(rig: Object, journal: Journal) -> None:
    """Order each bone's activations by their start, so that the latest in time wins."""
    for lock in locks_of(rig):
        if lock.anchor and lock.empty and _weighs_other_rig(lock.empty, rig):
            _take_own_empty(lock, lock.empty, journal)
    by_bone: dict[str, list[Lock]] = {}
    for lock in locks_of(rig):
        if lock.anchor and lock.strips:
            by_bone.setdefault(lock.bone, []).append(lock)
    for bone, stack in by_bone.items():
        in_time = sorted(stack, key=lambda lock: lock.start)
        if in_time != stack:
            _reorder(pose_bones(rig)[bone], in_time, journal)
            limbs.rebuild(rig, {lock.limb.end for lock in stack if lock.limb}, journal)
        for number, lock in enumerate(in_time):
            connect(lock, in_time[number + 1 :], journal)


def _weighs_other_rig(empty: Any, rig: Object) -> bool:
    """A duplicated rig shares its activations' empties, which fade toward the original's pose."""
    ghost = empty.constraints[0].target if empty.constraints else None
    return is_helper(ghost) and rig_behind(ghost) != rig


def _take_own_empty(lock: Lock, shared: Any, journal: Journal) -> None:
    own = journal.created(shared.copy())
    own[names.BLUEPRINT_TAG] = ""
    for collection in shared.users_collection:
        collection.objects.link(own)
    for kind in PINNING_TYPES:
        if constraint := lock.constraint(kind):
            journal.set(constraint, "target", own)
    limbs.rebuild(lock.rig, [lock.limb.end] if lock.limb else [], journal)


def _reorder(bone: Any, locks: list[Lock], journal: Journal) -> None:
    """The locks' constraints change places among themselves; all others stay where they are."""
    before = bone.constraints.keys()
    moving = [name for lock in locks for owner, name in lock.constraints if owner == bone.name]
    queue = iter(moving)

    def arrange(order: list[str]) -> None:
        for position, name in enumerate(order):
            if bone.constraints.find(name) != position:
                bone.constraints.move(bone.constraints.find(name), position)

    arrange([next(queue) if name in moving else name for name in before])
    journal.on_failure(lambda: arrange(before))
