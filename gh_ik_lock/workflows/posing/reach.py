"""Whole-body posing on one frame. It is a pull whose result is an ordinary pose."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.bones import pose_bones
from ...blender.journal import transaction
from ...blender.units import in_words
from ...character import Contact
from ...errors import IKLockError
from ...locks import edit
from ...motion.arrays import Points
from ...motion.channels import WIDTHS
from ...motion.rotations import length, rotate
from .figure import Figure, Pose
from .parts import Part, part_of, require_part
from .trunk_controls import TrunkControls

#: In leg lengths: a miss that will do, and one and a depth that the user is told of.
EXACT, NOTICED, SUNKEN = 1e-4, 2e-3, 0.02
#: Solving again goes on while it leaves less than this share of the miss.
MOST_PASSES, PROGRESS = 10, 0.9
#: In leg lengths: no goal is taken to be further away than this.
FURTHEST = 10.0


def reach(
    rig: Object, goals: Mapping[str, Sequence[float]], pinned: Iterable[str] = ()
) -> list[str]:
    """Pose the whole body on the current frame, so that these bones get to points in the world.

    Standing feet and the `pinned` bones stay. It sets no key. Returns what fell short.
    """
    if not isinstance(goals, Mapping) or not goals:
        raise IKLockError(f"{goals!r} names no goal. Pass them as {{bone's name: (x, y, z)}}")
    if not isinstance(pinned, Iterable):
        raise IKLockError(f"{pinned!r} cannot be pinned. Pass a list of bones' names")
    points = [_point(bone, each) for bone, each in goals.items()]
    posing = Reach(rig, list(goals), [pinned] if isinstance(pinned, str) else list(pinned))
    return posing.finish(points)


def _point(bone: str, point: Sequence[float]) -> Points:
    try:
        return np.asarray_chkfinite(point, float).reshape(3)
    except (TypeError, ValueError):
        raise IKLockError(
            f"The goal of {bone!r} is {point!r}. Give three numbers, in the world"
        ) from None


class Reach:
    """One drag: `show` follows the mouse, and `finish` or `take_back` ends it."""

    def __init__(self, rig: Object, bones: Sequence[str], pinned: Collection[str] = ()) -> None:
        self.rig, self.bones, self._figure = rig, list(bones), (figure := Figure(rig))
        self._parts = [require_part(rig, figure.rigged, bone) for bone in bones]
        self._dragged = {joint for part in self._parts for joint in part.joints}
        self._require_free()
        held = [*(require_part(rig, figure.rigged, bone) for bone in pinned), *self._locked()]
        figure.watched += [bone for part in self._parts for bone in (part.bone, part.anchor)]
        self._first = first = Pose(figure)
        stay = {*first.stance.standing, *(joint for part in held for joint in part.joints)}
        self._held = first.stance.held(sorted(stay - self._dragged))
        self._ground, self._skin = first.ground(), first.skin(self._dragged)
        self._before = self._channels()
        #: Where the bones start, in the world.
        self.origins = [first.shown.world(part.bone)[0, :3, 3] for part in self._parts]

    def show(self, points: Sequence[Points], *, in_haste: bool = True) -> None:
        """Haste, and a rig's own mechanism, may leave this pose a little off."""
        first, goals = self._first, []
        for part, point in zip(self._parts, points, strict=True):
            way = first.from_world(point) - first.head(part.bone)
            goals.append(first.head(part.bone) + way / max(np.abs(way).max() / FURTHEST, 1))
        contacts = self._contacts(first, goals)
        self._correction = first.pull(
            [*contacts.values(), *self._held], self._skin, in_haste=in_haste
        )
        # What is out of reach is not asked for again, or the body would strain further each time.
        self._wanted = [
            goal + self._shortfall(part, contacts[part.joints[0]], goal)
            for part, goal in zip(self._parts, goals, strict=True)
        ]

    def finish(self, points: Sequence[Points]) -> list[str]:
        """Measure the pose, and solve again for what it misses. Returns what fell short."""
        with transaction() as journal:
            journal.on_failure(self.take_back)
            self.show(points, in_haste=False)
            last = np.inf
            for _ in range(MOST_PASSES):
                scenes.refresh()
                now = Pose(self._figure, [each.joint for each in self._held])
                if not EXACT < (miss := self._worst_miss(now)) < PROGRESS * last:
                    break
                held = (replace(x, point=now.motion.places[:, x.joint]) for x in self._held)
                now.pull([*self._contacts(now, self._wanted).values(), *held], self._skin)
                last = miss
            scenes.refresh()
            heads = (pose_bones(self.rig)[part.bone].head.copy() for part in self._parts)
            TrunkControls(self.rig).bring_along(dict(zip(self.bones, heads, strict=True)))
        return self._notes(points)

    def key(self) -> list[str]:
        """Key what has changed, as auto-key does. Returns what could not be keyed."""
        bones, frame = pose_bones(self.rig), scenes.scene_of(self.rig).frame_current_final
        unkeyed = []
        with scenes.unkeyed_posing_kept({self.rig: ()}):
            for bone, name in self.changed():
                try:
                    is_keyed = bones[bone].keyframe_insert(name, frame=frame, group=bone)
                except RuntimeError:
                    is_keyed = False
                unkeyed += [bone] * (not is_keyed)
        return [f"'{x}' got no key. Unlock its curves, and key it" for x in dict.fromkeys(unkeyed)]

    def take_back(self) -> None:
        for bone, name in self.changed():
            setattr(pose_bones(self.rig)[bone], name, self._before[bone, name])
        scenes.refresh()

    def changed(self) -> list[tuple[str, str]]:
        """The bones and their channels that now differ."""
        return [key for key, now in self._channels().items() if now != self._before[key]]

    def balance(self) -> Points:
        """In the world, and as in the last `show`: see `Stance.balance`."""
        return self._first.to_world(self._first.stance.balance(self._correction))

    def _channels(self) -> dict[tuple[str, str], tuple[float, ...]]:
        """Only of the bones that it poses, for drivers change those of others."""
        bones = (pose_bones(self.rig)[name] for name in self._first.bones)
        return {(bone.name, name): getattr(bone, name)[:] for bone in bones for name in WIDTHS}

    def _require_free(self) -> None:
        seen: dict[int, str] = {}
        for bone, part in zip(self.bones, self._parts, strict=True):
            if (other := seen.setdefault(part.joints[0], bone)) != bone:
                raise IKLockError(f"'{bone}' and '{other}' are one part of the body. Name only one")
            if (drive := self._figure.drive_of(part.joints[0])) and drive.target:
                raise IKLockError(
                    f"The IK of '{bone}' aims at the object '{drive.target.name}'. Move that"
                )

    def _locked(self) -> list[Part]:
        """What a live lock holds on this frame stays."""
        found, frames = [], self._figure.shown().frames
        for lock in (x for x in self._figure.store.locks if not (x.is_offset or x.leans)):
            is_on = lock.record.location and lock.weight * edit.strength(lock, frames)[0] > 0
            if is_on and (part := part_of(self.rig, self._figure.rigged, lock.bone)):
                if self._dragged.intersection(part.joints):
                    raise IKLockError(
                        f"The lock '{lock.name}' holds '{lock.bone}' on this frame. "
                        "Move the lock's point and give it a pull, or bake it first"
                    )
                found.append(part)
        return found

    def _contacts(self, now: Pose, goals: Sequence[Points]) -> dict[int, Contact]:
        return {
            joint: now.stance.dragged(joint, self._grip(now, part, joint), goal, self._ground)
            for part, goal in zip(self._parts, goals, strict=True)
            for joint in part.joints
        }

    def _grip(self, now: Pose, part: Part, joint: int) -> Points:
        """The bone's head as the solver has it, whose IK limbs end on their controls."""
        if joint in self._figure.character.trunk:
            return now.head(part.bone)
        return np.asarray(now.motion.places[0, joint] + now.head(part.bone) - now.head(part.anchor))

    def _shortfall(self, part: Part, contact: Contact, goal: Points) -> Points:
        """From the goal to where the last solve has put the bone, if that is noticeable."""
        first, joint, found = self._first, contact.joint, self._correction
        arm = contact.point[0] - first.motion.places[0, joint]
        turn = contact.turn[0] @ first.motion.turns[0, joint].T
        grip = turn @ (self._grip(first, part, joint) - contact.point[0])
        short = found.places[0, joint] + rotate(found.turns[0, joint], arm) + grip - goal
        return np.asarray(short * (length(short) > NOTICED))

    def _held_bones(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self._figure.bones[x.joint] for x in self._held))))

    def _worst_miss(self, now: Pose) -> float:
        misses = [
            now.head(x.bone) - goal for x, goal in zip(self._parts, self._wanted, strict=True)
        ]
        misses += [now.head(bone) - self._first.head(bone) for bone in self._held_bones()]
        return float(length(np.array(misses)).max())

    def _notes(self, points: Sequence[Points]) -> list[str]:
        first, now, notes = self._first.shown, self._figure.shown(), []
        least = NOTICED * self._first.space.size[0] * abs(self.rig.matrix_world.median_scale)
        for bone, part, point in zip(self.bones, self._parts, points, strict=True):
            if (gap := float(length(now.world(part.bone)[0, :3, 3] - point))) > least:
                notes.append(
                    f"'{bone}' stops {in_words(gap, self.rig)} short. The body's reach, a pin or "
                    "the floor holds it back"
                )
        for bone in self._held_bones():
            if (gap := float(length((now.world(bone) - first.world(bone))[0, :3, 3]))) > least:
                notes.append(f"'{bone}' could not stay, and has moved by {in_words(gap, self.rig)}")
        depths = self._first.stance.depths(Pose(self._figure).motion, self._skin)
        joint = max(depths, key=lambda x: depths[x].max(), default=0)
        if depths and (depth := depths[joint].max()) > SUNKEN:
            gap = float(depth * least / NOTICED)
            notes.append(f"'{self._figure.bones[joint]}' is {in_words(gap, self.rig)} in the floor")
        return notes
