"""How a clip is put together: where it cuts, and whether it loops."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..motion.rotations import Array, decompose, length, transform
from ..motion.signals import running_max
from .course import Course, headings, lap_moves, shortest_turn
from .tracks import LEVEL, Figure, LimbTrack, body_path, body_size

# A cut is a step this many times longer than those around it, and this many leg lengths at least.
CUT_RATIO = 4.0
SHORTEST_BODY_CUT = 0.2
SHORTEST_POSE_CUT = 0.05
SAME_POSE, SAME_HEADING = 0.002, np.radians(1)
NEARLY_SAME = 0.025
SHORTEST_STEP = 0.25
MOTIONLESS = 1e-7
SIMILAR_POSE = 0.35


def _poses(tracks: list[LimbTrack]) -> Array:
    """Every joint, in leg lengths, indexed [frame, joint, axis]."""
    return np.asarray(np.concatenate([track.joints for track in tracks], 1) / body_size(tracks))


def moving_frames(tracks: list[LimbTrack], least: float = MOTIONLESS) -> slice:
    """From the first frame to the last on which anything moves; empty if nothing does."""
    moves = np.flatnonzero(length(np.diff(_poses(tracks), axis=0)).max(axis=1) > least)
    return slice(int(moves[0]), int(moves[-1]) + 2) if len(moves) else slice(0, 0)


def continuous_parts(tracks: list[LimbTrack]) -> list[slice]:
    """The stretches between cuts: a calibration pose at either end, or a jump of the whole body."""
    count = len(tracks[0].hip)
    if count < 6:
        return [slice(0, count)]
    steps = length(np.diff(body_path(tracks), axis=0)) / body_size(tracks)
    around = np.maximum(np.r_[0.0, steps[:-1]], np.r_[steps[1:], 0.0])
    is_cut = steps > np.maximum(CUT_RATIO * around, SHORTEST_BODY_CUT)

    pose_steps = length(np.diff(_poses(tracks), axis=0)).max(axis=1)
    for inward, cuts in ((pose_steps, is_cut), (pose_steps[::-1], is_cut[::-1])):
        following = running_max(inward, 1)[2:4]
        cuts[:2] |= inward[:2] > np.maximum(CUT_RATIO * following, SHORTEST_POSE_CUT)

    edges = [0, *(np.flatnonzero(is_cut) + 1).tolist(), count]
    return [slice(start, stop) for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class Loop:
    period: int
    #: The move over the ground from one lap to the next.
    lap: Array

    def played_on(self, figure: Figure, margin: int) -> Figure:
        """For so many frames before and after. What is solved between those then loops."""
        laps, frames = np.divmod(np.arange(-margin, self.period + margin + 1), self.period)
        shift, turn, _ = decompose(lap_moves(self.lap, laps))
        return figure.at(frames).swung(turn).moved(shift)


def nearly_loops(tracks: list[LimbTrack]) -> bool:
    """Whether the legs end about as they start, wherever the body has got to."""
    ends = _poses(tracks)[[0, -1]] - body_path(tracks)[[0, -1], None] / body_size(tracks)
    return bool(length(ends[1] - ends[0]).max() < SIMILAR_POSE)


def ends_meet(figure: Figure) -> bool:
    """Whether a game could play it as a loop, though its seam is not quite closed."""
    ends = _poses(figure.limbs)[[0, -1]]
    way = np.diff(body_path(figure.limbs)[[0, -1]], axis=0) * LEVEL / body_size(figure.limbs)
    way *= length(way) > SHORTEST_STEP
    swings = length(np.ptp(_poses(figure.limbs), axis=0)).max()
    seam = length(ends[1] - way - ends[0]).max()
    return bool(seam < min(NEARLY_SAME, swings / 2))


def loop_of(figure: Figure, in_place: bool) -> Loop | None:
    """How the clip starts over, if it loops."""
    tracks, size = figure.limbs, body_size(figure.limbs)
    poses, lap = _poses(tracks), np.eye(4)
    count = len(poses)
    if not in_place:
        turn = shortest_turn(headings(figure.rotation[[0, -1]])[1])
        ends = Course(
            body_path(tracks)[[0, -1]] * LEVEL, np.array([0, turn * (abs(turn) > SAME_HEADING)])
        )
        lap = ends.since(0)[1]
        rise = np.diff(body_path(tracks)[[0, -1], 2])[0]
        lap[2, 3] = rise * (abs(rise) > SHORTEST_STEP * size)
        # A body that ends up elsewhere without taking steps is drifting, not cycling.
        swings = [length(np.ptp(x.ball - x.hip, axis=0)) / x.size for x in tracks if x.is_leg]
        goes = ends.distance > SAME_POSE * size or lap[2, 3]
        if goes and min(swings, default=0) < SHORTEST_STEP:
            return None
    seam = length(poses[-1] - transform(lap, poses[0] * size) / size).max()
    step = length(poses[[1, -1]] - poses[[0, -2]]).max()
    if seam < (max(NEARLY_SAME, 0.5 * step) if in_place else SAME_POSE):
        return Loop(count - 1, lap)
    return Loop(count, lap) if in_place and seam < 1.6 * step else None
