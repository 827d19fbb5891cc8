"""When the source's hands touch its own skin or hold on to the world, and where.

Lengths are in the figure's `Shape.size`, so that they suit a chibi as well as a giant.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Axes, Mask, Numbers, PerFrame, Points
from ..motion.ranges import true_runs
from ..motion.rotations import eased, length
from ..motion.signals import frames_in, running_max, smooth, smooth_cover, velocity
from .build import NONE, Member, Pose
from .hulls import Hull, Shape, placed_at, seen_from
from .performance import Performance

FOREARM_PROBES, HAND_PROBES = 12, 24
FOREARM, HAND = slice(FOREARM_PROBES), slice(FOREARM_PROBES, None)
#: A hand this near touches, and one that is this far does not.
TOUCHING, APART = 0.03, 0.09
#: A touch lasts twice this long at least. A hand sets off for it this long before.
BRIEF_SECONDS, APPROACH_SECONDS = 0.05, 0.2
#: Skin that is this much further than the nearest has less part in a touch.
PATCH = 0.015
#: In leg lengths a second: a slower hand rests. It holds on if its shoulder moves this far.
RESTING, HANDHOLD_SECONDS, PULLED = 0.15, 0.2, 0.12


class Solid(NamedTuple):
    region: str
    joint: int
    hull: Hull


@dataclass(frozen=True)
class Skinned:
    """What of a posed figure's skin an arm has to do with."""

    shape: Shape
    pose: Pose
    solids: dict[str, Solid]
    #: By arm: [frame, point] of the forearm and of the hand, each in the axes of its joint.
    probes: dict[str, tuple[Points, Points]]

    @classmethod
    def of(cls, shape: Shape, pose: Pose) -> "Skinned":
        solids = {
            name: Solid(x.region, x.joint, Hull(shape.hull(pose, x).extents / shape.size))
            for name, x in shape.pieces.items()
        }
        probes = {}
        for arm in (x for x in shape.build.arms if x.end != NONE):
            forearm, hand = shape.on(arm.lower, arm.end), shape.on(arm.end)
            if forearm.any() and hand.any():
                probes[arm.title] = (
                    shape.local(pose, arm.lower, shape.spread(forearm, FOREARM_PROBES))
                    / shape.size,
                    shape.local(pose, arm.end, shape.spread(hand, HAND_PROBES)) / shape.size,
                )
        return cls(shape, pose, solids, probes)

    def frame(self, joint: int) -> tuple[Points, Axes]:
        return self.pose.places[:, joint] / self.shape.size, self.pose.axes(self.shape.build, joint)

    def points(self, arm: Member) -> Points:
        own = zip((arm.lower, arm.end), self.probes[arm.title], strict=True)
        return np.concatenate([placed_at(*self.frame(joint), x) for joint, x in own], axis=1)


class Touch(NamedTuple):
    """Of one hand and one piece of the body."""

    #: From 0 to 1.
    weight: PerFrame
    gap: PerFrame
    #: [frame, 1] where they meet, from -1 to 1 across the box round the hand and round the piece.
    on_hand: Points
    on_piece: Points


@dataclass(frozen=True)
class Touching:
    """Of one arm."""

    #: By piece.
    touches: dict[str, Touch]
    #: By piece: [frame, probe] how far the source's own arm is inside it, as a negative gap.
    depths: dict[str, Numbers]
    #: Of the lowest skin of its forearm and of its hand.
    heights: Numbers


def touching(source: Skinned, arm: Member, fps: float) -> Touching:
    points, touches, depths = source.points(arm), {}, {}
    own = source.solids.get(f"{arm.title} 2")
    for name, solid in source.solids.items():
        if solid.region == arm.title:
            continue
        local = seen_from(*source.frame(solid.joint), points)
        gaps = solid.hull.gaps(local, 3 * APART)[0]
        least = np.c_[gaps[:, FOREARM].min(axis=1), gaps[:, HAND].min(axis=1)]
        depths[name] = np.repeat(least.clip(max=0), (FOREARM_PROBES, HAND_PROBES), axis=1)
        weight = lasting(nearness(least[:, 1]), fps)
        if own and weight.any():
            shares = patch(gaps[:, HAND])
            steady = frames_in(BRIEF_SECONDS * 2, fps)
            shares = smooth(shares, steady)[:, None]
            on_hand = _in_box(own.hull, shares @ source.probes[arm.title][1])
            on_piece = _in_box(solid.hull, shares @ local[:, HAND])
            touches[name] = Touch(weight, least[:, 1], on_hand, on_piece)
    heights = np.c_[points[:, FOREARM, 2].min(axis=1), points[:, HAND, 2].min(axis=1)]
    return Touching(touches, depths, heights)


def nearness(gaps: PerFrame) -> PerFrame:
    return 1 - eased((gaps - TOUCHING) / (APART - TOUCHING))


def lasting(weights: PerFrame, fps: float) -> PerFrame:
    """Without what only brushes by, and eased in and out."""
    brief = frames_in(BRIEF_SECONDS, fps)
    kept = running_max(-running_max(-weights, brief), brief)
    return smooth_cover(kept, frames_in(APPROACH_SECONDS, fps))


def patch(gaps: Numbers) -> Numbers:
    """[frame, point] shares that add up to 1, and that do not jump as the nearest point does."""
    shares = np.exp((gaps.min(axis=1, keepdims=True) - gaps) / PATCH)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def handholds(source: Performance, arm: Member, is_exact: bool) -> Mask:
    """The frames on which a hand is on the floor, or rests on something while the body moves on.

    Among the source's own scenery, so does any raised hand that rests.
    """
    wrist, shoulder = (source.pose.places[:, x] / source.scale for x in (arm.end, arm.upper))
    tread = source.ends.get(arm.title)
    held = tread.contacts.firm.copy() if tread else np.zeros(len(wrist), bool)
    rests = length(velocity(wrist, frames_in(1 / 30, source.fps), source.fps)) < RESTING
    hangs = (shoulder - wrist)[:, 2] > 0.9 * length(shoulder - wrist)
    for run in true_runs(rests):
        moves = [length(np.ptp(x[run], axis=0)) for x in (shoulder, wrist)]
        bears = moves[0] > max(PULLED, 3 * moves[1]) or (is_exact and not hangs[run].any())
        held[run] |= bears and run.stop - run.start > HANDHOLD_SECONDS * source.fps
    return held


def _in_box(hull: Hull, points: Points) -> Points:
    middle, half = hull.box
    return np.asarray((points - middle) / half)


def from_box(hull: Hull, shares: Points) -> Points:
    middle, half = hull.box
    return np.asarray(middle + shares * half)
