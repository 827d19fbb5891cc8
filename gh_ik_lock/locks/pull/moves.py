"""A correction as the moves that a pull's constraints add to the rig's bones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...blender.bones import rest_head, rest_matrix
from ...character import Role
from ...motion import fk, rotations
from ...motion.arrays import Mask, PerFrame, Points, PoseMatrices, Quaternions, Vectors
from ...motion.rotations import IDENTITY, inverse, multiply, power, rotate
from ...skeleton.drives import Drive
from ...skeleton.levers import carriers, turned_by
from ...skeleton.rigged import ankle_of, share_of
from ...solve.correction import Correction
from ..model import Lock
from .goals import Goals, covered, placed, solved

#: Where a move comes. The trunk and an FK limb are posed about the bones' own axes, before any
#: lock, and a limb's end is finished after its locks. The hips, a control or a bone with a lock
#: are moved about the armature's axes, after their locks.
BEFORE, FINISH, AFTER = "BEFORE", "FINISH", "AFTER"
#: A bone that turns under an uneven scale also needs its shear taken out, as keys hold none.
SQUARE = "SQUARE"
#: A bone of an IK chain is slow to bake, so so much of its turn is left to the IK.
SLIGHT = np.radians(3)


class Move(NamedTuple):
    shift: Vectors
    turn: Quaternions
    scale: PerFrame | None = None

    def at(self, rows: Mask) -> "Move":
        return Move(
            self.shift[rows], self.turn[rows], None if self.scale is None else self.scale[rows]
        )

    def on(self, rows: Mask, other: "Move") -> "Move":
        """With the other's shift and turn on the remaining rows."""
        shift = np.where(rows[:, None], self.shift, other.shift)
        return Move(shift, np.where(rows[:, None], self.turn, other.turn), self.scale)

    def size(self) -> float:
        """In the armature's units, or in hundreds of radians."""
        return float(
            max(np.abs(self.shift).max(initial=0), 0.02 * np.abs(self.turn[:, 1:]).max(initial=0))
        )

    def part(self, share: PerFrame) -> "Move":
        scale = None if self.scale is None else self.scale**share
        return Move(self.shift * share[:, None], power(self.turn, share), scale)


#: By bone, and where it comes.
Moves = dict[tuple[str, str], Move]


def moves_of(goals: Goals, correction: Correction, swivels: Mapping[Drive, Quaternions]) -> Moves:
    """`swivels` turn limbs that the rig's own IK solves, on top of the correction."""
    moves = _Poser(goals, correction, swivels).moves
    return moves | {(bone, SQUARE): x for (bone, _), x in moves.items() if bone in goals.sheared}


class _Poser:
    """Goes down the skeleton, and gives each bone what it does not get from those above it."""

    def __init__(
        self, goals: Goals, correction: Correction, swivels: Mapping[Drive, Quaternions]
    ) -> None:
        self.goals, self.rig, self.pose = goals, goals.layout.rig, goals.animated.pose
        character, space, layout = goals.rigged.character, goals.space, goals.layout
        self.places, aims = space.points_back(correction.places), space.points_back(correction.aims)
        self.turns, lifts, swings = map(
            space.turns_back, (correction.turns, correction.lifts, correction.swings)
        )
        self.still = np.zeros((goals.count, 3))
        self.axes = dict(
            zip(self.pose, rotations.decompose(np.array(list(self.pose.values())))[1], strict=True)
        )
        #: Of the bones that have been moved: their heads, and their turns from the animation.
        self.moved: dict[str, tuple[Points, Quaternions]] = {
            "": (self.still, np.tile(IDENTITY, (goals.count, 1)))
        }
        self.moves: Moves = {}
        for joint in character.trunk if character.hips_turn else character.trunk[1:]:
            own = character.joints[joint]
            pins = [lock for lock in layout.pins if lock.bone == own.name]
            if own.role is Role.CARRIED and not pins:
                continue
            if joint and not any(lock.bone == own.name for lock in layout.locks):
                self._before(own.name, self.turns[:, joint])
            else:
                self._after(
                    own.name,
                    self.places[:, joint],
                    self.turns[:, joint],
                    pins,
                    may_shift=bool(pins) or not joint,
                )
        for number, (limb, drive) in enumerate(
            zip(character.limbs, goals.rigged.drives, strict=True)
        ):
            before, self.moves = self.moves, {}
            if drive.is_ik:
                swing = (
                    multiply(swivels[drive], swings[:, number])
                    if drive in swivels
                    else swings[:, number]
                )
                self._by_ik(drive, limb.upper, swing)
            else:
                self._by_hand(drive, limb.upper, aims[:, number], lifts[:, number])
            if drive.toe and limb.toe != limb.end:
                self.moves[drive.toe, BEFORE] = self._on_its_axes(
                    drive.toe, self.turns[:, limb.end], self.turns[:, limb.toe]
                )
            riding = (
                goals.pins[x]
                for x in goals.on(drive, layout.ends)
                if x in goals.riding and drive.is_ik
            )
            share = (share_of(drive, goals.animated) > 0) * (1 - covered(riding, goals.count))
            self.moves = before | (
                self.moves
                if share.min() == 1
                else {key: x.part(share) for key, x in self.moves.items()}
            )
        if not correction.is_needed.all():
            self.moves = {key: x.part(1.0 * correction.is_needed) for key, x in self.moves.items()}

    def _carried(self, bone: str) -> tuple[Points, Quaternions]:
        """Its head and its turn once the bones above it have moved."""
        head = self.pose[bone][:, :3, 3]
        if above := next((x for x in carriers(self.rig, bone) if x in self.moved), ""):
            place, turn = self.moved[above]
            head = place + rotate(turn, head - self.pose[above][:, :3, 3])
        (first, _), *others = turned_by(self.rig, bone, self.moved)
        turn = self.moved[first][1]
        for name, share in (each for each in others if each[1]):
            turn = multiply(
                rotations.blend(turn, self.moved[name][1], np.full(len(turn), share)), turn
            )
        return head, turn

    def _matrices(self, bone: str, head: Points, turn: Quaternions) -> PoseMatrices:
        matrices = fk.turned(self.pose[bone], turn)
        matrices[:, :3, 3] = head
        return matrices

    def _after(
        self,
        bone: str,
        head: Points,
        turn: Quaternions,
        locks: list[Lock],
        *,
        may_shift: bool = True,
    ) -> None:
        """`locks` are those that the animation was read without."""
        place, own = self._carried(bone)
        read_with = [
            x
            for x in self.goals.layout.locks
            if x.bone == bone and x not in locks and not x.is_offset
        ]
        if pins := self.goals.of(read_with):
            held = covered((x for x in pins if self.goals.layout.places(x.lock)), len(place))
            place = rotations.between(place, self.pose[bone][:, :3, 3], held)
            own = power(own, 1 - covered((x for x in pins if x.lock.record.rotation), len(place)))
            head = rotations.between(head, place, held * (bone != self.goals.layout.skeleton.hips))
        if pins := self.goals.of(locks):
            matrices = placed(self._matrices(bone, place, own), pins)
            place, own = (
                matrices[:, :3, 3],
                multiply(rotations.decompose(matrices)[1], inverse(self.axes[bone])),
            )
        self.moved[bone] = head if may_shift else place, turn
        self.moves[bone, AFTER] = Move(
            head - place if may_shift else self.still, multiply(turn, inverse(own))
        )

    def _on_its_axes(self, bone: str, inherited: Quaternions, wanted: Quaternions) -> Move:
        own = self.axes[bone]
        return Move(self.still, multiply(inverse(multiply(inherited, own)), multiply(wanted, own)))

    def _before(self, bone: str, turn: Quaternions, head: Points | None = None) -> None:
        place, inherited = self._carried(bone)
        move = self._on_its_axes(bone, inherited, turn)
        self.moved[bone] = place if head is None else head, turn
        self.moves[bone, BEFORE] = move if head is None else move._replace(shift=head - place)

    def _by_hand(self, drive: Drive, upper: int, aim: Points, lift: Quaternions) -> None:
        limb, own = drive.limb, self.turns[:, upper + 2]
        self._before(limb.upper, self.turns[:, upper])
        self._before(limb.lower, self.turns[:, upper + 1])
        ankle, (knee, turn) = ankle_of(drive, self.pose), self.moved[limb.lower]
        reached = knee + rotate(turn, ankle - self.pose[limb.lower][:, :3, 3])
        pins = self.goals.of(self.goals.on(drive, self.goals.layout.ends))
        # The locks go by the foot as it would be without a lift.
        level = multiply(inverse(lift), own) if pins else own
        if not limb.tip:
            self._before(limb.end, level, reached if limb.is_free else None)
        if pins:
            head, level = self.moved[limb.end]
            move = self._matrices(limb.end, head, level) @ fk.inverted(self.pose[limb.end])
            bones = {limb.end, *(pin.lock.point_bone for pin in pins)}
            goal, locked = solved(drive, {bone: move @ self.pose[bone] for bone in bones}, pins)
            finish = self._on_its_axes(
                limb.end, multiply(locked, level), level if limb.tip else own
            )
            self.moves[limb.end, FINISH] = finish._replace(shift=aim - goal)

    def _by_ik(self, drive: Drive, upper: int, swing: Quaternions) -> None:
        if drive.control:
            turn = self.turns[:, upper + 2]
            arm = rotate(turn, self.pose[drive.control][:, :3, 3] - ankle_of(drive, self.pose))
            self._after(
                drive.control,
                self.places[:, upper + 2] + arm,
                turn,
                self.goals.on(drive, self.goals.layout.ends),
            )
        if drive.pole:
            arm = rotate(swing, (self.pose[drive.pole] - self.pose[drive.limb.upper])[:, :3, 3])
            self._after(drive.pole, self.places[:, upper] + arm, self._carried(drive.pole)[1], [])
        if drive.first:
            inherited = self._carried(drive.first)[1]
            if drive.tracks_from:
                # The rig swings it from its rest direction onto the limb's line.
                rest = rest_head(self.rig, drive.aim or drive.limb.end) - rest_head(
                    self.rig, drive.first
                )
                home = rotate(
                    self.axes[drive.tracks_from],
                    rest @ rest_matrix(self.rig, drive.tracks_from)[:3, :3],
                )
                line = self.places[:, upper + 2] - self.places[:, upper]
                back, on = (
                    rotations.swing(rotate(inverse(swing), line), home),
                    rotations.swing(rotate(inherited, home), line),
                )
                inherited = multiply(on, multiply(inherited, back))
            move = Move(self.still, multiply(swing, inverse(inherited)))
            angle = rotations.length(rotations.to_rotation_vector(move.turn)).clip(SLIGHT)
            aimed = covered(
                self.goals.of(self.goals.on(drive, self.goals.layout.knees)), len(angle)
            )
            self.moves[drive.first, AFTER] = move.part(1 - SLIGHT / angle * (1 - aimed))
