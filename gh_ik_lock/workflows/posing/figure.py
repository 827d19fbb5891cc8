"""A rig that is read for whole-body posing, and one pose of it from which a solve starts."""

from collections import defaultdict
from collections.abc import Container

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...blender import scenes
from ...blender.bones import pose_bones, rest_bones, rest_head, rest_matrix
from ...blender.sampling import PoseSamples, sample_object
from ...character import Contact, Role
from ...errors import IKLockError
from ...locks.pull.goals import Goals
from ...locks.pull.layout import Layout
from ...locks.pull.posing import changes_of, starts_of
from ...locks.pull.reading import Reading
from ...locks.store import Store
from ...motion import fk
from ...motion.arrays import Matrices, Points, Vectors
from ...motion.rotations import length, transform
from ...posing import layout as controls
from ...skeleton import recognise, usual_followers
from ...skeleton.character import trunk_of
from ...skeleton.drives import Drive, drives_of
from ...skeleton.rigged import Rigged, share_of
from ...skeleton.skin import Skin
from ...skeleton.soles import stands_on_zero
from ...skeleton.ties import carriers
from ...solve.correction import Correction
from ...solve.pull.given import LIFTED
from ...solve.pull.posing import Stance
from .parts import lineage
from .trunk_controls import TrunkControls

#: The cosine within which an armature stands upright in the world.
LEVEL = 0.999
#: In leg lengths: what the trunk wears this far below the hips is cloth or a tail, and gives way.
HANGING = 0.25
#: In leg lengths: how finely a hand's skin is read.
CELL = 0.02
#: So many vertices are read. On a mesh with few, each may be the tip of a helmet or a finger.
VERTICES = 6000


class Figure:
    def __init__(self, rig: Object) -> None:
        scenes.require_posable(rig)
        scenes.refresh()
        if not scenes.is_on_show(rig):
            raise IKLockError(f"'{rig.name}' is hidden or in another scene. Show it in this one")
        self.rig, self.store, skeleton = rig, Store(rig), recognise(rig)
        if not (skeleton.hips and skeleton.limbs):
            raise IKLockError(
                f"No hips and limbs were found on '{rig.name}'. Mark them in the Skeleton panel"
            )
        self.layout = Layout(self.store, skeleton, drives_of(rig, skeleton), with_locks=False)
        #: The bones that `shown` reads.
        self.watched = list(self.layout.read_bones())
        shown = self.shown()
        used = [drive for drive in self.layout.drives if share_of(drive, shown).any()]
        self.rigged = Rigged(rig, skeleton, used, self._trunk())
        self.character = self.rigged.character
        #: For each joint: the bone that shows where it is. Empty at the end of a limb without one.
        self.bones = [joint.name for joint in self.character.joints]
        self.watched += self.bones
        for limb, drive in zip(self.character.limbs, used, strict=True):
            own = drive.shown or drive.limb
            self.bones[limb.upper : limb.end + 1] = (
                *own.joints[:2],
                drive.aim if own.tip else own.end,
            )
        by_hand = (x.limb for x in used if not (x.is_ik or x.shown or controls.has_controls(rig)))
        #: Bones that go with a hand or a foot that they do not hang from, and that hand or foot.
        self.followers = {
            bone: x.end for x in by_hand for bone in (*x.palms, *usual_followers(rig, x.end))
        }
        self.watched += [*filter(None, self.bones), *self.followers]

    def _trunk(self) -> dict[str, Role]:
        """The posing controls turn the spine's first and last bone too."""
        rig, spine = self.rig, self.layout.skeleton.spine
        roles = trunk_of(rig, self.layout.skeleton, self.layout.drives, [])
        if controls.has_controls(rig) and (lowest := controls.read(rig).lowest_spine) in spine:
            roles |= dict.fromkeys(spine[spine.index(lowest) :], Role.SPINE)
        hips, *others = roles
        return {x: roles[x] for x in (hips, *sorted(others, key=lambda x: len(carriers(rig, x))))}

    def drive_of(self, joint: int) -> Drive | None:
        is_on_a_limb = joint not in self.character.trunk
        return self.rigged.drives[self.character.limb_of[joint]] if is_on_a_limb else None

    def owners(self) -> dict[str, int]:
        """The joint that carries each deforming bone, but for feet and what a hand merely holds."""
        rig, joints, hands = self.rig, {self.bones[x]: x for x in self.character.trunk}, set[str]()
        for limb, drive in zip(self.character.limbs, self.rigged.drives, strict=True):
            own = drive.shown or drive.limb
            joints |= {drive.first: limb.upper, drive.control: limb.end}
            for each in (own, drive.limb):
                joints |= {each.end: limb.end, each.upper: limb.upper, each.lower: limb.lower}
            if not limb.is_leg:
                knuckles = (rest_bones(rig)[finger[0]] for finger in own.fingers)
                fingers = (x.name for top in knuckles for x in (top, *top.children_recursive))
                hand = {own.end, *own.palms, *fingers}
                # Fingers may copy controls whose line passes no hand that is recognised.
                joints |= dict.fromkeys(hand, limb.end)
                hands |= hand
        found = {}
        for line in (lineage(rig, bone.name) for bone in rest_bones(rig) if bone.use_deform):
            joint = next((joints[name] for name in line if name in joints), None)
            # A control rig's deforming bone copies the one that is recognised.
            is_hand = line[0] in hands or line[0].replace("DEF-", "ORG-") in hands
            if joint is not None and (is_hand or joint not in self.character.uppers + 2):
                found[line[0]] = joint
        return found

    def shown(self) -> PoseSamples:
        """As it was last evaluated, with whatever is posed and not keyed."""
        rig, own = self.rig, (pose_bones(self.rig)[name] for name in self.watched)
        pose = {x.name: np.array([x.matrix]) for bone in own for x in (bone, bone.parent) if x}
        paths = (drive.switch.path for drive in self.layout.drives if drive.switch)
        values = {path: np.array([rig.path_resolve(path)]) for path in paths}
        frame = np.array([scenes.scene_of(rig).frame_current_final])
        return PoseSamples(frame, np.array([rig.matrix_world]), pose, values=values)


class Pose:
    """The figure as it is evaluated now. Points are the solver's, and have no row for the frame."""

    def __init__(self, figure: Figure, held: Container[int] = ()) -> None:
        self.figure, self.shown, layout = figure, figure.shown(), figure.layout
        reading = Reading(layout.skeleton, layout.drives, None, figure.rigged, self.shown, set())
        self._goals = Goals(
            layout, reading, self.shown, lambda x: sample_object(x, self.shown.frames)
        )
        self.space, self.motion = self._goals.space, self._goals.motion()
        for number in (n for n, limb in enumerate(figure.character.limbs) if limb.lower in held):
            # An IK that may stretch also shortens a bent limb, and a pinned knee must know.
            joints = self.motion.places[:, figure.character.uppers[number] + np.arange(3)]
            self.motion.lengths[:, number] = length(np.diff(joints, axis=1))
        self.stance = Stance(figure.character, self.motion)
        self._controls = TrunkControls(figure.rig)
        self._starts = starts_of(self._goals, self._controls.controls)
        #: Those that `pull` may pose.
        self.bones = sorted({*self._starts, *figure.followers})
        # An IK that aims at an object holds its limb.
        self._given = self._goals.contacts(self.motion)

    def head(self, bone: str) -> Points:
        return np.asarray(self.space.points(self.shown.pose[bone][:, :3, 3])[0])

    def from_world(self, point: Points) -> Points:
        return np.asarray(self.space.points(transform(fk.inverted(self.shown.rig_world), point))[0])

    def to_world(self, points: Points) -> Points:
        return transform(self.shown.rig_world[0], self.space.points_back(points[None])[0])

    def ground(self) -> float:
        """How low a foot may go. In the air, that is where the figure stands at rest."""
        figure, floor = self.figure, self.stance.floor
        is_level = self.space.axes[0, 2] @ figure.rigged.axes[:, 2] > LEVEL
        if not (is_level and stands_on_zero(figure.rig, figure.layout.skeleton)):
            return floor
        joints, legs = figure.character.joints, (x for x in figure.character.limbs if x.is_leg)
        lowest = min((joints[x.end].rest[2] + x.sole[0][:, 2].min() for x in legs), default=np.inf)
        at_rest = float(lowest * figure.rigged.size / self.space.size[0])
        return at_rest if at_rest < floor - LIFTED else floor

    def skin(self, dragged: Container[int]) -> dict[int, Vectors]:
        """The skin that each joint carries, as it is posed. Only a dragged hand is read closely."""
        rigged, bones, found = self.figure.rigged, defaultdict[int, list[str]](list), {}
        for bone, joint in self.figure.owners().items():
            bones[joint].append(bone)
        skin = Skin(self.figure.rig, count=VERTICES)
        lowest = (rigged.character.joints[0].rest[2] - HANGING) * rigged.size
        for joint, own in bones.items():
            at_rest = [np.array([rest_head(self.figure.rig, x), *skin.points(x)]) for x in own]
            if joint in rigged.character.trunk and rigged.character.is_upright:
                at_rest = [x[x @ rigged.axes[:, 2] > lowest] for x in at_rest]
            changes = np.array([self._change(bone) for bone in own])
            posed = list(map(transform, changes, at_rest))
            if joint in dragged and joint in rigged.character.uppers + 2:
                points, weights = skin.surface([[bone] for bone in own], CELL * rigged.size)
                mixed = np.einsum("vb,bij->vij", weights / weights.sum(axis=1)[:, None], changes)
                posed.append(transform(mixed, points))
            if len(points := np.vstack(posed)):
                points = self.space.points(points[None])[0] - self.motion.places[0, joint]
                found[joint] = points @ self.motion.turns[0, joint]
        return found

    def _change(self, bone: str) -> Matrices:
        """From rest."""
        rig = self.figure.rig
        return np.asarray(
            np.array(pose_bones(rig)[bone].matrix) @ fk.inverted(rest_matrix(rig, bone))
        )

    def pull(
        self, contacts: list[Contact], skin: dict[int, Vectors], *, in_haste: bool = False
    ) -> Correction:
        """Solve from here, and give the rig that pose. It need not be evaluated afterwards."""
        figure, held = self.figure, {each.joint for each in contacts}
        given = (each for each in self._given if each.joint not in held)
        correction = self.stance.solve([*contacts, *given], skin, in_haste=in_haste)
        is_pinned = np.isin(figure.character.uppers + 1, list(held))
        shares = np.maximum(is_pinned, self.stance.aims(correction)).tolist()
        aimed = dict(zip(figure.rigged.drives, shares, strict=True))
        changes = changes_of(self._goals, correction, self._starts, aimed)
        self._controls.take_over(changes, self._starts)
        for name, change in changes.items():
            self._starts[name].pose(*change)
        if figure.followers:
            scenes.refresh()
        bones, before = pose_bones(figure.rig), self.shown.pose
        for name, leader in figure.followers.items():
            offset = fk.inverted(before[leader][0]) @ before[name][0]
            bones[name].matrix = bones[leader].matrix @ Matrix(offset.tolist())
        return correction
