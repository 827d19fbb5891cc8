"""What the user asks of Auto Lock Contacts."""

from collections.abc import Sequence
from dataclasses import dataclass

from bpy.types import Object

from ...cleanup.settings import PlantSettings
from ...errors import IKLockError


@dataclass(frozen=True)
class Cleanup:
    #: Limb ends; none for the feet.
    bones: list[str]
    bake: bool
    settings: PlantSettings
    terrain: Object | None

    @classmethod
    def of(
        cls, bones: Sequence[str] | str | None = None, *, bake: bool = False, **settings: object
    ) -> "Cleanup":
        """From the arguments of `auto_lock`."""
        terrain = floor if isinstance(floor := settings.get("floor"), Object) else None
        if terrain:
            del settings["floor"]
        own = PlantSettings.taken_from(settings)
        for name in settings:
            raise IKLockError(f"There is no setting '{name}'. Check its spelling")
        ends = [bones] if isinstance(bones, str) else list(bones or ())
        return cls(ends, bool(bake), own, terrain)
