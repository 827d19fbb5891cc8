"""What the user asks of Auto Lock Contacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bpy.types import Object

from ...cleanup.settings import SETTING_LIMITS, PlantSettings
from ...errors import IKLockError

NAMES = (*SETTING_LIMITS, "path", "stop_swivel")


@dataclass(frozen=True)
class Cleanup:
    #: Limb ends; none for the feet.
    bones: list[str]
    bake: bool
    settings: PlantSettings
    terrain: Object | None
    hands_and_knees: bool

    @classmethod
    def of(
        cls,
        bones: Sequence[str] | str | None = None,
        *,
        bake: bool = False,
        floor: str | float | Object = "AUTO",
        hands_and_knees: bool = False,
        **settings: Any,
    ) -> "Cleanup":
        """From the arguments of `auto_lock`."""
        for name in (each for each in settings if each not in NAMES):
            raise IKLockError(f"There is no setting '{name}'. Check its spelling")
        return cls(
            [bones] if isinstance(bones, str) else list(bones or ()),
            bool(bake),
            PlantSettings(floor="AUTO" if isinstance(floor, Object) else floor, **settings),
            floor if isinstance(floor, Object) else None,
            bool(hands_and_knees),
        )
