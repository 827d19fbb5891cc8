"""What a bake has written, and what was there before."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bpy.types import FCurve, NlaTrack, Object

from ..blender.curves import Clip
from ..motion.arrays import Keys
from .convert import Change


@dataclass(frozen=True)
class Keyed:
    """One curve that has taken keys."""

    clip: Clip
    curve: FCurve
    change: Change
    index: int
    #: How many frames late the clip plays.
    delay: float
    #: Its keys until then. A curve that `is_new` has one, with the value that its channel had.
    before: Keys
    is_new: bool
    #: The `repeats.SETTINGS` that its Cycles modifier had, if it has one.
    cycles: tuple[str, ...] = ()


@dataclass
class Written:
    owner: Object
    #: What the user should know.
    notes: list[str] = field(default_factory=list)
    #: Whether the channels take the keys' values as they are, with no layer or modifier between.
    verbatim: bool = True
    keyed: list[Keyed] = field(default_factory=list)
    new_tracks: list[NlaTrack] = field(default_factory=list)
    new_clip: Clip | None = None
    #: The clip that was given a manual frame range.
    ranged: Clip | None = None
    #: What `length` had stored about that clip until then.
    length_before: object = None


def writes_in(log: Iterable[object]) -> list[Written]:
    """Among a journal's entries."""
    return [each for each in log if isinstance(each, Written)]
