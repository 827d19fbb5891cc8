"""Curves with a Cycles modifier, written out as keys so that one repeat can differ.

The modifier then repeats all of those keys, the bake among them, and Blender has no way to leave
some out. So the keys reach well beyond the scene, and are added to when it grows.
"""

import re
from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import cast

from bpy.types import Action, FCurve, FModifierCycles

from ..blender.curves import clips_in, evaluate, read_keys, write_keys
from ..blender.journal import Journal
from ..errors import IKLockError
from ..motion import cycles
from ..motion import keys as key_tables
from ..motion.arrays import Keys

MOST_KEYS = 200_000
#: Frames beyond each end of the scene.
MARGIN = 1000
#: The modifier's name says how many frames at each end of the keys are the plain cycle.
NAME = "Written out, in laps of {:.9g}"
NAMED = re.compile(NAME.format(0)[:-1] + r"(\d+(\.\d+)?)$")
#: What writing out changes about the modifier.
SETTINGS = ("mode_before", "mode_after", "name")


def curves_in(action: Action) -> Iterator[FCurve]:
    return (curve for clip in clips_in(action) for curve in clip.curves)


def lap_of(curve: FCurve) -> float:
    """Its length in frames; 0 unless the curve was written out."""
    named = NAMED.match(curve.modifiers[0].name) if curve.modifiers else None
    return float(named[1]) if named else 0.0


def window(first: float, last: float) -> tuple[int, int]:
    return int(first) - MARGIN, int(last) + MARGIN


def write_out(
    curve: FCurve, modifier: FModifierCycles, over: tuple[int, int], journal: Journal
) -> None:
    """Key these frames, and a lap more on each side."""
    keys = read_keys(curve)
    if _has_its_laps(curve, keys):
        laps = _laps_lacking(curve, over)
        _require_few(curve, cycles.count_with(keys, lap_of(curve), *laps))
        write_keys(curve, cycles.continued(keys, lap_of(curve), *laps))
        return
    start, end = key_tables.times(keys)[[0, -1]].tolist()
    period = end - start
    per_lap = 2 if "MIRROR" in (modifier.mode_before, modifier.mode_after) else 1
    sides, ends = [], []
    for side, gap in (("before", start - over[0]), ("after", over[1] - end)):
        mode, count = getattr(modifier, f"mode_{side}"), getattr(modifier, f"cycles_{side}")
        is_endless = mode != "NONE" and not count
        count = max(0, ceil(gap / period)) + per_lap if is_endless else count * (mode != "NONE")
        # One more is cut off again, which leaves the last key ready for another lap.
        sides.append((mode, count + is_endless))
        ends.append(count * period if is_endless else float("inf"))
    _require_few(curve, len(keys) * (sides[0][1] + sides[1][1]))
    keys = cycles.unrolled(keys, sides[0], sides[1], partial(evaluate, curve))
    write_keys(curve, cycles.cut_to(keys, start - ends[0], end + ends[1]))
    for side in ("before", "after"):
        if getattr(modifier, f"cycles_{side}"):
            journal.set(modifier, f"mode_{side}", "NONE")
    journal.set(modifier, "name", NAME.format(period * per_lap))


def keep_ahead(action: Action, first: float, last: float) -> None:
    """Add laps where a scene of these frames has come near the end of the keys."""
    for curve in filter(lap_of, curves_in(action)):
        if any(_laps_lacking(curve, (first - MARGIN / 2, last + MARGIN / 2))):
            keys, lap = read_keys(curve), lap_of(curve)
            laps = _laps_lacking(curve, window(first, last))
            if _has_its_laps(curve, keys):
                # A scene's end cannot be refused, so one that is far too late gets what fits.
                wanted = cycles.count_with(keys, lap, *laps) - len(keys)
                share = min(1.0, max(0, MOST_KEYS - len(keys)) / max(wanted, 1))
                if any(fitting := [int(count * share) for count in laps]):
                    write_keys(curve, cycles.continued(keys, lap, *fitting))


def without_later_laps(curve: FCurve, written: Keys) -> Keys:
    """Its keys, less those that `keep_ahead` has added since it had the `written` ones."""
    keys = read_keys(curve)
    if not lap_of(curve):
        return keys
    first, last = key_tables.times(written)[[0, -1]].tolist()
    before, after = _endless_sides(curve)
    endless = float("inf")
    return key_tables.between(keys, first if before else -endless, last if after else endless)


def _endless_sides(curve: FCurve) -> tuple[bool, bool]:
    modifier = cast("FModifierCycles", curve.modifiers[0])
    return modifier.mode_before != "NONE", modifier.mode_after != "NONE"


def _laps_lacking(curve: FCurve, over: tuple[float, float]) -> tuple[int, int]:
    (start, end), (before, after), lap = curve.range()[:], _endless_sides(curve), lap_of(curve)
    return (
        before * max(0, ceil((start - over[0]) / lap) + 1),
        after * max(0, ceil((over[1] - end) / lap) + 1),
    )


def _has_its_laps(curve: FCurve, keys: Keys) -> bool:
    """False once the user has scaled or replaced the keys."""
    lap = lap_of(curve)
    found = cycles.end_laps(keys, lap) if lap else ()
    sides = zip(found, _endless_sides(curve), strict=False)
    return bool(lap) and all(len(part) or not is_endless for part, is_endless in sides)


def _require_few(curve: FCurve, count: int) -> None:
    if count > MOST_KEYS:
        raise IKLockError(
            f"Writing out the cycle of {curve.data_path} would take over {MOST_KEYS:,} "
            "keys. Shorten the scene, or repeat the action with an NLA strip"
        )
