"""A pull on a pose that an animator drags. The motion is one frame: the pose so far."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ...character import Ball, Character, Contact, Limb, Motion
from ...character.model import UP
from ...motion import rotations
from ...motion.arrays import Array, Axes, Numbers, Points, Quaternions, Vectors
from ...motion.rotations import apply, eased, multiply, power
from ..correction import Correction
from ..solver import Drag
from . import SETTLED, pulled
from .given import STANDING, Given
from .manner import Manner

USUAL = Manner(*np.array([[0.5], [0.5], [0.5], [1.0], [0.0]]))
#: A foot this far above the floor turns with its shin.
AIRBORNE = 0.25
#: A wrist bends by one of these. Each radian must take the hand this far out of the floor.
LIFTS, LIFT_COST = np.radians(np.arange(0, 45, 0.25)), 0.02
#: A free elbow turns about its arm's line by one of these.
SWIVELS = np.radians(np.arange(-150, 150.5, 1))
#: A knee or an elbow this far above the floor is near it.
LOW = 0.18
TOUCHING = 1e-3
#: In haste, a solve ends with a step of this size. That leaves far less undone.
ROUGHLY = 0.04
MOST_SOLVES, MOST_POINTS = 6, 40

#: By joint: [point, xyz] from that joint at rest.
Skin = Mapping[int, Vectors]


class Stance:
    """Points are [xyz], without a row for the frame."""

    def __init__(self, character: Character, motion: Motion) -> None:
        self.character, self.motion = character, motion
        #: Of the last solve.
        self._unknowns: Array | None = None
        self._drag, self._fleshed = Drag(SETTLED), character
        self._given = given = Given(character, motion, [])
        self.floor = float(given.floor[0])
        #: The joints of the feet that stand.
        self.standing: list[int] = (character.uppers[given.standing[0] > 0.5] + 2).tolist()

    def held(self, joints: Collection[int]) -> list[Contact]:
        """Each stays as it is. A knee or an elbow may turn."""
        places, bends = self.motion.places[0], self.character.uppers + 1
        return [self._contact(x, places[x], places[x], 0, turns=x not in bends) for x in joints]

    def dragged(self, joint: int, point: Points, goal: Points, ground: float) -> Contact:
        """It takes a point that the joint carries to the goal, but no foot below `ground`."""
        character, motion = self.character, self.motion
        if joint in character.trunk:
            balls = motion.ball_heights(character)[0, character.all_balls[0] == joint]
            room = max(balls.min(initial=point[2]) - self.floor, 0)
            return self._contact(joint, point, _above(goal, point[2] - room), 1)
        number, own = character.limb_of[joint], motion.places[0, joint]
        limb = character.limbs[number]
        if joint == limb.lower or not limb.is_leg:
            balls = character.all_balls[2][character.all_balls[0] == joint]
            lowest = min(self.floor + balls.max(initial=limb.girth), own[2])
            return self._contact(joint, own, _above(own + goal - point, lowest), 1)
        turn = rotations.to_matrix(self._foot_turn(number, goal - point))
        sole = (_sole(limb, motion) - own) @ turn.T
        ankle = _above(goal - turn @ (point - own), ground - sole[:, 2].min())
        return self._contact(joint, own, ankle, 1, turns=True, by=turn)

    def solve(self, contacts: list[Contact], skin: Skin, *, in_haste: bool = False) -> Correction:
        """Each solve starts from the answer before, so a drag is quick and does not jump."""
        self._drag.settled = ROUGHLY if in_haste else SETTLED
        wrists = self.character.uppers[~self.character.legs] + 2
        hands = [
            x.joint for x in contacts if x.pulling[0] and x.joint in wrists and x.joint in skin
        ]
        taken = {self.character.limb_of[x.joint] for x in contacts}
        free = [x for x in np.flatnonzero(~self.character.legs).tolist() if x not in taken]
        others = {joint: own for joint, own in skin.items() if joint not in wrists}
        dragged = (x.joint for x in contacts if x.pulling[0])
        pressing = [x for x in dragged if x in self.character.trunk and x in skin]
        for _ in range(2 if in_haste else MOST_SOLVES):
            found = pulled(self._fleshed, self.motion, contacts, USUAL, self._unknowns, self._drag)
            self._unknowns = found.unknowns
            for number in free:
                self._lift_arm(found, number, skin)
            depths = {joint: self._lift_fingers(found, joint, skin[joint]) for joint in hands}
            sunken = self.depths(posed := self._posed(found), others)
            has_sunk = self._add_sunken(posed, sunken, others, free)
            if max(depths.values(), default=0) < TOUCHING and (in_haste or not has_sunk):
                break
            # A head that is dragged down would go on pressing its skin into the floor.
            depths |= {x: max(sunken[x].max(), 0) for x in pressing}
            contacts = [replace(x, place=x.place + UP * depths.get(x.joint, 0)) for x in contacts]
        return replace(found, is_needed=np.ones(1, bool))

    def depths(self, motion: Motion, skin: Skin) -> dict[int, Numbers]:
        """Of each point in the floor. A part that was in it already may stay as deep."""
        found = {}
        for joint, points in skin.items():
            floor = min(self.floor, self.motion.lowest(joint, points)[0])
            found[joint] = floor - motion.places[0, joint, 2] - points @ motion.turns[0, joint, 2]
        return found

    def _add_sunken(
        self, posed: Motion, depths: Mapping[int, Numbers], skin: Skin, free: list[int]
    ) -> bool:
        """The solver knows a part as a ball. Skin that has gone into the floor is added to that."""
        sunk = [
            Ball(x, skin[x][own.argmax()], 0.0)
            for x, own in depths.items()
            if own.max() > 2 * TOUCHING
        ]
        # A free arm's shoulder is lifted by the trunk.
        carriers = dict(
            zip(self.character.uppers[free], self.character.carriers[free].tolist(), strict=True)
        )
        sunk = [_carried(posed, x, carriers[x.joint]) if x.joint in carriers else x for x in sunk]
        known = {(x.joint, *x.offset) for x in self._fleshed.balls}
        if sunk := [x for x in sunk if (x.joint, *x.offset) not in known]:
            added = (*self._fleshed.balls[len(self.character.balls) :], *sunk)[-MOST_POINTS:]
            self._fleshed = replace(self.character, balls=(*self.character.balls, *added))
        return bool(sunk)

    def _posed(self, found: Correction) -> Motion:
        turns = rotations.to_matrix(found.turns) @ self.motion.turns
        return replace(self.motion, places=found.places, turns=turns)

    def _lift_arm(self, found: Correction, number: int, skin: Skin) -> None:
        """Turn a free arm's elbow out of the floor. The solver does not place such an arm."""
        limb, places, turns = self.character.limbs[number], found.places[0], found.turns[0]
        clear = self.floor + LOW + limb.girth + rotations.length(limb.tip)
        if places[limb.upper : limb.end + 1, 2].min() > clear:
            return
        bones = {x: skin[x] for x in (limb.upper, limb.lower) if x in skin}
        posed, root = self._posed(found), places[limb.upper]
        depths = np.concatenate([[], *self.depths(posed, bones).values()])
        if depths.max(initial=0) > 0:
            points = np.vstack([places[x] + y @ posed.turns[0, x].T for x, y in bones.items()])
            swivels = rotations.about(places[limb.end] - root, SWIVELS)
            rises = (rotations.to_matrix(swivels)[:, 2] - UP) @ (points - root).T
            left = (depths - rises).max(axis=1).clip(0)
            turn = swivels[(left + LIFT_COST * np.abs(SWIVELS)).argmin()]
            turns[limb.upper : limb.end] = multiply(turn, turns[limb.upper : limb.end])
            places[limb.lower] = root + rotations.rotate(turn, places[limb.lower] - root)
            found.swings[0, number] = multiply(turn, found.swings[0, number])
        if limb.end in skin:
            self._lift_fingers(found, limb.end, skin[limb.end])

    def _lift_fingers(self, found: Correction, joint: int, skin: Vectors) -> float:
        """Bend the wrist until the hand is out of the floor. Returns the depth that is left."""
        turn, animated = found.turns[0, joint], self.motion.turns[0, joint]
        lowest = self.motion.places[0, joint, 2] + (skin @ animated[2]).min()
        room = found.places[0, joint, 2] - min(self.floor, lowest)
        points = rotations.rotate(turn, skin @ animated.T)
        if points[:, 2].min() > -room:
            return 0.0
        lifts = rotations.about(rotations.cross(points.mean(axis=0), UP), LIFTS)
        depths = (-room - (rotations.to_matrix(lifts)[:, 2] @ points.T).min(axis=1)).clip(0)
        best = int((depths + LIFT_COST * LIFTS).argmin())
        found.turns[0, joint] = multiply(lifts[best], turn)
        return float(depths[best])

    def aims(self, found: Correction) -> Numbers:
        """[limb] near the floor, a knee or an elbow has to point where the solve has it."""
        heights = found.places[0, self.character.uppers + 1, 2] - self.floor
        return eased(2 - heights / LOW)

    def balance(self, found: Correction) -> Points:
        """The centre of mass; and on the floor, the point under it and the soles that stand."""
        character, posed = self.character, self._posed(found)
        centre = character.masses @ found.places[0] / character.masses.sum()
        soles = [_sole(character.limbs[x], posed) for x in np.flatnonzero(character.legs)]
        low = (x[x[:, 2] < self.floor + STANDING] for x in soles)
        points = np.vstack([centre, centre, *low])
        points[1:, 2] = self.floor
        return points

    def _foot_turn(self, number: int, move: Vectors) -> Quaternions:
        """With the shin as it leaves the floor, and level as it comes down."""
        given, limb = self._given, self.character.limbs[number]
        height = _sole(limb, self.motion)[:, 2].min() - self.floor
        before, after = eased(np.array([height, height + move[2]]) / AIRBORNE)
        shins = given.solved(given.end.animated + move - given.roots, np.ones(given.sizes.shape))[1]
        turn = power(shins[0, number], after)
        top = rotations.rotate(turn, apply(self.motion.turns[0, limb.end], limb.upright))
        shows_level = any(each.name == "ankle" for each in self.character.ranges)
        return multiply(power(rotations.swing(top, UP), max(before - after, 0) * shows_level), turn)

    def _contact(
        self,
        joint: int,
        point: Points,
        goal: Points,
        pulling: float,
        *,
        turns: bool = False,
        by: Axes | None = None,
    ) -> Contact:
        one, own = np.ones(1), self.motion.turns[:, joint]
        return Contact(
            joint,
            point=point[None],
            place=goal[None],
            weight=one,
            ramp=one,
            pull=one * max(pulling, joint in self.character.trunk),
            pulling=one * pulling,
            turn=own if by is None else by @ own,
            turn_weight=one * turns,
            ahead=np.zeros((1, 3)),
            is_posed=True,
        )


def _carried(motion: Motion, ball: Ball, joint: int) -> Ball:
    """At the same place, on another joint."""
    places, turns = motion.places[0], motion.turns[0]
    way = places[ball.joint] + turns[ball.joint] @ ball.offset - places[joint]
    return replace(ball, joint=joint, offset=way @ turns[joint])


def _sole(limb: Limb, motion: Motion) -> Points:
    parts = zip((limb.end, limb.toe), limb.sole, strict=True)
    return np.vstack([motion.places[0, x] + own @ motion.turns[0, x].T for x, own in parts])


def _above(point: Points, height: float) -> Points:
    return np.array([*point[:2], max(point[2], height)])
