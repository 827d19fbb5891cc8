"""The joints that a lock on a single bone pulls apart."""

from collections.abc import Iterator

import numpy as np

from ...blender import scenes
from ...blender.bones import rest_bones, with_ancestors
from ...blender.sampling import PoseSamples, sample_pose
from ...blender.units import in_words
from ...motion import ranges, rotations
from ...motion.arrays import PerFrame, Vectors
from ...skeleton import Skeleton
from .. import edit
from ..model import Lock
from .misses import Trouble

#: As shares of the figure's height: an opening that shows, and the play of a bone that is no joint.
NOTICEABLE, LOOSE = 1e-3, 0.1
FRAMES_TO_LOOK_AT = 12


def opened_joints(lock: Lock, skeleton: Skeleton) -> Iterator[Trouble]:
    joints, frames = _joints_at_risk(lock, skeleton), ranges.whole_frames(lock.spans)
    if not (joints and len(frames)):
        return
    count = min(len(frames), FRAMES_TO_LOOK_AT)
    frames = frames[np.linspace(0, len(frames) - 1, count).astype(int)]
    bones = list({bone for joint in joints for bone in joint})
    locked = sample_pose(lock.rig, bones, frames)
    with edit.silenced([lock]):
        free = sample_pose(lock.rig, bones, frames)
    least = NOTICEABLE * scenes.figure_size(lock.rig)
    free_ends = {limb.end for limb in skeleton.limbs if limb.is_free}
    controls = {limb.control for limb in skeleton.limbs}
    openings = {
        joint: _opening(locked, free, *joint)
        for joint in joints
        if joint[0] in free_ends | controls or _is_joint(free, *joint, least)
    }
    child, parent = max(openings, key=lambda joint: openings[joint].max(), default=("", ""))
    if child and (gap := openings[child, parent]).max() > least:
        way_out = f"Lock '{child}' too" if child in free_ends else "Hold rotation only"
        way_out = "Move the lock's empty" if child in controls else way_out
        text = (
            f"'{lock.name}' pulls '{child}' apart from '{parent}' by up to "
            f"{in_words(gap.max(), lock.rig, decimals=1)}. {way_out}, or lock the bone that "
            "should move instead"
        )
        yield Trouble(lock, "OFF", frames[gap > least], text)


def _joints_at_risk(lock: Lock, skeleton: Skeleton) -> list[tuple[str, str]]:
    """(child, parent) of the joints that the user sees, where this lock may open one."""
    rig, record = lock.rig, lock.record
    if lock.pull == 1:
        return []
    # A foot that is its leg's IK control comes off where that IK fails to reach it.
    loose = (limb for limb in skeleton.limbs if limb.is_free or limb.control == limb.end)
    free = [(limb.end, limb.chain[-2]) for limb in loose]
    controls = {name for limb in skeleton.limbs for name in (limb.control, limb.pole)}
    joints = [
        (end, last)
        for end, last in free
        if (lock.bone in with_ancestors(rig, [last])) != (lock.bone in with_ancestors(rig, [end]))
        and not (lock.bone == end and end not in controls and record.mode == "DIRECT")
        and (lock.bone != end or record.location)
    ]
    body = with_ancestors(rig, [skeleton.hips] if skeleton.hips else [])
    if record.mode == "DIRECT" or not record.location or lock.bone in (*body, *controls):
        return joints
    if _is_in_a_hand(lock, skeleton):
        return joints
    # A bone without constraints opens its own joint alone. A control may open any.
    is_plain = rest_bones(rig)[lock.bone].use_deform
    for bone in [rest_bones(rig)[lock.bone]] if is_plain else rest_bones(rig):
        above = next((each for each in bone.parent_recursive if each.use_deform), bone.parent)
        if bone.use_deform and above and above.name not in body[:-1]:
            joints.append((bone.name, above.name))
    return joints


def _is_in_a_hand(lock: Lock, skeleton: Skeleton) -> bool:
    """Whether its bone is a weapon or a tool, which is made to leave the hand."""
    above = with_ancestors(lock.rig, [lock.bone])[:-1]
    return any(
        arm.end in above and not any(x in (*above, lock.bone) for line in arm.fingers for x in line)
        for arm in skeleton.arms
    )


def _offset(samples: PoseSamples, child: str, parent: str) -> Vectors:
    """From one head to the other, along the parent's axes and in the world's unit."""
    above = samples.world(parent)
    axes = rotations.unit(above[:, :3, :3].swapaxes(1, 2))
    return np.asarray((axes @ (samples.world(child) - above)[:, :3, 3:])[..., 0])


def _is_joint(free: PoseSamples, child: str, parent: str, least: float) -> bool:
    """A bone that the animation itself moves about on its parent is a prop or a control."""
    return bool(np.ptp(_offset(free, child, parent), axis=0).max() < least * LOOSE / NOTICEABLE)


def _opening(locked: PoseSamples, free: PoseSamples, child: str, parent: str) -> PerFrame:
    return rotations.length(_offset(locked, child, parent) - _offset(free, child, parent))
