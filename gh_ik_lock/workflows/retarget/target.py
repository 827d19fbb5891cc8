"""The character that gets the motion: where it stands, and its bones in a pose."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.bones import pose_bones, rest_bones, rest_head, rest_matrix
from ...blender.sampling import PoseSamples
from ...cleanup.tracks import LimbTrack
from ...errors import IKLockError
from ...motion import fk, rotations
from ...motion.arrays import Array, Matrices, PoseMatrices
from ...motion.rotations import length, unit
from ...retarget.build import NONE, Build, Pose
from ...retarget.copying import onto_hinge
from ...retarget.performance import Performance
from ...skeleton.controls import ik_chains
from ...skeleton.drives import drives_of
from ...skeleton.following import usual_followers_by_bone
from ...skeleton.levers import can_be_turned
from ...skeleton.surface import SAME_LEVEL
from ...skeleton.ties import carrier_of
from ..cleanup.reading import UPRIGHT
from ..cleanup.tracking import track_of
from .cast import Cast
from .outside import Outside
from .source import Reel, limbs_to_watch
from .stage import stage_of

#: With exact travel, one figure's legs are at most so many times as long as the other's.
MOST_UNLIKE = 3.0
#: Scales that differ by no more than this share are the same.
EVEN = 0.01
#: In leg lengths: a control that starts this near to a bone stands for it.
SAME_JOINT = 0.002


class Lazily(dict[str, PoseMatrices]):
    """Each bone's matrices are worked out when they are first asked for."""

    def __init__(self, make: Callable[[str], PoseMatrices]) -> None:
        super().__init__()
        self._make = make

    def __missing__(self, bone: str) -> PoseMatrices:
        return self.setdefault(bone, self._make(bone))


class Target(Cast):
    def __init__(self, rig: Object, also: Collection[str] = ()) -> None:
        scenes.refresh()
        self.world = np.array(rig.matrix_world)
        if not abs(np.linalg.det(self.world)) > 0:
            raise IKLockError(f"'{rig.name}' is scaled to nothing. Give it a size first")
        super().__init__(rig, also)
        self.outside = Outside(rig, self.skeleton.limbs)
        if not self.is_plain:
            self._find_controls()
        #: Bones that are keyed to keep with a hand or a foot.
        ends = [limb.end for limb in self.skeleton.limbs] if self.is_plain else []
        self.followers = {
            x: end for end, own in usual_followers_by_bone(rig, ends).items() for x in own
        }

    def _find_controls(self) -> None:
        """Each goes as one piece with the bone that it moves."""
        rig, numbers = self.rig, self.build.numbers
        for drive in drives_of(rig, self.skeleton):
            shown, own = drive.shown or drive.limb, drive.limb
            pairs = [(drive.control, shown.end), (drive.toe, shown.toe or "")]
            pairs += [(drive.pole, shown.upper), (drive.first, shown.upper)]
            for control, bone in (*pairs, *zip(own.joints, shown.joints, strict=True)):
                if control and control not in numbers:
                    self.ride(control, bone)
        for bone in (x for x in self.build.bones[1:] if not can_be_turned(rig, x)):
            if (control := self._control_of(bone)) not in {*numbers, *self.riders}:
                self.ride(control, bone)

    def _control_of(self, bone: str) -> str:
        """What the animator poses it with, at the same joint. Empty if nothing is there."""
        rig, own, seen = self.rig, bone, set()
        while (own := carrier_of(rig, own)) and own not in seen:
            seen.add(own)
            if length(rest_head(rig, own) - rest_head(rig, bone)) > SAME_JOINT * self.size:
                break
            if can_be_turned(rig, own):
                return own
        return ""

    def fit_to_ik(self, pose: Pose) -> None:
        """An IK bends about one axis, so the FK bones beside it must too."""
        rig, bones = self.rig, rest_bones(self.rig)
        chains = {x.control: x.bones for x in ik_chains(rig) if len(x.bones) == 2}
        for limb, member in zip(self.skeleton.limbs, self.build.limbs, strict=True):
            if (limb.control or self.outside.objects) and not self.is_plain and member.end != NONE:
                rests = self.build.rest[[member.upper, member.lower, member.end]]
                # The IK's own bones may rest bent another way than those of the skin.
                if own := chains.get(limb.control or ""):
                    rests = np.array([*(rest_head(rig, x) for x in own), bones[own[1]].tail_local])
                onto_hinge(self.build, pose, member, rests)

    def stage_for(self, reel: Reel) -> Matrices:
        """The same skeleton without a skin plays a clip just as the source does."""
        world, floor, up = self.world, self.surface.floor, self.surface.up
        if self.build.has_bones_of(reel.performance.build):
            if self.build.skin is None:
                return np.asarray(reel.performance.build.home @ np.diag([*[1 / self.size] * 3, 1]))
            # The source may have been stood up, as after an import with another axis up.
            if floor is not None and unit(reel.world[:3, :3] @ up)[2] > UPRIGHT:
                world = reel.world
        elif floor is not None and abs(floor) < SAME_LEVEL * self.size:
            floor = 0.0  # Soles that rest a little off the origin were meant to be on it.
        stands = floor is not None and unit(world[:3, :3] @ up)[2] > UPRIGHT
        point = up * floor if stands and floor else np.zeros(3)
        return stage_of(self, world, float(rotations.transform(world, point)[2]))

    def build_on(self, stage: Matrices) -> Build:
        return replace(self.build, home=stage @ np.diag([*[self.size] * 3, 1]))

    def among_scenery(self, reel: Reel, stage: Matrices) -> Performance:
        """The source where it is in the world, with its floor on the target's."""
        move = stage @ fk.inverted(self.world) @ reel.world @ fk.inverted(reel.stage)
        move[2, 3], ratio, scales = 0.0, move[2, 2], length(move[:3, :3])
        if np.linalg.det(move) <= 0 or np.ptp(scales) > EVEN * scales.max():
            raise IKLockError(
                f"'{self.rig.name}' or '{reel.performance.build.name}' is mirrored or unevenly "
                "scaled. Use Object > Apply > Scale first, or let the travel fit the legs"
            )
        if not 1 / MOST_UNLIKE < ratio < MOST_UNLIKE:
            raise IKLockError(
                f"The legs of '{reel.performance.build.name}' are {abs(ratio):.3g} times as long "
                f"as those of '{self.rig.name}', which cannot keep its footprints. "
                "Scale one of them, or let the travel fit the legs"
            )
        return reel.performance.moved(move)

    def matrices(self, pose: Pose, stage: Matrices, stretches: dict[str, Array]) -> Lazily:
        """Of any bone, in the armature."""
        back = fk.inverted(stage)
        turn_back = back[:3, :3] / self.size

        def of(bone: str) -> PoseMatrices:
            joint, rest = self.joint_of(bone), rest_matrix(self.rig, bone)
            found = np.tile(np.eye(4), (len(pose), 1, 1))
            found[:, :3, :3] = turn_back @ pose.turns[:, joint] @ rest[:3, :3]
            if bone in stretches:
                found[:, :3, :3] = found[:, :3, :3] @ stretches[bone]
            place = pose.point(self.build, joint, rest[:3, 3] / self.size)
            found[:, :3, 3] = place @ back[:3, :3].T + back[:3, 3]
            return found

        return Lazily(of)

    def following(self, pose: Lazily) -> dict[str, PoseMatrices]:
        """The followers with all that hangs from them, each as it rests against its leader."""
        rig, found = self.rig, dict[str, PoseMatrices]()
        for top, leader in self.followers.items():
            move, own = pose[leader] @ fk.inverted(rest_matrix(rig, leader)), pose_bones(rig)[top]
            found |= {
                x.name: move @ rest_matrix(rig, x.name) for x in (own, *own.children_recursive)
            }
        return found

    def tracks(self, stage: Matrices, pose: Pose) -> list[LimbTrack]:
        to_tracks = np.broadcast_to(stage, (len(pose), 4, 4))
        samples = PoseSamples(np.arange(len(pose)), to_tracks, self.matrices(pose, stage, {}))
        held = limbs_to_watch(self.skeleton, with_arms=False)
        return [
            replace(
                track_of(self.surface, each, samples, to_tracks, on_terrain=False),
                knee_of=number - len(held) // 2 if each.is_knee else None,
            )
            for number, each in enumerate(held)
        ]
