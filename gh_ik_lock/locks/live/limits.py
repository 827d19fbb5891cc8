"""Keep a lock within its bones' own Limit Rotation, as the keys of its bake will have to.

A lock acts after the bone's constraints, so it has a copy of each limit, which acts after it.
"""

from bpy.types import Object

from ...blender.journal import Journal
from ...skeleton.limits import final_limits
from ..record import Address
from ..store import Store

USES = tuple(f"use_limit_{axis}" for axis in "xyz")
BOUNDS = tuple(f"{end}_{axis}" for end in ("min", "max") for axis in "xyz")
SPACE = "owner_space", "space_object", "space_subtarget"
SETTINGS = (*USES, *BOUNDS, *SPACE, "euler_order", "use_legacy_behavior")


def update(store: Store, journal: Journal) -> None:
    for copies in dict.fromkeys(lock.record.limits for lock in store.all):
        for address in (each for each in copies if each in store.constraints):
            copy = store.constraints[address]
            for setting, value in _settings(store.rig, address, copies).items():
                if getattr(copy, setting) != value:
                    journal.set(copy, setting, value)


def _settings(rig: Object, address: Address, copies: tuple[Address, ...]) -> dict[str, object]:
    """One whose original was disabled or deleted limits nothing."""
    originals = settings_on(rig, address[0])
    number = [each for each in copies if each[0] == address[0]].index(address)
    return originals[number] if number < len(originals) else dict.fromkeys(USES, False)


def settings_on(rig: Object, bone: str) -> list[dict[str, object]]:
    return [{name: getattr(each, name) for name in SETTINGS} for each in final_limits(rig, bone)]
