"""Refuse a request whose names or numbers make no sense."""

from math import isfinite
from numbers import Real

from bpy.types import Object

from ..blender.bones import pose_bones
from ..errors import IKLockError
from ..size import MOST_FRAMES
from .request import LockRequest

MODES = ("AUTO", "DIRECT", "LIMB")
SHAPES = ("SPHERE", "CUBE", "PLAIN_AXES", "ARROWS", "CIRCLE", "CONE", "SINGLE_ARROW")
LAST_FRAME = 1_048_574  # Blender's
LONGEST_PULL = 20_000  # frames


def require_pullable(bone: str, frames: float, pull: float) -> None:
    if pull and frames > LONGEST_PULL:
        raise IKLockError(
            f"The lock on '{bone}' would move the body on over {LONGEST_PULL:,} frames. Shorten it"
        )


def require_recordable(bone: str, frames: float) -> None:
    if frames > MOST_FRAMES:
        raise IKLockError(
            f"The lock on '{bone}' would record the path of what it is attached to on over "
            f"{MOST_FRAMES:,} frames. Shorten it"
        )


def require_number(what: str, value: object, low: float, high: float = float("inf")) -> None:
    if not (isinstance(value, Real) and isfinite(value) and low <= float(value) <= high):
        allowed = f"from {low:,} to {high:,}" if isfinite(high) else f"of {low:,} or more"
        raise IKLockError(f"The {what} is {value!r}. Use a number {allowed}")


def whole_number(what: str, value: float) -> int:
    require_number(what, value, -LAST_FRAME, LAST_FRAME)
    if value != round(value):
        raise IKLockError(f"The {what} is {value!r}. Use a whole number of frames")
    return round(value)


def check_request(rig: Object, request: LockRequest) -> None:
    is_known = request.is_carry or (
        isinstance(request.bone, str) and request.bone in pose_bones(rig)
    )
    if not is_known:
        raise IKLockError(f"'{rig.name}' has no bone {request.bone!r}. Check the bone's name")
    require_number("frame", request.frame, -LAST_FRAME, LAST_FRAME - 1)
    require_number("length", request.length, 1, LAST_FRAME - request.frame)
    require_number("blend in", request.blend_in, 0, LAST_FRAME)
    require_number("blend out", request.blend_out, 0, LAST_FRAME)
    require_number("weight", request.weight, 0, 1)
    require_number("pull", request.pull, 0, 1)
    require_number("size", request.size, 0)
    for what, value, choices in (("mode", request.mode, MODES), ("shape", request.shape, SHAPES)):
        if value not in choices:
            raise IKLockError(f"The {what} is {value!r}. Use one of {', '.join(choices)}")
    if not (request.position or request.rotation):
        raise IKLockError("The lock would hold nothing. Switch on Position, Rotation or both")
