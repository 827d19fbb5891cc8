"""Check a request, and decide how its bone is to be held, before anything is changed."""

from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real

from bpy.types import Object

from ..blender.bones import pose_bones, rest_bones
from ..blender.dependencies import Dependencies, Node
from ..errors import DrivenBoneError, IKLockError
from ..skeleton import Limb, driving_control, limb_ending_at, recognise
from .request import AttachTarget, LockRequest
from .store import Store

MODES = ("AUTO", "DIRECT", "LIMB")
SHAPES = ("SPHERE", "CUBE", "PLAIN_AXES", "ARROWS", "CIRCLE", "CONE", "SINGLE_ARROW")
LAST_FRAME = 1_048_574  # Blender's


@dataclass(frozen=True)
class Plan:
    request: LockRequest
    limb: Limb | None
    attached_to: Node | None


def make_plans(store: Store, requests: list[LockRequest]) -> list[Plan]:
    rig = store.rig
    limbs: dict[tuple[str, str, bool], Limb | None] = {}
    solved = {bone: x.limb.end for x in store.locks if x.limb for bone in x.limb.bones}
    plans = []
    for request in requests:
        _check_request(rig, request)
        kind = request.bone, request.mode, request.position
        if kind not in limbs:
            limbs[kind] = _as_already_solved(store, _choose_limb(rig, request))
        limb = limbs[kind]
        for bone in (limb.upper, limb.lower, limb.end) if limb else ():
            if limb and solved.setdefault(bone, limb.end) != limb.end:
                raise IKLockError(
                    f"Holding '{request.bone}' would turn '{bone}', which the locks on "
                    f"'{solved[bone]}' turn too. Bake those first"
                )
        target = attach_node(request.attach_to)
        if target:
            refuse_cycle(rig, limb.upper if limb else request.bone, request.bone, target)
        plans.append(Plan(request, limb, target))
    return plans


def _as_already_solved(store: Store, limb: Limb | None) -> Limb | None:
    """The skeleton may have been corrected since the limb's first lock was made."""
    live = next((each for each in store.limbs if limb and each.end == limb.end), None)
    return replace(limb, upper=live.upper, lower=live.lower) if limb and live else limb


def require_number(what: str, value: object, low: float, high: float = float("inf")) -> None:
    if not (isinstance(value, Real) and isfinite(value) and low <= float(value) <= high):
        allowed = f"from {low:,} to {high:,}" if isfinite(high) else f"of {low:,} or more"
        raise IKLockError(f"The {what} is {value!r}. Use a number {allowed}")


def whole_number(what: str, value: float) -> int:
    require_number(what, value, -LAST_FRAME, LAST_FRAME)
    if value != round(value):
        raise IKLockError(f"The {what} is {value!r}. Use a whole number of frames")
    return round(value)


def _check_request(rig: Object, request: LockRequest) -> None:
    if not isinstance(request.bone, str) or request.bone not in pose_bones(rig):
        raise IKLockError(f"'{rig.name}' has no bone {request.bone!r}. Check the bone's name")
    require_number("frame", request.frame, -LAST_FRAME, LAST_FRAME - 1)
    require_number("length", request.length, 1, LAST_FRAME - request.frame)
    require_number("blend in", request.blend_in, 0, LAST_FRAME)
    require_number("blend out", request.blend_out, 0, LAST_FRAME)
    require_number("weight", request.weight, 0, 1)
    require_number("size", request.size, 0)
    for what, value, choices in (("mode", request.mode, MODES), ("shape", request.shape, SHAPES)):
        if value not in choices:
            raise IKLockError(f"The {what} is {value!r}. Use one of {', '.join(choices)}")
    if not (request.position or request.rotation):
        raise IKLockError("The lock would hold nothing. Switch on Position, Rotation or both")


def _choose_limb(rig: Object, request: LockRequest) -> Limb | None:
    name = request.bone
    if request.mode == "DIRECT":
        return None
    if control := driving_control(rig, name):
        raise DrivenBoneError(name, control)
    if not request.position:
        return None
    connected = rest_bones(rig)[name].use_connect
    for limb in recognise(rig).limbs:
        # A toe shares its leg's solver with the foot.
        if limb.toe == name and (leg := limb_ending_at(rig, limb.end)):
            return leg
        if limb.lower == name and connected and request.mode == "AUTO":
            raise IKLockError(
                f"'{name}' is the middle of a limb, and cannot be held without moving the body. "
                f"Lock '{limb.end}', or hold rotation only"
            )
    if request.mode == "AUTO" and not connected:
        return limb_ending_at(rig, name)
    if found := limb_ending_at(rig, name) or limb_ending_at(rig, name, force=True):
        return found
    raise IKLockError(
        f"'{name}' needs two bones above it to be solved as a limb. "
        + ("It is connected, so hold its rotation only" if connected else "Use the mode Direct")
    )


def attach_node(attach_to: AttachTarget | None) -> Node | None:
    if attach_to is None:
        return None
    pair = isinstance(attach_to, tuple | list) and len(attach_to) == 2
    owner, bone = attach_to if pair else (attach_to, "")  # type: ignore[misc]
    if not isinstance(owner, Object):
        raise IKLockError(
            f"Cannot attach to {attach_to!r}. Use an object, or (armature, bone name)"
        )
    if bone and not (owner.pose and isinstance(bone, str) and bone in owner.pose.bones):
        raise IKLockError(
            f"'{owner.name}' has no bone {bone!r} to attach to. Check the bone's name"
        )
    return Node(owner, bone)


def refuse_cycle(rig: Object, top: str, bone: str, target: Node) -> None:
    """`top` is the highest bone that the lock moves."""
    if Node(rig, top) in Dependencies().upstream([target]):
        raise IKLockError(
            f"'{target.bone or target.block.name}' moves with '{bone}', so holding the bone to it "
            "would be a dependency cycle. Attach to something that the bone does not move"
        )
