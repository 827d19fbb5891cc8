"""How many frames one job may take, so that it runs in 4 GB. `tools/bench_size.py` checks this."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MOST_FRAMES = 100_000
#: Blender itself maps most of the rest.
MOST_BYTES = 2.6e9
#: Blender holds a key up to four times while its clip plays; an importer holds it twice.
KEY_BYTES, IDLE_KEY_BYTES = 290, 160
#: On each frame: for a limb in the solve, and for a bone that is keyed, watched or exported.
LIMB_BYTES, KEYED_BYTES, WATCHED_BYTES, EXPORTED_BYTES = 7000, 1100, 160, 1000
#: While a mesh is imported.
TRIANGLE_BYTES = 800
#: A gap between keys of this share of a clip sets some of them apart.
STRAY_GAP = 0.1


@dataclass(frozen=True)
class Load:
    """What a job holds for each frame."""

    limbs: int = 0
    keyed: int = 0
    watched: int = 0
    exported: int = 0
    #: The keys on one frame, which are there already or will be written.
    keys: float = 0.0
    #: Not for each frame: what is imported with the clip, as other clips' keys and as meshes.
    idle_keys: float = 0.0
    triangles: int = 0

    @property
    def most_frames(self) -> int:
        """Rounded down to two digits."""
        each = (
            self.limbs * LIMB_BYTES
            + self.keyed * KEYED_BYTES
            + self.watched * WATCHED_BYTES
            + self.exported * EXPORTED_BYTES
            + self.keys * KEY_BYTES
        )
        room = max(
            MOST_BYTES - self.idle_keys * IDLE_KEY_BYTES - self.triangles * TRIANGLE_BYTES, 0
        )
        count = min(int(room / max(each, 1)), MOST_FRAMES)
        return count - count % int(10 ** max(len(str(count)) - 2, 0))


def over_limit(frames: float, most: int) -> str:
    """The end of a refusal's first sentence."""
    reason = "" if most == MOST_FRAMES else " with this many bones and keys"
    return f"{frames:,.0f} frames, and the limit is {most:,}{reason}"


@dataclass(frozen=True)
class Strays:
    """Keys that lie far from the rest of their clip."""

    #: Of the furthest: its bone or object, and its frame.
    owner: str
    frame: float
    #: How many frames have one.
    count: int
    #: The first and the last frame of the rest.
    rest: tuple[int, int]

    @classmethod
    def among(cls, curves: Iterable[tuple[str, ArrayLike]]) -> "Strays | None":
        """`curves` has the owner and the keys' frames of each."""
        keyed = [(owner, np.asarray(own, float).round()) for owner, own in curves]
        frames = np.unique(np.concatenate([[], *(own for _, own in keyed)]))
        if len(frames) < 2:
            return None
        gaps = np.flatnonzero(np.diff(frames) > STRAY_GAP * np.ptp(frames))
        rest = max(np.split(frames, gaps + 1), key=len)
        if not 0 < len(frames) - len(rest) <= len(rest):
            return None
        frame = max(frames[[0, -1]], key=lambda end: abs(end - rest.mean()))
        owner = next(owner for owner, own in keyed if frame in own)
        return cls(owner, frame, len(frames) - len(rest), (int(rest[0]), int(rest[-1])))

    def __str__(self) -> str:
        key = f"The key of '{self.owner}' on frame {self.frame:,.0f}"
        rest = f"far from the rest, on frames {self.rest[0]:,} to {self.rest[1]:,}"
        if self.count == 1:
            return f"{key} lies {rest}. Delete it"
        more = f"{self.count - 1:,} more frame{'s' * (self.count > 2)}"
        return f"{key} and those on {more} lie {rest}. Delete them"
