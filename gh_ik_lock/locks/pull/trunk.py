"""Hand a rig's pins to the body solve, and turn its answer into moves of the levers."""

from dataclasses import replace

import numpy as np

from ... import names
from ...blender.bones import rest_bones
from ...blender.sampling import PoseSamples
from ...motion import body, fk, pull, rotations
from ...motion.body import Body, Lever, Moved
from ...motion.pull import Figure, Pin
from ...motion.rotations import Array, cross, length, unit
from ...skeleton.levers import carriers
from ..model import Lock
from .goals import Reach, place_of, strength_of
from .layout import Layout

#: In limb lengths: about how far the shoulders are from the middle of the spine, and from the hips.
SPINE_ARM, HIPS_ARM = 0.35, 0.55
#: Of their limits, the shares that spine and hips have to bend forward, to tilt and to twist.
RANGES = (1.1, 0.65, 0.8), (1.5, 0.45, 0.7)
#: The share that both have to bend back, once the pins have this much leverage that way.
BACKWARD, CLEARLY_BACKWARD = 0.55, 0.3
#: The share of the body's weight that goes with the chest.
CHEST_WEIGHT = 0.5
#: A point is pinned by its distances from three places this far away.
FAR = 100.0


class Trunk:
    """The hips, the spine and the clavicles, once they have been pulled."""

    def __init__(self, layout: Layout, reaches: list[Reach], animated: PoseSamples) -> None:
        self.layout, self.animated = layout, animated
        self.count = len(animated.frames)
        sizes = [float(np.median(sum(each.sizes))) for each in reaches]
        heads = np.array([bone.head_local for bone in rest_bones(layout.rig)])
        self.size = float(np.max([0.0, *sizes])) or float(np.ptp(heads, axis=0).max() / 2) or 1.0
        pins: list[Pin] = []
        for reach in reaches:
            pins += self._limb_pins(reach, len(pins))
        for lock in (each for each in layout.heads if not layout.rides_along(each)):
            pins += self._point_pins(lock, len(pins))
        figure = self._figure(reaches, pins)
        still = np.zeros((self.count, 1 + len(layout.levers), 3))
        self.moved = pull.pulled(figure, pins) if pins else Moved(figure.body, still)

    def carry(self, lever: int, point: Array) -> Array:
        return self.moved.carry(lever, point / self.size) * self.size

    def turn(self, lever: int) -> Array:
        return self.moved.turn(lever)

    def moves(self) -> dict[str, tuple[Array, Array]]:
        """For each lever: its shift, and its turn on top of what it inherits."""
        found = {}
        for number, name in enumerate(self.layout.levers):
            inherited = rotations.from_matrix(self.moved.inherited[number])
            turn = rotations.multiply(self.turn(number), rotations.inverse(inherited))
            found[name] = self.moved.motion[:, 0] * self.size * (number == 0), turn
        found.pop("", None)
        for lock in (each for each in self.layout.heads if not self.layout.rides_along(each)):
            # The lock alone would take the bone off its joint, in its blends or out of reach.
            held, goal = self._held_and_goal(lock)
            gap = self.carry(self.layout.lever_above(lock.bone), held) - goal
            shift = gap * (strength_of(lock, self.animated.frames) * self._pull_of(lock))[:, None]
            found[lock.bone] = shift, found.get(lock.bone, (shift, self.turn(-1)))[1]
        return found

    def _head(self, bone: str) -> Array:
        return self.animated.pose[bone][:, :3, 3] / self.size if bone else np.zeros((self.count, 3))

    def _figure(self, reaches: list[Reach], pins: list[Pin]) -> Figure:
        layout = self.layout
        spine, hips = self._ranges(pins)
        levers = [Lever(-1, self._head(layout.hips), 1, ranges=hips)]
        gives, arms = [body.HIPS_MOVE, body.HIPS_TURN, body.SPINE], [1.0, HIPS_ARM, SPINE_ARM]
        for bone in layout.spine:
            above = layout.lever_above(bone)
            levers.append(Lever(above, self._head(bone), 2, 1 / len(layout.spine), spine))
        for bone in layout.clavicles:
            ends = (x.root / self.size for x in reaches if x.lever == len(levers))
            arm = np.median(length(next(ends, self._head(bone)) - self._head(bone)))
            levers.append(Lever(layout.lever_above(bone), self._head(bone), len(gives)))
            gives, arms = [*gives, body.CLAVICLE], [*arms, max(float(arm), 0.1)]
        levers = [
            replace(lever, inherits=self._inherits(bone))
            for lever, bone in zip(levers, layout.levers, strict=True)
        ]
        weight = [(0, levers[0].head, 1.0)]
        for chest in layout.skeleton.spine[-1:]:
            on = layout.levers.index(chest) if chest in layout.levers else layout.lever_above(chest)
            tail = self._head(chest) + (self._head(chest) - levers[0].head) * self._beyond(chest)
            weight = [(0, levers[0].head, 1 - CHEST_WEIGHT), (on, tail, CHEST_WEIGHT)]
        up = unit(fk.inverted(self.animated.rig_world)[:, :3, 2])
        return Figure(Body(levers, gives, arms), weight, up, self._frozen())

    def _inherits(self, bone: str) -> Array | None:
        """A bone that is hinged, or whose rotation is locked, does not turn with its parent."""
        if bone and not rest_bones(self.layout.rig)[bone].use_inherit_rotation:
            return np.zeros(self.count)
        turned = [x for x in self.layout.others if x.bone == bone and x.record.rotation]
        left = [1 - strength_of(lock, self.animated.frames) for lock in turned]
        return np.asarray(np.prod(left, axis=0)) if turned else None

    def _ranges(self, pins: list[Pin]) -> list[Array]:
        """For the spine and for the hips. A body bends further forward than back or aside."""
        skeleton, hips = self.layout.skeleton, self.layout.hips
        up, forward = np.array([skeleton.up, skeleton.forward])
        axes = np.tile([cross(up, forward), forward, up], (self.count, 1, 1))
        if hips:
            rest = np.array(rest_bones(self.layout.rig)[hips].matrix_local.inverted())
            turn = rotations.decompose(self.animated.pose[hips] @ rest)[1]
            axes = rotations.rotate(turn[:, None], axes)
        torque = np.zeros(self.count)
        for pin in pins:
            way = pin.goal - pin.root
            beyond = (length(way) - pin.pulled[1]) * pin.pull * (pin.strength > 0)
            ahead = rotations.dot(cross(pin.root - self._head(hips), unit(way)), axes[:, 0])
            torque += ahead * np.maximum(beyond, 0) / np.maximum(beyond, 0.05)
        backward = np.clip(-torque / CLEARLY_BACKWARD, 0, 1)[:, None]
        shares = (np.array(x) * (1 - backward * [1 - BACKWARD / x[0], 0, 0]) for x in RANGES)
        return [axes.swapaxes(1, 2) @ (axes * each[..., None]) for each in shares]

    def _beyond(self, chest: str) -> float:
        """The chest weighs about where the shoulders are, however high its bone starts."""
        rest, skeleton = rest_bones(self.layout.rig), self.layout.skeleton
        if not (skeleton.hips and skeleton.arms):
            return 0.0
        hips = np.array(rest[skeleton.hips].head_local)
        shoulders = np.mean([np.array(rest[arm.upper].head_local) for arm in skeleton.arms], axis=0)
        own = length(np.array(rest[chest].head_local) - hips)
        return float(np.clip(0.9 * length(shoulders - hips) / own.clip(rotations.TINY) - 1, 0, 3))

    def _frozen(self) -> Array:
        """A lock on the body holds every lever that would move its bone."""
        layout = self.layout
        free = np.ones((self.count, 1 + len(layout.levers)))
        free[:, :2] = bool(layout.hips)
        free[:, 0] *= bool(layout.hips) and not rest_bones(layout.rig)[layout.hips].use_connect
        poles = {member.pole for member in layout.members}
        turned = [x for member in layout.members for x in member.locks if x.limb]
        # Auto Lock's locks on the body only correct its animation.
        pinned = (x for x in layout.others if x.origin != names.AUTO_ORIGIN)
        for lock in (*pinned, *layout.heads, *turned):
            own = set(lock.limb.bones if lock.limb else [lock.bone])
            is_lever = not own.isdisjoint(layout.levers)
            is_placed = lock.record.location and not rest_bones(layout.rig)[lock.bone].use_connect
            is_placed = is_placed and lock in layout.others and lock.bone not in poles
            if lock.record.holds_target or not (is_lever or is_placed):
                continue
            line = {*own, *carriers(layout.rig, lock.bone)} if is_placed else own
            held = [bool(is_placed) and layout.hips in line, *(x in line for x in layout.levers)]
            free[:, held] *= 1 - strength_of(lock, self.animated.frames)[:, None]
        return 1 - free

    def _limb_pins(self, reach: Reach, number: int) -> list[Pin]:
        """`number` is that of the first."""
        size, foot, limb, pins = self.size, reach.foot, reach.member.limb, []
        root, sizes = reach.root / size, (reach.sizes[0] / size, reach.sizes[1] / size)
        if foot.strength.any():
            joints, strength = np.array([root, reach.end / size]), foot.strength * reach.share
            pin = pull.end_pin(reach.lever, joints, sizes, foot.goal / size, strength, foot.pull)
            # With its knee held, the limb is as straight as that needs.
            longest = pin.held[1] + (sum(sizes) - pin.held[1]).clip(0) * reach.on_knee.strength
            pin = replace(pin, held=(pin.held[0], longest))
            ahead = self._head(limb.toe) - reach.end / size if limb.toe else 0 * root
            sole = pin.goal + rotations.rotate(reach.turn, ahead) / 2
            pins.append(replace(pin, ground=sole if limb.kind == "LEG" else None))
        if reach.on_knee.strength.any():
            goal = reach.knee_goal / size
            strength = reach.on_knee.strength * reach.share
            pin = pull.knee_pin(reach.lever, root, sizes[0], goal, strength)
            pins.append(replace(pin, ground=goal if limb.kind == "LEG" else None))
        if len(pins) == 2:
            folds_to = cross(reach.hinge, foot.goal - reach.knee_goal)
            pins.append(pull.bend_pin(pins[1], folds_to, (number, number + 1)))
        return pins

    def _pull_of(self, lock: Lock) -> Array:
        """One with no pull of its own keeps its bone on its joint for as long as others pull."""
        if lock.pull:
            return np.full(self.count, lock.pull)
        frames = self.animated.frames
        return np.asarray(
            np.max([strength_of(each, frames) for each in self.layout.pulling], axis=0)
        )

    def _held_and_goal(self, lock: Lock) -> tuple[Array, Array]:
        held = rotations.transform(self.animated.pose[lock.bone], np.array(lock.point))
        return held, place_of(lock, self.animated)[:, :3, 3]

    def _point_pins(self, lock: Lock, number: int) -> list[Pin]:
        held, goal = (point / self.size for point in self._held_and_goal(lock))
        lever, on = self.layout.lever_above(lock.bone), np.ones(self.count)
        strength, pins = strength_of(lock, self.animated.frames), list[Pin]()
        for axis in np.eye(3):
            far = goal + axis * FAR
            now, needs = length(far - held), (number,) * bool(pins)
            limits = (now, now), (on * FAR, on * FAR)
            own = on if pins else strength
            force = pull.PULL_FORCE if lock.pull else pull.HOLD_FORCE / 2
            pin = Pin(lever, held, far, own, self._pull_of(lock), *limits)
            pins.append(replace(pin, needs=needs, force=force))
        return pins
