"""Slow feet that are not to be held: one that is in the air, glides, or turns on its heel."""

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import Array, length, unit
from ..motion.signals import frames_in, velocity
from .tracks import GRAVITY, LEVEL, LimbTrack, body_path, body_size

# Lengths are in leg lengths, and speeds in leg lengths a second.
RAISED = 0.1
#: A raised foot that moves this little, beside how far the hips move, is standing on something.
STEADY = 0.35
BEARING_SECONDS = 0.15
UPRIGHT_THIGH = 0.25
SAME_SPOT, ON_THE_SPOT = 0.2, 0.4
DANGLE_SECONDS, HOVER_SECONDS = 0.3, 0.5
GLIDE_SPEED, GLIDE_DISTANCE = 0.1, 0.2
#: A foot that rises or sinks is not planted either, and that shows over half the distance.
RISING = np.array([1.0, 1.0, 2.0])
MOSTLY = 0.8
#: The supporting foot moves by less than this share of a glide, and the heel of a pivot.
STILL_BESIDE = 0.25
PIVOT_SPEED, PIVOT_TURN = 0.03, np.radians(20)
STEADYING_SECONDS = 0.1


def is_in_the_air(
    leg: LimbTrack, span: slice, others: list[tuple[LimbTrack, Array]], fps: float
) -> bool:
    """Whether it is never the lowest, nor stays put as that moves. `others` are with contacts."""
    ball, below = leg.ball[span], np.zeros(span.stop - span.start, dtype=bool)
    footing = np.zeros_like(ball)
    for other, planted in others:
        is_lower = other.ball[span, 2] < ball[:, 2] - RAISED * leg.size
        bears = is_lower & planted[span]
        steps = np.diff(other.ball[span], axis=0, prepend=other.ball[span][:1])
        footing[bears], below = steps[bears], below | is_lower
    if (~below).sum() > min(BEARING_SECONDS * fps, len(below) / 4):
        return False
    drift = np.cumsum(footing, axis=0)
    own, body = (length(np.ptp(each - drift, axis=0)) for each in (ball, leg.hip[span]))
    return bool(own + 1e-4 * leg.size >= STEADY * body)


def without_hanging(
    leg: LimbTrack, stances: list[slice], others: list[tuple[LimbTrack, Array]]
) -> list[slice]:
    """A jump straight up cannot land higher than it left. A game's does hang there."""
    kept = stances[:1]
    for span in stances[1:]:
        way = (leg.ball[span].mean(axis=0) - leg.ball[kept[-1].stop - 1]) / leg.size
        is_above = way[2] > RAISED / 2 and length(way * LEVEL) < SAME_SPOT
        if not (is_above and others and _all_leave(leg, slice(kept[-1].stop, span.start), others)):
            kept.append(span)
    return kept


def _all_leave(leg: LimbTrack, gap: slice, others: list[tuple[LimbTrack, Array]]) -> bool:
    """Whether the other feet rise from the same level, and are not planted on the way."""
    level = leg.ball[gap.start - 1, 2]
    return all(
        abs(other.ball[gap.start - 1, 2] - level) < RAISED * leg.size
        and other.ball[gap.stop, 2] > level + RAISED / 2 * leg.size
        and not planted[gap].all()
        for other, planted in others
    )


def is_kneeling(knee: LimbTrack, span: slice) -> bool:
    """The knee of a figure that lies or sits is near the floor too, but bears nothing."""
    return bool(np.median(unit(knee.hip - knee.knee)[span, 2]) > UPRIGHT_THIGH)


def is_alike(leg: LimbTrack, other: LimbTrack) -> bool:
    """Whether their heights can be compared."""
    return abs((leg.sole or 0.0) - (other.sole or 0.0)) < RAISED * leg.size / 2


def hovers(legs: list[LimbTrack], spans: list[list[slice]], fps: float) -> bool:
    """Whether the body stays up without its feet, which then only dangle."""
    if not legs or any(x.stop - x.start > DANGLE_SECONDS * fps for own in spans for x in own):
        return False
    lowest = np.min([leg.ball[:, 2] for leg in legs], axis=0) / body_size(legs)
    hips = body_path(legs)[:, 2] / body_size(legs)
    is_on_the_spot = length(np.ptp(body_path(legs), axis=0)) < ON_THE_SPOT * body_size(legs)
    seconds = (
        max((x.stop - x.start for x in true_runs(lowest > lowest.min() + RAISED / 2)), default=0)
        / fps
    )
    # A jump that lasts so long rises this far.
    arc = GRAVITY * seconds**2 / 8
    return bool(is_on_the_spot and seconds > HOVER_SECONDS and np.ptp(hips) < arc / 3)


def gliding(
    leg: LimbTrack, planted: Array, others: list[tuple[LimbTrack, Array]], fps: float
) -> Array:
    """The frames on which it slides far, while another foot shows that the ground stands still."""
    found, path = np.zeros_like(planted), leg.ball * RISING
    speed = _speed(path, fps) / leg.size
    for run in true_runs(planted & (speed > GLIDE_SPEED)):
        far = _distance(path, run)
        if far > GLIDE_DISTANCE * leg.size:
            found[run] = any(
                held[run].mean() > MOSTLY
                and _distance(other.ball[run] * RISING, slice(None)) < STILL_BESIDE * far
                for other, held in others
            )
    return found


def turning_on_heel(leg: LimbTrack, heel: Array, planted: Array, fps: float) -> Array:
    found = np.zeros_like(planted)
    ball, heel = leg.ball * LEVEL, heel * LEVEL
    at_ball, at_heel = (_speed(points, fps) / leg.size for points in (ball, heel))
    for run in true_runs(planted & (at_ball > PIVOT_SPEED) & (at_heel < at_ball)):
        far, foot = _distance(ball, run), length(ball[run] - heel[run]).max()
        found[run] = far > PIVOT_TURN * foot and _distance(heel, run) < STILL_BESIDE * far
    return found


def _speed(points: Array, fps: float) -> Array:
    return length(velocity(points, frames_in(STEADYING_SECONDS, fps), fps))


def _distance(points: Array, run: slice) -> float:
    return float(length(points[run][-1] - points[run][0]))
