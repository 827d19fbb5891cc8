"""Which takes of a file are too large to import."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..errors import IKLockError
from ..motion.arrays import Seconds
from ..size import MOST_FRAMES, Load, Strays, over_limit
from .timing import Timing

#: The least that a clean-up holds: two legs with their toes, and the hips.
BIPED = Load(limbs=2, keyed=9)
#: Enough of a take to tell what it moves.
GLIMPSE_FRAMES = 10
MOST_TRIANGLES = 3_000_000


def require_take(frames: float, keys: float = 0) -> None:
    """For the only take of a file. `keys` are those on each frame."""
    if frames > (most := replace(BIPED, keys=keys).most_frames):
        raise IKLockError(f"The clip has {over_limit(frames, most)}. Split it")


def refusals(
    names: Sequence[str],
    timings: Sequence[Timing],
    key_count: Callable[[int], int],
    key_times: Callable[[int], Iterable[tuple[str, Seconds]]],
    *,
    triangles: int,
    can_set_aside: bool,
) -> dict[int, str]:
    """By take: why it cannot be cleaned. Raises that where no other take could be.

    The callables give a take's keys once imported, and the node and the seconds of each curve.
    `can_set_aside` says that a take which is not imported still reaches the output.
    """

    def refuse(take: int, most: int) -> None:
        timing = timings[take]
        strays = Strays.among((node, timing.frames(x)) for node, x in key_times(take))
        way_out = strays if strays and strays.rest[1] - strays.rest[0] < most else "Split it"
        found[take] = f"'{names[take]}' has {over_limit(timing.frame_count, most)}. {way_out}"
        if not can_set_aside or len(found) == len(timings):
            raise IKLockError(found[take])

    if triangles > MOST_TRIANGLES:
        raise IKLockError(
            f"The meshes have {triangles:,} triangles, and the limit is {MOST_TRIANGLES:,}. "
            "Export the file without them, or with lighter ones"
        )
    found: dict[int, str] = {}
    counts = {}
    for take, timing in enumerate(timings):
        count = key_count(take) if timing.frame_count <= MOST_FRAMES else 0
        most = replace(BIPED, keys=count / timing.frame_count, triangles=triangles).most_frames
        if timing.frame_count > most:
            refuse(take, most)
        else:
            counts[take] = count
    total = sum(counts.values())
    for take, count in counts.items():
        frames = timings[take].frame_count
        load = replace(BIPED, keys=count / frames, idle_keys=total - count, triangles=triangles)
        if frames > load.most_frames:
            raise IKLockError(
                f"The file's clips have {total:,} keys with every frame keyed, which is too many "
                "to clean them in one go. Export them in several files"
            )
    return found


def glimpse(timing: Timing) -> Timing:
    """What is imported of a take that is set aside."""
    return replace(timing, keys=timing.keys[0] + np.array([0, GLIMPSE_FRAMES / timing.rate]))
