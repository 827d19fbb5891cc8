"""What the user can ask of a clean-up. The command line's help reads it, without NumPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

from ..errors import IKLockError

#: The height of the ground under each of some points; NaN where there is none.
Terrain: TypeAlias = Callable[[Any], Any]

#: Is told the share of the work that is done.
Progress: TypeAlias = Callable[[float], None]

PATHS = ("KEEP", "FEET")
FLOORS = ("AUTO", "NONE")
ROOT_JOBS = ("EXTRACT", "REMOVE")
SMOOTHEST_ROOT = 5.0
SETTING_LIMITS = {
    "sensitivity": (0.1, 5.0),
    "shortest_contact": (0.0, 5.0),
    "fade": (0.02, 2.0),
    "max_shift": (0.01, 1.0),
    "max_heel_lift": (0.0, math.pi / 2),
    "max_hip_drop": (0.0, 0.5),
    "smooth": (0.0, 1.0),
}


@dataclass(frozen=True)
class PlantSettings:
    """Lengths are in leg lengths and times in seconds, so they suit any unit and frame rate."""

    sensitivity: float = 1.0
    shortest_contact: float = 0.06
    fade: float = 0.25
    max_shift: float = 0.22
    max_heel_lift: float = math.radians(25)
    max_hip_drop: float = 0.055
    smooth: float = 0.0
    path: str = "KEEP"
    #: A height is in the tracks' units.
    floor: str | float | Terrain = "AUTO"
    stop_swivel: bool = False
    #: Whether the rig lets the whole figure move, and the hips on their own.
    moves_body: bool = True
    moves_hips: bool = True

    def __post_init__(self) -> None:
        for name, (low, high) in SETTING_LIMITS.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and low <= float(value) <= high):
                label = name.replace("_", " ")
                raise IKLockError(f"The {label} is {value!r}. Set it between {low:g} and {high:g}")
        if self.path not in PATHS:
            raise IKLockError(f"The path is {self.path!r}. Use {' or '.join(PATHS)}")
        is_height = isinstance(self.floor, Real) and not isinstance(self.floor, bool)
        if is_height and math.isfinite(self.floor):  # type: ignore[arg-type]
            return
        if not (callable(self.floor) or (isinstance(self.floor, str) and self.floor in FLOORS)):
            raise IKLockError(
                f"The floor is {self.floor!r}. Use {', '.join(FLOORS)}, a height or a mesh object"
            )

    @property
    def rebuilds_path(self) -> bool:
        return self.path == "FEET"


@dataclass(frozen=True)
class RootSettings:
    job: str
    #: In seconds.
    smooth: float = 0.0
    #: Whether a rise and a turn count as travel too.
    height: bool = False
    turn: bool = True
    add_root: bool = False

    def __post_init__(self) -> None:
        if self.job not in ROOT_JOBS:
            raise IKLockError(f"The root motion is {self.job!r}. Use {' or '.join(ROOT_JOBS)}")
        if not (isinstance(self.smooth, Real) and 0 <= self.smooth <= SMOOTHEST_ROOT):
            raise IKLockError(
                f"The root's smoothing is {self.smooth!r}. Set it between 0 and {SMOOTHEST_ROOT:g}"
            )

    @property
    def is_plain(self) -> bool:
        return self.turn and not (self.smooth or self.height)
