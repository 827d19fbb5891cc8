"""On each frame, how much speaks for a part of a sole being down. Arrays are [frame, part].

Evidence is in seconds per second: 1 for a part that is plainly down, and negative against it.
Lengths are in leg lengths, and speeds in leg lengths a second.
"""

import numpy as np

from ..motion.arrays import Array, Numbers, PerFrame
from ..motion.ranges import true_runs
from ..motion.rotations import eased, length
from ..motion.signals import frames_in, jitter, least_speed, running_max
from .ground_motion import LOW, GroundMotion
from .settings import PlantSettings
from .soles import BALL, HEEL, TIP
from .tracks import LEVEL, UP, LimbTrack, body_path, body_size, legs_of
from .weight import falling

#: A part that is slower is more likely down than not. Noise and the body's pace add their shares.
MOVING, OF_NOISE, OF_PACE = 0.47, 3.0, 0.45
#: The same for a clip without any noise, and the least noise that capture has.
KEYED, CAPTURED = 0.2, 0.02
#: Noise is never taken for more than this share of how fast the feet pass each other.
OF_A_SWING = 0.4
#: So much more is taken for noise if the user asks for the path from the feet.
DISTRUSTED = 0.3
STRONGEST_DOUBT = -3.0
#: The longest window is for a walk at this pace. A faster one has shorter steps.
WINDOW_SECONDS, LONGEST_WINDOW_SECONDS, WALKING = 1 / 30, 0.2, 1.5
#: Noise also blurs the floor, by as far as it takes a foot in this time.
BLUR_SECONDS, ROUGHEST = 0.25, 0.15
#: A foot that is further under the floor dangles in a fall, unless it walks or lies flat.
DANGLING, SUNK = 0.08, 0.3
#: A part that is this far above the rest of its sole is off the ground.
TILTED = 0.025
#: A runner needs each step, however brief. So much more does one count at this pace.
HURRIED, RUNNING = 3.0, 2.0
#: The most that speaks for a foot with no floor under it, so that it has to stay for longer.
ON_A_STEP = 0.4
#: A ball that is so many times as fast as its heel turns about it.
ROLLING = 4.0
#: Any slower, a point is at rest.
RESTING = 0.08
#: A sole that slides this far beside a still one glides on purpose. Noise adds to that.
GLIDE, FURTHEST_GLIDE, GLIDE_SECONDS = 0.05, 0.15, 3.0
#: A ball that swings this share of that way pivots on its heel.
PIVOT = 0.6


class Evidence:
    def __init__(
        self,
        tracks: list[LimbTrack],
        ground: GroundMotion,
        floor: float | None,
        fps: float,
        settings: PlantSettings,
        least_noise: float,
    ) -> None:
        """Without a `floor`, a foot is down only if it stays put while the body moves."""
        sensitivity = settings.sensitivity
        self.tracks, self.fps, self.sensitivity = tracks, fps, sensitivity
        self.size, self.walks = body_size(tracks), ground.walks
        self._has_floor = floor is not None
        level, drift = -np.inf if floor is None else floor, np.cumsum(ground.drag, axis=0) / fps
        self.pace = length(ground.pace) / self.size
        self.heights = [(x.heights - level) / self.size for x in tracks]
        self.paths = [
            (x.touches * LEVEL - drift[:, None] + UP * x.heights.clip(level)[..., None]) / self.size
            for x in tracks
        ]
        self.windows = list(map(self._window, self.paths))
        self.speeds = list(map(self._speeds, self.paths, self.windows))
        bearers = [n for n, x in enumerate(tracks) if x.is_leg or x.needs_floor]
        self._body = (body_path([tracks[n] for n in bearers] or tracks) - drift) / self.size
        self._falls = falling(legs_of(tracks) or tracks, fps)
        slack = DISTRUSTED if settings.rebuilds_path else CAPTURED
        calm, calmest = self._support(bearers, slack) if bearers else (MOVING, 0.0)
        #: The speed that the supporting foot has even in its better moments.
        self.noise = float(np.interp(self.walks.mean(), (0, 1), (min(calmest, ROUGHEST), calm)))
        self.noise = max(self.noise if floor is not None else min(self.noise, RESTING), least_noise)
        # A keyed foot stands dead still, so less of a move is meant.
        is_captured = np.maximum(self.walks, min((calm + least_noise) / CAPTURED, 1))[:, None]
        #: [frame, 1] the speed under which a part may be at rest.
        self.still = sensitivity * np.hypot(
            KEYED + (MOVING - KEYED) * is_captured, OF_NOISE * self.noise
        )
        #: How far above the floor a sole may be and touch it.
        self.blur = sensitivity * LOW + BLUR_SECONDS * min(self.noise, ROUGHEST)

    def _window(self, paths: Array) -> int:
        """The frames over which a speed is measured. Jitter fakes one that falls as they grow."""
        longest = LONGEST_WINDOW_SECONDS / max(self.pace.mean() / WALKING, 1)
        quiet = min(5.5 * jitter(paths[:, BALL]) / MOVING, longest)
        return frames_in(max(quiet, WINDOW_SECONDS), self.fps)

    def _speeds(self, paths: Array, window: int) -> Numbers:
        windows = {window, frames_in(WINDOW_SECONDS, self.fps)}
        return np.asarray(np.min([least_speed(paths, x) for x in windows], axis=0) * self.fps)

    def _support(self, bearers: list[int], slack: float) -> tuple[float, float]:
        """How slow the slowest low sole is, usually and at its best."""
        speeds = np.array([self.speeds[n].min(axis=1) for n in bearers])
        swing = np.quantile(np.ptp(speeds, axis=0), 0.9)
        lowest = np.min([self.paths[n][..., 2].min(axis=1) for n in bearers], axis=0)
        is_low = lowest + running_max(-lowest, frames_in(0.4, self.fps)) < 1.5 * LOW
        speeds = np.quantile(speeds.min(axis=0)[is_low], [0.25, 0.03])
        calm, calmest = speeds.clip(max=OF_A_SWING * swing / OF_NOISE + slack)
        return calm, calmest

    def of(self, number: int) -> Numbers:
        """For the part that is to be held, that is the evidence for the whole sole."""
        track, speeds = self.tracks[number], self.speeds[number]
        with_body = self._speeds(self.paths[number] - self._body[:, None], self.windows[number])
        tolerance = np.hypot(self.still, self.sensitivity * OF_PACE * self.pace[:, None])
        on_floor, raised = (_under(speeds, each) for each in (tolerance, self.still))
        if track.needs_floor:
            raised[:] = -1
        elif track.is_leg:
            raised = np.minimum(raised, self._is_borne(number, with_body))
        else:
            on_floor = raised
        low = self._lowness(number)
        if track.is_leg:
            raised = np.minimum(raised, ON_A_STEP)
        found = low * on_floor + (1 - low) * raised
        if track.sole.is_known:
            tilts = self._tilts(number)
            found = np.minimum(found, _under(tilts * low.max(axis=1, keepdims=True), TILTED))
        own = np.maximum(np.minimum(speeds, with_body), speeds - KEYED)
        found -= self._deliberate(number, found, own)
        best = found.max(axis=1, keepdims=True)
        best *= 1 + HURRIED * eased(self.pace / RUNNING - 1)[:, None] * (best > ON_A_STEP)
        # The ball is the part to hold for as long as it is down, and does not roll about the heel.
        rolls = speeds[:, BALL] > ROLLING * (speeds[:, HEEL] + self.noise) + RESTING
        merit = found + np.outer(~rolls * (5 * found[:, BALL]).clip(0, 1), np.eye(3)[BALL])
        return np.asarray(best + merit - merit.max(axis=1, keepdims=True))

    def _tilts(self, number: int) -> Numbers:
        """How far each part is above the lowest. A toe in the ground is going to be bent out."""
        heights = self.tracks[number].heights / self.size
        if self.tracks[number].tip is not None and self._has_floor:
            sunk = np.minimum(-self.heights[number][:, TIP], heights[:, BALL] - heights[:, TIP])
            heights[:, TIP] += sunk.clip(0)
        return np.asarray(heights - heights.min(axis=1, keepdims=True))

    def _is_borne(self, number: int, with_body: Numbers) -> Numbers:
        """A raised foot keeps to the world or to another foot, and a dangling one to the body."""
        own, path = self.speeds[number], self.paths[number]
        others = [n for n, x in enumerate(self.tracks) if x.is_leg and n != number]
        for each in others if self._has_floor else ():
            beside = self._speeds(path - self.paths[each][:, BALL, None], self.windows[number])
            own = np.minimum(own, beside)
        fixed, other, doubt = 2 * own**2, with_body**2, (RESTING + self.noise) ** 2
        found = 2 * (other - fixed) / (other + fixed + doubt)
        if self._has_floor:
            # Something bears a body that does not fall.
            lowest = np.min([self.heights[n].min(axis=1) for n in (number, *others)], axis=0)
            is_lowest = 1 - eased((self.heights[number] - lowest[:, None]) / self.blur - 1)
            found += 2 * is_lowest * (1 - self._falls[:, None])
        return np.asarray(found)

    def _lowness(self, number: int) -> Numbers:
        """From 1 on the floor to 0 off it."""
        track, heights = self.tracks[number], self.heights[number].clip(-1e3, 1e3)
        deepest = DANGLING + SUNK * np.maximum(self.walks, track.flatness) + self.blur - LOW
        sunk = -heights.min(axis=1) / deepest * track.sole.is_known
        return np.asarray(1 / (1 + np.maximum(heights / self.blur, sunk[:, None]).clip(0) ** 6))

    def _deliberate(self, number: int, found: Numbers, own: Numbers) -> Numbers:
        """A sole glides, or turns on its heel. `own` is speed that the body does not share."""
        speeds, resting = self.speeds[number], RESTING + self.noise
        slowest, is_down = own.min(axis=1), found.max(axis=1) > 0
        glide = min(GLIDE + GLIDE_SECONDS * self.noise, FURTHEST_GLIDE) * self.sensitivity
        glides = self._far(slowest, is_down & (slowest > resting), glide) * (1 - self.walks)
        ball, heel = speeds[:, BALL], speeds[:, HEEL]
        pivots = self._far(
            ball, is_down & (ROLLING * heel < ball) & (ball > resting / 3), PIVOT * glide
        )
        return np.asarray(2 * np.maximum(glides[:, None], np.outer(pivots, np.arange(3) != HEEL)))

    def _far(self, speed: PerFrame, moves: Array, far: float) -> PerFrame:
        """From 0 to 1, as a run of these frames goes from so far to twice that."""
        shares = np.zeros(len(speed))
        for run in true_runs(moves):
            shares[run] = eased(speed[run].sum() / self.fps / far - 1)
        return shares


def _under(values: Numbers, limit: Numbers | float) -> Numbers:
    return np.asarray((1 - (values / limit) ** 2).clip(STRONGEST_DOUBT))
