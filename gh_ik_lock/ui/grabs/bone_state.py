"""A bone's channels and keys at one moment, and what a transform has done to them since."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import PoseBone
from mathutils import Matrix, Quaternion, Vector

from ...blender.curves import Clip, read_keys, write_keys
from ...blender.paths import bone_path
from ...blender.typed import object_of
from ...motion.channels import WIDTHS, rotation_property
from ...motion.rotations import Array
from ...workflows.locks.point import as_quaternion

Values = tuple[float, ...]
#: By channel, the keys of each of its curves; None where there is no curve.
Keys = dict[str, list[Array | None]]


def channels_of(bone: PoseBone) -> dict[str, Values]:
    """Location, rotation and scale, in that order."""
    names = "location", rotation_property(bone.rotation_mode), "scale"
    return {name: getattr(bone, name)[:] for name in names}


def keys_of(bone: PoseBone) -> Keys:
    clip = Clip.played_by(object_of(bone).animation_data)

    def read(name: str, index: int) -> Array | None:
        curve = clip.find(bone_path(bone.name, name), index) if clip else None
        return read_keys(curve) if curve else None

    return {name: [read(name, at) for at in range(WIDTHS[name])] for name in channels_of(bone)}


def _points(keys: Array | None) -> Array:
    return np.zeros((0, 2)) if keys is None else np.asarray(keys["co"])


def are_same(a: list[Array | None], b: list[Array | None]) -> bool:
    return all(np.array_equal(_points(x), _points(y)) for x, y in zip(a, b, strict=True))


def has_one_more(before: list[Array | None], now: list[Array | None]) -> bool:
    """Whether a curve has gained a key, as auto-key leaves it."""
    pairs = zip(map(_points, before), map(_points, now), strict=True)
    return any(len(b) == len(a) + 1 and np.isin(a[:, 0], b[:, 0]).all() for a, b in pairs)


def put_keys_back(bone: PoseBone, keys: Keys, *, had_action: bool) -> None:
    data = object_of(bone).animation_data
    clip = Clip.played_by(data)
    if clip is None:
        return
    for name, curves in keys.items():
        for index, before in enumerate(curves):
            curve = clip.find(bone_path(bone.name, name), index)
            if curve and before is None:
                clip.remove(curve)
            elif curve and before is not None:
                write_keys(curve, before, settle_handles=False)
    if not (had_action or clip.curves) and clip.action.users == 1:
        bpy.data.actions.remove(clip.action)


@dataclass(frozen=True)
class Axes:
    """How Blender's transform turns a move or a turn in the world into a bone's channels."""

    mode: str
    moving: Matrix
    turning: Matrix

    @classmethod
    def of(cls, bone: PoseBone, channels: dict[str, Values]) -> "Axes":
        """Ask while the pose on show is still the one from before the transform."""
        rig = object_of(bone)

        def in_world(basis: Matrix) -> Matrix:
            return rig.convert_space(
                pose_bone=bone, matrix=basis, from_space="LOCAL", to_space="WORLD"
            )

        rest = in_world(Matrix())
        steps = (in_world(Matrix.Translation(axis)) for axis in np.eye(3).tolist())
        moving = Matrix([(step.translation - rest.translation)[:] for step in steps]).transposed()
        location, rotation, scale = channels.values()
        own = Matrix.LocRotScale(location, as_quaternion(rotation, bone.rotation_mode), scale)
        constrained = (rig.matrix_world @ bone.matrix @ in_world(own).inverted_safe()).to_3x3()
        moves, turns = _allows_for_constraints(bone)
        turning = constrained @ rest.to_3x3() if turns else rest.to_3x3()
        return cls(
            bone.rotation_mode, constrained @ moving if moves else moving, turning.normalized()
        )

    def move(self, before: Values, now: Values) -> Vector:
        return self.moving @ (Vector(now) - Vector(before))

    def turn(self, before: Values, now: Values) -> Quaternion:
        if before == now:
            return Quaternion()
        own = as_quaternion(now, self.mode) @ as_quaternion(before, self.mode).inverted()
        turn = self.turning @ own.to_matrix() @ self.turning.inverted_safe()
        return turn.to_quaternion().normalized()


def _allows_for_constraints(bone: PoseBone) -> tuple[bool, bool]:
    """With certain constraints on a bone, Blender moves or turns it as they have left it."""
    moves = turns = False
    for each in (x for x in bone.constraints if x.enabled and x.is_valid and x.influence):
        mix = getattr(each, "mix_mode", "")
        moves |= (
            each.type in ("FOLLOW_PATH", "CLAMP_TO", "OBJECT_SOLVER", "FOLLOW_TRACK")
            or (each.type == "CHILD_OF" and all(getattr(each, f"use_location_{x}") for x in "xyz"))
            or (each.type in ("COPY_TRANSFORMS", "ACTION") and mix in ("BEFORE", "BEFORE_FULL"))
        )
        turns |= each.type == "TRANSFORM" or mix in ("OFFSET", "BEFORE", "BEFORE_SPLIT")
    return moves, moves or turns
