"""Make an activation's lock follow its anchor's place, weight and aim, with no script running."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ... import names
from ...blender.bones import bones_between, pose_bones
from ...blender.curves import Clip
from ...blender.dependencies import drivers_of
from ...blender.drivers import Value, drive
from ...blender.journal import Journal
from ...blender.typed import as_copy, driver_of, present
from ...locks import edit
from ...locks.live import aim, empties, limbs
from ...locks.live.helpers import (
    delete_unused_helpers,
    digest,
    follow,
    is_helper,
    new_helper,
    point_on,
    rig_behind,
)
from ...locks.live.stacks import reorder
from ...locks.live.unlocked import blueprint, unlocked_chain
from ...locks.model import Lock
from ...locks.store import Store, locks_of
from .orientation import Socket
from .storage import UPRIGHT_TAG

AIM_SETTINGS = ("aim_offset", "aim_angle")
FADED = "1-weight"


def seat(lock: Lock, anchor: Object, socket: Socket, journal: Journal) -> None:
    """Put a new lock's empty where its bone belongs on the anchor."""
    empty = present(lock.empty)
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
        drive(follow(empty, kind, anchor), "influence", -1, FADED, sources)
    limbs.update(Store(lock.rig), journal)


def _is_aimed(anchor: Object) -> bool:
    clip = Clip.played_by(anchor.animation_data)
    curves = [*drivers_of(anchor), *(clip.curves if clip else ())]
    animated = any(setting in curve.data_path for curve in curves for setting in AIM_SETTINGS)
    return animated or any(anchor.get("aim_offset", ())) or bool(anchor.get("aim_angle"))


def connect(lock: Lock, above: Sequence[Lock], journal: Journal) -> None:
    """Build the helpers behind the weight and the aim, unless they are up to date."""
    rig, empty = lock.rig, lock.empty
    if empty is None or lock.anchor is None or lock.has_lost_its_limb:
        return
    limb = lock.record.limb
    chain = bones_between(rig, limb.top if limb else lock.bone, lock.bone)
    was_aimed = any(bone != lock.bone for bone, _ in lock.record.extras)
    aims = not limb and (was_aimed or _is_aimed(lock.anchor))
    above = [each for each in above if aims and each.weighted and each.start < lock.end]
    leans = lock.leans
    facts = blueprint(rig, chain), aims, [each.weighted[0] for each in above]
    is_mirrored = rig.matrix_world.is_negative
    built_from = digest(
        *facts, *["leans"] * leans, *["mirrored"] * is_mirrored, *["loose"] * _is_loose(lock)
    )
    if empty.get(names.BLUEPRINT_TAG) == built_from:
        return
    unlocked = unlocked_chain(Store(rig), chain, journal, in_world=True)[lock.bone]
    if any(lock.point):
        unlocked = point_on(unlocked, lock.point, f"{lock.bone} tip", journal)
    if is_mirrored:
        # Copy Rotation cannot read a mirrored target, and a mirrored bone takes this as its own.
        unlocked = new_helper(f"{lock.bone} unmirrored", journal, unlocked)
        unlocked.scale = (-1, -1, -1)
    targets = (unlocked, _leaning(lock, unlocked, journal) if leans else unlocked)
    for constraint, target in zip(empty.constraints[:2], targets, strict=False):
        journal.set(constraint, "target", target)
    for curve in (each for each in drivers_of(empty) if each.data_path.endswith("influence")):
        if driver_of(curve).expression in (FADED, "1"):
            journal.set(curve.driver, "expression", "1" if leans else FADED)
    if aims:
        aim.connect(lock, above, journal)
    journal.on_success(lambda: empty.__setitem__(names.BLUEPRINT_TAG, built_from))
    journal.on_success(delete_unused_helpers)


def _is_loose(lock: Lock) -> bool:
    """To Blender, an object with no parent has no local rotation. An old lean keeps that look."""
    return bool(
        lock.leans and lock.anchor and not lock.anchor.parent and lock.record.kept_for is None
    )


def _leaning(lock: Lock, hips: Object, journal: Journal) -> Object:
    """The animated hips, turned by the anchor's own rotation about the body's upright axes."""
    assert lock.empty is not None and lock.anchor is not None
    socket = lock.empty.matrix_basis.to_quaternion().to_matrix().to_4x4()
    upright = new_helper(f"{lock.bone} lean", journal, hips)
    upright.matrix_parent_inverse = socket.inverted()
    space = "WORLD" if _is_loose(lock) else "LOCAL"
    if _is_loose(lock):
        upright.rotation_euler = lock.anchor.get(UPRIGHT_TAG, (0, 0, 0))
        upright.matrix_parent_inverse @= upright.matrix_basis.inverted()
    turn = follow(upright, "COPY_ROTATION", lock.anchor, owner_space="LOCAL", target_space=space)
    drive(turn, "influence", -1, "weight", {"weight": Value(lock.anchor, '["weight"]')})
    leaning = new_helper(f"{lock.bone} leaning", journal, upright)
    leaning.matrix_parent_inverse = socket
    return leaning


def restack(rig: Object, journal: Journal) -> None:
    """Order each bone's activations by their start, so that the latest in time wins."""
    for lock in locks_of(rig):
        if lock.anchor and lock.empty and _weighs_other_rig(lock.empty, rig):
            edit.set_empty(lock, empties.copy(lock.empty, rig, journal), journal)
            limbs.update(Store(rig), journal)
    by_bone: dict[str, list[Lock]] = {}
    for lock in locks_of(rig):
        if lock.anchor and lock.strips:
            by_bone.setdefault(lock.bone, []).append(lock)
    for bone, stack in by_bone.items():
        in_time = sorted(stack, key=lambda lock: lock.start)
        if in_time != stack:
            reorder(pose_bones(rig)[bone].constraints, bone, in_time, journal)
            limbs.update(Store(rig), journal)
        for number, lock in enumerate(in_time):
            connect(lock, in_time[number + 1 :], journal)


def _weighs_other_rig(empty: Object, rig: Object) -> bool:
    """A duplicated rig shares its activations' empties, which fade toward the original's pose."""
    unlocked = as_copy(empty.constraints[0]).target if empty.constraints else None
    return is_helper(unlocked) and rig_behind(unlocked) != rig
