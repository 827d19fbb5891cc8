"""The constraints that connect an FK limb to its solver, and keeping that solver up to date."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from bpy.types import CopyRotationConstraint, Object, PoseBone

from ... import names
from ...blender import scenes
from ...blender.bones import (
    bones_between,
    constraints_of,
    pose_bones,
    rest_matrix,
    with_ancestors,
)
from ...blender.constraints import ConstraintKind, give_name
from ...blender.journal import Journal
from ...blender.sampling import sample_pose
from ...blender.typed import as_copy, assign, present
from ...motion import rotations
from ...motion.rotations import Array
from ...motion.two_bone import FAR_BACKWARD, KEPT, natural_hinge
from ...skeleton import Limb
from ...skeleton.limits import rotation_limits
from ..model import Lock
from ..record import LiveLimb
from ..request import LockRequest
from ..store import Store
from . import solver
from .contacts import grouped
from .helpers import delete_unused_helpers, digest, reads_a_replaced_recording, rig_behind
from .naming import Names
from .unlocked import blueprint

FRAMES_TO_LOOK_AT = 16


def add_constraint(
    rig: Object, bone: str, kind: ConstraintKind, name: str, journal: Journal
) -> CopyRotationConstraint:
    """A constraint that is off until a strip turns it on."""
    stack = constraints_of(rig, bone)
    constraint = as_copy(stack.new(kind))
    journal.on_failure(lambda: stack.remove(constraint))
    give_name(constraint, name)
    constraint.influence, constraint.show_expanded = 0.0, False
    return constraint


def connect(store: Store, limb: Limb, taken: Names, journal: Journal) -> LiveLimb:
    """Give a limb the shared constraints that it lacks. `update` then points them at a solver."""
    joints = limb.upper, limb.lower, limb.end
    return join(
        store,
        LiveLimb(*joints, names.LIMB_CONSTRAINT, (names.TURN_CONSTRAINT,) * 3, limb.last, limb.tip),
        taken,
        journal,
    )


def join(store: Store, limb: LiveLimb, taken: Names, journal: Journal) -> LiveLimb:
    """The same for a limb whose constraints may have other names by now."""
    bones = pose_bones(store.rig)
    known = (lock.record.limb for lock in store.all if lock.record.limb)
    live = next((each for each in known if each.bones == limb.bones), None)
    if live is None:
        carrier, turn = map(taken.for_constraint, (limb.carrier, limb.turns[0]))
        live = replace(limb, carrier=carrier, turns=(turn, turn, turn))
    for bone, name in live.constraints:
        if name in bones[bone].constraints:
            # They are off if the limb's last lock is being removed in the same transaction.
            journal.set(bones[bone].constraints[name], "enabled", True)
        elif name == live.carrier:
            add_constraint(store.rig, bone, "LIMIT_LOCATION", name, journal)
        else:
            _add_turn(store, bones[bone], name, journal)
    return live


def _add_turn(store: Store, bone: PoseBone, name: str, journal: Journal) -> None:
    turn = add_constraint(store.rig, bone.name, "COPY_TRANSFORMS", name, journal)
    assign(turn, mix_mode="BEFORE_SPLIT", owner_space="POSE")
    # What a pull does to a limb's bones comes before the solve.
    pulls = store.pulls
    if earlier := [x[1] for x in store.constraints if x[0] == bone.name and x not in pulls]:
        bone.constraints.move(len(bone.constraints) - 1, bone.constraints.find(earlier[0]))


def end_of(limb: Limb | LiveLimb, pose: Mapping[str, Array]) -> Array:
    """Where a limb ends: at the head of its hand or foot, or at its tip."""
    return rotations.transform(pose[limb.end], np.array(limb.ankle))


def hinge_for(
    store: Store, limb: Limb, request: LockRequest
) -> tuple[tuple[float, float, float], str]:
    """In the upper bone's space: the axis that the animation bends about, else the skeleton's.

    With it, what becomes of a knee that is bent backward.
    """
    rig, bones = store.rig, (limb.upper, limb.lower, limb.end)
    for lock in store.locks:
        # The locks that play together share a solver, and a new one must not change them.
        if lock.record.limb and lock.record.limb.bones == bones:
            return lock.record.hinge, lock.record.backward
    scene = scenes.scene_of(rig)
    ranges = (request.start, request.end), (scene.frame_start, scene.frame_end)
    frames = np.concatenate([np.linspace(*each, FRAMES_TO_LOOK_AT).round() for each in ranges])
    bent_on = request.frame if request.bent_on is None else request.bent_on
    pose = sample_pose(rig, bones, [*frames, bent_on]).pose
    knee, ankle = pose[limb.lower][:, :3, 3], end_of(limb, pose)
    rest = rest_matrix(rig, limb.upper)[:3, :3]
    hinge = natural_hinge(pose[limb.upper], knee, ankle, rest.T @ limb.bend)
    bones_ways = (rotations.unit(x) for x in (knee - pose[limb.upper][:, :3, 3], ankle - knee))
    sides = rotations.dot(rotations.cross(*bones_ways), hinge)[:FRAMES_TO_LOOK_AT]
    to_upper = np.linalg.pinv(pose[limb.upper][0])
    thigh = rotations.length(rotations.transform(to_upper, knee[0]))
    x, y, z = (rotations.unit(to_upper[:3, :3] @ hinge[0]) * thigh).tolist()
    return (x, y, z), request.backward or (KEPT if sides.min() < -FAR_BACKWARD else "")


def update(store: Store, journal: Journal) -> None:
    """Build anew each solver that no longer matches the rig, its bones or the locks that apply."""
    rig = store.rig
    # A limb that has lost one of its constraints has no locks, and the others must not act alone.
    for limb in dict.fromkeys(lock.record.limb for lock in store.all if lock.record.limb):
        locks = [group[0] for group in grouped(x for x in store.locks if x.limb == limb)]
        turns = [
            store.constraints[each] for each in limb.constraints[1:] if each in store.constraints
        ]
        targets = [as_copy(turn).target for turn in turns]
        if locks:
            wanted = _blueprint(rig, limb, locks)
            if _is_own(targets, rig) and present(targets[0]).get(names.BLUEPRINT_TAG) == wanted:
                continue
            targets = list(built := solver.build(store, limb, locks, journal))
            built[0][names.BLUEPRINT_TAG] = wanted
        elif any(targets):
            targets = [None] * len(turns)
        else:
            continue
        for turn, target in zip(turns, targets, strict=True):
            journal.set(turn, "target", target)
        journal.on_success(delete_unused_helpers)


def _is_own(solved: Sequence[Object | None], rig: Object) -> bool:
    """A duplicated rig still uses its original's solver."""
    if not all(solved) or rig_behind(solved[0]) != rig:
        return False
    return not (rig.override_library and reads_a_replaced_recording([*filter(None, solved)], rig))


def _blueprint(rig: Object, limb: LiveLimb, locks: list[Lock]) -> str:
    lowest = sorted({limb.end, *(lock.point_bone for lock in locks)})
    chains = [blueprint(rig, bones_between(rig, limb.top, bone)) for bone in lowest]
    if limb.last:
        chains.append(blueprint(rig, with_ancestors(rig, [limb.last, limb.end])))
    goals = [lock.guide and (lock.guide.name, solver.is_aimed(lock)) for lock in locks]
    pulls = [(solver.pulls(lock), lock.weighted) for lock in locks]
    facts = [chains, goals, pulls, limb.carrier, locks[0].record.hinge, locks[0].record.backward]
    # The markers have copies of the limits.
    limits = (x for bone in limb.bones for x in rotation_limits(rig, bone))
    facts += [np.vstack(each).tolist() for each in limits]
    facts += [solver.allowed_bend(limb, locks)] * any(lock.record.limits for lock in locks)
    return digest(*facts, *(present(each.target).name for each in solver.finishes(rig, limb)))
