"""Play a pull with no script: the solved moves are recorded on helpers, which constraints add.

The recording is made again after every edit that may reach it.
"""

import numpy as np
from bpy.types import Object

from ...blender import freshness, keyed, recordings
from ...blender.bones import constraints_of
from ...blender.dependencies import Dependencies, Node
from ...blender.edits import Name, name_of
from ...blender.journal import Journal, temporarily
from ...blender.sampling import PoseSamples, play_pose, samples_of
from ...motion import keys as key_tables
from ...motion import rotations
from ...motion.rotations import Array
from .. import edit
from ..live.helpers import own_target
from ..model import Lock
from ..record import Address
from ..store import Store
from . import wiring
from .goals import Reach, is_weight_animated
from .layout import Layout, pulls
from .limbs import Moves, PulledLimb
from .trunk import Trunk

#: By lock and bone.
Helpers = dict[tuple[Lock, str], Object]

#: For a knee of a rig's own IK; the distance is a share of the limb.
MOST_LOOKS, NEAR_ENOUGH = 5, 5e-4
SCALED_TAG = "gh_ik_lock_scaled"

#: By rig: what was last read of the animation under its pull. Most edits move an empty alone.
_animated: dict[int, tuple[object, PoseSamples]] = {}


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    if wiring.disconnect(
        [x for x in store.locks if x.record.pulled and not (x.pull and x.empty)], journal
    ):
        store = Store(store.rig)
    rig, pulling = store.rig, [lock for lock in store.locks if pulls(lock)]
    key = rig.session_uid, "pull"
    if not (pulling and (edited := freshness.edits_since(key, _settings(store)))):
        return store
    layout = Layout(store, pulling)
    if wiring.connect(store, layout, journal):
        store = Store(rig)
        layout = Layout(store, [lock for lock in store.locks if pulls(lock)])
    helpers = {
        (lock, bone): _helper(lock, (bone, name), journal)
        for lock in layout.pulling
        for bone, name in lock.record.pulled
        if (bone, name) in store.pulls
    }
    goals = [each for lock in store.locks for each in (lock.empty, lock.anchor) if each]
    if not edited <= _idle_among(goals, layout):
        _animated.pop(rig.session_uid, None)
    with freshness.working_out(key, rig, goals, _settings(store), journal):
        _solve(layout, helpers, journal)
    return store


def _settings(store: Store) -> object:
    """What the extension itself may change with no edit that Blender reports."""
    return [
        (x.key, x.pull, x.record.is_eased, x.constraints, x.spans, x.held, _weight_of_anchor(x))
        for x in store.locks
    ]


def _weight_of_anchor(lock: Lock) -> object:
    anchor = lock.anchor
    return anchor and not is_weight_animated(anchor) and anchor.get("weight")


def _idle_among(goals: list[Object], layout: Layout) -> set[Name]:
    """The goals that have no part in the animation under the pull."""
    bones = (Node(layout.rig, bone) for bone in layout.read_bones)
    needed = {node.block for node in Dependencies(layout.silenced).upstream(bones)}
    return {name_of(goal) for goal in goals if goal not in needed}


def _helper(lock: Lock, address: Address, journal: Journal) -> Object:
    bone, name = address
    constraint = constraints_of(lock.rig, bone)[name]
    return own_target(constraint, f"{bone} pull", journal, lock.rig.name, lock.key, bone)


def _solve(layout: Layout, helpers: Helpers, journal: Journal) -> None:
    animated = _read(layout)
    reaches = [Reach(layout, member, animated) for member in layout.members]
    aimed = [each for each in reaches if each.member.is_ik and each.member.knees]
    swivels = {reach: np.zeros(len(layout.frames)) for reach in aimed}
    for left in reversed(range(MOST_LOOKS + 1 if aimed else 1)):
        trunk = Trunk(layout, reaches, animated)
        limbs = {reach: PulledLimb(reach, trunk) for reach in reaches}
        moves = trunk.moves()
        for reach, limb in limbs.items():
            moves |= limb.moves(swivels.get(reach))
        _record(layout, moves, {x.member.first: x.scale for x in aimed}, helpers, journal)
        if not left or _aim_knees(layout, [limbs[reach] for reach in aimed], swivels):
            return


def _aim_knees(layout: Layout, limbs: list[PulledLimb], swivels: dict[Reach, Array]) -> bool:
    """Only a look tells where a rig's own IK puts a knee. True if all are where they should be."""
    bones = [bone for limb in limbs for bone in limb.reach.member.limb.chain]
    pose = play_pose(layout.rig, bones, layout.frames, with_channels=False).pose
    worst = 0.0
    for limb in limbs:
        reach, strength = limb.reach, limb.reach.on_knee.strength
        knee = pose[reach.member.limb.lower][:, :3, 3]
        miss = rotations.length(knee - reach.knee_goal) / sum(reach.sizes)
        worst = max(worst, miss[strength == 1].max(initial=0) if (strength == 1).any() else 1.0)
        swivels[reach] = swivels[reach] * strength + limb.swivel_to_goal(knee)
        reach.resize(pose)
    return worst < NEAR_ENOUGH


def _read(layout: Layout) -> PoseSamples:
    """The bones without the pull, and without the locks on the limbs."""
    rig, bones, frames = layout.rig, layout.read_bones, layout.frames
    paths = [member.switch.path for member in layout.members if member.switch]
    asked = bones, frames.tobytes(), paths, layout.silenced
    if rig.session_uid in _animated and _animated[rig.session_uid][0] == asked:
        return _animated[rig.session_uid][1]
    if not paths and (plain := keyed.plain_motion(rig, bones, frames, layout.silenced)):
        animated = samples_of(plain[1], bones, frames, plain[0], plain[1].pose())
    else:
        with temporarily() as scratch:
            for bone, name in layout.silenced:
                if constraint := constraints_of(rig, bone).get(name):
                    scratch.set(constraint, "enabled", False)
            animated = play_pose(rig, bones, frames, paths=paths, with_channels=False)
    _animated[rig.session_uid] = asked, animated
    return animated


def forget() -> None:
    _animated.clear()


def _record(
    layout: Layout, moves: Moves, scales: dict[str, Array], helpers: Helpers, journal: Journal
) -> None:
    """Locks that overlap share each move, by their strengths."""
    frames = layout.frames
    strengths = {lock: edit.strength(lock, frames) for lock in layout.pulling}
    still = np.zeros((len(frames), 3)), np.tile(rotations.IDENTITY, (len(frames), 1))
    for (lock, bone), helper in helpers.items():
        total: Array = sum(strengths[other] for other, own in helpers if own == bone)  # type: ignore[assignment]
        share = strengths[lock] / total.clip(rotations.TINY)
        shift, turn = moves.get(bone, still)
        rows = (lock.start - 1 < frames) & (frames < lock.end + 1)
        between = key_tables.CONSTANT if lock.record.is_stepped else key_tables.LINEAR
        values = {"location": shift[rows] * share[rows, None]}
        values["rotation_quaternion"] = rotations.power(turn[rows], share[rows])
        if bone in scales or helper.get(SCALED_TAG):
            scale = scales.get(bone, np.ones(len(frames))) ** share
            values["scale"], helper[SCALED_TAG] = np.tile(scale[rows, None], 3), True
        recordings.record(helper, frames[rows], values, journal, between)
