"""What a rig's own constraints make of a bone: who carries it, whom it copies, who may pose it."""

from collections.abc import Callable, Iterator

from bpy.types import Constraint, Object, PoseBone

from ..blender import tags
from ..blender.bones import pose_bones
from ..blender.typed import as_copy, named, object_of

FOLLOWING = ("COPY_TRANSFORMS", "COPY_LOCATION", "COPY_ROTATION")
AIMING = ("DAMPED_TRACK", "STRETCH_TO")
SPACES = ("WORLD", "POSE")
#: The posing controls' constraints that only add to a bone's own pose.
POSING_BEND = "GHPose Bend"
#: As a share of a bone's length: so near, two points are one joint.
SAME_JOINT = 0.2


def is_on(constraint: Constraint, least: float = 1e-6) -> bool:
    return not constraint.mute and constraint.influence >= least


def ties_of(bone: PoseBone) -> Iterator[tuple[Constraint, PoseBone]]:
    """Its constraints to other bones of the rig, the one that has the last word first."""
    rig = object_of(bone)
    for constraint in reversed(bone.constraints):
        holder = constraint
        if constraint.type == "ARMATURE":
            weighted = (x for x in getattr(constraint, "targets", ()) if x.weight)
            holder = max(weighted, key=lambda x: x.weight, default=constraint)
        is_own = getattr(holder, "target", None) == rig and not tags.is_ours(constraint)
        if is_own and (other := named(pose_bones(rig), as_copy(holder).subtarget)):
            yield constraint, other


def is_at(bone: PoseBone, other: PoseBone) -> bool:
    """Whether the other starts where it does."""
    return (other.bone.head_local - bone.bone.head_local).length < SAME_JOINT * bone.bone.length


def copies_of(bone: PoseBone) -> list[tuple[Constraint, PoseBone]]:
    """The ties by which it copies a bone of a parallel chain."""
    ties = ((x, other) for x, other in ties_of(bone) if not x.name.startswith(POSING_BEND))
    return [(x, other) for x, other in ties if x.type in FOLLOWING and is_at(bone, other)]


def followed_bones(bone: PoseBone, *, active_only: bool = False) -> list[PoseBone]:
    return [other for x, other in copies_of(bone) if not active_only or is_on(x, 0.5)]


def is_stretched(bone: PoseBone) -> bool:
    return any(x.type == "STRETCH_TO" and not x.mute for x in bone.constraints)


def is_posable(bone: PoseBone) -> bool:
    """Whether its own rotation shows. A control may have constraints that only add to that."""
    for each in (x for x in bone.constraints if x.enabled and not tags.is_ours(x)):
        if each.type.startswith("LIMIT") or each.name.startswith(POSING_BEND):
            continue
        if not bone.custom_shape or (each.influence > 0.5 and _sets_rotation(each)):
            return False
    return True


def _sets_rotation(constraint: Constraint) -> bool:
    if constraint.type in ("COPY_TRANSFORMS", "COPY_ROTATION"):
        return as_copy(constraint).mix_mode == "REPLACE"
    return constraint.type in ("IK", "SPLINE_IK", "TRACK_TO", *AIMING)


def is_pivot(rig: Object, bone: str) -> bool:
    """Whether a child takes its move back, so that it only sets the point to turn about."""
    own = pose_bones(rig)[bone]
    ties = (tie for child in own.children for tie, other in ties_of(child) if other == own)
    return any(tie.type == "COPY_LOCATION" and as_copy(tie).invert_x for tie in ties)


def controls_among(rig: Object, bones: list[str]) -> list[str]:
    """Those that an animator poses: the ones with a shape, if any has one."""
    posable = [x for x in bones if is_posable(pose_bones(rig)[x])]
    return [x for x in posable if pose_bones(rig)[x].custom_shape] or posable


def carriers(rig: Object, bone: str) -> list[str]:
    """The bones that take this one along, nearest first: parents, or what constraints put there."""
    return list(each_carrier(rig, bone))


def each_carrier(rig: Object, bone: str) -> Iterator[str]:
    """The same, for a caller that needs only the nearest few."""
    return (name for name, _ in steps_above(rig, bone))


def each_parent(rig: Object, bone: str) -> Iterator[str]:
    """Its parents, and what constraints put in their place. No switch changes these."""
    above, seen = pose_bones(rig)[bone], {bone}
    while (found := _leader(above, ()) or above.parent) and found.name not in seen:
        seen.add((above := found).name)
        yield above.name


def each_turner(rig: Object, bone: str) -> Iterator[str]:
    """The bones whose turns it takes on. Those of a hinged head are not its carriers."""
    return (name for name, _ in steps_above(rig, bone, _turner))


def carrier_of(rig: Object, bone: str) -> str:
    """What a constraint has this bone go with, or else its parent. Empty if it has neither."""
    own = pose_bones(rig)[bone]
    above = _leader(own) or own.parent
    return above.name if above else ""


def _leader(bone: PoseBone, copying: tuple[str, ...] = FOLLOWING[:2]) -> PoseBone | None:
    for each, other in ties_of(bone):
        is_whole = each.type in copying and each.target_space in SPACES and each.influence > 0.99
        if is_on(each, 0.5) and (is_whole or each.type in ("ARMATURE", "CHILD_OF")):
            return other
    return None


def _turner(bone: PoseBone) -> PoseBone | None:
    for each, other in ties_of(bone):
        # The posing controls turn a bone through its twin.
        is_twin = each.type == "COPY_ROTATION" and other.parent == bone.parent
        if is_twin and is_on(each, 0.99) and _sets_rotation(each) and is_at(bone, other):
            return other
    return _leader(bone, FOLLOWING[:1])


def _tail_leader(bone: PoseBone) -> PoseBone | None:
    """The bone at its tail that it points at, as each of a bendy spine does."""
    rest = bone.bone
    for each, other in ties_of(bone):
        if each.type in AIMING and is_on(each, 0.99):
            is_at_tail = (other.bone.head_local - rest.tail_local).length < 0.01 * rest.length
            return other if is_at_tail else None
        if is_on(each, 0.5) and _sets_rotation(each):
            break
    return None


def steps_above(
    rig: Object, bone: str, leader: Callable[[PoseBone], PoseBone | None] = _leader
) -> Iterator[tuple[str, bool]]:
    """Each carrier, and whether it is only pointed at, so that its own turn carries nothing."""
    own = pose_bones(rig)[bone]
    above = own.parent or next((x for tie, x in ties_of(own) if tie.type == "CHILD_OF"), None)
    seen, is_aim, head = {bone}, False, own.bone.head_local
    while above and above.name not in seen:
        seen.add(above.name)
        yield above.name, is_aim
        rest = above.bone
        is_near_tail = (head - rest.tail_local).length < (head - rest.head_local).length
        aim = _tail_leader(above) if is_near_tail and above.constraints else None
        is_aim = aim is not None and aim.name not in seen
        above = aim if is_aim else leader(above) or above.parent
