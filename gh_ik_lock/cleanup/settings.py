"""What the user can ask of a clean-up. The command line's help reads it, without NumPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, TypeAlias

from ..errors import IKLockError
from ..options import Settings, option

if TYPE_CHECKING:
    from ..motion.arrays import Numbers, Points

#: The height of the ground under each of some points; NaN where there is none.
Terrain: TypeAlias = Callable[["Points"], "Numbers"]

#: Is told the share of the work that is done.
Progress: TypeAlias = Callable[[float], None]

PATHS = (
    ("KEEP", "Keep", "Keep the body's way over the ground, and bend the legs to the footprints"),
    ("FEET", "From Feet", "Rebuild the body's travel and height so that planted feet stand still"),
)
FLOORS = ("AUTO", "NONE")
GROUNDS = (
    ("AUTO", "Detect", "Leave a swim, a flight, a fall or a hang as it is"),
    ("ALWAYS", "On the Ground", "The feet stand on the lowest level that they reach"),
    ("NEVER", "No Ground", "Nothing bears the feet, so leave the clip as it is"),
)
ROOT_JOBS = (
    ("KEEP", "Keep", "Leave each clip's travel where it is"),
    ("EXTRACT", "Extract", "Put the travel on the root, also that of clips on the spot"),
    ("REMOVE", "Remove", "Have every clip play on the spot"),
)
seconds = partial(option, subtype="TIME_ABSOLUTE")


@dataclass(frozen=True)
class PlantSettings(Settings):
    """Lengths are in leg lengths and times in seconds, so they suit any unit and frame rate."""

    path: str = option(
        "KEEP",
        "Path",
        "Keep the body's way and height, or rebuild them from the feet",
        choices=PATHS,
    )
    #: A height is in the tracks' units.
    floor: str | float | Terrain = option("AUTO", "Floor", "What the feet stand on")
    ground: str = option(
        "AUTO", "Ground", "Whether anything bears the feet in this clip", choices=GROUNDS
    )
    sensitivity: float = option(
        1.0,
        "Sensitivity",
        "Raise it if steps are missed; lower it if a moving foot is held",
        (0.1, 5),
        soft_max=3,
    )
    smooth: float = seconds(
        0.0,
        "Smooth",
        "Take out jitter of the hips and feet that is quicker than this. Contacts stay crisp",
        (0, 1),
        soft_max=0.3,
    )
    stop_swivel: bool = option(
        False, "Stop Swivel", "Keep a planted foot's heading, unless it turns by 30° or more"
    )
    hands_and_knees: bool = option(
        False, "Hands and Knees", "Also hold hands and knees that are on the floor"
    )
    shortest_contact: float = seconds(
        0.06,
        "Shortest Contact",
        "A foot must rest this long to count as planted",
        (0, 5),
        soft_max=0.5,
    )
    fade: float = seconds(
        0.25,
        "Fade",
        "How long the correction takes to build up before a contact and to die away after it",
        (0.02, 2),
        soft_max=0.6,
    )
    max_shift: float = option(
        0.22, "Foot Shift", "The furthest that a foot is moved, in leg lengths", (0.01, 1)
    )
    max_heel_lift: float = option(
        math.radians(25),
        "Heel Lift",
        "How far the heel may rise so that the leg can reach",
        (0, math.pi / 2),
        subtype="ANGLE",
    )
    max_hip_drop: float = option(
        0.055,
        "Hip Drop",
        "How far the hips may sink once the heel is up, in leg lengths",
        (0, 0.5),
        precision=3,
    )
    #: Whether the rig lets the whole figure move, and the hips on their own.
    moves_body: bool = True
    moves_hips: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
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
class RootSettings(Settings):
    job: str = option(
        "KEEP",
        "Root Motion",
        "Move the travel to the root, or take it out",
        choices=ROOT_JOBS,
        alias="root_motion",
    )
    smooth: float = seconds(
        0.0,
        "Smooth Root",
        "Leave what is quicker than this to the hips, such as the sway of a step",
        (0, 5),
        alias="root_smooth",
        soft_max=2,
    )
    height: bool = option(False, "Height", "Count jumps and climbs as travel", alias="root_height")
    turn: bool = option(True, "Turn", "Count turns as travel", alias="root_turn")
    add_root: bool = option(
        False, "Add Root Bone", "Give a rig without a root bone one, instead of moving its object"
    )

    @property
    def is_plain(self) -> bool:
        return self.turn and not (self.smooth or self.height)


@dataclass(frozen=True)
class ClipSettings(RootSettings):
    """What is done to each of several clips, besides holding its feet."""

    loop: bool = option(False, "Close Loops", "Make each clip end as it starts")
    find_loop: bool = option(
        False, "Find Loops", "Cut each clip to its best whole cycle, and close that"
    )
