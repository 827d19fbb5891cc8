"""A rig's own IK: which bones it moves, and which controls an animator holds it by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, takewhile

from bpy.types import Constraint, KinematicConstraint, Object, PoseBone

from ..blender import layers, tags
from ..blender.bones import pose_bones
from ..blender.paths import bone_path
from ..blender.typed import as_copy, named, object_of, present
from .naming import Role, hint
from .ties import (
    carrier_of,
    carriers,
    controls_among,
    copies_of,
    followed_bones,
    is_at,
    is_on,
    is_posable,
    steps_above,
    ties_of,
)

# Add IK Controls names its constraints "<prefix><part> <limb>". Its limbs are solved without
# Blender's IK constraint, so these names are what gives them away.
POSING_PREFIX = "GHPose "
POSING_UPPER = f"{POSING_PREFIX}Upper"
POSING_LOWER = f"{POSING_PREFIX}Lower"
POSING_HIPS = f"{POSING_PREFIX}Hips"
POSING_END = f"{POSING_PREFIX}End"

#: Two limbs of a pair differ in length by less than this share.
ALIKE = 0.2
MOST_KEYS = 50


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
    if rig.pose is None:
        return []
    bones, chains = rig.pose.bones, []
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
    line_of = cache(partial(carriers, rig))
    sizes = {x: sum(bones[name].bone.length for name in x.bones) for x in chains if x.target}
    return [
        replace(x, control=_control(rig, x, sizes, line_of)) if x.target and not x.posed_end else x
        for x in chains
    ]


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
    # A tweak rides on the limb, and a target on its control. Both are still the animator's.
    aimed = (pose_bones(rig)[x.control] for x in chains if bone == x.target)
    is_meant = pose_bone.custom_shape or any(not control.custom_shape for control in aimed)
    if is_meant and is_posable(pose_bone) and not any(bone in x.bones for x in chains):
        return None
    driver = _current_driver(pose_bone, chains)
    if driver is None and pose_bone.bone.use_connect:
        # Nothing but its parent can move a connected bone.
        driver = _current_driver(present(pose_bone.parent), chains)
    return driver


def chains_behind(pose_bone: PoseBone, chains: list[IKChain]) -> list[IKChain]:
    """The chains that move this bone whenever they are switched on."""
    for source in sources(pose_bone, active_only=False):
        if found := [chain for chain in chains if _belongs(source, chain)]:
            return found
    return []


def ik_target(rig: Object, bone: str) -> Object | None:
    """The object that the IK behind this bone aims at, whether or not it is on just now."""
    chains = chains_behind(pose_bones(rig)[bone], ik_chains(rig))
    return next((chain.target_object for chain in chains if chain.target_object), None)


def parallel_sources(bone: PoseBone) -> list[PoseBone]:
    """The bones at its joint that pose it, when they are switched on."""
    return [x for x in sources(bone, active_only=False) if x != bone and is_at(bone, x)]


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


def _read_chain(rig: Object, tip: PoseBone, constraint: KinematicConstraint) -> IKChain:
    line = [tip, *tip.parent_recursive][0 if constraint.use_tail else 1 :]
    line = line[: constraint.chain_count or None]
    target = named(pose_bones(rig), constraint.subtarget) if constraint.target == rig else None
    has_pole = constraint.pole_target == rig and constraint.pole_subtarget
    return IKChain(
        bones=tuple(bone.name for bone in reversed(line)),
        target=target.name if target else None,
        control=target.name if target else present(constraint.target).name,
        pole=constraint.pole_subtarget if has_pole else None,
        is_active=is_on(constraint),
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
        chain = IKChain(bones, target.name, control, pole, is_on(upper), posed_end=end.name)
        yield replace(chain, constraint=(top.name, upper.name))


def _posing_socket(rig: Object, constraint: Constraint) -> PoseBone | None:
    """A posed bone copies its twin, and the twin copies a socket on the control's mechanism."""
    bones = pose_bones(rig)
    twin = named(bones, as_copy(constraint).subtarget)
    return (
        named(bones, as_copy(twin.constraints[0]).subtarget) if twin and twin.constraints else None
    )


def _control(
    rig: Object, chain: IKChain, sizes: dict[IKChain, float], line_of: Callable[[str], list[str]]
) -> str:
    """The top one of the controls that carry its target and nothing else, as a foot roll has."""
    bones, target, size = pose_bones(rig), chain.control, sizes[chain]
    if not (chain.bones and (line := line_of(target))):
        return target
    top = bones[chain.bones[0]]
    twins = (x for x, own in sizes.items() if abs(own - size) < ALIKE * size)
    others = [x.control for x in twins if not is_at(top, bones[x.bones[0]])]
    shared = {x for name in (top.name, *others) for x in line_of(name)}
    own = [target, *takewhile(lambda name: name not in shared, line)]
    own = [x for x in own if x == target or hint(x).role is not Role.ROOT]
    controls = controls_among(rig, own)
    if len(controls) < 2:
        return next(iter(controls), target)
    keyed = [name for name in controls if _is_moved_by_keys(rig, name)]
    is_plain = not bones[controls[0]].custom_shape and not hint(target).is_internal
    return keyed[-1] if keyed else controls[0 if is_plain else -1]


def _is_moved_by_keys(rig: Object, bone: str) -> bool:
    path = bone_path(bone, "location")
    curves = (layer.clip.find(path, axis) for layer in layers.playing(rig) for axis in range(3))
    return any(x and len({key.co[1] for key in x.keyframe_points[:MOST_KEYS]}) > 1 for x in curves)


def _belongs(pose_bone: PoseBone, chain: IKChain) -> bool:
    is_end = pose_bone.parent is not None and (pose_bone.parent.name,) == chain.bones[-1:]
    own = (*chain.bones, chain.target, chain.posed_end, chain.target and chain.control)
    return is_end or pose_bone.name in own


def sources(pose_bone: PoseBone, *, active_only: bool) -> Iterator[PoseBone]:
    """The bone, then whatever hands it its place, stopping at the animator's own controls."""
    seen, waiting, rig = set(), [pose_bone], object_of(pose_bone)
    while waiting:
        bone = waiting.pop()
        if bone.name in seen:
            continue
        seen.add(bone.name)
        yield bone
        followed = followed_bones(bone, active_only=active_only)
        aims = (name for name, is_aim in islice(steps_above(rig, bone.name), 2) if is_aim)
        above = named(pose_bones(rig), next(aims, "")) or bone.parent
        above = above or named(pose_bones(rig), carrier_of(rig, bone.name))
        if above and (_is_passive(bone, above) or (bone != pose_bone and is_at(bone, above))):
            waiting.append(above)
        waiting.extend(followed[:1] if active_only else reversed(followed))


def _is_passive(bone: PoseBone, above: PoseBone) -> bool:
    """Whether it is no animator's to pose, or the one above it poses its joint too."""
    is_tied = not is_posable(bone) and any(x.type != "IK" for x, _ in ties_of(bone))
    is_under_a_copy = is_at(bone, above) and len(copies_of(above)) > 0
    return is_tied or is_under_a_copy or hint(bone.name).is_internal


def _current_driver(pose_bone: PoseBone, chains: list[IKChain]) -> IKChain | str | None:
    found = list(sources(pose_bone, active_only=True))
    for source in found:
        for chain in chains:
            if chain.is_active and _belongs(source, chain):
                return chain
    # On a limb that is switched to FK, it is the FK control that moves the deforming bones.
    if not is_posable(pose_bone) and chains_behind(pose_bone, chains):
        copied = next((n for n, x in enumerate(found[:-1]) if len(copies_of(x)) > 1), len(found))
        own = [x.name for x in found[copied + 1 :] if is_at(found[copied], x)]
        return next(iter(controls_among(object_of(pose_bone), own)), None)
    return None
