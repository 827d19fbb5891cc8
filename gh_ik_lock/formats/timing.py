"""FBX and glTF count in seconds, and Blender in frames. This finds the frames in a clip's keys."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from ..motion.arrays import Frames, Mask, Seconds
from ..motion.ranges import whole_frames

USUAL_RATES = (24, 25, 30, 48, 50, 60, 72, 90, 100, 120, 240)
#: Keys that are further apart are poses to blend between, not frames.
SLOWEST_RATE, FASTEST_RATE = 7.9, 480.1
NTSC = 1000 / 1001
#: Many exporters round their times to a millisecond.
ROUNDING = 0.0006
#: A clip that starts later, as one with a time code does, is moved to frame 0.
LATEST_START = 50_000


@dataclass(frozen=True)
class Timing:
    rate: float
    #: The seconds at which the clip has keys, its start and its end included.
    keys: Seconds
    #: The seconds on frame 0.
    origin: float = 0.0

    def frames(self, seconds: Seconds) -> Frames:
        frames = (seconds - self.origin) * self.rate
        return np.asarray(np.where(_is_whole(frames, self.rate), np.round(frames), frames))

    @property
    def frame_count(self) -> float:
        """Without listing the frames, of which there may be any number."""
        first, last = self.frames(self.keys[[0, -1]])
        return float(np.ceil(last) - np.floor(first) + 1)

    @cached_property
    def whole_frames(self) -> Frames:
        first, last = self.frames(self.keys[[0, -1]])
        return whole_frames([(first, last)])

    @cached_property
    def seconds(self) -> Seconds:
        """When each whole frame is: on the file's own key if it has one, and within the clip."""
        frames, own = self.whole_frames, self.frames(self.keys)
        nearest = np.searchsorted(own, frames).clip(max=len(own) - 1)
        between = (self.origin + frames / self.rate).clip(self.keys[0], self.keys[-1])
        return np.where(own[nearest] == frames, self.keys[nearest], between)

    def is_every_frame(self, seconds: Seconds) -> bool:
        return np.array_equal(seconds, self.seconds)


def timings(
    clips: Sequence[Seconds],
    *,
    stated: float = 0.0,
    one_rate: bool = False,
    curved: Container[int] = (),
) -> list[Timing]:
    """`clips` has the key times of each. `stated` is the rate in the file's header, if it has one.

    An exporter writes all clips at one rate. That is then the highest, so that none loses keys.
    `curved` has the numbers of the clips that do not go straight from key to key.
    """
    own = [_even_rate(times, stated) for times in clips]
    own = [_fluid_rate(rate) if clip in curved else rate for clip, rate in enumerate(own)]
    usual = _commonest(filter(None, own)) or stated or _fitting_rate(clips)
    rates = [
        (max(own) or usual) if one_rate else rate or _sparse_rate(x, usual)
        for rate, x in zip(own, clips, strict=True)
    ]
    return [_timing(times, rate) for times, rate in zip(clips, rates, strict=True)]


def tidy_rate(step: float, doubt: float) -> float:
    """The rate that is meant by a time between frames that is only known so well."""
    rate = 1 / step
    usual = (round(rate), round(rate / NTSC) * NTSC, round(2 * rate) / 2)
    return next((each for each in usual if each and abs(1 / each - step) <= doubt), rate)


def _timing(times: Seconds, rate: float) -> Timing:
    times = times if len(times) else np.zeros(1)
    anchor = _anchor(times, rate)
    origin = anchor - round(anchor * rate) / rate
    if abs(anchor * rate) > LATEST_START:
        return Timing(rate, times, anchor)
    return Timing(rate, times, 0.0 if _is_whole(np.array(origin * rate), rate) else origin)


def _anchor(times: Seconds, rate: float) -> float:
    """A key that is on a frame. The first need not be: a take may start between two keys."""
    return float(max(times[:2], key=lambda each: _share_on_frames(times - each, rate)))


def _is_whole(frames: Frames, rate: float) -> Mask:
    return np.asarray(np.abs(frames - np.round(frames)) < np.clip(ROUNDING * rate, 0.02, 0.15))


def _share_on_frames(times: Seconds, rate: float) -> float:
    return float(np.mean(_is_whole(times * rate, rate)))


def _even_rate(times: Seconds, stated: float) -> float:
    """The rate at which a clip was sampled; zero if its keys are not evenly spaced."""
    # Its first and last step may be short.
    inner = times[1:-1] if len(times) > 7 else times
    if len(inner) < 4:
        return 0.0
    steps = np.diff(inner)
    for step in (np.median(steps), steps.min()):
        close = steps[np.abs(steps - step) < 0.25 * step]
        count = np.round(steps / close.mean()).sum() if len(close) else 0
        if not count:
            continue
        step = (inner[-1] - inner[0]) / count
        is_rounded = np.allclose(inner, inner.round(3), rtol=0, atol=2e-6)
        doubt = 2 * ROUNDING if is_rounded else 1e-5 + 3e-7 * np.abs(inner).max()
        rate = tidy_rate(step, doubt / count)
        if stated and rate < stated * 1.01 and _share_on_frames(inner - inner[0], stated) > 0.9:
            return stated
        if SLOWEST_RATE < rate < FASTEST_RATE and _share_on_frames(inner - inner[0], rate) > 0.9:
            return rate
    return 0.0


def _fluid_rate(rate: float) -> float:
    """A multiple of it that is fast enough to follow what a curve does between its keys."""
    if not rate or rate > USUAL_RATES[0] * 0.99:
        return rate
    usual = (x for x in USUAL_RATES[:6] if abs(x / rate - round(x / rate)) < 1e-3)
    return next(usual, rate * ceil(USUAL_RATES[0] / rate))


def _commonest(rates: Iterable[float]) -> float:
    return next((rate for rate, _ in Counter(rates).most_common(1)), 0.0)


def _sparse_rate(times: Seconds, usual: float) -> float:
    fits = not len(times) or _share_on_frames(times - times[0], usual) > 0.75
    return usual if fits else _fitting_rate([times], usual)


def _fitting_rate(clips: Sequence[Seconds], otherwise: float = 30.0) -> float:
    """The lowest usual rate that has the keys on whole frames."""
    times = np.concatenate([[0.0], *(each - each[0] for each in clips if len(each))])
    hits = [_share_on_frames(times, rate) for rate in USUAL_RATES]
    good = (rate for rate, hit in zip(USUAL_RATES, hits, strict=True) if hit > 0.85 * max(hits))
    return next(good) if max(hits) > 0.75 else otherwise
