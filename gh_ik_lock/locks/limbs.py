"""The constraints that connect an FK limb to its solver, and keeping that solver up to date."""

from collections.abc import Collection
from typing import Any

import numpy as np
from bpy.types import Object, PoseBone

from .. import names
from ..blender import scenes
from ..blender.journal import Journal
from ..blender.sampling import sample_pose
from ..motion import rotations
from ..motion.rotations import Array
from ..skeleton import Limb
from . import solver
from .find import Survey, rigs_with_locks
from .ghost import blueprint, bones_between
from .helpers import delete_unused_helpers, digest, helpers_behind
from .model import LiveLimb, Lock

#: A limb that is bent more than this shows which way it bends.
CLEAR_BEND = np.radians(5)
FRAMES_TO_LOOK_AT = 16


def add_constraint(bone: PoseBone, kind: str, name: str, journal: Journal) -> Any:
    """A constraint that is off until a strip turns it on."""
    constraint: Any = bone.constraints.new(kind)
    journal.on_failure(lambda: bone.constraints.remove(constraint))
    constraint.name, constraint.influence, constraint.show_expanded = name, 0.0, False
    return constraint


def connect(survey: Survey, limb: Limb, frame: int, taken: set[str], journal: Journal) -> LiveLimb:
    """Give a limb its shared constraints. `rebuild` then points them at a solver."""
    bones = survey.rig.pose.bones
    hinge = _natural_hinge(survey.rig, limb, frame)
    turn_name = names.unique(names.TURN_CONSTRAINT, "", taken)
    carrier_name = names.unique(names.LIMB_CONSTRAINT, "", taken)
    for name in (limb.upper, limb.lower, limb.end):
        turn = add_constraint(bones[name], "COPY_TRANSFORMS", turn_name, journal)
        turn.mix_mode, turn.owner_space = "BEFORE_SPLIT", "POSE"
        if earlier := survey.constraints.get(name):
            stack = bones[name].constraints
            stack.move(len(stack) - 1, stack.find(earlier[0].name))
    carrier = add_constraint(bones[limb.end], "LIMIT_LOCATION", carrier_name, journal)
    carrier.max_x, carrier.max_y, carrier.max_z = hinge
    turns = turn_name, turn_name, turn_name
    return LiveLimb(limb.upper, limb.lower, limb.end, carrier_name, turns)


def _natural_hinge(rig: Object, limb: Limb, frame: int) -> Array:
    """In the upper bone's space: the axis that the animation bends about, else the skeleton's."""
    scene = scenes.scene_of(rig)
    frames = [frame, *np.linspace(scene.frame_start, scene.frame_end, FRAMES_TO_LOOK_AT).round()]
    bones = limb.upper, limb.lower, limb.end
    pose = sample_pose(rig, bones, frames).pose
    to_upper = np.linalg.pinv(pose[limb.upper])
    knee, ankle = (rotations.transform(to_upper, pose[bone][:, :3, 3]) for bone in bones[1:])
    bend = rotations.angle_between(knee, ankle - knee)
    clearest = bend.argmax()
    axis = np.cross(knee[clearest], ankle[clearest])
    if bend[clearest] < CLEAR_BEND:
        rest = np.array(rig.data.bones[limb.upper].matrix_local)[:3, :3]
        axis = np.cross(rest.T @ limb.bend, knee[0])
    return rotations.unit(axis) * float(rotations.length(knee[0]))


def turn_constraints(rig: Object, limb: LiveLimb) -> list[Any]:
    return [rig.pose.bones[bone].constraints[name] for bone, name in limb.constraints[1:]]


def solver_helpers(rig: Object, limb: LiveLimb) -> set[Object]:
    targets = [turn.target for turn in turn_constraints(rig, limb) if turn.target]
    return {*targets, *helpers_behind(targets)}


def solver_source(rig: Object, limb: LiveLimb) -> Object | None:
    """The rig whose pose the solver reads. A duplicated rig still uses its original's solver."""
    helper = turn_constraints(rig, limb)[0].target
    while helper and helper.parent:
        helper = helper.parent
    reference: Any = helper and helper.constraints and helper.constraints[0]
    source: Object | None = reference.target if reference else None
    return source


def goal_space(rig: Object, limb: LiveLimb) -> Object:
    for helper in solver_helpers(rig, limb):
        for constraint in helper.constraints:
            space = constraint.space_object
            if constraint.type == "COPY_LOCATION" and space and space.type == "ARMATURE":
                return space
    return rig


def rebuild(
    rig: Object,
    ends: Collection[str],
    journal: Journal,
    *,
    without: Collection[Lock] = (),
    keep_look: bool = False,
) -> None:
    """New solvers for the limbs with these ends, from the locks that are on them now.

    With `keep_look`, a duplicated rig goes on reading its goals as its original does.
    """
    survey = Survey(rig)
    locks = [lock for lock in survey.locks() if lock not in without]
    for limb in (survey.limbs[end] for end in ends if end in survey.limbs):
        if on_limb := [lock for lock in locks if lock.limb == limb]:
            space = goal_space(rig, limb) if keep_look else rig
            turns = solver.build(survey, limb, on_limb, space, journal)
            targets = turns.upper, turns.lower, turns.end
            for turn, target in zip(turn_constraints(rig, limb), targets, strict=True):
                journal.set(turn, "target", target)
            turns.upper[names.BLUEPRINT_TAG] = _blueprint(rig, limb, on_limb)
    if ends:
        journal.on_success(delete_unused_helpers)


def _blueprint(rig: Object, limb: LiveLimb, locks: list[Lock]) -> str:
    lowest = {limb.end, *(lock.bone for lock in locks)}
    chains = [blueprint(rig, bones_between(rig, limb.upper, bone)) for bone in sorted(lowest)]
    goals = [lock.empty and lock.empty.get(names.ID_TAG, lock.empty.name) for lock in locks]
    return digest(chains, goals)


def outdated(survey: Survey) -> list[str]:
    """The ends of the limbs whose solver no longer matches the bones or the locks."""
    rig, locks, ends = survey.rig, survey.locks(), []
    for limb in survey.limbs.values():
        on_limb = [lock for lock in locks if lock.limb == limb]
        target = turn_constraints(rig, limb)[0].target
        built = target.get(names.BLUEPRINT_TAG) if target else None
        if on_limb and built != _blueprint(rig, limb, on_limb):
            ends.append(limb.end)
    return ends


def separate_duplicates(rig: Object, journal: Journal) -> None:
    """Before this rig's locks change, end any sharing of solvers between it and its copies."""
    if not Survey(rig).limbs:
        return
    for other in rigs_with_locks():
        if other.library:
            continue
        sources = {end: solver_source(other, limb) for end, limb in Survey(other).limbs.items()}
        shared = [
            end for end, source in sources.items() if source != other and rig in (source, other)
        ]
        rebuild(other, shared, journal, keep_look=True)
