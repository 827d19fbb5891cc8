"""Read how a clip travels."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.sampling import sample_pose
from ...cleanup.course import Course, headings
from ...cleanup.cuts import continuous_parts, loop_of
from ...cleanup.root_motion import Travel
from ...cleanup.tracks import LEVEL, Figure, body_path, body_size
from ...errors import IKLockError
from ...motion import rotations
from ...motion.rotations import Array
from ...skeleton import Skeleton
from ...skeleton.surface import Surface
from ..cleanup.choice import choose
from ..cleanup.reading import Poses, facings, read_motion


@dataclass(frozen=True)
class Reading:
    travel: Travel
    #: From the world to the space of the travel, in which the body's up is Z.
    upright: Array
    #: The way that the rig was built to face, and the way that its hips face on each frame.
    built: Array
    faces: Array
    #: None without legs.
    figure: Figure | None
    poses: Poses


def read_travel(
    rig: Object, skeleton: Skeleton, root: str, frames: tuple[int, int], times: Array
) -> Reading:
    """An empty `root` is the armature object."""
    if skeleton.hips is None:
        raise IKLockError(
            f"The hips of '{rig.name}' were not found. Mark them in the Skeleton panel"
        )
    fps = scenes.frames_per_second(scenes.scene_of(rig))
    samples = sample_pose(rig, filter(None, (skeleton.hips, root)), times)
    upright, figure, rows = np.eye(4), None, np.arange(len(times))
    poses = Poses(rows, rows, fps)
    if skeleton.legs:
        span = range(frames[0], frames[1] + 1)
        held = choose(rig, skeleton, None, span, False)
        motion = read_motion(Surface(rig, skeleton), held, span, times=times)
        upright, figure = motion.from_world, motion.figure
        poses = Poses.of(rig, held, motion, slice(None), fps)
    place, turn, _ = rotations.decompose(upright @ samples.world(skeleton.hips))
    if not np.isfinite(place + turn[:, 1:]).all():
        raise IKLockError(f"'{rig.name}' has broken keys on some frames. Repair them")
    own = upright @ (samples.world(root) if root else samples.rig_world)
    parts, size, girth = [slice(0, len(times))], scenes.figure_size(rig) / 2, 0.0
    legs, is_loop = figure.limbs if figure else [], False
    if figure:
        size, stepped = body_size(legs), figure.at(poses.rows)
        edges = ([part.start, part.stop] for part in continuous_parts(stepped.limbs))
        parts = [slice(*np.searchsorted(poses.shown, each).tolist()) for each in edges]
        loops = (loop_of(stepped, in_place) for in_place in (False, True) if len(parts) == 1)
        is_loop = any(loop and loop.period == len(poses.rows) - 1 for loop in loops)
    if len(legs) > 2:
        middle = body_path(legs)
        girth, place = float(np.median(rotations.length((place - middle) * LEVEL))), middle
    main = max(parts, key=lambda part: part.stop - part.start)
    body = Course(place, headings(turn, main.start))
    feet = [Course(leg.ball, headings(leg.rotation, main.start)) for leg in legs]
    travel = Travel(body, feet, own, fps, size, girth, parts, main, is_loop)
    built, faces = facings(rig, skeleton, samples, upright)
    return Reading(travel, upright, built[main.start], faces, figure, poses)
