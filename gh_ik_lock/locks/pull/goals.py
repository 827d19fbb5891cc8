"""What a rig's locks do while its body stays as it is, and that as contacts for the solver."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies, Node, drivers_of
from ...blender.sampling import PoseSamples, play_pose
from ...blender.typed import present
from ...character import Contact, Motion
from ...motion import fk, rotations, two_bone
from ...motion.arrays import (
    Frames,
    PerFrame,
    Points,
    PoseMatrices,
    Quaternions,
    Vectors,
    WorldMatrices,
)
from ...motion.rotations import IDENTITY, TINY, between, multiply, transform
from ...skeleton.drives import Drive
from ...skeleton.rigged import ankle_of
from ...solve.pull import Manner
from .. import edit
from ..live import paths
from ..model import Lock
from .layout import Layout
from .reading import Reading

WEIGHT = '["weight"]'
CALM_SECONDS = 0.3


@dataclass(frozen=True)
class Pin:
    """One lock on the frames of a solve."""

    lock: Lock
    #: Its empty, at full weight.
    matrices: PoseMatrices
    ramp: PerFrame
    weight: PerFrame


def is_weight_animated(anchor: Object) -> bool:
    clip = Clip.played_by(anchor.animation_data)
    return any(x.data_path == WEIGHT for x in (*drivers_of(anchor), *(clip.curves if clip else ())))


def _weight(lock: Lock, frames: Frames) -> PerFrame | float:
    weight, anchor = min(lock.weight, 1.0), lock.anchor
    if anchor is None or lock.leans:
        return weight
    if is_weight_animated(anchor):
        played = play_pose(anchor, [], frames, paths=[WEIGHT]).values[WEIGHT]
        return np.asarray(weight * played.clip(0, 1))
    return weight * float(np.clip(anchor.get("weight", 1.0), 0, 1))


def covered(pins: Iterable[Pin], count: int) -> PerFrame:
    left = np.ones(count)
    for pin in pins:
        left *= 1 - pin.weight
    return 1 - left


def placed(matrices: PoseMatrices, pins: Iterable[Pin]) -> PoseMatrices:
    """A bone under locks that move it themselves."""
    matrices = matrices.copy()
    for pin in pins:
        if pin.lock.record.location:
            held = transform(matrices, np.array(pin.lock.point))
            matrices[:, :3, 3] += (pin.matrices[:, :3, 3] - held) * pin.weight[:, None]
        matrices = fk.turned(matrices, _turn(matrices, [pin]))
    return matrices


def solved(
    drive: Drive, pose: Mapping[str, PoseMatrices], pins: Sequence[Pin]
) -> tuple[Points, Quaternions]:
    """Where the locks on an FK limb aim its end, and how they turn that."""
    end = place = ankle_of(drive, pose)
    turn = _turn(pose[drive.limb.end], [x for x in pins if x.lock.bone == drive.limb.end])
    for pin in pins:
        behind = end - transform(pose[pin.lock.point_bone], np.array(pin.lock.point))
        behind = rotations.rotate(turn, behind) if pin.lock.record.pivot else behind
        place = between(place, pin.matrices[:, :3, 3] + behind, pin.weight)
    return place, turn


def _turn(matrices: PoseMatrices, pins: Iterable[Pin]) -> Quaternions:
    turn = _unturned(len(matrices))
    if turning := [pin for pin in pins if pin.lock.record.rotation]:
        own, *goals = rotations.decompose(np.array([matrices, *(x.matrices for x in turning)]))[1]
        for pin, goal in zip(turning, goals, strict=True):
            turn = multiply(rotations.blend(multiply(turn, own), goal, pin.weight), turn)
    return turn


def _unturned(count: int) -> Quaternions:
    return IDENTITY[None].repeat(count, axis=0)


class Goals:
    def __init__(
        self,
        layout: Layout,
        reading: Reading,
        animated: PoseSamples,
        world_of: Callable[[Object], WorldMatrices],
    ) -> None:
        self.layout, self.animated, self._world_of = layout, animated, world_of
        self._reading, self.rigged, self.sheared = reading, reading.rigged, reading.sheared
        self._rows = np.searchsorted(reading.animated.frames, animated.frames)
        self.count, self.space = len(animated.frames), reading.rigged.space(animated)
        self._to_rig = fk.inverted(animated.rig_world)
        self.pins = {lock: self._pin(lock) for lock in layout.locks}
        if animated is reading.animated:
            reading.ahead = {
                lock.key: self._ahead(lock, layout.drives[number])
                for number, locks in layout.ends.items()
                for lock in locks
                if lock.pull
            }
        self.riding = {lock for lock in layout.locks if layout.rides_along(lock)}

    def _pin(self, lock: Lock) -> Pin:
        empty, frames = present(lock.empty), self.animated.frames
        if lock.anchor and not lock.leans:
            on_anchor = np.array(empty.matrix_parent_inverse @ empty.matrix_basis)
            world = self._world_of(lock.anchor) @ on_anchor
        else:
            path = paths.at(empty, frames, is_stepped=lock.record.is_stepped)
            world = self._world_of(empty) @ path
        ramp = edit.strength(lock, frames)
        return Pin(lock, self._to_rig @ world, ramp, ramp * _weight(lock, frames))

    def _ahead(self, lock: Lock, drive: Drive) -> Vectors:
        """For `Contact.ahead`, so that a body does not lunge for what it is about to walk up to."""
        frames = self.animated.frames
        way = (self.pins[lock].matrices - self.animated.pose[drive.limb.upper])[:, :3, 3]
        held = np.searchsorted(frames, np.ceil(frames.clip(*lock.held)).clip(max=frames[-1]))
        return np.asarray((way - way[held]) * (len(lock.strips) == 1))

    def of(self, locks: Iterable[Lock]) -> list[Pin]:
        """But for those that go along with the body, which ask nothing of it."""
        return [self.pins[lock] for lock in locks if lock not in self.riding]

    def on(self, drive: Drive, locks: Mapping[int, list[Lock]]) -> list[Lock]:
        return locks.get(self.layout.drives.index(drive), [])

    def motion(self) -> Motion:
        """Where a lock solves a limb, the limb bends about that lock's hinge."""
        motion = self.rigged.motion(self.animated, self.space)
        for number, drive in enumerate(self.rigged.drives):
            if pins := [self.pins[x] for x in self.on(drive, self.layout.ends) if x.limb]:
                record, upper = pins[0].lock.record, self.rigged.character.uppers[number]
                axes = self.animated.pose[drive.limb.upper][:, :3, :3]
                hinge = rotations.unit(self.space.points(axes @ record.hinge))
                root, knee, end = motion.places[:, upper : upper + 3].swapaxes(0, 1)
                hinge = two_bone.leaning(hinge, knee - root, end - knee, record.backward)
                share = covered(pins, self.count)
                motion.hinges[:, number] = between(motion.hinges[:, number], hinge, share)
        return motion

    def contacts(self, motion: Motion) -> list[Contact]:
        layout, character, found = self.layout, self.rigged.character, []
        for limb, drive in zip(character.limbs, self.rigged.drives, strict=True):
            pins = self.of(self.on(drive, layout.ends))
            if drive.target:
                found += self._of_target(motion, limb.end, drive, pins)
            elif pins:
                found.append(self._of_end(motion, limb.end, drive, pins))
            if knees := self.of(self.on(drive, layout.knees)):
                found.append(self._of_bone(motion, limb.lower, drive.limb.lower, knees))
        for joint in character.trunk:
            bone = character.joints[joint].name
            if pins := self.of(x for x in layout.pins if x.bone == bone):
                found.append(self._with_others(self._of_bone(motion, joint, bone, pins), pins))
            if holds := self.of(x for x in layout.holds if x.bone == bone):
                found.append(self._of_holds(motion, joint, bone, holds))
        return found

    def _of_end(self, motion: Motion, joint: int, drive: Drive, pins: list[Pin]) -> Contact:
        pose = self.animated.pose
        end = ankle_of(drive, pose)
        if drive.control:
            move = placed(pose[drive.control], pins) @ fk.inverted(pose[drive.control])
            place, turn = transform(move, end), rotations.decompose(move)[1]
        else:
            place, turn = solved(drive, pose, pins)
        return self._contact(motion, joint, pins, end, place, turn)

    def _of_holds(self, motion: Motion, joint: int, bone: str, holds: list[Pin]) -> Contact:
        """The animation was read with these on, so the bone is where they want it."""
        head = self.animated.pose[bone][:, :3, 3]
        still = self._contact(motion, joint, holds, head, head, _unturned(self.count))
        weight = covered((x for x in holds if self.layout.places(x.lock)), self.count)
        return replace(still, weight=weight, pull=np.ones(self.count), pulling=np.zeros(self.count))

    def _of_bone(self, motion: Motion, joint: int, bone: str, pins: list[Pin]) -> Contact:
        before, point = self.animated.pose[bone], np.array(pins[-1].lock.point)
        after = placed(before, pins)
        turn = rotations.decompose(after @ fk.inverted(before))[1]
        animated, place = transform(before, point), transform(after, point)
        return self._contact(motion, joint, pins, animated, place, turn)

    def _with_others(self, contact: Contact, pins: list[Pin]) -> Contact:
        """A lock with no pull of its own keeps its bone on its joint for as long as others pull."""
        others = np.max([self.pins[lock].weight for lock in self.layout.pulling], axis=0)
        pull = contact.pull + (1 - contact.pulling) * others
        return replace(contact, pull=pull, leans=any(pin.lock.leans for pin in pins))

    def _of_target(
        self, motion: Motion, joint: int, drive: Drive, pins: list[Pin]
    ) -> list[Contact]:
        """An object that the IK aims at stays where it is, locked or not."""
        needed = Dependencies().upstream([Node(present(drive.target))])
        if Node(self.layout.rig, self.rigged.character.joints[0].name) in needed:
            return []
        goal = (self._to_rig @ self._world_of(present(drive.target)))[:, :3, 3]
        end, on = ankle_of(drive, self.animated.pose), np.ones(self.count)
        own = self._contact(motion, joint, pins, end, goal, _unturned(self.count))
        pull, pulling = own.pull * own.weight, own.pulling * own.weight
        return [replace(own, weight=on, ramp=on, pull=pull, pulling=pulling)]

    def _contact(
        self,
        motion: Motion,
        joint: int,
        pins: list[Pin],
        point: Points,
        place: Points,
        turn: Quaternions,
    ) -> Contact:
        placing = [pin for pin in pins if pin.lock.record.location]
        pull, pulling = self._mixed(placing, lambda lock: (lock.pull, lock.pull > 0), (0, 0))
        ramp = covered((replace(pin, weight=pin.ramp) for pin in placing), self.count)
        axes, ahead = self.space.axes, np.zeros((self.count, 3))
        for pin in (each for each in placing if each.lock.key in self._reading.ahead):
            # It fades, or the body would stop dead as the hold starts.
            share = (pin.ramp > 0) * (1 - ramp**4)
            ahead += self._reading.ahead[pin.lock.key][self._rows] * share[:, None]
        change = axes @ rotations.to_matrix(turn) @ axes.swapaxes(1, 2)
        return Contact(
            joint,
            point=self.space.points(point),
            place=self.space.points(place),
            weight=covered(placing, self.count),
            ramp=ramp,
            pull=pull,
            pulling=pulling,
            turn=change @ motion.turns[:, joint],
            turn_weight=covered((pin for pin in pins if pin.lock.record.rotation), self.count),
            ahead=self.space.points(ahead),
            is_pivot=any(x.lock.record.pivot or x.lock.bone != pins[0].lock.bone for x in pins),
        )

    def manner(self) -> Manner:
        def settings(lock: Lock) -> Sequence[float]:
            return *lock.record.give, lock.record.gaze, not lock.record.is_stepped

        pins = [self.pins[lock] for lock in self.layout.pulling]
        spine, hips, knees, gaze, flows = self._mixed(pins, settings, (0.5, 0.5, 0.5, 1, 0))
        rate = scenes.frames_per_second(scenes.scene_of(self.layout.rig))
        return Manner(spine, hips, knees, gaze, flows * CALM_SECONDS * rate)

    def _mixed(
        self,
        pins: list[Pin],
        values_of: Callable[[Lock], Sequence[float]],
        without: Sequence[float],
    ) -> list[PerFrame]:
        """Each of the locks' values, as they blend over each other."""
        total = np.zeros((self.count, len(without) + 1))
        for pin in pins:
            total = between(total, np.array([*values_of(pin.lock), 1.0]), pin.weight)
        shares = np.where(total[:, -1:] > 0, total[:, :-1] / total[:, -1:].clip(TINY), without)
        return list(shares.clip(0, 1).T)
