"""A retarget from end to end: a performance in, the target's pose out."""

from dataclasses import dataclass

import numpy as np

from ..cleanup.planting import FEWEST_FRAMES
from ..motion.arrays import Numbers
from ..motion.rotations import (
    from_matrix,
    from_rotation_vector,
    length,
    to_matrix,
    to_rotation_vector,
)
from .build import Build, Pose
from .copying import copied
from .hulls import Shape
from .pairing import Link
from .performance import Performance
from .reaching import Miss, reach
from .standing import Stance, Tracker
from .tempering import lean, temper


@dataclass(frozen=True)
class Transfer:
    pose: Pose
    #: With the turns copied, and nothing held.
    plain: Pose
    #: [leg, frame]
    shortfalls: Numbers
    misses: list[Miss]


def transfer(
    source: Performance, build: Build, links: dict[int, Link], tracks_of: Tracker, is_exact: bool
) -> Transfer:
    plain = copied(source, build, links)
    result = Transfer(plain.copy(), plain, np.zeros((len(build.legs), len(plain))), [])
    if _is_same_figure(source, build):
        return result
    own, its = (Shape(x, x.skin) if x.skin else None for x in (source.build, build))
    for part in source.parts:
        count = part.stop - part.start
        rows = part.start + np.arange(max(count, FEWEST_FRAMES)).clip(max=count - 1)
        played, kept = source.at(rows).played_on()
        kept = slice(kept.start, kept.start + count)
        pose = copied(played, build, links)
        lean(played, build, pose)
        if played.has_ground.any():
            temper(played, build, pose, (own, its))
            shortfalls = Stance(played, build, (own, its), tracks_of, is_exact).stand(pose)
            result.shortfalls[:, part] = np.array(shortfalls)[:, kept]
        for miss in reach(played, build, pose, (own, its), is_exact):
            frames = np.zeros(len(plain), bool)
            frames[part] = miss.frames[kept]
            result.misses.extend([miss._replace(frames=frames)] * bool(frames.any()))
        pose = pose.at(kept)
        if kept.start:
            _close(build, pose, plain.at(part))
        result.pose.places[part], result.pose.turns[part] = pose.places, pose.turns
    return result


def _close(build: Build, pose: Pose, plain: Pose) -> None:
    """A solve only nearly repeats. What it leaves of a loop's seam is spread over the lap."""
    share, laps = (
        np.linspace(0, 1, len(pose))[:, None],
        plain.turns[-1] @ plain.turns[0].swapaxes(1, 2),
    )
    moves = (pose.places - plain.places)[[0, -1], build.hips]
    pose.shift(build, share * (laps[build.hips] @ moves[0] - moves[1]))
    for joint in np.flatnonzero(build.carried[build.hips]).tolist():
        turns = pose.turns[:, joint]
        miss = to_rotation_vector(from_matrix(turns[-1].T @ laps[joint] @ turns[0]))
        if length(miss) > 1e-6:
            pose.turn(build, joint, to_matrix(from_rotation_vector(share * (turns @ miss))))


def _is_same_figure(source: Performance, build: Build) -> bool:
    """Its contacts then hold as they are."""
    own, its = source.build.skin, build.skin
    if not (build.has_bones_of(source.build) and np.isclose(source.scale, 1, atol=1e-4)):
        return False
    if own is None or its is None:
        return its is None
    return own.points.shape == its.points.shape and np.allclose(own.points, its.points, atol=1e-3)
