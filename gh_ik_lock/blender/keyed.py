"""Motion worked out from the keys in NumPy, which is many times faster than playing it."""

from collections.abc import Container, Iterable, Sequence

import numpy as np
from bpy.types import FCurve, Object, PoseBone

from ..motion import channels, fk, rotations
from ..motion.arrays import (
    Array,
    ChannelValues,
    Frames,
    LocalMatrices,
    Matrices,
    PoseMatrices,
    WorldMatrices,
)
from . import layers
from .bones import (
    armature_of,
    inherits_everything,
    pose_bones,
    rest_offsets,
    with_ancestors,
)
from .curves import Clip, evaluate, is_playing
from .dependencies import Dependencies, drivers_of, is_idle
from .paths import bone_path

DELTAS = ("delta_location", "delta_rotation_quaternion", "delta_rotation_euler", "delta_scale")
#: On a few frames the time goes into NumPy's calls, so several bones share each.
MATRICES_AT_ONCE = 4000


class KeyedBones:
    """What one clip's keys make of some bones and their ancestors, before any constraint.

    A channel without a curve keeps the value that it has now.
    """

    def __init__(
        self, rig: Object, bones: Iterable[str], frames: Frames, clip: Clip | None
    ) -> None:
        #: Every parent comes before its children.
        self.names = with_ancestors(rig, bones)
        self.parents: dict[str, str] = {}
        self.channels: dict[str, dict[str, ChannelValues]] = {}
        bones_there = [pose_bones(rig)[name] for name in self.names]
        offsets = rest_offsets([bone.bone for bone in bones_there])
        self._offsets: dict[str, Matrices] = dict(zip(self.names, offsets, strict=True))
        self._locals: dict[str, LocalMatrices] = {}
        curves = _curves(clip)
        by_mode: dict[str, list[PoseBone]] = {}
        for name, bone in zip(self.names, bones_there, strict=True):
            used = "location", channels.rotation_property(bone.rotation_mode), "scale"
            self.channels[name] = {
                each: _on(
                    frames, _values(curves, bone_path(name, each), getattr(bone, each), frames)
                )
                for each in used
            }
            self.parents[name] = bone.parent.name if bone.parent else ""
            by_mode.setdefault(bone.rotation_mode, []).append(bone)
        size = max(1, MATRICES_AT_ONCE // max(len(frames), 1))
        for mode, alike in by_mode.items():
            for start in range(0, len(alike), size):
                self._compose(alike[start : start + size], mode)

    def _compose(self, bones: list[PoseBone], mode: str) -> None:
        own = [self.channels[bone.name] for bone in bones]
        values = {channel: np.array([each[channel] for each in own]) for channel in own[0]}
        values["location"][[bone.bone.use_connect for bone in bones]] = 0
        self._locals.update(zip((x.name for x in bones), fk.basis(values, mode), strict=True))

    def under(self, pose: dict[str, PoseMatrices], name: str) -> PoseMatrices:
        """A bone's matrices, given its parent's in `pose`."""
        parent = pose[self.parents[name]] if self.parents[name] else None
        return fk.posed(parent, self._offsets[name], self._locals[name])

    def pose(self) -> dict[str, PoseMatrices]:
        pose: dict[str, PoseMatrices] = {}
        for name in self.names:
            pose[name] = self.under(pose, name)
        return pose


def plain_motion(
    rig: Object, bones: Iterable[str], frames: Frames, known: Container[tuple[str, str]] = ()
) -> tuple[WorldMatrices, KeyedBones] | None:
    """The rig's world matrices and these bones' keys; None if anything else moves them.

    `known` has (bone, name) of the constraints that the caller accounts for.
    """
    names = list(bones)
    if names and not follow_keys_alone(rig, names, known):
        return None
    world = world_matrices(rig, frames)
    clip = Clip.played_by(rig.animation_data)
    return None if world is None else (world, KeyedBones(rig, names, frames, clip))


def follow_keys_alone(rig: Object, asked: Iterable[str], known: Container[tuple[str, str]]) -> bool:
    names = set(with_ancestors(rig, asked))
    bones, graph = [pose_bones(rig)[name] for name in names], Dependencies()
    return (
        armature_of(rig).pose_position == "POSE"
        and all(
            (bone.name, name) in known or is_idle(constraint)
            for bone in bones
            for name, constraint in bone.constraints.items()
        )
        and all(inherits_everything(bone.bone) for bone in bones)
        and not any(graph.drivers(rig, name) or graph.ik_tips(rig, name) for name in names)
        and layers.only_action_moves(rig, names)
    )


def world_matrices(owner: Object, frames: Frames) -> WorldMatrices | None:
    """Where an object's keys and its parents' put it; None if anything else has a say."""
    local = own_matrices(owner, frames)
    if local is None or owner.parent is None:
        return local
    above = world_matrices(owner.parent, frames) if has_plain_parent(owner) else None
    return None if above is None else fk.posed(above, np.array(owner.matrix_parent_inverse), local)


def has_plain_parent(owner: Object) -> bool:
    """Rather than a bone, a vertex or a curve to ride on."""
    return bool(owner.parent and owner.parent_type == "OBJECT" and owner.parent.type != "CURVE")


def bone_under(owner: Object) -> tuple[Object, str] | None:
    """The bone that an object is parented to."""
    parent = owner.parent
    return (parent, owner.parent_bone) if parent and owner.parent_type == "BONE" else None


def own_matrices(owner: Object, frames: Frames) -> LocalMatrices | None:
    placing = (c for c in drivers_of(owner) if not c.data_path.startswith(("[", "pose.")))
    if owner.constraints or owner.rigid_body or any(placing):
        return None
    return basis_matrices(owner, frames) if layers.only_action_moves(owner, {""}) else None


def basis_matrices(owner: Object, frames: Frames) -> LocalMatrices:
    """Where an object's action puts it within its parent."""
    return _on(frames, _object_basis(owner, frames))


def values_of(owner: Object, name: str, frames: Frames) -> ChannelValues:
    """One of an object's own channels as its action keys it, a row per frame."""
    curves = _curves(Clip.played_by(owner.animation_data))
    return _on(frames, _values(curves, name, getattr(owner, name), frames))


def _object_basis(owner: Object, frames: Frames) -> LocalMatrices:
    curves = _curves(Clip.played_by(owner.animation_data))
    if not any(path in channels.WIDTHS or path in DELTAS for path, _ in curves):
        return np.array([owner.matrix_basis], float)
    mode = owner.rotation_mode
    rotation = channels.rotation_property(mode)

    def read(name: str) -> ChannelValues:
        return _values(curves, name, getattr(owner, name), frames)

    turn = channels.to_quaternions(read(rotation), mode)
    if mode != "AXIS_ANGLE":
        turn = rotations.multiply(channels.to_quaternions(read(f"delta_{rotation}"), mode), turn)
    location = read("location") + read("delta_location")
    return rotations.compose(location, turn, read("scale") * read("delta_scale"))


def _curves(clip: Clip | None) -> dict[tuple[str, int], FCurve]:
    return {(curve.data_path, curve.array_index): curve for curve in clip.curves} if clip else {}


def _values(
    curves: dict[tuple[str, int], FCurve], path: str, still: Sequence[float], frames: Frames
) -> ChannelValues:
    """A row per frame, or a single row if no curve plays."""
    found = ((index, curves.get((path, index))) for index in range(len(still)))
    playing = [(index, curve) for index, curve in found if curve and is_playing(curve)]
    values = np.empty((len(frames) if playing else 1, len(still)))
    if len(playing) < len(still):
        values[:] = still[:]
    for index, curve in playing:
        values[:, index] = evaluate(curve, frames)
    return values


def _on(frames: Frames, rows: Array) -> Array:
    return rows if len(rows) == len(frames) else np.repeat(rows, len(frames), axis=0)
