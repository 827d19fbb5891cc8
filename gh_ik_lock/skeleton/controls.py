"""A rig's own IK: which bones it moves, and which controls an animator holds it by."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bpy.types import Constraint, KinematicConstraint, Object, PoseBone

from ..blender import tags
from ..blender.bones import pose_bones
from ..blender.typed import as_copy, named, object_of, present
from .model import IKSwitch
from .naming import Role, hint

# Add IK Controls names its constraints "<prefix><part> <limb>". Its limbs are solved without
# Blender's IK constraint, so these names are what gives them away.
POSING_PREFIX = "GHPose "
POSING_UPPER = f"{POSING_PREFIX}Upper"
POSING_LOWER = f"{POSING_PREFIX}Lower"
POSING_HIPS = f"{POSING_PREFIX}Hips"
POSING_END = f"{POSING_PREFIX}End"
# These only add to a bone's own pose.
POSING_BEND = f"{POSING_PREFIX}Bend"

FOLLOWING = ("COPY_TRANSFORMS", "COPY_LOCATION", "COPY_ROTATION")
_RIGIFY_CONTROL = re.compile(r"(.+?)_(ik|fk)(?:_target)?((?:[._-][LRlr])?(?:\.\d+)?)")
_ARP_CONTROL = re.compile(r"c_(\w+?)_(ik|fk|pole)((?:_dupli_\d+)?\.[lr])")


@dataclass(frozen=True)
class IKChain:
    # Root to tip.
    bones: tuple[str, ...]
    target: str | None
    # A bone, or an object where the target is not a bone of this rig.
    control: str
    pole: str | None
    is_active: bool
    # What it aims at, where that is not a bone of this rig.
    target_object: Object | None = None
    # Switched off for good, unlike an influence, which may be animated.
    is_muted: bool = False
    # The hand or foot, where Add IK Controls made the chain.
    posed_end: str | None = None
    # The names of the IK constraint's bone, and of the constraint.
    constraint: tuple[str, str] | None = None


def ik_chains(rig: Object) -> list[IKChain]:
    bones = rig.pose.bones if rig.pose else ()
    chains = []
    for bone in bones:
        for constraint in bone.constraints:
            if (
                isinstance(constraint, KinematicConstraint)
                and constraint.target
                and not tags.is_ours(constraint)
            ):
                chains.append(_read_chain(rig, bone, constraint))
            elif constraint.name.startswith(POSING_END):
                chains.extend(_posing_chains(rig, bone, constraint))
    return chains


def driving_control(rig: Object, bone: str) -> str | None:
    """What to lock instead of a bone that the rig's own IK moves; None for any other bone.

    This names a bone, unless `driving_object` gives an object.
    """
    driver = _driver(rig, bone)
    return driver.control if isinstance(driver, IKChain) else driver


def driving_object(rig: Object, bone: str) -> Object | None:
    """The IK target that moves this bone now, where that is an object and not a bone of the rig."""
    driver = _driver(rig, bone)
    return driver.target_object if isinstance(driver, IKChain) else None


def _driver(rig: Object, bone: str) -> IKChain | str | None:
    """The chain, or else the FK control, that moves this bone."""
    chains = ik_chains(rig)
    pose_bone = named(rig.pose.bones, bone) if rig.pose else None
    is_control = any(bone == x.pole or (x.target and bone == x.control) for x in chains)
    if pose_bone is None or not chains or is_control:
        return None
    driver = _current_driver(pose_bone, chains)
    if driver is None and pose_bone.bone.use_connect:
        # Nothing but its parent can move a connected bone.
        driver = _current_driver(present(pose_bone.parent), chains)
    return driver


def chains_behind(pose_bone: PoseBone, chains: list[IKChain]) -> list[IKChain]:
    """The chains that move this bone whenever they are switched on."""
    for source in _sources(pose_bone, active_only=False):
        if found := [chain for chain in chains if _belongs(source, chain)]:
            return found
    return []


def ik_target(rig: Object, bone: str) -> Object | None:
    """The object that the IK behind this bone aims at, whether or not it is on just now."""
    chains = chains_behind(pose_bones(rig)[bone], ik_chains(rig))
    return next((chain.target_object for chain in chains if chain.target_object), None)


def fk_controls(pose_bone: PoseBone) -> list[str]:
    """The FK controls that this bone copies whenever they are switched on."""
    sources = _sources(pose_bone, active_only=False)
    shown = (x.name for x in sources if x != pose_bone and not hint(x.name).is_internal)
    own = hint(pose_bone.name).role
    return [name for name in shown if "fk" in hint(name).words and hint(name).role is own]


def followed_bones(pose_bone: PoseBone, *, active_only: bool = False) -> list[PoseBone]:
    """The bones of a parallel chain that this one copies; the one that has the last word first."""
    rig, rest = object_of(pose_bone), pose_bone.bone
    followed = []
    for constraint in map(as_copy, reversed(pose_bone.constraints)):
        if constraint.type not in FOLLOWING or constraint.target != rig:
            continue
        other = named(pose_bones(rig), constraint.subtarget)
        if other is None or tags.is_ours(constraint):
            continue
        is_parallel = (other.bone.head_local - rest.head_local).length < 0.2 * rest.length
        if is_parallel and (not active_only or _is_on(constraint, 0.5)):
            followed.append(other)
    return followed


def body_control(rig: Object, hips: str) -> str:
    """The control that the hips follow, or the hips themselves."""
    bone = named(rig.pose.bones, hips) if rig.pose else None
    if bone is None:
        return hips
    posed = named(bone.constraints, POSING_HIPS)
    leader = _posing_socket(rig, posed) if posed else None
    leader = leader or next(iter(followed_bones(bone, active_only=True)), bone)
    # A control rig that was exported to a game keeps its names, and loses what moved them.
    is_plain = "def" in hint(hips).words and not any(map(followed_bones, pose_bones(rig)))
    if leader == bone and (is_plain or not hint(hips).is_internal):
        return hips
    line = [x.name for x in (leader, *leader.parent_recursive) if not hint(x.name).is_internal]
    called_so = [name for name in line if hint(name).role is Role.HIPS or name == "torso"]
    return str(called_so[-1] if called_so else line[0] if line else hips)


def ik_switch(rig: Object, bone: str) -> IKSwitch | None:
    """The IK/FK switch that decides whether this Rigify or Auto-Rig Pro control does anything."""
    if rig.pose is None or bone not in rig.pose.bones:
        return None
    return _auto_rig_pro_switch(rig, bone) or _rigify_switch(rig, bone)


def _auto_rig_pro_switch(rig: Object, bone: str) -> IKSwitch | None:
    match = _ARP_CONTROL.fullmatch(bone)
    if match is None:
        return None
    is_leg = hint(bone).kind == "LEG"
    owner = named(pose_bones(rig), f"c_{'foot' if is_leg else 'hand'}_ik{match[3]}")
    if owner is None or owner.get("ik_fk_switch") is None:
        return None
    return IKSwitch(owner.name, "ik_fk_switch", float(match[2] == "fk"))


def _rigify_switch(rig: Object, bone: str) -> IKSwitch | None:
    match = _RIGIFY_CONTROL.fullmatch(bone)
    if match is None or hint(bone).is_internal:
        return None
    bones, side = pose_bones(rig), match[3]
    on_its_side = [name for name in bones.keys() if name.endswith(side)]  # noqa: SIM118
    # Each owner sits at the top of its own ORG chain, where the control has a namesake.
    stem = re.sub(r"_(heel|spin)$", "", match[1])
    original = named(bones, f"ORG-{stem}{side}")
    line = [x.name for x in (original, *original.parent_recursive)] if original else []
    own = (x for x in on_its_side if f"ORG-{x.replace('_parent', '')}" in line)
    alike = (x for x in on_its_side if hint(x).kind == hint(bone).kind is not None)
    owners = (x for names in (own, alike) for x in names if bones[x].get("IK_FK") is not None)
    owner = next(owners, None)
    return IKSwitch(owner, "IK_FK", float(match[2] == "fk")) if owner else None


def _is_on(constraint: Constraint, least: float = 1e-6) -> bool:
    return not constraint.mute and constraint.influence >= least


def _read_chain(rig: Object, tip: PoseBone, constraint: KinematicConstraint) -> IKChain:
    line = [tip, *tip.parent_recursive][0 if constraint.use_tail else 1 :]
    line = line[: constraint.chain_count or None]
    target = named(pose_bones(rig), constraint.subtarget) if constraint.target == rig else None
    has_pole = constraint.pole_target == rig and constraint.pole_subtarget
    return IKChain(
        bones=tuple(bone.name for bone in reversed(line)),
        target=target.name if target else None,
        control=_handle(target, tip) if target else present(constraint.target).name,
        pole=constraint.pole_subtarget if has_pole else None,
        is_active=_is_on(constraint),
        target_object=None if target else constraint.target,
        is_muted=constraint.mute,
        constraint=(tip.name, constraint.name),
    )


def _posing_chains(rig: Object, end: PoseBone, constraint: Constraint) -> Iterator[IKChain]:
    def name_for(part: str) -> str:
        return constraint.name.replace(POSING_END, part)

    def owner(part: str) -> PoseBone | None:
        bones = (*end.parent_recursive, *pose_bones(rig))
        return next((bone for bone in bones if name_for(part) in bone.constraints), None)

    if (top := owner(POSING_UPPER)) is None:
        return
    upper = top.constraints[name_for(POSING_UPPER)]
    socket, target = _posing_socket(rig, upper), _posing_socket(rig, constraint)
    # A free foot is no child of its limb, and a leg without a foot ends in its shin.
    lower = owner(POSING_LOWER)
    last = end.parent if lower and top in end.parent_recursive else lower or end
    line = [last, *last.parent_recursive] if last else []
    if socket and target and target.parent and top in line:
        aims = [aim for above in socket.parent_recursive for aim in above.constraints]
        pole = next((aim.subtarget for aim in aims if aim.type == "LOCKED_TRACK"), None)
        goal = next((aim.subtarget for aim in aims if aim.type == "DAMPED_TRACK"), "")
        bones = tuple(x.name for x in line[line.index(top) :: -1])
        role = f"IK_{constraint.name.removeprefix(POSING_END).strip()}"
        control = next(
            (x.name for x in target.parent_recursive if tags.role_of(x.bone) == role), goal
        )
        chain = IKChain(bones, target.name, control, pole, _is_on(upper), posed_end=end.name)
        yield replace(chain, constraint=(top.name, upper.name))


def _posing_socket(rig: Object, constraint: Constraint) -> PoseBone | None:
    """A posed bone copies its twin, and the twin copies a socket on the control's mechanism."""
    bones = pose_bones(rig)
    twin = named(bones, as_copy(constraint).subtarget)
    return (
        named(bones, as_copy(twin.constraints[0]).subtarget) if twin and twin.constraints else None
    )


def _handle(target: PoseBone, tip: PoseBone) -> str:
    """The control above an IK target that is only the last link of a foot-roll mechanism."""
    if target.custom_shape and not hint(target.name).is_internal:
        return target.name
    shared = tip.parent_recursive
    above = [
        bone
        for bone in target.parent_recursive
        if bone not in shared
        and hint(bone.name).role is not Role.ROOT
        and hint(bone.name).side == hint(target.name).side
        and not hint(bone.name).is_internal
        and (bone.custom_shape or hint(target.name).is_internal)
    ]
    return str(above[-1].name if above else target.name)


def _belongs(pose_bone: PoseBone, chain: IKChain) -> bool:
    is_end = pose_bone.parent is not None and (pose_bone.parent.name,) == chain.bones[-1:]
    return (
        is_end or pose_bone.name in chain.bones or pose_bone.name in (chain.target, chain.posed_end)
    )


def _sources(pose_bone: PoseBone, *, active_only: bool) -> Iterator[PoseBone]:
    """The bone, then whatever hands it its place, stopping at the animator's own controls."""
    seen, waiting = set(), [pose_bone]
    while waiting:
        bone = waiting.pop()
        if bone.name in seen:
            continue
        seen.add(bone.name)
        yield bone
        name = hint(bone.name)
        is_passive = name.is_internal or (bone != pose_bone and name.role is Role.TWIST)
        if is_passive and bone.parent:
            waiting.append(bone.parent)
        followed = followed_bones(bone, active_only=active_only)
        waiting.extend(followed[:1] if active_only else reversed(followed))


def _current_driver(pose_bone: PoseBone, chains: list[IKChain]) -> IKChain | str | None:
    sources = list(_sources(pose_bone, active_only=True))
    for source in sources:
        for chain in chains:
            if chain.is_active and _belongs(source, chain):
                return chain
    # On a limb that is switched to FK, it is the FK control that moves the deforming bones.
    if chains_behind(pose_bone, chains):
        return next((x.name for x in sources[1:] if "fk" in hint(x.name).words), None)
    return None
