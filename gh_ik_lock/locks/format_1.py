"""Records for the locks of format 1, which had none: each is worked out from its constraints."""

from bpy.types import ID, Constraint, LimitLocationConstraint, Object

from .. import names
from ..blender.bones import pose_bones
from ..blender.curves import Clip
from ..blender.paths import split_constraint
from ..blender.typed import as_copy, named
from .model import SOFTNESS_SETTING
from .record import Address, LiveLimb, Record, kind_before_5

#: A constraint that was deleted is known by its name alone.
PARTS_BY_NAME = (
    names.LOCATION_CONSTRAINT,
    names.ROTATION_CONSTRAINT,
    names.LIMB_CONSTRAINT,
    names.TURN_CONSTRAINT,
)
PARTS_BY_TYPE = dict(
    zip(
        ("COPY_LOCATION", "COPY_ROTATION", "LIMIT_LOCATION", "COPY_TRANSFORMS"),
        PARTS_BY_NAME,
        strict=True,
    )
)


def record_of(
    rig: Object, tagged: ID, addresses: list[Address], clip: Clip | None
) -> Record | None:
    """`tagged` is the lock's action or empty, and `addresses` the constraints that lead to it."""
    parts: dict[str, list[Address]] = {}
    for address in dict.fromkeys(addresses):
        parts.setdefault(_part(rig, address), []).append(address)
    locations, rotations, carriers, turns = (parts.get(name, []) for name in PARTS_BY_NAME)
    if not (locations or rotations):
        return None
    limb, hinge, softness = None, (0.0, 0.0, 0.0), 0.0
    if carriers and len(turns) == 3 and clip:
        (upper, first), (lower, second), (end, third) = turns
        limb = LiveLimb(upper, lower, end, carriers[0][1], (first, second, third))
        locations = locations or _unkeyed_location(rig, rotations[0])
        if isinstance(carrier := _constraint(rig, carriers[0]), LimitLocationConstraint):
            hinge = carrier.max_x, carrier.max_y, carrier.max_z
        if curve := clip.find(limb.path(SOFTNESS_SETTING)):
            softness = curve.evaluate(clip.span[0])
    return Record(
        key=str(tagged.get(names.ID_TAG, "")),
        bone=(bone := (locations or rotations)[0][0]),
        kind=kind_before_5({"bone": bone, "limb": limb}),
        location=locations[0][1] if locations else "",
        rotation=rotations[0][1] if rotations else "",
        extras=tuple(parts.get("", ())),
        limb=limb,
        hinge=hinge,
        softness=softness,
        origin=tagged.get(names.ORIGIN_TAG, ""),
        keyed=tuple(split_constraint(curve.data_path) for curve in clip.curves) if clip else (),
    )


def _constraint(rig: Object, address: Address) -> Constraint | None:
    bone = named(pose_bones(rig), address[0])
    return named(bone.constraints, address[1]) if bone else None


def _part(rig: Object, address: Address) -> str:
    constraint = _constraint(rig, address)
    if constraint is None:
        return next((name for name in PARTS_BY_NAME if address[1].startswith(name)), "")
    aims = getattr(constraint, "mix_mode", "") == "BEFORE_FULL"
    return "" if aims else PARTS_BY_TYPE.get(constraint.type, "")


def _unkeyed_location(rig: Object, rotation: Address) -> list[Address]:
    """On a crowded limb, only the Copy Rotation was keyed."""
    bone, empty = rotation[0], getattr(_constraint(rig, rotation), "target", None)
    for each in pose_bones(rig)[bone].constraints if empty else ():
        if each.type == "COPY_LOCATION" and as_copy(each).target == empty:
            return [(bone, each.name)]
    return [(bone, rotation[1].replace(names.ROTATION_CONSTRAINT, names.LOCATION_CONSTRAINT))]
