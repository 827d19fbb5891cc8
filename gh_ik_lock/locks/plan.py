"""Decide how a request's bone is to be held, before anything is changed."""

from dataclasses import dataclass, replace

from bpy.types import Object

from ..blender.bones import rest_bones, with_ancestors
from ..blender.dependencies import Node
from ..errors import DrivenBoneError, IKLockError
from ..skeleton import (
    Limb,
    Skeleton,
    driving_control,
    driving_object,
    followers,
    ik_switch,
    limb_ending_at,
    recognise,
    setting_for,
)
from ..skeleton.controls import ik_target
from ..skeleton.knees import limb_bending_at
from .arguments import check_request, require_pullable, require_recordable
from .attaching import attach_node, takes_turns
from .pivot import find_pivot, on_target
from .request import LockRequest, Pivot
from .store import Store


@dataclass(frozen=True)
class Plan:
    request: LockRequest
    limb: Limb | None = None
    attached_to: Node | None = None
    #: The object that the bone's IK aims at, which is held in its place.
    target: Object | None = None
    is_rotation_only: bool = False
    pivot: Pivot | None = None
    holds_knee: bool = False
    #: What it is attached to goes by its bone at other times, so it follows a recording of that.
    is_tracked: bool = False
    #: (bone, leader) for the bones that follow a hand or a foot that the lock moves.
    followers: tuple[tuple[str, str], ...] = ()


def make_plans(store: Store, requests: list[LockRequest]) -> list[Plan]:
    rig = store.rig
    kinds: dict[object, Plan] = {}
    solved = {bone: x.limb.end for x in store.locks if x.limb for bone in x.limb.bones}
    plans = []
    for request in requests:
        check_request(rig, request)
        kind: tuple[object, ...] = (
            request.bone,
            request.mode,
            request.position,
            request.rotation,
            request.target,
        )
        kind += request.is_eased, request.pull > 0
        if kind not in kinds:
            kinds[kind] = _plan(store, request)
        plan, limb = kinds[kind], kinds[kind].limb
        for bone in (limb.upper, limb.lower, limb.end) if limb else ():
            if limb and solved.setdefault(bone, limb.end) != limb.end:
                raise IKLockError(
                    f"Holding '{request.bone}' of '{rig.name}' would turn '{bone}', which the "
                    f"locks on '{solved[bone]}' turn too. Bake those first"
                )
        if parent := attach_node(request.attach_to):
            moved = [request.bone, *((limb.upper, limb.end) if limb else ())]
            moved += [bone for bone, _ in plan.followers]
            plan = replace(plan, is_tracked=takes_turns(rig, moved, parent, request))
        require_recordable(request.bone, (request.end - request.start) * plan.is_tracked)
        require_pullable(request.bone, request.end - request.start, request.pull or plan.holds_knee)
        held = replace(request, position=plan.request.position, rotation=plan.request.rotation)
        plan = replace(plan, request=held, attached_to=parent)
        plans.append(plan if request.pivot is None else _about_a_pivot(rig, plan))
    return plans


def _about_a_pivot(rig: Object, plan: Plan) -> Plan:
    request = plan.request
    is_stuck = rest_bones(rig)[request.bone].use_connect and not (plan.limb or plan.target)
    if plan.holds_knee or is_stuck or not request.position:
        raise IKLockError(
            f"'{request.bone}' of '{rig.name}' cannot turn about a pivot. Hold the position of a "
            "hand, a foot or a control bone, or leave the pivot out"
        )
    pivot = find_pivot(rig, recognise(rig), request, is_solved=plan.limb is not None)
    if plan.target and not isinstance(request.pivot, Pivot):
        pivot = on_target(rig, request, pivot, plan.target)
    return replace(plan, request=replace(request, rotation=False), pivot=pivot)


def _plan(store: Store, request: LockRequest) -> Plan:
    if request.is_carry:
        return Plan(request)
    rig, skeleton = store.rig, recognise(store.rig)
    if _holds_a_knee(rig, skeleton, request):
        return Plan(replace(request, rotation=False), holds_knee=True)
    if request.mode != "DIRECT" and not (request.turns or request.target):
        request = _as_switched(rig, skeleton, request)
    if request.target:
        _require_holdable(rig, skeleton, request.bone, request.target)
        return Plan(request, target=request.target)
    limb = _as_already_solved(store, _choose_limb(rig, request))
    if (
        limb
        and request.mode == "AUTO"
        and not request.turns
        and _moves_other_limbs(rig, skeleton, limb)
    ):
        if not request.rotation:
            raise IKLockError(
                f"'{request.bone}' of '{rig.name}' is connected, and holding its position would "
                "move other limbs. Hold its rotation, or use the mode Limb"
            )
        return Plan(replace(request, position=False), is_rotation_only=True)
    if limb and limb.tip:
        request = replace(request, rotation=False)
    return Plan(
        request, limb, followers=followers_of(rig, skeleton, limb.upper if limb else request.bone)
    )


def _holds_a_knee(rig: Object, skeleton: Skeleton, request: LockRequest) -> bool:
    is_open = request.mode == "AUTO" and request.position and not (request.turns or request.target)
    bent = limb_bending_at(rig, skeleton, request.bone) if is_open else None
    control = bent and driving_control(rig, request.bone)
    if bent is None or control is None:
        return bent is not None
    # A plain lock on a bone that IK moves is mostly meant for the control, so that is offered.
    is_meant = request.is_eased or request.pull > 0 or not request.rotation
    return is_meant and bent.control in (None, control)


def _as_switched(rig: Object, skeleton: Skeleton, request: LockRequest) -> LockRequest:
    """Where a limb's IK is switched in the clip, the lock's frame decides, and not the playhead."""
    bone = request.bone
    limbs = [limb for limb in skeleton.limbs if limb.end == bone != limb.control]
    setting = setting_for(rig, limbs, bone) if limbs and ik_switch(rig, bone) is None else None
    if setting is None:
        return replace(request, target=driving_object(rig, bone))
    if setting.share(rig, [request.frame])[0] > 0.5:
        return replace(request, turns=limb_ending_at(rig, bone, force=True))
    if limbs[0].control:
        raise DrivenBoneError(bone, limbs[0].control, rig.name)
    return replace(request, target=ik_target(rig, bone))


def _require_holdable(rig: Object, skeleton: Skeleton, bone: str, target: Object) -> None:
    for limb in skeleton.limbs:
        if bone != limb.end and bone in (*limb.chain, limb.toe):
            raise IKLockError(
                f"The IK of '{rig.name}' drives '{bone}', and aims at '{target.name}'. "
                f"Lock '{limb.end}', which holds that object"
            )
    if target.library or target.override_library or target.type == "ARMATURE":
        raise IKLockError(
            f"The IK of '{bone}' on '{rig.name}' aims at '{target.name}', which is linked or "
            "another armature. Make it local, or lock that armature's bone"
        )


def _moves_other_limbs(rig: Object, skeleton: Skeleton, limb: Limb) -> bool:
    others = (other.upper for other in skeleton.limbs if other.upper != limb.upper)
    return limb.upper in with_ancestors(rig, others)


def followers_of(rig: Object, skeleton: Skeleton, *tops: str) -> tuple[tuple[str, str], ...]:
    """`tops` are the highest bones that locks move. What hangs from one goes along already."""
    found = {}
    for limb in skeleton.limbs:
        above = {limb.control, *with_ancestors(rig, [limb.end, *limb.chain])}.intersection(tops)
        for bone in followers(rig, limb.end) if above else ():
            if not above.issubset(with_ancestors(rig, [bone])):
                found[bone] = limb.end
        # They hang from the forearm, and so lack the turn of the one that stands for the hand.
        if not {limb.upper, limb.end}.isdisjoint(tops):
            found |= dict.fromkeys(limb.palms, limb.end)
    return tuple(found.items())


def _as_already_solved(store: Store, limb: Limb | None) -> Limb | None:
    """The skeleton may have been corrected since the limb's first lock was made."""
    live = next((each for each in store.limbs if limb and each.end == limb.end), None)
    return replace(limb, upper=live.upper, lower=live.lower) if limb and live else limb


def _choose_limb(rig: Object, request: LockRequest) -> Limb | None:
    name = request.bone
    if request.mode == "DIRECT":
        return None
    if request.turns:
        return request.turns if request.position else None
    if control := driving_control(rig, name):
        raise DrivenBoneError(name, control, rig.name)
    if not request.position:
        return None
    connected = rest_bones(rig)[name].use_connect
    for limb in recognise(rig).limbs:
        # A toe shares its leg's solver with the foot.
        if limb.toe == name and (leg := limb_ending_at(rig, limb.end)):
            return leg
    if request.mode == "AUTO" and not connected:
        return limb_ending_at(rig, name)
    if found := limb_ending_at(rig, name) or limb_ending_at(rig, name, force=True):
        return found
    raise IKLockError(
        f"'{name}' of '{rig.name}' needs two bones above it to be solved as a limb. "
        + ("It is connected, so hold its rotation only" if connected else "Use the mode Direct")
    )
