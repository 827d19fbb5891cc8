"""Visual keying: make plain keys give a sampled pose, measure the result, and refuse a miss.

A bake samples the pose, switches off whatever produced it, and calls `key_pose`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from bpy.types import FCurve, Object, PoseBone

from ..blender import nla, scenes, tags
from ..blender.bones import pose_bones
from ..blender.dependencies import Dependencies, drivers_of
from ..blender.journal import Journal, temporarily
from ..blender.layers import Layer
from ..blender.paths import split_bone
from ..blender.sampling import PoseSamples, play_pose
from ..blender.typed import driver_of
from ..errors import IKLockError
from ..motion import fk
from ..motion.arrays import Frames, LocalMatrices
from ..motion.channels import WIDTHS
from . import convert
from .convert import Change
from .destination import Destination
from .few import FewKeys, where_changed
from .measure import Miss, pieces, rounding_noise, worst_miss
from .thinning import thin
from .write import write
from .written import Written

Limbs: TypeAlias = Mapping[tuple[str, ...], Frames]

MOST_ATTEMPTS = 12
#: Stop refining at this share of the limits.
GOOD_ENOUGH = 0.5
BAKE_CONSTRAINTS = (
    "first turn it into keys with Pose > Animation > Bake Action, with Visual Keying and "
    "Clear Constraints on"
)


class InexactBakeError(IKLockError):
    """No keys give the wanted pose."""

    def __init__(self, message: str, miss: Miss) -> None:
        super().__init__(message)
        self.miss = miss


def key_pose(
    rig: Object,
    wanted: PoseSamples,
    bones: Sequence[str],
    journal: Journal,
    *,
    whole: bool = False,
    rotation_only: Collection[str] = (),
    first_guess: PoseSamples | None = None,
    into: Layer | None = None,
    limbs: Limbs | None = None,
    few: FewKeys | None = None,
) -> list[str]:
    """Key `bones` so that they take the wanted pose, and return notes for the user.

    `wanted.pose` must be right for these bones and for their parents; every bone in it that is
    keyed, or that `bones_to_watch` names, is measured. `wanted.channels` is the present animation.
    Frames outside keep their motion, unless `whole` asks for the curves to be replaced.
    `first_guess` is the pose to start from where constraints will act on top of the keys.
    `into` is a strip whose action is to take the keys.
    `limbs` has the bones in groups, each with those of the frames on which it needs keys.
    With `few`, every joint in `wanted` is measured, and a bone is keyed only where it changes.
    """
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    if not len(wanted.frames) or not bones:
        return []
    keyed_bones = [pose_bones(rig)[name] for name in bones]
    watched = [name for name in bones_to_watch(rig, bones) if name in wanted.pose]
    ideal = [convert.local_matrices(bone, wanted) for bone in keyed_bones]
    basis = [convert.local_matrices(b, first_guess) for b in keyed_bones] if first_guess else ideal
    # Other locks on these frames come with a first guess.
    unconstrained = not (first_guess or _is_constrained(keyed_bones))
    # Few keys are measured on every bone and frame once they are fitted.
    is_covered = len(watched) == len(bones) or few is not None
    is_partial = bool(limbs) and Destination.of(rig, into).takes_everything
    if not (limbs and is_partial):
        limbs = dict.fromkeys(limbs or [tuple(bones)], wanted.frames)
    frames = {bone: own for limb, own in limbs.items() for bone in limb}

    def kept(written: Written, attempt: Journal) -> list[str]:
        journal.adopt(attempt)
        if few is None:
            return written.notes
        return [*written.notes, *thin(rig, wanted, written.keyed, few, journal)]

    left_side, previous = False, Miss(float("inf"))
    for attempts_left in reversed(range(MOST_ATTEMPTS)):
        changes = [
            convert.changes(bone, matrices, wanted, rotation_only=bone.name in rotation_only)
            for bone, matrices in zip(keyed_bones, basis, strict=True)
        ]
        with temporarily() as attempt:
            needed = _only_on(frames, keyed_bones, changes, few if is_partial else None)
            written = write(rig, wanted.frames, needed, attempt, whole=whole, into=into)
            is_sure = written.verbatim and basis is ideal and unconstrained and is_covered
            if is_sure or few:
                # Such keys give their own values, so only the hardest frames need playing.
                rows = convert.hardest_rows(keyed_bones, basis, changes, wanted)
                rows = rows if is_sure else np.union1d(rows, np.flatnonzero(wanted.frames % 1 == 0))
                if _measured(rig, watched, [], wanted.at(rows))[0].excess <= GOOD_ENOUGH:
                    return kept(written, attempt)
            miss, got = _measured(rig, watched, keyed_bones, wanted)
            stalled = miss.excess > 0.9 * previous.excess
            last = attempts_left == 0 or (stalled and (left_side or miss.within_limits))
            if miss.excess <= GOOD_ENOUGH or (last and miss.within_limits):
                return kept(written, attempt)
        if last:
            break
        left_side, previous = left_side or stalled, miss
        basis = [
            _corrected(keyed, shown, goal, left_side)
            for keyed, shown, goal in zip(basis, got, ideal, strict=True)
        ]
    raise InexactBakeError(
        f"The bake of '{rig.name}' cannot be exact: {miss}. {_advice(rig, bones, miss)}", miss
    )


def _is_constrained(bones: Iterable[PoseBone]) -> bool:
    """By anything but locks."""
    return any(not tags.is_ours(x) for bone in bones for x in bone.constraints)


def _only_on(
    frames: Mapping[str, Frames],
    bones: Sequence[PoseBone],
    changes: Sequence[list[Change]],
    few: FewKeys | None,
) -> list[Change]:
    """Each bone's changes, on the frames where that bone needs keys."""
    needed: list[Change | None] = []
    for bone, own in zip(bones, changes, strict=True):
        for change in own if len(frames[bone.name]) else ():
            part = change.only_on(frames[bone.name], bone.rotation_mode)
            needed.append(where_changed(part, bone.rotation_mode, few) if few else part)
    return list(filter(None, needed))


def _measured(
    rig: Object, watched: list[str], keyed: Sequence[PoseBone], wanted: PoseSamples
) -> tuple[Miss, list[LocalMatrices]]:
    """The worst miss, and the local matrices that the keyed bones end up with."""
    noise, misses = rounding_noise(wanted), []
    shown = [np.empty((len(wanted.frames), 4, 4)) for _ in keyed]
    for rows in pieces(len(wanted.frames), len(watched)):
        got = play_pose(rig, watched, wanted.frames[rows], with_channels=False)
        misses.append(worst_miss(rig, watched, got, wanted.at(rows), noise=noise))
        for matrices, bone in zip(shown, keyed, strict=True):
            matrices[rows] = convert.local_matrices(bone, got)
    return max(misses, key=lambda miss: (not miss.within_limits, miss.excess)), shown


def _corrected(
    keyed: LocalMatrices, got: LocalMatrices, goal: LocalMatrices, left_side: bool
) -> LocalMatrices:
    """Keys that cancel a constraint, which multiplies them from one side or the other."""
    undo = fk.inverted(got)
    return np.asarray(goal @ undo @ keyed if left_side else keyed @ undo @ goal)


def bones_to_watch(rig: Object, bones: Sequence[str]) -> list[str]:
    """The bones whose pose proves a bake of these bones right.

    The others follow the baked bones' final matrices, unless IK or a driver reads their channels.
    """
    everyone, dependencies = pose_bones(rig), Dependencies()
    tips = {tip for bone in bones for tip in dependencies.ik_tips(rig, bone)}
    solved = (x.name for x in everyone if tips and tips & {*dependencies.ik_tips(rig, x.name)})
    readers = [split_bone(x.data_path) for x in drivers_of(rig) if _reads(x, set(bones))]
    # A driven custom property may be read from anywhere.
    if any(not bone or rest.startswith("[") for bone, rest in readers):
        return list(everyone.keys())
    return list(dict.fromkeys([*bones, *solved, *(x for x, _ in readers if x in everyone)]))


def _reads(curve: FCurve, bones: set[str]) -> bool:
    """Whether this driver reads their channels, rather than their pose."""
    for variable in driver_of(curve).variables:
        target = variable.targets[0]
        if variable.type == "TRANSFORMS":
            if target.bone_target in bones and target.transform_space == "TRANSFORM_SPACE":
                return True
        elif variable.type == "SINGLE_PROP":
            bone, rest = split_bone(target.data_path)
            if bone in bones and rest.startswith(tuple(WIDTHS)):
                return True
    return False


def _advice(rig: Object, bones: Sequence[str], miss: Miss) -> str:
    if miss.bone not in bones:
        return "A driver or IK reads the channels being keyed. Work on the rig's control instead"
    for name in (miss.bone, *bones):
        for constraint in pose_bones(rig)[name].constraints:
            if constraint.enabled and not tags.is_ours(constraint):
                return (
                    f"The constraint '{constraint.name}' on '{name}' cannot be undone with keys. "
                    f"Disable it, keep the bone within what it allows, or {BAKE_CONSTRAINTS}"
                )
    return (
        "Keys cannot give this pose, as with the shear from an unevenly scaled parent or a "
        "limiting curve modifier. Even out the scale, or remove the modifier"
    )
