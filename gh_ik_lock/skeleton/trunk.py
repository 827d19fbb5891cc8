"""The controls of a control rig's trunk, found by which limbs they carry."""

from collections.abc import Sequence

from bpy.types import Object

from ..blender.bones import with_ancestors
from .levers import can_be_turned, turning_line
from .model import Limb
from .ties import carriers, controls_among, is_pivot


def _shared(lines: Sequence[list[str]]) -> list[str]:
    return [bone for bone in lines[0] if all(bone in line for line in lines)]


def hips_control(rig: Object, limbs: Sequence[Limb]) -> str | None:
    """The lowest that carries every limb. A root, which takes the feet along, does not count."""
    line = _shared([carriers(rig, limb.upper) for limb in limbs])
    own = [x for x in line if can_be_turned(rig, x) and not is_pivot(rig, x)]
    soles = [leg.control for leg in limbs if leg.kind == "LEG" and leg.control]
    roots = {x for sole in soles for x in carriers(rig, sole)} if soles else set(own)
    return next(iter(controls_among(rig, [x for x in own if x not in roots]) or own), None)


def spine_controls(rig: Object, limbs: Sequence[Limb], hips: str | None) -> tuple[str, ...]:
    """From the hips up, and then the bone that the arms hang from. The hind legs come first."""
    hind, fore = limbs[:2], limbs[-2:]
    if len(limbs) < 4:
        return ()
    turning = _shared([turning_line(rig, limb.upper, hips) for limb in fore])
    pelvis = {x for leg in hind for x in carriers(rig, leg.upper)}
    turning = controls_among(rig, [x for x in turning if not (x in pelvis or is_pivot(rig, x))])
    chest = _shared([with_ancestors(rig, [limb.upper])[::-1] for limb in fore])[:1]
    return tuple(dict.fromkeys([*reversed(turning), *chest])) if turning else ()
