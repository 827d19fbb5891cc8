"""A target's pose as the keys of a new action."""

from collections.abc import Iterator, Mapping

import numpy as np
from bpy.types import Object, PoseBone

from ...bake.convert import local_matrices
from ...blender.bones import parent_of, pose_bones, rest_bones
from ...blender.curves import Clip, write_keys
from ...blender.journal import Journal
from ...blender.layers import Channel
from ...blender.paths import bone_path
from ...blender.sampling import PoseSamples, play_pose
from ...motion import channels, fk, rotations
from ...motion import keys as key_tables
from ...motion.arrays import ChannelValues, Frames, PoseMatrices
from ...posing import fit, layout
from ...skeleton.controls import ik_chains
from ...skeleton.levers import can_be_turned
from ...skeleton.ties import each_carrier
from ..clips.unkeyed import every_channel, keyed_in_any, own_clips, present_values
from ..posing.control_keys import key_motion
from .target import Lazily, Target

#: A channel that changes by less gets no more than its two ends.
STILL = 1e-6
#: A control's parent is looked at again until it is this near to where it was thought to be.
SETTLED, MOST_ROUNDS = 1e-4, 6


class Keyer:
    def __init__(self, target: Target) -> None:
        self.target, self.rig = target, target.rig
        values = present_values(self.rig, every_channel(self.rig))
        posed = {x for x, value in values.items() if value != channels.DEFAULTS[x[1]][x[2]]}
        #: Without a curve, these would keep whatever value they had last.
        self._unsure: set[Channel] = posed | keyed_in_any(own_clips(self.rig))
        own = (*target.build.bones[1:], *target.riders)
        self._bones = [x for x in dict.fromkeys(own) if target.is_plain or _is_posed(self.rig, x)]

    def key(
        self, clips: Mapping[Object, Clip], pose: Lazily, times: Frames, journal: Journal
    ) -> None:
        """The clips are the rig's and those of the objects outside it. They must be playing."""
        rig, target, rows = self.rig, self.target, slice(len(times))
        clip, wanted = clips[rig], Lazily(lambda bone: pose[bone][rows])
        for block in target.outside.objects:
            for prop, values in _values(block, target.outside.basis(block, wanted)):
                _put(clips[block], "", prop, times, values, STILL)
        self._rest_others(clip, times)
        for bone in self._bones:
            self._write(clip, bone, wanted[bone], wanted, times)
        if target.has_controls:
            plan = layout.read(rig)
            settings = fit.fit(rig, plan, {x: wanted[x] for x in fit.bones_read(rig, plan)})
            key_motion(clip, settings, times, journal, is_stepped=False)
        elif not target.is_plain:
            self._settle(clip, wanted, times)

    def _settle(self, clip: Clip, wanted: Lazily, times: Frames) -> None:
        """A control hangs from a mechanism, and only playing the rig tells where that goes."""
        rig, own = self.rig, set(self._bones)
        tied = {x: wanted[x] for x in self._bones if _is_tied(rig, x)}
        loose = [x for x in self._bones if parent_of(rig, x) not in {"", *own} or x in tied]
        # An IK has the last word on its own bones.
        solved = {bone for chain in ik_chains(rig) for bone in chain.bones}
        placed = [bone for bone in loose if bone not in solved] or loose
        miss = np.inf
        for _ in range(MOST_ROUNDS if loose else 0):
            played = play_pose(rig, self._bones, times, with_channels=False).pose
            misses = (np.abs(played[x] - wanted[x]) / (1, 1, 1, self.target.size) for x in placed)
            # What a rig's limits rule out gets no nearer.
            before, miss = miss, sum(float(each.max()) for each in misses)
            if min(miss / len(placed), abs(before - miss)) < SETTLED:
                break
            for bone in loose:
                # It will go along with what is still to move above it.
                leader = next((x for x in each_carrier(rig, bone) if x in own - solved), "")
                to_go = wanted[leader] @ fk.inverted(played[leader]) if leader else np.eye(4)
                if bone in tied:
                    tied[bone] = tied[bone] @ fk.inverted(to_go @ played[bone]) @ wanted[bone]
                    self._write(clip, bone, tied[bone], wanted, times)
                else:
                    parent = parent_of(rig, bone)
                    self._write(clip, bone, wanted[bone], {parent: to_go @ played[parent]}, times)

    def _write(
        self,
        clip: Clip,
        name: str,
        own: PoseMatrices,
        others: Mapping[str, PoseMatrices],
        times: Frames,
    ) -> None:
        """`others` has the bone's parent."""
        bone = pose_bones(self.rig)[name]
        pose = {bone.parent.name: others[bone.parent.name]} if bone.parent else {}
        basis = local_matrices(bone, PoseSamples(times, np.eye(4), pose | {name: own}))
        for prop, values in _values(bone, basis):
            if prop == "location" and rest_bones(self.rig)[name].use_connect:
                continue
            unit = self.target.size if prop == "location" else 1.0
            is_needed = np.abs(values - channels.DEFAULTS[prop]).max() > 10 * STILL * unit
            if is_needed or self._is_keyed_anyway(clip, name, prop):
                _put(clip, name, prop, times, values, STILL * unit)

    def _is_keyed_anyway(self, clip: Clip, bone: str, prop: str) -> bool:
        """So that no clip of a set starts as the one before has ended."""
        build = self.target.build
        moves = bone in (build.bones[build.root], build.bones[build.hips], *self.target.riders)
        is_usual = prop.startswith("rotation") or (moves and prop == "location")
        is_unsure = any((bone, prop, index) in self._unsure for index in range(3))
        return is_usual or is_unsure or bool(clip.find(bone_path(bone, prop)))

    def _rest_others(self, clip: Clip, times: Frames) -> None:
        known = pose_bones(self.rig).keys()
        own = {"", *self._bones, *self.target.added}
        for bone, prop in sorted(
            {x[:2] for x in self._unsure if x[0] in known and x[0] not in own}
        ):
            _put(clip, bone, prop, times, np.tile(channels.DEFAULTS[prop], (len(times), 1)), STILL)


def _is_posed(rig: Object, bone: str) -> bool:
    """By keys, or by an IK that starts from them."""
    own = [x.type for x in pose_bones(rig)[bone].constraints if x.enabled]
    return can_be_turned(rig, bone) or own == ["IK"]


def _is_tied(rig: Object, bone: str) -> bool:
    """Whether a constraint gives it another parent."""
    own = pose_bones(rig)[bone].constraints
    return any(x.enabled and x.influence and x.type in ("CHILD_OF", "ARMATURE") for x in own)


def _values(owner: Object | PoseBone, basis: PoseMatrices) -> Iterator[tuple[str, ChannelValues]]:
    location, quaternions, scale = rotations.decompose(basis)
    prop = channels.rotation_property(owner.rotation_mode)
    at_rest = np.tile(np.array(channels.DEFAULTS[prop], float), (len(basis), 1))
    yield "location", location
    yield prop, channels.follow(quaternions, owner.rotation_mode, at_rest)
    yield "scale", scale


def _put(
    clip: Clip, bone: str, prop: str, times: Frames, values: ChannelValues, still: float
) -> None:
    path = bone_path(bone, prop)
    rows = slice(None) if np.ptp(values, axis=0).max() > still else np.unique([0, len(times) - 1])
    for index, column in enumerate(values.T):
        curve = clip.find(path, index) or clip.add(path, index, bone)
        write_keys(curve, key_tables.new(times[rows], column[rows]))
