"""When each foot is planted, and on which part."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import TINY, Array, dot, inverse, length, rotate
from .ground import stride_error, wander
from .signals import frames_in, jitter, velocity
from .tracks import LEVEL, UP, LimbTrack, PlantSettings

# In leg lengths a second. A contact must get as slow as the first, and ends above the second.
STILL_SPEED = 0.34
MOVING_SPEED = 0.47
#: No captured foot is this still for most of a contact. One that was pinned or keyed so is.
PINNED_SPEED, MOSTLY = 0.02, 0.75
#: Below this, a pinned foot is only drifting.
ARRIVING_SPEED = 0.06
FURTHEST_HEEL = 1.5
EDGE_SECONDS = 0.07
RUNNING_SPEED = 2.0
RUNNING_ERROR = 0.12
SPEED_WINDOW_SECONDS = 1 / 30
LONGEST_WINDOW_SECONDS = 0.2
GLITCH_SECONDS = 0.07
GLITCH_DISTANCE = 0.025
APEX_SECONDS = 0.15
APEX_HEIGHT = 0.03
RAISED_BALL = 0.004
TREADMILL_HEIGHT = 0.07


@dataclass(frozen=True)
class Contacts:
    """The contacts of one limb. The ball is held where it is planted, and else the heel."""

    spans: list[slice]
    on_ball: Array
    heel: Array
    rocking: Array  # the ball is slow enough to hold, but it is the heel that bears the foot
    left_alone: Array  # the user's own locks, and the contacts that they touch

    @property
    def planted(self) -> Array:
        return span_mask(self.spans, len(self.on_ball))

    def lengthened(self, more: "Contacts", least: int) -> "Contacts":
        """With what only the other has planted, if that joins two contacts or is long enough."""
        runs = true_runs(more.planted & ~self.planted & ~self.left_alone)
        beside = np.pad(self.planted, 1)
        joins = [run for run in runs if beside[run.start] and beside[run.stop + 1]]
        long = [run for run in runs if run.stop - run.start >= least]
        added = span_mask([*joins, *long], len(self.on_ball))
        if not added.any():
            return self
        on_ball = self.on_ball | (more.on_ball & added)
        return replace(self, spans=true_runs(self.planted | added), on_ball=on_ball)

    def trimmed(self, unwanted: Array) -> "Contacts":
        """The same, with the unwanted frames taken off both ends of each contact."""
        kept = (span.start + np.flatnonzero(~unwanted[span]) for span in self.spans)
        spans = [slice(int(rows[0]), int(rows[-1]) + 1) for rows in kept if len(rows)]
        return replace(self, spans=spans, on_ball=self.on_ball & span_mask(spans, len(unwanted)))


def find_contacts(
    tracks: list[LimbTrack],
    fps: float,
    settings: PlantSettings,
    belt_tolerance: float | None = None,
) -> list[Contacts]:
    """The contacts of every limb.

    `belt_tolerance` marks a treadmill, whose motion must already be taken out of the tracks.
    It is how far, in units a second, a planted foot strays from that motion.
    """
    drag = stride_error(tracks, fps) if belt_tolerance is None else np.zeros_like(tracks[0].ball)
    finders = [_Finder(track, fps, settings, belt_tolerance or 0.0) for track in tracks]
    balls, grounds = [track.ball - drag for track in tracks], [np.zeros_like(drag), drag]
    # The contacts so far show how the ground wanders, and that shows more of the contacts.
    for _ in range(2):
        so_far = [finder.planted(finder.track.ball, grounds) for finder in finders]
        grounds[2:] = [drag + wander(balls, so_far, fps)]
    return [finder.contacts(grounds) for finder in finders]


def found_again(
    tracks: list[LimbTrack],
    held: list[LimbTrack],
    contacts: list[Contacts],
    fps: float,
    settings: PlantSettings,
) -> list[Contacts] | None:
    """Once a foot is `held`, slow frames beside a contact may show that they belong to it."""
    least, longer = frames_in(EDGE_SECONDS, fps) + 1, []
    for track, found, more in zip(
        tracks, contacts, find_contacts(held, fps, settings), strict=True
    ):
        finder, still = _Finder(track, fps, settings, 0.0), np.zeros_like(track.ball)
        grown = found.lengthened(more, least)
        # One that was split for its creep must not be joined again.
        spans = [
            part
            for run in grown.spans
            for part in (
                [run]
                if finder.within_shift(run, still) == [run]
                else [old for old in found.spans if run.start <= old.start < run.stop]
            )
        ]
        longer.append(
            replace(grown, spans=spans, on_ball=grown.on_ball & span_mask(spans, len(still)))
        )
    is_same = all(now.spans == before.spans for now, before in zip(longer, contacts, strict=True))
    return None if is_same else longer


@dataclass(frozen=True)
class _Finder:
    track: LimbTrack
    fps: float
    settings: PlantSettings
    belt_tolerance: float

    def contacts(self, grounds: list[Array]) -> Contacts:
        on_ball = self.planted(self.track.ball, grounds)
        heel = self._heel(on_ball, grounds[-1])
        on_heel = self.planted(heel, grounds)
        stances = [run for run in true_runs(on_ball | on_heel) if on_ball[run].any()]
        # The wandering ground is fitted to the feet, so against it they are still by chance.
        speed = self._slowest_point(heel, grounds[:2])
        stances = [self._to_the_pin(run, speed) for run in stances]
        chosen = stances if self.track.is_chosen else []
        spans = [part for run in chosen for part in self.within_shift(run, grounds[-1])]
        count, rocking = len(on_ball), on_heel & self._is_rocking(heel)
        reserved = span_mask([], count) if self.track.reserved is None else self.track.reserved
        free = [span for span in spans if not reserved[span].any()]
        left_alone = (reserved | span_mask(spans, count)) & ~span_mask(free, count)
        return Contacts(free, on_ball & span_mask(free, count), heel, rocking, left_alone)

    def planted(self, path: Array, grounds: list[Array]) -> Array:
        """`grounds` are guesses at the ground's path; being still on any of them counts."""
        points = path / self.track.size
        speeds = [self._speed(points - ground / self.track.size) for ground in grounds]
        speed: Array = np.min(speeds, axis=0)
        allowance = self._allowance_for_running()
        belt_tolerance = self.belt_tolerance / self.track.size * self.track.is_leg
        slow = speed - allowance / 3 < self.settings.sensitivity * (MOVING_SPEED + belt_tolerance)
        still = speed - allowance < self.settings.sensitivity * (STILL_SPEED + 0.7 * belt_tolerance)
        if belt_tolerance:
            low = points[:, 2] < points[:, 2].min() + TREADMILL_HEIGHT * self.settings.sensitivity
            slow &= low | (speed < self.settings.sensitivity * MOVING_SPEED)
        shortest = max(2, self.settings.shortest_contact * self.fps + 1)
        runs = [
            run
            for run in true_runs(
                self._without_glitches(slow, points - grounds[-1] / self.track.size)
            )
            if run.stop - run.start >= shortest and still[run].any()
        ]
        return span_mask([run for run in runs if not self._is_apex(run, points)], len(points))

    def _slowest_point(self, heel: Array, grounds: list[Array]) -> Array:
        """From each frame to the next: how fast the slowest point of the sole moves."""
        slowest = []
        for ground in grounds:
            at_ball, at_heel = (
                np.diff((x - ground) * LEVEL, axis=0) for x in (self.track.ball, heel)
            )
            along = at_heel - at_ball
            share = (-dot(at_ball, along) / (dot(along, along) + TINY)).clip(0, FURTHEST_HEEL)
            slowest.append(length(at_ball + share[:, None] * along))
        return np.asarray(np.min(slowest, axis=0) * self.fps / self.track.size)

    def _to_the_pin(self, run: slice, speed: Array) -> slice:
        """Where the foot is dead still, the few frames on which it arrives and leaves are plain."""
        speed, edge = speed[run.start : run.stop - 1], max(2, frames_in(EDGE_SECONDS, self.fps))
        slow = run.start + np.flatnonzero(speed < ARRIVING_SPEED)
        if (still := (speed < PINNED_SPEED).sum()) < 2:
            return run
        first, last = int(slow[0]), int(slow[-1]) + 2
        if still < MOSTLY * max(last - first - 1, len(speed) - 2 * edge):
            return run
        start = first if first - run.start <= edge else run.start
        return slice(start, last if run.stop - last <= edge else run.stop)

    def _allowance_for_running(self) -> Array:
        """The faster the body, the faster a small error in its path drags the foot."""
        hip = self.track.hip * LEVEL / self.track.size
        pace = length(velocity(hip, frames_in(APEX_SECONDS, self.fps), self.fps))
        return np.asarray(
            RUNNING_ERROR * np.maximum(pace - RUNNING_SPEED, 0) * (not self.belt_tolerance)
        )

    def _speed(self, points: Array) -> Array:
        """For each frame, the lowest speed over any short window that holds it."""
        usual = frames_in(SPEED_WINDOW_SECONDS, self.fps)
        # Noise fakes a speed that falls as the window grows.
        quiet = min(4 * jitter(points) / STILL_SPEED, LONGEST_WINDOW_SECONDS)
        speed = np.full(len(points), np.inf)
        wide = usual + (not self.belt_tolerance)
        for window in {usual, wide, max(usual, frames_in(quiet, self.fps))}:
            if window < len(points):
                across = length(points[window:] - points[:-window]) * self.fps / window
                for offset in range(window + 1):
                    held = speed[offset : offset + len(across)]
                    np.minimum(held, across, out=held)
        return speed

    def _without_glitches(self, slow: Array, points: Array) -> Array:
        """Close the brief gaps after which the point is back where it was."""
        closed = slow.copy()
        for gap in true_runs(~slow):
            inside = gap.start > 0 and gap.stop < len(slow)
            if inside and gap.stop - gap.start <= GLITCH_SECONDS * self.fps:
                closed[gap] = length(points[gap.stop] - points[gap.start - 1]) < GLITCH_DISTANCE
        return closed

    def _is_apex(self, run: slice, points: Array) -> bool:
        """A foot also stops for a moment at the top of a jump or a kick."""
        reach = frames_in(APEX_SECONDS, self.fps)
        if run.stop - run.start > 2 * reach:
            return False
        around = points[[max(run.start - reach, 0), min(run.stop + reach, len(points)) - 1], 2]
        return bool(around.max() < points[run, 2].mean() - APEX_HEIGHT)

    def _heel(self, on_ball: Array, ground: Array) -> Array:
        """The point of the foot that is under the ankle, at the ball's height, when it is flat."""
        track = self.track
        if not (track.has_ball and on_ball.any()):
            return track.ball
        resting = on_ball & (self._speed((track.ankle - ground) / track.size) < STILL_SPEED)
        flat = resting if resting.any() else on_ball
        down = -UP * (track.ankle - track.ball)[flat, 2:]
        in_foot = np.median(rotate(inverse(track.rotation[flat]), down), axis=0)
        return np.asarray(track.ankle + rotate(track.rotation, in_foot))

    def _is_rocking(self, heel: Array) -> Array:
        """Where the ball rises or sinks above a heel that keeps its height."""
        ball, radius = self.track.ball, frames_in(SPEED_WINDOW_SECONDS, self.fps)
        tipping, climbing = (
            np.abs(velocity(points, radius, self.fps)[:, 2]) / self.track.size
            for points in (ball - heel, heel)
        )
        is_raised = ball[:, 2] - heel[:, 2] > RAISED_BALL * self.track.size
        return np.asarray(is_raised & (tipping > climbing))

    def within_shift(self, run: slice, ground: Array) -> list[slice]:
        """Split a contact that creeps so far that one spot would drag the leg out of shape."""
        points = self.track.ball[run] / self.track.size
        count, gap = len(points), frames_in(self.settings.fade, self.fps)
        spread = length(points - (points.min(axis=0) + points.max(axis=0)) / 2).max()
        if spread <= self.settings.max_shift or count < 4 * gap:
            return [run]
        # The foot shuffles where it moves fastest anyway, if that is well between the two ends.
        between = np.minimum(length(points - points[0]), length(points - points[-1]))
        # Being dragged along with the ground is not moving.
        own = points - ground[run] / self.track.size
        merit = length(velocity(own, gap // 2 + 1, self.fps)) * between
        margin = max(gap, count // 10)
        cut = run.start + margin + int(merit[margin:-margin].argmax()) - gap // 2
        halves = slice(run.start, cut), slice(cut + gap, run.stop)
        return [part for half in halves for part in self.within_shift(half, ground)]


def span_mask(spans: list[slice], count: int) -> Array:
    mask = np.zeros(count, dtype=bool)
    for span in spans:
        mask[span] = True
    return mask
