"""Only a look tells where a rig's own IK puts a knee. So a pinned one is measured, and fed back."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...blender.bones import rest_bones
from ...character import Contact, Motion
from ...motion import rotations
from ...motion.arrays import Mask, PerFrame, PoseMatrices, Quaternions
from ...motion.rotations import angle_about, cross, length, transform, unit
from ...skeleton.drives import Drive
from ...solve.correction import Correction
from ...solve.pull.finish import ON_THE_LINE
from .goals import Goals

#: As shares of the limb: a miss that will do, and the most that IK is taken to change a bone by.
NEAR_ENOUGH, MOST_PLAY = 5e-4, 0.06


class AimedKnees:
    def __init__(self, goals: Goals, motion: Motion, contacts: list[Contact]) -> None:
        self.goals, self.motion, self._lengths = goals, motion, motion.lengths
        self._on, rigged = {each.joint: each for each in contacts}, goals.rigged
        pairs = enumerate(zip(rigged.character.limbs, rigged.drives, strict=True))
        self.drives = {x: n for n, (limb, x) in pairs if x.is_ik and limb.lower in self._on}
        weights = (self._on[rigged.character.limbs[x].lower].weight for x in self.drives.values())
        self.are_held: Mask = np.any([np.zeros(goals.count), *weights], axis=0)
        self._angles = {drive: np.zeros(goals.count) for drive in self.drives}
        self.swivels: dict[Drive, Quaternions] = {}
        #: Of each limb's first bone.
        self.scales: dict[Drive, PerFrame] = {x: np.ones(goals.count) for x in self.drives}

    @property
    def bones(self) -> list[str]:
        return [bone for drive in self.drives for bone in drive.limb.chain]

    def look(self, correction: Correction, pose: Mapping[str, PoseMatrices]) -> bool:
        """True if all are where they should be."""
        space, worst = self.goals.space, 0.0
        self.motion = replace(self.motion, lengths=self.motion.lengths.copy())
        for drive, number in self.drives.items():
            limb = self.goals.rigged.character.limbs[number]
            weight, root = self._on[limb.lower].weight, correction.places[:, limb.upper]
            knee, goal = space.points(pose[drive.limb.lower][:, :3, 3]), correction.knees[:, number]
            worst = max(worst, length(knee - goal)[weight == weight.max()].max())
            line = unit(correction.places[:, limb.end] - root)
            clear = (length(cross(line, knee - root)) * length(cross(line, goal - root))) ** 2
            step = angle_about(line, knee - root, goal - root) * clear / (clear + ON_THE_LINE**4)
            self._angles[drive] = (self._angles[drive] + step) * weight
            self.swivels[drive] = space.turns_back(rotations.about(line, self._angles[drive]))
            self._resize(drive, number, pose)
        return worst < NEAR_ENOUGH

    def _resize(self, drive: Drive, number: int, pose: Mapping[str, PoseMatrices]) -> None:
        """IK that may stretch also shortens a bent limb. Take its lengths where the knee is held.

        Between a held knee and a held foot, a scale undoes as much of that as the shin needs.
        """
        limb, rest, sizes = drive.limb, rest_bones(self.goals.layout.rig), self._lengths[:, number]
        own = self.goals.rigged.character.limbs[number]
        knee, foot = self._on[own.lower], self._on.get(own.end)
        ankle = rest[limb.lower].matrix_local.inverted() @ rest[drive.aim or limb.end].head_local
        joints = [pose[bone][:, :3, 3] for bone in (limb.upper, limb.lower)]
        joints.append(transform(pose[limb.lower], np.array(limb.tip or ankle)))
        seen = (length(np.diff(joints, axis=0)) / self.scales[drive] / self.goals.space.size).T
        seen = seen.clip(sizes * (1 - MOST_PLAY), sizes * (1 + MOST_PLAY))
        if drive.first and foot:
            play = np.abs(sizes - seen)[:, 1]
            shin = length(knee.goal - foot.goal).clip(seen[:, 1] - play, seen[:, 1] + play)
            # Ahead of the foot's blend, or the knee would give way meanwhile.
            share = knee.weight * (1 - (1 - foot.weight) ** 4)
            self.scales[drive] = 1 + (shin / seen[:, 1] - 1) * share
        scaled = seen * self.scales[drive][:, None]
        self.motion.lengths[:, number] = rotations.between(sizes, scaled, knee.weight)
