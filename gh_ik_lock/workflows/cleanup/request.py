"""What the user asks of Auto Lock Contacts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bpy.types import Object

from ...cleanup.settings import PlantSettings
from ...errors import IKLockError
from ...skeleton import Skeleton
from ...skeleton.surface import Surface
from .joins import Joins


@dataclass(frozen=True)
class Cleanup:
    #: Limb ends; none for the feet.
    bones: list[str]
    bake: bool
    settings: PlantSettings
    terrain: Object | None
    _known: dict[Object, tuple[Surface, Joins]] = field(default_factory=dict, compare=False)

    def known_of(self, rig: Object, skeleton: Skeleton) -> tuple[Surface, Joins]:
        """What all of a character's clips share is read once."""
        if rig not in self._known or self._known[rig][0].skeleton != skeleton:
            self._known[rig] = (surface := Surface(rig, skeleton)), Joins(surface)
        return self._known[rig]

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
