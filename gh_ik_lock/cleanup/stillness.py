"""When a point of one foot stands still, judged by its speed."""

from dataclasses import dataclass

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import TINY, Array, dot, inverse, length, rotate
from ..motion.signals import frames_in, jitter, span_mask, velocity
from .settings import PlantSettings
from .tracks import LEVEL, UP, LimbTrack

# In leg lengths a second. A contact must get as slow as the first, and ends above the second.
STILL_SPEED = 0.34
MOVING_SPEED = 0.47
#: No captured foot is this still for most of a contact. One that was pinned or keyed so is.
PINNED_SPEED, MOSTLY = 0.006, 0.75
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
RAISED_BALL = 0.002
FLATTER, NEARLY_FLAT = 0.6, np.radians(25)
#: In leg lengths: how far a foot may still go as it lands or leaves, and be held.
EDGE_TRAVEL = 0.012
NOISE_APART = 4.0


@dataclass(frozen=True)
class Stillness:
    track: LimbTrack
    fps: float
    settings: PlantSettings

    def planted(self, path: Array, grounds: list[Array]) -> Array:
        """`grounds` are guesses at the ground's path; being still on any of them counts."""
        points = path / self.track.size
        speeds = [self._speed(points - ground / self.track.size) for ground in grounds]
        speed: Array = np.min(speeds, axis=0)
        allowance = self._allowance_for_running()
        slow = speed - allowance / 3 < self.settings.sensitivity * MOVING_SPEED
        still = speed - allowance < self.settings.sensitivity * STILL_SPEED
        shortest = max(2, self.settings.shortest_contact * self.fps + 1)
        runs = [
            run
            for run in true_runs(
                self._without_glitches(slow, points - grounds[-1] / self.track.size)
            )
            if run.stop - run.start >= shortest and still[run].any()
        ]
        return span_mask([run for run in runs if not self._is_apex(run, points)], len(points))

    def slowest_point(self, heel: Array, grounds: list[Array]) -> Array:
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

    def without_travel(
        self, planted: Array, points: Array, grounds: list[Array], *, keeps_all: bool
    ) -> Array:
        """Good capture shows plainly where a point stands. Beyond that, it is held only so far.

        With `keeps_all`, a contact that is nowhere plain keeps its slowest part.
        """
        size, radius = self.track.size, frames_in(SPEED_WINDOW_SECONDS / 2, self.fps)
        speed = (
            np.min([length(velocity(points - x, radius, self.fps)) for x in grounds], axis=0) / size
        )
        path, kept = (points - grounds[-1]) / size, np.zeros_like(planted)
        moving, still = (self.settings.sensitivity * each for each in (MOVING_SPEED, STILL_SPEED))
        # Noise alone sets two frames of a planted point this far apart.
        leeway = EDGE_TRAVEL * self.settings.sensitivity + NOISE_APART * jitter(path)
        for run in true_runs(planted):
            own, shortest = speed[run], self.settings.shortest_contact * self.fps / 2
            sure = [
                x
                for x in true_runs(own < moving)
                if x.stop - x.start >= shortest and own[x].min() < still
            ]
            for part in sure or [slice(int(own.argmin()), int(own.argmin()) + 1)] * keeps_all:
                kept[run][part] = True
                for edge, way in ((part.start, -1), (part.stop - 1, 1)):
                    onward = slice(edge, None, way)
                    away = length(path[run][onward] - path[run][edge])
                    kept[run][onward] |= np.logical_and.accumulate(away < leeway)
        gaps = (gap for gap in true_runs(planted & ~kept) if gap.start and gap.stop < len(kept))
        brief = [
            gap
            for gap in gaps
            if gap.stop - gap.start < GLITCH_SECONDS * self.fps / 2
            and kept[[gap.start - 1, gap.stop]].all()
        ]
        return np.asarray(kept | span_mask(brief, len(kept)))

    def to_the_pin(self, run: slice, speed: Array) -> slice:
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
        return np.asarray(RUNNING_ERROR * np.maximum(pace - RUNNING_SPEED, 0))

    def _speed(self, points: Array) -> Array:
        """For each frame, the lowest speed over any short window that holds it."""
        usual = frames_in(SPEED_WINDOW_SECONDS, self.fps)
        # Noise fakes a speed that falls as the window grows.
        quiet = min(4 * jitter(points) / STILL_SPEED, LONGEST_WINDOW_SECONDS)
        speed = np.full(len(points), np.inf)
        for window in {usual, usual + 1, max(usual, frames_in(quiet, self.fps))}:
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

    def heel(self, on_ball: Array, ground: Array) -> Array:
        """From the ankle, along the foot's axes: the point below it on a foot that lies flat."""
        track = self.track
        in_foot = inverse(track.rotation)
        ball = rotate(in_foot[0], track.ball[0] - track.ankle[0])
        if track.down is not None:
            # A figure that sits or lies has its feet still, but not flat.
            on_ball = on_ball & (rotate(track.rotation, track.down)[:, 2] < -np.cos(NEARLY_FLAT))
        if not (track.has_ball and on_ball.any()):
            return ball if track.down is None else np.asarray(track.down * dot(ball, track.down))
        resting = on_ball & (self._speed((track.ankle - ground) / track.size) < STILL_SPEED)
        flat = resting if resting.any() else on_ball
        # The heel is up on many of those frames, and all but never under the ball.
        raised = (track.ankle - track.ball)[:, 2]
        flat = flat & (raised <= np.quantile(raised[flat], FLATTER))
        return np.asarray(np.median(rotate(in_foot[flat], -UP * raised[flat, None]), axis=0))

    def is_rocking(self, heel: Array) -> Array:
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
