"""Which part of the body a bone stands for, when it is dragged or pinned."""

from typing import NamedTuple

from bpy.types import Object

from ... import names
from ...blender.bones import pose_bones, rest_head
from ...errors import IKLockError
from ...motion.rotations import length
from ...posing import bends
from ...skeleton import Skeleton
from ...skeleton.levers import neck_of
from ...skeleton.rigged import Rigged
from ...skeleton.ties import carrier_of, carriers

PINNED_TAG = f"{names.TAG_PREFIX}pinned"
#: In leg lengths: a bone that starts this near to a limb's joint stands for it.
SAME_JOINT = 0.02


class Part(NamedTuple):
    #: The character's. A limb that is halfway between IK and FK has two.
    joints: tuple[int, ...]
    #: The bone whose head is brought to the point.
    bone: str
    #: The joint's own bone as the skin shows it, which on an IK limb is not its control.
    anchor: str


def part_of(rig: Object, rigged: Rigged, bone: str) -> Part | None:
    """None for a bone that the body does not carry, or one in the middle of a limb."""
    for bend in (each for each in bends.read(rig) if each.control == bone):
        below = (
            x.limb.upper for x in rigged.drives if bend.bones[-1] in carriers(rig, x.limb.upper)
        )
        bone = next(below) if bend.label in bends.SHOULDERS else bend.bones[-1]
    line = lineage(rig, bone)
    character, found = rigged.character, list[Part]()
    for limb, drive in zip(character.limbs, rigged.drives, strict=True):
        shown = drive.shown or drive.limb
        at = [x for x in shown.joints if _is_at(rig, rigged, bone, x)]
        if bone == drive.control:
            found.append(Part((limb.end,), bone, drive.aim))
        elif shown.lower in at or shown.upper in at:
            joint = limb.lower if shown.lower in at else character.joints[limb.upper].parent
            found.append(Part((joint,), at[0], at[0]))
        elif at or (not shown.tip and {shown.end, drive.limb.end, drive.control} & {*line}):
            found.append(Part((limb.end,), shown.end if at else bone, shown.end))
        elif bone == drive.pole or {*shown.joints, *drive.limb.joints, drive.first} & {*line}:
            return None
    trunk = {character.joints[number].name: number for number in character.trunk}
    if found and bone not in trunk:
        own = (x for each in found if each.anchor == found[0].anchor for x in each.joints)
        return found[0]._replace(joints=tuple(dict.fromkeys(own)))
    return next((Part((trunk[x],), bone, bone) for x in line if x in trunk), None)


def lineage(rig: Object, bone: str) -> list[str]:
    """The bone, and those that take it along, nearest first."""
    leader = carrier_of(rig, bone)
    return [bone, leader, *carriers(rig, leader)] if leader else [bone]


def _is_at(rig: Object, rigged: Rigged, bone: str, joint: str) -> bool:
    return bool(length(rest_head(rig, bone) - rest_head(rig, joint)) < SAME_JOINT * rigged.size)


def require_part(rig: Object, rigged: Rigged, bone: object) -> Part:
    if not isinstance(bone, str) or bone not in pose_bones(rig):
        raise IKLockError(f"'{rig.name}' has no bone {bone!r}. Name one of its bones")
    if part := part_of(rig, rigged, bone):
        return part
    raise IKLockError(
        f"The body of '{rig.name}' cannot follow '{bone}'. "
        "Choose a hand, a foot, a knee, an elbow, the head, the chest or the hips"
    )


def usual_parts(rig: Object, skeleton: Skeleton) -> list[str]:
    """The hips, the chest, the head, and the ends of the limbs."""
    ends = (limb.control if limb.tip else limb.end for limb in skeleton.limbs)
    own = (skeleton.hips, *skeleton.spine[-1:], *neck_of(rig, skeleton)[-1:], *ends)
    return list(dict.fromkeys(filter(None, own)))


def pinned_bones(rig: Object) -> list[str]:
    """Those that the user has chosen to stay during a drag."""
    return [bone.name for bone in pose_bones(rig) if bone.get(PINNED_TAG)]


def set_pinned(rig: Object, bone: str, is_pinned: bool) -> None:
    if is_pinned:
        # Text, because a keying set would key a number.
        pose_bones(rig)[bone][PINNED_TAG] = "yes"
    else:
        pose_bones(rig)[bone].pop(PINNED_TAG, None)
