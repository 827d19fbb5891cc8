"""What the limbs need besides their own locks, once the body has been pulled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...blender.bones import rest_bones
from ...motion import arcs, rotations, two_bone
from ...motion.pull import MOST_FOLDED, PULLED_STRAIGHT
from ...motion.rotations import Array, cross, dot, inverse, length, multiply, power, rotate, unit
from .goals import Reach, strength_of
from .trunk import Trunk

#: For each bone: a shift, and a turn about its head. On an FK limb that is about its own axes.
Moves = dict[str, tuple[Array, Array]]

#: Straighter than this, the least change in a limb's reach moves its knee a long way.
LEAST_BEND = np.radians(15)
#: As shares of the limb: where IK starts to stretch, and a knee that is too straight to aim.
UNSTRETCHED, ON_THE_LINE = 0.996, 0.002
SWIVEL_STEPS, HALVINGS = 12, 16
SETTLED = 1e-4  # radians
#: As shares of the limb: over what a hand starts to be held back, and the bend left in mid-blend.
GENTLY, SLACK = 0.01, 0.06
#: With less than this left of a lock's blend, its start no longer counts.
LAST_OF_A_BLEND = 0.001


def _between(start: Array, end: Array, share: Array) -> Array:
    return np.asarray(start + (end - start) * share[:, None])


def _about(axis: Array, angle: Array) -> Array:
    return rotations.from_rotation_vector(unit(axis) * angle[:, None])


@dataclass
class PulledLimb:
    reach: Reach
    trunk: Trunk

    def __post_init__(self) -> None:
        reach, trunk = self.reach, self.trunk
        is_hinged = not rest_bones(reach.rig)[reach.member.limb.upper].use_inherit_rotation
        self.turn = trunk.turn(-1 if is_hinged else reach.lever)
        self.root = trunk.carry(reach.lever, reach.root)
        self.lead = self._round_the_root()
        turn = multiply(self.lead, self.turn)
        self.knee, self.end = (
            self.root + rotate(turn, point - reach.root) for point in (reach.knee, reach.end)
        )
        self.hinge = rotate(turn, reach.hinge)
        #: Where the locks on its end put that, and where it has to be.
        self.locked = _between(self.end, reach.foot.goal, reach.foot.strength)
        self.wanted = self._unhurried()
        if reach.member.knees:
            held = self._end_for_the_knee()
            self.wanted = _between(self.wanted, held, reach.on_knee.strength)
            # In a blend the goal itself may cross the limb's line, which would spin the knee.
            swing = rotations.swing(held - self.root, self.wanted - self.root)
            self.aim = self.root + rotate(swing, reach.knee_goal - self.root)

    def _round_the_root(self) -> Array:
        """A lock blends along a straight line, which may lead through the shoulder."""
        reach, foot = self.reach, self.reach.foot
        start, hinge = (unit(rotate(self.turn, x)) for x in (reach.end - reach.root, reach.hinge))
        front = cross(hinge, start) * (-1 if reach.member.limb.kind == "LEG" else 1)
        share = foot.strength * foot.is_pulling * (not reach.member.knees)
        return arcs.swing_round(start, unit(foot.goal - self.root), front, share)

    def _unhurried(self) -> Array:
        """In a blend the body carries the hand ahead, which would snap the limb straight midway."""
        reach, foot, way = self.reach, self.reach.foot, self.locked - self.root
        size, before = np.add(*reach.sizes), length(reach.end - reach.root)
        after = np.minimum(length(foot.goal - reach.root), PULLED_STRAIGHT * size)
        slack = SLACK * size * 4 * foot.strength * (1 - foot.strength)
        ahead = (length(way) - before - (after - before) * foot.strength + slack).clip(0)
        carried = length(self.root - reach.root) * (1 - foot.strength)
        back = np.minimum(ahead**2 / (ahead + GENTLY * size), carried) * foot.is_pulling
        if reach.member.is_ik:
            return np.asarray(self.locked - unit(way) * back[:, None])
        goal, longest = foot.goal - self.root, length(way) - back
        start = arcs.drawn_in(self.end - self.root, goal, foot.strength, longest, size)
        return np.asarray(self.root + _between(start, goal, foot.strength))

    def _bones(self) -> tuple[Array, Array]:
        return self.knee - self.root, self.end - self.knee

    def _end_for_the_knee(self) -> Array:
        """The shin points as it is animated, as far as its hinge and the foot's lock let it."""
        reach, goal = self.reach, self.reach.knee_goal
        (thigh, shin), way = self._bones(), unit(goal - self.root)
        swing = rotations.swing(thigh, way)
        hinge, bent = rotate(swing, self.hinge), _angle_about(self.hinge, thigh, shin)
        wanted = _angle_about(hinge, way, reach.end - reach.knee)
        wanted = wanted.clip(np.minimum(bent, LEAST_BEND), np.maximum(bent, MOST_FOLDED))
        knee = self.root + way * reach.sizes[0][:, None]
        free = knee + rotate(multiply(_about(hinge, wanted - bent), swing), shin)
        knee = _between(knee, goal, reach.foot.strength)
        foot, shin_length = reach.foot, reach.sizes[1][:, None]

        def towards_the_foot(share: Array) -> Array:
            return np.asarray(knee + unit(_between(free, foot.goal, share) - knee) * shin_length)

        # The foot's lock blends along a straight line, whose start must lie within reach.
        low, high = foot.strength, np.ones(len(knee))
        left = (1 - low) * sum(reach.sizes) * (1 + 1e-6)
        for _ in range(0 if reach.member.is_ik else HALVINGS):
            middle = (low + high) / 2
            way = towards_the_foot(middle) - _between(self.root, foot.goal, foot.strength)
            is_far = (length(way) > left) & (foot.strength > 0)
            low, high = np.where(is_far, middle, low), np.where(is_far, high, middle)
        return towards_the_foot(low)

    def swivel_to_goal(self, knee: Array) -> Array:
        """The turn about the limb's line that brings the knee from here to its goal."""
        line = unit(self.wanted - self.root)
        now, goal = (cross(line, x - self.root) for x in (knee, self.aim))
        clear = length(now) * length(goal)
        least = (ON_THE_LINE * sum(self.reach.sizes)) ** 4
        return np.asarray(_angle_about(line, now, goal) * clear**2 / (clear**2 + least))

    def moves(self, swivel: Array | None = None) -> Moves:
        """A rig's own IK decides which way the knee points, so its `swivel` has to be measured."""
        found = self._for_ik(swivel) if self.reach.member.is_ik else self._for_fk()
        return {bone: found[bone] for bone in self.reach.member.moved_bones}

    def _for_fk(self) -> Moves:
        reach, limb = self.reach, self.reach.member.limb
        still = np.zeros_like(self.root)
        upper = lower = np.tile(rotations.IDENTITY, (len(still), 1))
        if reach.member.bends:
            upper, lower = self._before_the_solve()
        # A foot that is locked turns as it is animated, whatever the body does.
        led = multiply(self.lead, self.turn)
        inherited = multiply(lower, led)
        if not rest_bones(reach.rig)[limb.end].use_inherit_rotation:
            inherited = self.trunk.turn(-1)
        # The hand of a limb that is only held back turns with the body alone.
        carried = inherited if reach.member.knees else self.turn
        shift, turn = still, power(carried, 1 - reach.foot.strength)
        if limb.is_free:
            thigh, shin = rotate(upper, self.knee - self.root), rotate(lower, self.end - self.knee)
            own = self.trunk.layout.lever_above(limb.end)
            shift = self.root + thigh + shin - self.trunk.carry(own, reach.end)
            inherited = self.trunk.turn(own)
        above = multiply(upper, led)
        return {
            limb.end: (shift, self._on_its_axes(limb.end, inherited, turn)),
            limb.upper: (still, self._on_its_axes(limb.upper, self.turn, above)),
            limb.lower: (still, self._on_its_axes(limb.lower, above, multiply(lower, led))),
        }

    def _on_its_axes(self, bone: str, inherited: Array, wanted: Array) -> Array:
        """The solve turns these bones about the armature's axes, and must not be turned itself."""
        own = rotations.decompose(self.reach.animated.pose[bone])[1]
        return multiply(inverse(multiply(inherited, own)), multiply(wanted, own))

    def _before_the_solve(self) -> tuple[Array, Array]:
        """Turns of thigh and shin from which the locks on the foot lead to the wanted pose."""
        foot, strength = self.reach.foot, self.reach.on_knee.strength
        left = np.where(foot.strength > 1 - LAST_OF_A_BLEND, np.inf, 1 - foot.strength)
        start = self.end + (self.wanted - self.locked) / left[:, None] - self.root
        thigh, shin = self._bones()
        moved = (length(start + self.root - self.end) / (GENTLY * sum(self.reach.sizes))).round(4)
        turns = two_bone.solve(thigh, shin, start, self.hinge, np.clip(moved, strength, 1))
        goal = _between(start, foot.goal - self.root, foot.strength)

        def solved(swivel: Array) -> Array:
            """The thigh's turn once the locks have acted too."""
            upper, lower = (multiply(_about(start, swivel), each) for each in turns)
            bones, hinge = (rotate(upper, thigh), rotate(lower, shin)), rotate(upper, self.hinge)
            return multiply(two_bone.solve(*bones, goal, hinge, foot.strength)[0], upper)

        # Another start would also swing the limb another way, and so turn its knee.
        plain = two_bone.solve(thigh, shin, goal, self.hinge, foot.strength)[0]

        def until_right(error: Callable[[Array], Array]) -> Array:
            swivel = np.zeros(len(start))
            for _ in range(SWIVEL_STEPS):
                swivel += (step := error(solved(swivel)))
                if np.abs(step).max() < SETTLED:
                    break
            return swivel

        hinge, line = rotate(plain, self.hinge), unit(goal)
        kept = aimed = until_right(
            lambda turn: _angle_about(line, rotate(turn, self.hinge), hinge) * (moved > 0)
        )
        if self.reach.member.knees:
            aimed = until_right(lambda turn: self.swivel_to_goal(self.root + rotate(turn, thigh)))
        turn = _about(start, kept + (aimed - kept) * strength)
        return multiply(turn, turns[0]), multiply(turn, turns[1])

    def _for_ik(self, swivel: Array | None) -> Moves:
        reach, member = self.reach, self.reach.member
        locked = _between(reach.end, reach.foot.goal, reach.foot.strength)
        wanted = self._within_reach(locked)
        angle = 0 * reach.share if swivel is None else swivel * reach.on_knee.strength
        aimed = _about(wanted - self.root, angle)
        found = {member.first: (0 * wanted, aimed)}
        if member.control:
            found[member.control] = self._control(locked, wanted)
        if member.pole:
            swing = rotations.swing(rotate(self.turn, locked - reach.root), wanted - self.root)
            found[member.pole] = self._pole(multiply(aimed, multiply(swing, self.turn)))
        share = reach.share * (1 - reach.riding)
        return {
            bone: (shift * share[:, None], power(turn, share))
            for bone, (shift, turn) in found.items()
        }

    def _within_reach(self, locked: Array) -> Array:
        """A limb that pulls stretches no more than it is animated to; any other, than it did."""
        reach, way = self.reach, self.wanted - self.root
        before = _between(locked, reach.end, reach.foot.is_pulling) - reach.root
        longest = np.maximum(UNSTRETCHED * sum(reach.sizes), length(before))
        return np.asarray(self.root + unit(way) * np.minimum(length(way), longest)[:, None])

    def _control(self, locked: Array, wanted: Array) -> tuple[Array, Array]:
        """It comes after the control's locks, and after whatever lever the control follows."""
        reach, name = self.reach, self.reach.member.control
        head, own = reach.animated.pose[name][:, :3, 3], self.trunk.layout.lever_above(name)
        inherited = power(self.trunk.turn(own), 1 - reach.turned)
        turn = power(self.turn, (1 - reach.turned) * (1 - reach.foot.strength))
        to_head = rotate(reach.turn, head - reach.end)
        now = locked + to_head + rotate(inherited, reach.from_pivot) - reach.from_pivot
        now += (self.trunk.carry(own, head) - head) * (1 - reach.foot.strength)[:, None]
        return wanted + rotate(turn, to_head) - now, multiply(turn, inverse(inherited))

    def _pole(self, turn: Array) -> tuple[Array, Array]:
        reach, name, layout = self.reach, self.reach.member.pole, self.trunk.layout
        head = reach.animated.pose[name][:, :3, 3]
        shift: Array = self.root + rotate(turn, head - reach.root)
        shift -= self.trunk.carry(layout.lever_above(name), head)
        for lock in (x for x in layout.others if x.bone == name and x.record.location):
            shift *= 1 - strength_of(lock, reach.animated.frames)[:, None]
        return shift, np.tile(rotations.IDENTITY, (len(shift), 1))


def _angle_about(axis: Array, start: Array, end: Array) -> Array:
    square: Array = dot(start, end) - dot(start, axis) * dot(end, axis)
    return np.asarray(np.arctan2(dot(cross(start, end), axis), square))
