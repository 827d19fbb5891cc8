"""From matrices in armature space to the values of a bone's channels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from bpy.types import PoseBone
from mathutils import Matrix

from ..blender.bones import inherits_everything, rest_offset
from ..blender.sampling import PoseSamples
from ..blender.typed import object_of
from ..motion import channels, fk, ranges, rotations
from ..motion.arrays import ChannelValues, Frames, LocalMatrices, Matrices, Quaternions, Rows
from ..motion.channels import Rewinding
from .measure import DISTANCE_LIMIT, Figure, lever, rounding_noise

SPREAD = 5  # frames
SAME_PLACE = 1e-5  # metres
# Blending two close rotations leaves this much scale in a constraint's result.
SAME_SCALE = 1.2e-4


@dataclass(frozen=True)
class Change:
    """New values for one property of a bone, a row per frame."""

    bone: str
    name: str
    frames: Frames
    source: ChannelValues
    values: ChannelValues
    #: The parts of the property that need keys.
    indices: tuple[int, ...]
    #: For each run of frames: how the motion after it must be rewound to join without a flip.
    rewindings: tuple[Rewinding, ...]
    #: What counts as a large value: 1, or a metre where the bone is scaled up.
    unit: float = 1.0

    def unwound(self) -> ChannelValues:
        """The values, with every run starting from the source's own numbers."""
        values = self.values.copy()
        for run, by in zip(ranges.consecutive_runs(self.frames)[1:], self.rewindings, strict=False):
            values[run] = (values[run] - by.offset) / by.factor
        return values

    def only_on(self, frames: Frames, mode: str) -> "Change":
        """For a bone that keeps its motion on the others."""
        rows = np.isin(self.frames, frames)
        if rows.all():
            return self
        source, values = self.source[rows], self.values[rows]
        rewindings = tuple(
            channels.rewinding(source[run][-1], values[run][-1], mode)
            if self.name.startswith("rotation")
            else self.rewindings[0]
            for run in ranges.consecutive_runs(frames)
        )
        return replace(self, frames=frames, source=source, values=values, rewindings=rewindings)


def local_matrices(bone: PoseBone, samples: PoseSamples) -> LocalMatrices:
    """The basis matrices that would give the sampled pose, were there no constraints."""
    rest = bone.bone
    pose = samples.pose[bone.name]
    parent = samples.pose[bone.parent.name] if bone.parent else None
    if inherits_everything(rest):
        return fk.unposed(parent, rest_offset(rest), pose)
    to_local = partial(rest.convert_local_to_pose, matrix_local=rest.matrix_local, invert=True)
    if parent is None or rest.parent is None:
        return _stacked(map(to_local, _each(pose)))
    to_local = partial(to_local, parent_matrix_local=rest.parent.matrix_local)
    pairs = zip(_each(pose), _each(parent), strict=True)
    return _stacked(to_local(own, parent_matrix=above) for own, above in pairs)


def _each(matrices: Matrices) -> Iterator[Matrix]:
    """By way of lists: NumPy and mathutils are slow to read each other's rows."""
    return (Matrix(each.tolist()) for each in matrices)


def _stacked(matrices: Iterable[Matrix]) -> Matrices:
    return np.array([[row[:] for row in each[:]] for each in matrices])


def changes(
    bone: PoseBone, basis: LocalMatrices, source: PoseSamples, *, rotation_only: bool
) -> list[Change]:
    """What must be keyed to give the bone these basis matrices."""
    raw = source.channels[bone.name]
    location, quaternions, scale = rotations.decompose(basis, np.where(raw["scale"] < 0, -1, 1))
    found = [_rotation_change(bone.name, bone.rotation_mode, quaternions, raw, source.frames)]
    if not rotation_only:
        metres = np.linalg.norm(source.world(bone.name)[:, :3, :3], axis=1).max()
        # On a tiny figure, a move that nobody could see still turns the bones that aim at it.
        unseen = SAME_PLACE * min(1.0, Figure(object_of(bone)).size(source))
        same_place = max(unseen, rounding_noise(source) / 2) / max(metres, 1e-9)
        if not bone.bone.use_connect:
            found.append(
                _plain_change(bone.name, "location", location, raw, source.frames, same_place)
            )
        unseen = 0.8 * DISTANCE_LIMIT / max(lever(bone, source), 1e-9)
        same_scale = np.clip(unseen, SAME_SCALE / 20, SAME_SCALE) * np.abs(raw["scale"]).max()
        found.append(_plain_change(bone.name, "scale", scale, raw, source.frames, same_scale))
    return [change for change in found if change.indices]


def object_changes(
    mode: str, basis: LocalMatrices, raw: dict[str, ChannelValues], frames: Frames
) -> list[Change]:
    """The same for an object's location and rotation. Its changes have no bone's name."""
    location, quaternions, _ = rotations.decompose(basis, np.where(raw["scale"] < 0, -1, 1))
    found = [
        _rotation_change("", mode, quaternions, raw, frames),
        _plain_change("", "location", location, raw, frames, SAME_PLACE),
    ]
    return [change for change in found if change.indices]


def hardest_rows(
    bones: Sequence[PoseBone],
    basis: Sequence[LocalMatrices],
    keyed: Sequence[list[Change]],
    source: PoseSamples,
) -> Rows:
    """The frames where keys fall furthest short of the basis or change most, and a few between."""
    rows = np.linspace(0, len(source.frames) - 1, SPREAD).astype(int).tolist()
    for bone, matrices, own in zip(bones, basis, keyed, strict=True):
        values = dict(source.channels[bone.name])
        for change in own:
            values[change.name] = change.values
            rows.append(np.abs(change.values - change.source).max(axis=1).argmax())
        gap = np.abs(fk.basis(values, bone.rotation_mode) - matrices)
        rows += [gap[:, :3, part].max(axis=1).argmax() for part in range(4)]
    return np.asarray(np.unique(rows))


def _differing(values: ChannelValues, source: ChannelValues, tolerance: float) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.abs(values - source).max(axis=0) > tolerance).tolist())


def _plain_change(
    bone: str,
    name: str,
    values: ChannelValues,
    raw: dict[str, ChannelValues],
    frames: Frames,
    tolerance: float,
) -> Change:
    source = raw[name]
    values = np.where(np.abs(values - source) > tolerance / 10, values, source)
    unit = min(1.0, tolerance / SAME_PLACE)
    rewindings = (Rewinding.none(3),) * len(ranges.consecutive_runs(frames))
    return Change(
        bone, name, frames, source, values, _differing(values, source, tolerance), rewindings, unit
    )


def _rotation_change(
    bone: str, mode: str, quaternions: Quaternions, raw: dict[str, ChannelValues], frames: Frames
) -> Change:
    name = channels.rotation_property(mode)
    source = raw[name]
    values, rewindings = np.empty_like(source), []
    rewinding = Rewinding.none(source.shape[1])
    for run in ranges.consecutive_runs(frames):
        values[run] = channels.follow(quaternions[run], mode, rewinding(source[run]))
        rewinding = channels.rewinding(source[run][-1], values[run][-1], mode)
        rewindings.append(rewinding)

    indices: tuple[int, ...] = ()
    if channels.angles_apart(quaternions, source, mode).max() >= channels.SAME_ROTATION:
        indices = (0, 1, 2, 3)
        if name == "rotation_euler":
            indices = _differing(values, source, channels.SAME_ROTATION / 3)
    return Change(bone, name, frames, source, values, indices, tuple(rewindings))
