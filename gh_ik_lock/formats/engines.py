"""The game engines that there is a preset for. Needs no Blender."""

from dataclasses import dataclass

from ..errors import IKLockError


@dataclass(frozen=True)
class Engine:
    """Its axes and unit, which only an FBX file can choose."""

    label: str
    convention: str
    up: str
    #: In one of the file's units.
    centimetres: float


ENGINES = {
    "UNITY": Engine("Unity", "Y up, facing +Z, in metres", "Y", 100.0),
    "UNREAL": Engine("Unreal", "Z up, facing -Y, in centimetres", "Z", 1.0),
    "GODOT": Engine("Godot", "Y up, facing +Z, in metres", "Y", 100.0),
}


def engine_named(name: str | None) -> Engine | None:
    preset = ENGINES.get(str(name).upper())
    if name and not preset:
        raise IKLockError(f"There is no preset for {name!r}. Use one of {', '.join(ENGINES)}")
    return preset
