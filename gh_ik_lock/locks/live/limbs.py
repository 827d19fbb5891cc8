"""The constraints that connect an FK limb to its solver, and keeping that solver up to date."""

from collections.abc import Collection
from typing import Any

import numpy as np
from bpy.types import Object, PoseBone

from ... import names
from ...blender import scenes
from ...blender.bones import pose_bones, rest_bones
from ...blender.journal import Journal
from ...blender.sampling import sample_pose
from ...motion import rotations
from ...motion.rotations import Array
from ...motion.two_bone import natural_hinge
from ...skeleton import Limb
from ..find import Survey, rigs_with_locks
from ..model import LiveLimb, Lock
from . import solver
from .helpers import delete_unused_helpers, digest, rig_behind
from .unlocked import blueprint, bones_between

FRAMES_TO_LOOK_AT = 16


def add_constraint(bone: PoseBone, kind: Any, name: str, journal: Journal) -> Any:
    """A constraint that is off until a strip turns it on."""
    constraint: Any = bone.constraints.new(kind)
    journal.on_failure(lambda: bone.constraints.remove(constraint))
    constraint.name, constraint.influence, constraint.show_expanded = name, 0.0, False
    return constraint


def connect(survey: Survey, limb: Limb, frame: int, taken: set[str], journal: Journal) -> LiveLimb:
    """Give a limb the shared constraints that it lacks. `rebuild` then points them at a solver."""
    bones = pose_bones(survey.rig)
    carrier_name = survey.shared(bones[limb.end], "LIMIT_LOCATION")
    if not carrier_name:
        hinge = _natural_hinge(survey.rig, limb, frame)
        carrier_name = names.unique(names.LIMB_CONSTRAINT, "", taken)
        carrier = add_constraint(bones[limb.end], "LIMIT_LOCATION", carrier_name, journal)
        carrier.max_x, carrier.max_y, carrier.max_z = hinge
    new_name = names.unique(names.TURN_CONSTRAINT, "", taken)
    upper, lower, end = (
        survey.shared(bones[name], "COPY_TRANSFORMS") or _add_turn(survey, name, new_name, journal)
        for name in (limb.upper, limb.lower, limb.end)
    )
    live = LiveLimb(limb.upper, limb.lower, limb.end, carrier_name, (upper, lower, end))
    for bone, name in live.constraints:
        # They are off if the limb's last lock is being removed in the same transaction.
        journal.set(bones[bone].constraints[name], "enabled", True)
    return live


def _add_turn(survey: Survey, bone: str, name: str, journal: Journal) -> str:
    owner = pose_bones(survey.rig)[bone]
    turn = add_constraint(owner, "COPY_TRANSFORMS", name, journal)
    turn.mix_mode, turn.owner_space = "BEFORE_SPLIT", "POSE"
    if earlier := survey.constraints.get(bone):
        owner.constraints.move(len(owner.constraints) - 1, owner.constraints.find(earlier[0].name))
    return name


def _natural_hinge(rig: Object, limb: Limb, frame: int) -> Array:
    """In the upper bone's space: the axis that the animation bends about, else the skeleton's."""
    scene = scenes.scene_of(rig)
    frames = [frame, *np.linspace(scene.frame_start, scene.frame_end, FRAMES_TO_LOOK_AT).round()]
    bones = limb.upper, limb.lower, limb.end
    pose = sample_pose(rig, bones, frames).pose
    knee, ankle = (pose[bone][:, :3, 3] for bone in bones[1:])
    rest = np.array(rest_bones(rig)[limb.upper].matrix_local)[:3, :3]
    hinge = natural_hinge(pose[limb.upper], knee, ankle, rest.T @ limb.bend)[0]
    to_upper = np.linalg.pinv(pose[limb.upper][0])
    thigh = rotations.length(rotations.transform(to_upper, knee[0]))
    return np.asarray(rotations.unit(to_upper[:3, :3] @ hinge) * thigh)


def turn_constraints(rig: Object, limb: LiveLimb) -> list[Any]:
    return [pose_bones(rig)[bone].constraints[name] for bone, name in limb.constraints[1:]]


def solver_source(rig: Object, limb: LiveLimb) -> Object | None:
    """The rig whose pose the solver reads. A duplicated rig still uses its original's solver."""
    return rig_behind(turn_constraints(rig, limb)[0].target)


def rebuild(rig: Object, ends: Collection[str], journal: Journal) -> None:
    """New solvers for the limbs with these ends, from the locks that are on them now."""
    if not ends:
        return
    survey = Survey(rig)
    locks = survey.locks()
    for limb in (survey.limbs[end] for end in ends if end in survey.limbs):
        if on_limb := [lock for lock in locks if lock.limb == limb]:
            turns = solver.build(survey, limb, on_limb, journal)
            targets = turns.upper, turns.lower, turns.end
            for turn, target in zip(turn_constraints(rig, limb), targets, strict=True):
                journal.set(turn, "target", target)
            turns.upper[names.BLUEPRINT_TAG] = _blueprint(rig, limb, on_limb)
    journal.on_success(delete_unused_helpers)


def _blueprint(rig: Object, limb: LiveLimb, locks: list[Lock]) -> str:
    lowest = {limb.end, *(lock.bone for lock in locks)}
    chains = [blueprint(rig, bones_between(rig, limb.upper, bone)) for bone in sorted(lowest)]
    goals = [lock.empty and lock.empty.get(names.ID_TAG, lock.empty.name) for lock in locks]
    enabled = [(lock.constraint("COPY_LOCATION").enabled, lock.weighted) for lock in locks]
    return digest(chains, goals, enabled, limb.carrier, [lock.constraints for lock in locks])


def outdated(survey: Survey, locks: list[Lock]) -> list[str]:
    """The ends of the limbs whose solver no longer matches the rig, its bones or its locks."""
    rig, ends = survey.rig, []
    for limb in survey.limbs.values():
        on_limb = [lock for lock in locks if lock.limb == limb]
        targets = [turn.target for turn in turn_constraints(rig, limb)]
        built = targets[0].get(names.BLUEPRINT_TAG) if all(targets) else None
        if on_limb and (built != _blueprint(rig, limb, on_limb) or solver_source(rig, limb) != rig):
            ends.append(limb.end)
    return ends


def separate_duplicates(rig: Object, journal: Journal) -> None:
    """Before this rig's locks change, end any sharing of solvers between it and its copies."""
    for other in rigs_with_locks() if Survey(rig).limbs else ():
        sources = {end: solver_source(other, limb) for end, limb in Survey(other).limbs.items()}
        shared = [
            end for end, source in sources.items() if source != other and rig in (source, other)
        ]
        if not other.library:
            rebuild(other, shared, journal)
