"""How a clip is put together: where it cuts, and whether it loops."""

from itertools import pairwise

import numpy as np

from ..motion.rotations import Array, length
from .signals import running_max
from .tracks import LEVEL, LimbTrack, body_path, body_size

# A cut is a step this many times longer than those around it, and this many leg lengths at least.
CUT_RATIO = 4.0
SHORTEST_BODY_CUT = 0.2
SHORTEST_POSE_CUT = 0.05
SAME_POSE = 0.002
SHORTEST_STEP = 0.25
MOTIONLESS = 1e-7


def _poses(tracks: list[LimbTrack]) -> Array:
    """Every joint, in leg lengths, indexed [frame, joint, axis]."""
    return np.asarray(np.concatenate([track.joints for track in tracks], 1) / body_size(tracks))


def moving_frames(tracks: list[LimbTrack]) -> slice:
    """From the first frame to the last on which anything moves; empty if nothing does."""
    moves = np.flatnonzero(length(np.diff(_poses(tracks), axis=0)).max(axis=1) > MOTIONLESS)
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


def loop_period(tracks: list[LimbTrack], in_place: bool) -> int | None:
    """After how many frames the clip starts over, if it loops."""
    poses = _poses(tracks)
    count = len(poses)
    if not in_place:
        path = body_path(tracks) * LEVEL / body_size(tracks)
        poses = poses - path[:, None]
        # A body that ends up elsewhere without taking steps is drifting, not cycling.
        swings = [
            length(np.ptp((each.ball - each.hip) * LEVEL, axis=0)) / each.size for each in tracks
        ]
        if length(path[-1] - path[0]) > SAME_POSE and min(swings) < SHORTEST_STEP:
            return None
    seam = length(poses[-1] - poses[0]).max()
    step = length(poses[[1, -1]] - poses[[0, -2]]).max()
    if seam < (max(SAME_POSE, 0.5 * step) if in_place else SAME_POSE):
        return count - 1
    return count if in_place and seam < 1.6 * step else None
