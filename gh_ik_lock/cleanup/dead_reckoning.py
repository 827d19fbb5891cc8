"""A first path for a body that was tracked without one, from its poses alone.

Whichever foot bears the body tells its velocity. Of all the ways to pass from foot to foot, with
or without flight between, the one that takes the least force is chosen.
"""

from dataclasses import dataclass

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import Array, dot, eased, length
from ..motion.signals import (
    both_ends,
    frames_in,
    path_of,
    running_max,
    smooth,
    smooth_ends,
    velocity,
)
from ..solve.quantity import SPEED, VALUE, unknown
from ..solve.solver import fitted
from .tracks import GRAVITY, LEVEL, UP, LimbTrack, body_path, body_size, joint_levels

# Lengths are in leg lengths. A cost is a squared acceleration, times seconds.
RATE = 30
LONGEST_FLIGHT_SECONDS = 1.0
#: A sudden change of velocity counts as taking this long; less on one foot, which may be noisy.
HANDOVER_SECONDS, SAME_FOOT_SECONDS = 0.07, 0.1
#: For this long after landing and before leaving, a foot may not be still.
EDGE_SECONDS = 0.06
INERTIA_SECONDS, LEVELLING_SECONDS = 0.03, 0.15
#: What a second costs: in flight, and on a foot that is `RAISED` above the lowest.
FLIGHT_COST, RAISED_COST, RAISED = 20.0, 40.0, 0.025
#: Pushing the body up is what legs are for.
PUSH = 0.1
#: The hips of a tracked body move by at least this share of what its lowest foot does.
TRACKED_TRAVEL, TRACKED_HEIGHT = 0.35, 0.5
STILL_FOOT = 0.004
#: Hips that rise and sink by more were tracked, whatever the feet do, as in a cartwheel.
FIXED = 0.05


@dataclass(frozen=True)
class Missing:
    travel: bool
    height: bool

    def __bool__(self) -> bool:
        return self.travel or self.height


def what_is_missing(legs: list[LimbTrack], fps: float) -> Missing:
    """Where the hips were fixed in space, it is the lowest foot that moves, and not they."""
    if not legs:
        return Missing(travel=False, height=False)
    balls, hips = np.array([leg.ball for leg in legs]), body_path(legs)
    lowest, frames = balls[:, :, 2].argmin(axis=0), np.arange(len(hips))
    size, radius = body_size(legs), frames_in(0.1, fps)
    least = STILL_FOOT * size
    feet = np.array([length(velocity(ball * LEVEL, radius, fps)) for ball in balls])
    body = length(velocity(hips * LEVEL, 2 * radius, fps)).mean()
    return Missing(
        travel=bool(body + least < TRACKED_TRAVEL * feet[lowest, frames].mean()),
        height=bool(
            hips[:, 2].std() + least / 4
            < min(TRACKED_HEIGHT * balls[lowest, frames, 2].std(), FIXED * size)
        ),
    )


def reckoned(legs: list[LimbTrack], missing: Missing, fps: float) -> Array:
    """What to add to the whole figure."""
    size, hips = body_size(legs), body_path(legs)
    every = max(1, round(fps / RATE))
    rows = np.unique(np.r_[np.arange(0, len(hips), every), len(hips) - 1])
    feet = np.array([smooth_ends(leg.ball - hips, every // 2) for leg in legs]) / size
    implied = -np.diff(feet[:, rows], axis=1) * fps / np.diff(rows)[:, None]
    heights = np.array([leg.ball[rows, 2] for leg in legs]) / size
    joints = joint_levels(heights, [leg.is_leg for leg in legs])
    heights, feet = heights - joints, feet - UP * joints[..., None]
    floor = heights.min(axis=0)
    if not missing.height:
        floor = -running_max(-floor, frames_in(0.5, fps / every))
    above = heights - floor
    bearer = _bearers(implied, (above[:, 1:] + above[:, :-1]) / 2, every / fps, missing)
    bearer = np.repeat(bearer, np.diff(rows))
    steps = -np.diff(feet, axis=1)[bearer, np.arange(len(bearer))]
    _fall(steps, bearer, feet, fps)
    _keep_level(steps, bearer, feet, fps)
    _coast(steps, bearer, fps)
    path = path_of(smooth(steps, every // 2)) * size
    return np.asarray((path + hips[0] - hips) * (LEVEL * missing.travel + UP * missing.height))


def _bearers(implied: Array, above: Array, step: float, missing: Missing) -> Array:
    """For each step in time, the foot that bears the body, or -1 in flight."""
    legs, count = above.shape
    stance = RAISED_COST * step * np.minimum(above / RAISED, 4) ** 2
    flight = np.full(count, FLIGHT_COST * step)
    if not missing.height:
        flight = RAISED_COST * step * np.maximum(1 - above.min(axis=0) / RAISED, 0) ** 2
    flown, longest = np.r_[0, np.cumsum(flight)], round(LONGEST_FLIGHT_SECONDS / step)
    total, came_from = stance.T.copy(), np.zeros((count, legs), dtype=int)
    by_time = implied.swapaxes(0, 1)
    for now in range(1, count):
        before = np.arange(max(now - longest, 0), now)
        seconds = (now - before)[:, None, None] * step
        cost = _cost_of_change(by_time[before][:, :, None], by_time[now], seconds, step, missing)
        cost += (total[before] + (flown[now] - flown[before + 1])[:, None])[:, :, None]
        cost = cost.reshape(-1, legs)
        came_from[now] = before[0] * legs + cost.argmin(axis=0)
        total[now] += cost.min(axis=0)
    bearer, now, leg = np.full(count, -1), count - 1, int(total[-1].argmin())
    while now:
        bearer[now] = leg
        now, leg = divmod(int(came_from[now, leg]), legs)
    bearer[0] = leg
    return bearer


def _cost_of_change(
    start: Array, end: Array, seconds: Array, step: float, missing: Missing
) -> Array:
    """From one velocity to another, indexed [earlier step, its foot, this foot]."""
    change = end - start
    over = np.broadcast_to(np.maximum(seconds, HANDOVER_SECONDS), change.shape[:3]).copy()
    np.fill_diagonal(over[-1], SAME_FOOT_SECONDS)
    cost = dot(change * LEVEL, change) / over
    if missing.height:
        leaving = GRAVITY * (seconds - step) / 2
        climb = ((start[..., 2] - leaving) ** 2 + (end[..., 2] + leaving) ** 2) * 2
        on_ground = change[-1, ..., 2]
        climb[-1] = on_ground**2 * np.where(on_ground > 0, PUSH, 1.0)
        cost += climb / HANDOVER_SECONDS
    return np.asarray(cost)


def _fall(steps: Array, bearer: Array, feet: Array, fps: float) -> None:
    """In flight the body falls so as to land at the height that it left."""
    for run in true_runs(bearer < 0):
        count = run.stop - run.start
        rise = feet[bearer[run.start - 1], run.start, 2] - feet[bearer[run.stop], run.stop, 2]
        steps[run, 2] = rise / count - GRAVITY / fps**2 * (np.arange(count) - (count - 1) / 2)


def _keep_level(steps: Array, bearer: Array, feet: Array, fps: float) -> None:
    """A foot takes over a little too high or low, and many such steps would make a hill."""
    rows = 1 + np.flatnonzero((bearer[1:] != bearer[:-1]) & both_ends(bearer >= 0))
    error = np.zeros(len(bearer))
    error[rows] = feet[bearer[rows], rows, 2] - feet[bearer[rows - 1], rows, 2]
    steps[:, 2] -= smooth(error, frames_in(LEVELLING_SECONDS, fps))


def _coast(steps: Array, bearer: Array, fps: float) -> None:
    """Over the ground the body keeps its speed where no foot is firmly down."""
    trust = np.zeros(len(bearer))
    for run in true_runs(bearer >= 0):
        count = run.stop - run.start
        edge = min(EDGE_SECONDS * fps, count / 2)
        since, until = np.arange(count) + 0.5, np.arange(count)[::-1] + 0.5
        trust[run] = eased(np.minimum(since, until) / edge)
    for axis in (0, 1):
        speed = unknown(len(trust)).near(VALUE, trust + 1e-9, steps[:, axis])
        steps[:, axis] = fitted(speed.near(SPEED, (INERTIA_SECONDS * fps) ** 2))
