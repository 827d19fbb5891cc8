"""Filters along the first axis, which is time. Widths are in frames."""

from typing import Literal

import numpy as np

from .rotations import Array, length


def frames_in(seconds: float, fps: float) -> int:
    """A duration in whole frames, one at least."""
    return max(1, round(seconds * fps))


def smooth(values: Array, radius: int, beyond: Literal["edge", "constant"] = "edge") -> Array:
    """A bell-shaped moving mean. Past the ends the values stay, or are zero."""
    if values.ndim > 1:
        return np.stack([smooth(column, radius, beyond) for column in values.T], axis=1)
    bell = np.hanning(2 * radius + 3)[1:-1]
    return np.convolve(np.pad(values, radius, beyond), bell / bell.sum(), "valid")


def running_max(values: Array, radius: int) -> Array:
    padded = np.pad(values, radius, "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1)
    return np.asarray(windows.max(axis=1))


def smooth_cover(values: Array, radius: int) -> Array:
    """A smooth curve that is nowhere below the values."""
    return smooth(running_max(values, radius), radius)


def slope_limited_cover(values: Array, slope: float) -> Array:
    """The lowest curve that is nowhere below the values and never steeper than the slope."""
    ramp = slope * np.arange(len(values))
    falling = np.maximum.accumulate(values + ramp) - ramp
    rising = np.maximum.accumulate((values - ramp)[::-1])[::-1] + ramp
    return np.asarray(np.maximum(falling, rising))


def frames_since(mask: Array) -> Array:
    """How long ago the mask was last true; infinite before the first time."""
    frames = np.arange(len(mask))
    return np.asarray(frames - np.maximum.accumulate(np.where(mask, frames, -np.inf)))


def frames_from(mask: Array) -> Array:
    """The distance to the nearest frame on which the mask is true."""
    return np.asarray(np.minimum(frames_since(mask), frames_since(mask[::-1])[::-1]))


def path_of(steps: Array) -> Array:
    """Where these moves lead, starting from zero. It has one more row than they have."""
    return np.asarray(np.cumsum(np.r_[np.zeros((1, *steps.shape[1:])), steps], axis=0))


def velocity(points: Array, radius: int, fps: float) -> Array:
    """Units a second, measured from `radius` frames before to as many after."""
    frames = np.arange(len(points))
    before, after = np.maximum(frames - radius, 0), np.minimum(frames + radius, len(points) - 1)
    return np.asarray(((points[after] - points[before]).T * fps / (after - before)).T)


def jitter(points: Array) -> float:
    """The size of frame-to-frame noise on each axis, judged from the calmer frames."""
    if len(points) < 12:
        return 0.0
    # Fourth differences cancel real motion; on unit noise, their lower quartile is this long.
    lower_quartile = 9.2
    roughness = np.linalg.norm(np.diff(points, 4, axis=0), axis=1)
    return float(np.quantile(roughness, 0.25) / lower_quartile)


def span_mask(spans: list[slice], count: int) -> Array:
    mask = np.zeros(count, dtype=bool)
    for span in spans:
        mask[span] = True
    return mask


def both_ends(mask: Array) -> Array:
    """For each step from a frame to the next: whether the mask is true on both."""
    return np.asarray(mask[1:] & mask[:-1])


def smooth_ends(values: Array, radius: int) -> Array:
    """As `smooth`, but the ends keep their values and their slope."""
    if not radius:
        return values
    widths = [(radius, radius)] + [(0, 0)] * (values.ndim - 1)
    return smooth(np.pad(values, widths, "reflect", reflect_type="odd"), radius)[radius:-radius]


def without_jitter(values: Array, radius: int) -> Array:
    """Adding back the smooth part of what was lost keeps the height of a step or a jump."""
    once = smooth_ends(values, radius := min(radius, len(values) - 1))
    return np.asarray(once + smooth_ends(values - once, radius))


def least_speed(points: Array, window: int) -> Array:
    """For each frame: the shortest mean step over any window of so many steps that holds it."""
    window = min(window, len(points) - 1)
    across = length(points[window:] - points[:-window]) / window
    speed = np.full(points.shape[:-1], np.inf)
    for offset in range(window + 1):
        held = speed[offset : offset + len(across)]
        np.minimum(held, across, out=held)
    return speed


def accelerations(points: Array, fps: float) -> Array:
    """How hard points accelerate as seen at 30 frames a second, in units a second, each second."""
    step = min(frames_in(1 / 30, fps), (len(points) - 1) // 2)
    changes = length(points[2 * step :] - 2 * points[step:-step] + points[: -2 * step])
    return np.pad(changes * (fps / step) ** 2, [(step, step), *[(0, 0)] * (changes.ndim - 1)])
