"""Each lock as a bar along the frames: its lane, its outline, and what is under the mouse."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from ...blender import nla
from ..locks.snapshot import Row

#: In pixels.
GAP, GRIP = 2, 6
POINTS_PER_BLEND = 9


class Lanes:
    """The lane of each bar, from the top. They stay as they are until a lock comes or goes."""

    def __init__(self, rows: Iterable[Row]) -> None:
        rows = sorted((row for row in rows if row.action), key=lambda row: row.start)
        self.packed, self.by_bone = _packed(rows, 0), dict[str, int]()
        for name in sorted({(row.prop, row.bone) for row in rows}):
            first = max(self.by_bone.values(), default=-1) + 1
            self.by_bone |= _packed([row for row in rows if (row.prop, row.bone) == name], first)

    def are_for(self, rows: Iterable[Row]) -> bool:
        return {row.key for row in rows if row.action} == self.packed.keys()

    def within(self, most: int) -> dict[str, int]:
        """By key. Each bone and prop has its own, unless that takes more than `most`."""
        return self.by_bone if max(self.by_bone.values(), default=0) < most else self.packed


def _packed(rows: list[Row], first: int) -> dict[str, int]:
    lanes, ends = {}, dict[int, float]()
    for row in rows:
        lane = next(n for n in count(first) if ends.get(n, row.start) <= row.start)
        lanes[row.key], ends[lane] = lane, row.end
    return lanes


@dataclass(frozen=True)
class Ruler:
    """Where frames are in a region, in pixels."""

    zero: float
    per_frame: float

    def x(self, frame: float) -> float:
        return self.zero + frame * self.per_frame


@dataclass(frozen=True)
class Bar:
    row: Row
    ruler: Ruler
    bottom: float
    top: float

    @property
    def middle(self) -> float:
        return (self.bottom + self.top) / 2

    @property
    def grips(self) -> dict[str, float]:
        """By the part of the timing that each one changes."""
        timing, x = self.row.timing, self.ruler.x
        return {
            "blend_in": x(timing.start),
            "first": x(timing.first),
            "last": x(timing.last),
            "blend_out": x(timing.end),
        }

    def outlines(self) -> list[list[tuple[float, float]]]:
        """The upper edge of each strip, from foot to foot. It is as high as the lock is strong."""
        found = []
        for start, end, blend_in, blend_out in self.row.pieces:
            steps = np.linspace(0, 1, POINTS_PER_BLEND if self.row.is_eased else 2)
            rise = self.bottom + (self.top - self.bottom) * nla.ramp(
                steps, 0, 1, 1, 0, is_eased=self.row.is_eased
            )
            frames = np.r_[start + steps * blend_in, end - steps[::-1] * blend_out]
            xs = self.ruler.zero + frames * self.ruler.per_frame
            found.append(list(zip(xs.tolist(), np.r_[rise, rise[::-1]].tolist(), strict=True)))
        return found

    def part_at(self, x: float, y: float, scale: float) -> tuple[float, str] | None:
        """How far the mouse is outside the bar, and the part that it is on; "move" for the body."""
        grips, reach = self.grips, GRIP * scale
        outside = max(grips["blend_in"] - x, x - grips["blend_out"], 0)
        if outside > reach or not self.bottom - GAP * scale / 2 <= y <= self.top + GAP * scale / 2:
            return None
        # A short bar keeps its middle half to be moved by.
        inward = min(reach, (grips["last"] - grips["first"]) / 4)
        if grips["first"] + inward < x < grips["last"] - inward:
            return outside, "move"
        is_left = x < (grips["first"] + grips["last"]) / 2
        end, blend = ("first", "blend_in") if is_left else ("last", "blend_out")
        if abs(grips[end] - grips[blend]) < reach:
            # Too close to tell apart sideways: the tip of a blend is at the bar's foot.
            return outside, blend if y < self.bottom + (self.top - self.bottom) / 3 else end
        return outside, min(end, blend, key=lambda part: abs(grips[part] - x))


def laid_out(
    rows: dict[str, Row],
    lanes: dict[str, int],
    ruler: Ruler,
    bottom: float,
    lane: float,
    gap: float,
) -> list[Bar]:
    lowest = max(lanes.values(), default=0)
    # Of two that were dragged over each other, the shorter is in front.
    keys = sorted(lanes, key=lambda key: rows[key].start - rows[key].end)
    feet = {key: bottom + (lowest - lanes[key]) * lane for key in keys}
    return [Bar(rows[key], ruler, foot, foot + lane - gap) for key, foot in feet.items()]


def hit(bars: list[Bar], x: float, y: float, scale: float) -> tuple[Bar, str] | None:
    near = [(found, bar) for bar in bars if (found := bar.part_at(x, y, scale))]
    if not near:
        return None
    (_, part), bar = min(reversed(near), key=lambda each: each[0][0])
    return bar, part


def shortened(name: str, fits: Callable[[str], bool]) -> str:
    """Both ends stay, for either may tell left from right. Empty if too little would."""
    for kept in range(len(name), min(len(name), 3) - 1, -1):
        text = name if kept == len(name) else f"{name[: kept // 2]}…{name[kept // 2 - kept :]}"
        if fits(text):
            return text
    return ""
