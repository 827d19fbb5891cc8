"""A correction as the moves that a pull's constraints add to the rig's bones."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from ...blender.bones import parent_of, rest_head, rest_matrix
from ...character import Limb, Role
from ...motion import fk, rotations
from ...motion.arrays import Mask, PerFrame, Points, PoseMatrices, Quaternions, Vectors
from ...motion.rotations import IDENTITY, inverse, multiply, power, rotate
from ...skeleton.drives import Drive
from ...skeleton.levers import turned_by
from ...skeleton.rigged import ankle_of, share_of
from ...skeleton.swings import swing_of
from ...skeleton.ties import each_carrier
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
        scale = None if self.scale is None else self.scale[rows]
        return Move(self.shift[rows], self.turn[rows], scale)

    def on(self, rows: Mask, other: "Move") -> "Move":
        """With the other's shift and turn on the remaining rows."""
        shift = np.where(rows[:, None], self.shift, other.shift)
        return Move(shift, np.where(rows[:, None], self.turn, other.turn), self.scale)

    def size(self) -> float:
        """In the armature's units, or in hundreds of radians."""
        farthest, widest = (np.abs(x).max(initial=0) for x in (self.shift, self.turn[:, 1:]))
        return float(max(farthest, 0.02 * widest))

    def part(self, share: PerFrame) -> "Move":
        scale = None if self.scale is None else self.scale**share
        return Move(self.shift * share[:, None], power(self.turn, share), scale)


#: By bone, and where it comes.
Moves = dict[tuple[str, str], Move]


def moves_of(goals: Goals, correction: Correction, swivels: Mapping[Drive, Quaternions]) -> Moves:
    """`swivels` turn limbs that the rig's own IK solves, on top of the correction."""
    moves = Poser(goals, correction, swivels).moves
    return moves | {(bone, SQUARE): x for (bone, _), x in moves.items() if bone in goals.sheared}


class Poser:
    """Goes down the skeleton, and gives each bone what it does not get from those above it."""

    def __init__(
        self, goals: Goals, correction: Correction, swivels: Mapping[Drive, Quaternions]
    ) -> None:
        self.goals, self.layout, self.pose = goals, goals.layout, goals.animated.pose
        self.rig, self.swivels, space = goals.layout.rig, swivels, goals.space
        self.places = space.points_back(correction.places)
        self.aims = space.points_back(correction.aims)
        self.turns = space.turns_back(correction.turns)
        self.lifts = space.turns_back(correction.lifts)
        self.swings = space.turns_back(correction.swings)
        self.still = np.zeros((goals.count, 3))
        bones = movable(goals)
        axes = rotations.decompose(np.array([self.pose[bone] for bone in bones]))[1]
        self.axes = dict(zip(bones, axes, strict=True))
        #: The turns from the animation of the bones that have been moved, and of the armature.
        self.turned: dict[str, Quaternions] = {"": np.tile(IDENTITY, (goals.count, 1))}
        #: Their heads. Few are needed, so each is worked out when it is asked for.
        self.heads: dict[str, Callable[[], Points]] = {}
        #: The turn that each had from those above it, before its own move.
        self.carried: dict[str, Quaternions] = {}
        self.moves: Moves = {}
        self._pose_trunk()
        for number, limb in enumerate(goals.rigged.character.limbs):
            self._pose_limb(number, limb, goals.rigged.drives[number])
        if not correction.is_needed.all():
            self.moves = _parts(self.moves, 1.0 * correction.is_needed)

    def aimed(self, drive: Drive) -> PerFrame:
        """How far its knee or elbow is pinned."""
        return covered(self.goals.of(self.goals.on(drive, self.layout.knees)), self.goals.count)

    def _pose_trunk(self) -> None:
        character = self.goals.rigged.character
        for joint in character.trunk if character.hips_turn else character.trunk[1:]:
            bone, role = character.joints[joint].name, character.joints[joint].role
            pins = [lock for lock in self.layout.pins if lock.bone == bone]
            if role is Role.CARRIED and not pins:
                continue
            head, turn = self.places[:, joint], self.turns[:, joint]
            if joint and not any(lock.bone == bone for lock in self.layout.locks):
                self._before(bone, turn)
            else:
                self._after(bone, head, turn, pins, may_shift=bool(pins) or not joint)

    def _pose_limb(self, number: int, limb: Limb, drive: Drive) -> None:
        goals, earlier, self.moves = self.goals, self.moves, {}
        if drive.is_ik:
            swing = self.swings[:, number]
            if drive in self.swivels:
                swing = multiply(self.swivels[drive], swing)
            self._by_ik(drive, limb.upper, swing)
        else:
            self._by_hand(drive, limb.upper, self.aims[:, number], self.lifts[:, number])
        if drive.toe and limb.toe != limb.end:
            foot, toe = self.turns[:, limb.end], self.turns[:, limb.toe]
            self.moves[drive.toe, BEFORE] = self._on_its_axes(drive.toe, foot, toe)
        ends = goals.on(drive, self.layout.ends)
        riding = [goals.pins[lock] for lock in ends if lock in goals.riding and drive.is_ik]
        share = (share_of(drive, goals.animated) > 0) * (1 - covered(riding, goals.count))
        self.moves = earlier | (self.moves if share.min() == 1 else _parts(self.moves, share))

    def _carried_head(self, bone: str) -> Callable[[], Points]:
        """Where the bones that have been moved so far take it."""
        head = self.pose[bone][:, :3, 3]
        above = next((x for x in each_carrier(self.rig, bone) if x in self.turned), "")
        if not above:
            return lambda: head
        place, turn = self.heads[above], self.turned[above]
        return cache(lambda: place() + rotate(turn, head - self.pose[above][:, :3, 3]))

    def _carried_turn(self, bone: str) -> Quaternions:
        (first, _), *others = turned_by(self.rig, bone, self.turned)
        turn = self.turned[first]
        for name, share in (each for each in others if each[1]):
            step = rotations.blend(turn, self.turned[name], np.full(len(turn), share))
            turn = multiply(step, turn)
        return turn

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
        place, own, count = self._carried_head(bone)(), self._carried_turn(bone), self.goals.count
        others = (x for x in self.layout.locks if x.bone == bone and x not in locks)
        if read_with := self.goals.of(x for x in others if not x.is_offset):
            held = covered((x for x in read_with if self.layout.places(x.lock)), count)
            turn_held = covered((x for x in read_with if x.lock.record.rotation), count)
            place = rotations.between(place, self.pose[bone][:, :3, 3], held)
            own = power(own, 1 - turn_held)
            head = rotations.between(head, place, held * (bone != self.layout.skeleton.hips))
        if pins := self.goals.of(locks):
            matrices = placed(self._matrices(bone, place, own), pins)
            place = matrices[:, :3, 3]
            own = multiply(rotations.decompose(matrices)[1], inverse(self.axes[bone]))
        self.heads[bone] = lambda: head if may_shift else place
        self.turned[bone], self.carried[bone] = turn, own
        shift = head - place if may_shift else self.still
        self.moves[bone, AFTER] = Move(shift, multiply(turn, inverse(own)))

    def _on_its_axes(self, bone: str, inherited: Quaternions, wanted: Quaternions) -> Move:
        start, end = multiply(np.array([inherited, wanted]), self.axes[bone])
        return Move(self.still, multiply(inverse(start), end))

    def _before(self, bone: str, turn: Quaternions, head: Points | None = None) -> None:
        self.carried[bone] = self._carried_turn(bone)
        move = self._on_its_axes(bone, self.carried[bone], turn)
        self.heads[bone] = carried = self._carried_head(bone)
        if head is not None:
            move = move._replace(shift=head - carried())
            self.heads[bone] = lambda: head
        self.turned[bone], self.moves[bone, BEFORE] = turn, move

    def _by_hand(self, drive: Drive, upper: int, aim: Points, lift: Quaternions) -> None:
        limb, own = drive.limb, self.turns[:, upper + 2]
        self._before(limb.upper, self.turns[:, upper])
        self._before(limb.lower, self.turns[:, upper + 1])
        pins = self.goals.of(self.goals.on(drive, self.layout.ends))
        # The locks go by the foot as it would be without a lift.
        level = multiply(inverse(lift), own) if pins else own
        if not limb.tip:
            self._before(limb.end, level, self._reached(drive) if limb.is_free else None)
        if pins:
            level = self.turned[limb.end]
            moved = {limb.end: self._matrices(limb.end, self.heads[limb.end](), level)}
            for bone in {pin.lock.point_bone for pin in pins} - {limb.end}:
                moved[bone] = moved[limb.end] @ fk.inverted(self.pose[limb.end]) @ self.pose[bone]
            goal, locked = solved(drive, moved, pins)
            wanted = level if limb.tip else own
            finish = self._on_its_axes(limb.end, multiply(locked, level), wanted)
            self.moves[limb.end, FINISH] = finish._replace(shift=aim - goal)

    def _reached(self, drive: Drive) -> Points:
        """Where the moved shin ends."""
        lower = drive.limb.lower
        shin = ankle_of(drive, self.pose) - self.pose[lower][:, :3, 3]
        return np.asarray(self.heads[lower]() + rotate(self.turned[lower], shin))

    def _by_ik(self, drive: Drive, upper: int, swing: Quaternions) -> None:
        root, end = self.places[:, upper], self.places[:, upper + 2]
        if drive.control:
            turn, locks = self.turns[:, upper + 2], self.goals.on(drive, self.layout.ends)
            arm = rotate(turn, self.pose[drive.control][:, :3, 3] - ankle_of(drive, self.pose))
            self._after(drive.control, end + arm, turn, locks)
        aimed = self.aimed(drive)
        if drive.pole:
            rides = self._swing_along(drive, end)
            arm = rotate(swing, (self.pose[drive.pole] - self.pose[drive.limb.upper])[:, :3, 3])
            self._after(drive.pole, root + arm, self._carried_turn(drive.pole), [])
            if rides:
                self.moves[drive.pole, AFTER] = self.moves[drive.pole, AFTER].part(aimed)
        if drive.first:
            inherited = self._carried_turn(drive.first)
            if drive.tracks_from:
                inherited = self._tracked(drive, inherited, swing, end - root)
            self.carried[drive.first] = inherited
            move = Move(self.still, multiply(swing, inverse(inherited)))
            angle = rotations.length(rotations.to_rotation_vector(move.turn)).clip(SLIGHT)
            self.moves[drive.first, AFTER] = move.part(1 - SLIGHT / angle * (1 - aimed))

    def _swing_along(self, drive: Drive, end: Points) -> bool:
        """Whether the rig takes the pole along with its limb. Then only a pinned knee moves it."""
        if (swing := swing_of(self.rig, drive.pole)) is None:
            return False
        carrier, upper = parent_of(self.rig, drive.pole), drive.limb.upper
        above = fk.turned(self.pose[swing.above], self._carried_turn(upper))
        above[:, :3, 3] += self._carried_head(upper)() - (above @ swing.offset)[:, :3, 3]
        now = swing.carrier(above, end)
        self.turned[carrier] = rotations.decompose(now @ fk.inverted(self.pose[carrier]))[1]
        self.heads[carrier] = lambda: now[:, :3, 3]
        return True

    def _tracked(
        self, drive: Drive, inherited: Quaternions, swing: Quaternions, line: Vectors
    ) -> Quaternions:
        """The turn of a first bone that the rig swings from its rest direction onto the line."""
        end = drive.aim or drive.limb.end
        at_rest = rest_head(self.rig, end) - rest_head(self.rig, drive.first)
        rest_axes = rest_matrix(self.rig, drive.tracks_from)[:3, :3]
        home = rotate(self.axes[drive.tracks_from], at_rest @ rest_axes)
        to_home = rotations.swing(rotate(inverse(swing), line), home)
        to_line = rotations.swing(rotate(inherited, home), line)
        return multiply(to_line, multiply(inherited, to_home))


def movable(goals: Goals) -> list[str]:
    """The bones whose own axes a move may go by. A control rig has many more that were read."""
    character = goals.rigged.character
    bones = [character.joints[joint].name for joint in character.trunk]
    for drive in goals.rigged.drives:
        by_hand = () if drive.is_ik else (drive.limb.upper, drive.limb.lower, drive.limb.end)
        bones += [*by_hand, drive.control, drive.tracks_from, drive.toe]
    return [bone for bone in dict.fromkeys(bones) if bone in goals.animated.pose]


def _parts(moves: Moves, share: PerFrame) -> Moves:
    return {key: move.part(share) for key, move in moves.items()}
