"""A pull's moves as a pose: new values for the channels of the bones that they turn."""

from collections.abc import Collection, Mapping

import numpy as np
from bpy.types import Object, PoseBone
from mathutils import Euler, Matrix, Quaternion, Vector

from ...blender.bones import pose_bones
from ...motion.arrays import PerFrame
from ...motion.channels import rotation_property, to_quaternions
from ...skeleton.drives import Drive
from ...solve.correction import Correction
from .goals import Goals
from .moves import AFTER, Poser, movable

#: In leg lengths or radians: a smaller change is rounding, and leaves a channel as it is.
UNMOVED = 1e-6


class _Poser(Poser):
    def __init__(self, goals: Goals, correction: Correction, aimed: Mapping[Drive, float]) -> None:
        self._aimed = aimed
        super().__init__(goals, correction, {})

    def aimed(self, drive: Drive) -> PerFrame:
        return np.full(1, self._aimed[drive])


class Start:
    """A bone as it is posed now, from which it can be posed again and again."""

    def __init__(self, rig: Object, bone: PoseBone, *, is_solved: bool = False) -> None:
        """The rig must be evaluated. A bone that `is_solved` is turned further by an IK."""

        def posed(basis: Matrix) -> Matrix:
            return rig.convert_space(
                pose_bone=bone, matrix=basis, from_space="LOCAL", to_space="POSE"
            )

        self.bone, self._name = bone, rotation_property(bone.rotation_mode)
        self._location, self._rotation = bone.location.copy(), getattr(bone, self._name)[:]
        #: Its own rotation.
        self.turn = _as_quaternion(self._rotation, bone.rotation_mode)
        origin, added = posed(Matrix()), Matrix.Identity(3)
        if bone.constraints and not is_solved:
            added = (bone.matrix @ posed(bone.matrix_basis).inverted_safe()).to_3x3()
        steps = (posed(Matrix.Translation(x)).translation for x in np.eye(3).tolist())
        moving = Matrix([(step - origin.translation)[:] for step in steps]).transposed()
        self._to_location = (added @ moving).inverted_safe()
        #: The axes, in the armature, that its rotation starts from.
        self.axes = (added @ origin.to_3x3()).to_quaternion()

    def pose(self, turn: Quaternion, shift: Vector | None = None) -> None:
        """`turn` is about its own axes, and `shift` in the armature as the bone is carried now."""
        bone, own = self.bone, (self.turn @ turn).normalized()
        values: object = self._rotation
        if Vector(turn[1:]).length > UNMOVED:
            own.make_compatible(self.turn)
            if bone.rotation_mode == "QUATERNION":
                values = own
            elif bone.rotation_mode == "AXIS_ANGLE":
                values = own.angle, *own.axis[:]
            else:
                values = own.to_euler(bone.rotation_mode, Euler(self._rotation, bone.rotation_mode))
        setattr(bone, self._name, values)
        bone.location = self._location + self._to_location @ shift if shift else self._location

    def on_its_axes(self, turn: Quaternion) -> Quaternion:
        """A turn about the armature's axes."""
        own = self.axes @ self.turn
        return own.inverted() @ turn @ own


def _as_quaternion(values: tuple[float, ...], mode: str) -> Quaternion:
    return Quaternion(to_quaternions(np.array(values), mode).tolist())


def starts_of(goals: Goals, more: Collection[str]) -> dict[str, Start]:
    """For these bones, and every one that a move may have."""
    rig, drives = goals.layout.rig, goals.rigged.drives
    solved = {drive.first for drive in drives}
    bones = {*movable(goals), *solved, *(drive.pole for drive in drives), *more} - {""}
    return {x: Start(rig, pose_bones(rig)[x], is_solved=x in solved) for x in bones}


def changes_of(
    goals: Goals, correction: Correction, starts: dict[str, Start], aimed: Mapping[Drive, float]
) -> dict[str, tuple[Quaternion, Vector | None]]:
    """What `Start.pose` takes, by bone. `aimed` is how far each knee or elbow is pinned."""
    poser, found = _Poser(goals, correction, aimed), {}
    for (bone, place), move in poser.moves.items():
        turn, shift = Quaternion(move.turn[0].tolist()), Vector(move.shift[0].tolist())
        moves = shift.length > UNMOVED * goals.rigged.size
        if place == AFTER or moves:
            carried = Quaternion(poser.carried[bone][0].tolist())
            shift = carried.inverted() @ shift
            if place == AFTER:
                turn = starts[bone].on_its_axes(carried.inverted() @ turn @ carried)
        found[bone] = turn, shift if moves else None
    return found
