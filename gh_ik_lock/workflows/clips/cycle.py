"""Find Loop: the best whole cycle of the clip that plays."""

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import scenes
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_pose
from ...cleanup.course import Course
from ...cleanup.loop_search import best_cycle
from ...errors import IKLockError
from ...locks.sharing import own_clip
from ...motion import rotations
from ...size import Load
from ...skeleton import recognise
from ..cleanup.reading import uprighting
from ..room import require_room
from .playing import alone, assigned_clip, clip_times


class NoCycleError(IKLockError):
    pass


def find_loop(rig: Object) -> tuple[int, int]:
    """The first frame of the assigned action's best whole cycle, and the first of the next lap.

    It is chosen by pose, speed and which feet are down. Nothing is changed.
    """
    clip = assigned_clip(rig)
    with alone(rig, clip):
        return cycle_within(rig, clip.frames)


def set_loop(rig: Object) -> tuple[int, int]:
    """The same, and make that the action's manual frame range."""
    clip = assigned_clip(rig)
    with alone(rig, clip), transaction() as journal:
        return keep_to_cycle(rig, clip.frames, journal)


def keep_to_cycle(rig: Object, frames: tuple[int, int], journal: Journal) -> tuple[int, int]:
    cycle = cycle_within(rig, frames)
    if cycle != assigned_clip(rig).frames:
        own_clip(rig, assigned_clip(rig), journal, [])
        clip = assigned_clip(rig)
        if clip.action.library:
            raise IKLockError(f"'{clip.action.name}' is linked. Make it local first")
        journal.tag(clip.action, names.LENGTH_TAG, None)
        clip.fix_span(*cycle, journal)
    return cycle


def cycle_within(rig: Object, frames: tuple[int, int]) -> tuple[int, int]:
    skeleton, clip = recognise(rig), assigned_clip(rig)
    if skeleton.hips is None:
        raise IKLockError(
            f"The hips of '{rig.name}' were not found. Mark them in the Skeleton panel"
        )
    limbs = (bone for x in skeleton.limbs for bone in (*x.joints, x.toe) if bone)
    bones = list(dict.fromkeys([skeleton.hips, *skeleton.spine[-1:], *limbs]))
    require_room(rig, frames[1] - frames[0] + 1, Load(watched=len(bones)), is_whole_clip=True)
    samples = sample_pose(rig, bones, clip_times(clip, frames), with_channels=False)
    world = uprighting(skeleton, samples) @ samples.rig_world
    places = {x: rotations.transform(world, samples.pose[x][:, :3, 3]) for x in bones}
    legs = [leg.places(lambda bone: world @ samples.pose[bone]) for leg in skeleton.legs]
    joints = np.stack([*places.values(), *(leg[-1] for leg in legs)], axis=1)
    if not np.isfinite(joints).all():
        raise IKLockError(f"'{rig.name}' has broken keys on some frames. Repair them")
    lengths = [rotations.length(np.diff(leg[:, 0], axis=0)).sum() for leg in legs]
    size = max(lengths, default=scenes.figure_size(rig) / 2) or 1.0
    feet = [places[x.toe] if x.toe else leg[-1] for x, leg in zip(skeleton.legs, legs, strict=True)]
    hips = Course.of(world @ samples.pose[skeleton.hips])
    found = best_cycle(
        joints / size,
        np.stack(feet or [hips.place], axis=1) / size,
        Course(hips.place / size, hips.heading),
        scenes.frames_per_second(scenes.scene_of(rig)),
    )
    if found is None:
        raise NoCycleError(
            f"'{clip.action.name}' has no cycle on the frames {frames[0]} to {frames[1]}: "
            "its motion does not repeat. Use a take with a whole stride, or cut one by hand"
        )
    return frames[0] + found[0], frames[0] + found[1]
