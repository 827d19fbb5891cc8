"""Play a pull with no script: the solved moves are recorded on helpers, which constraints add.

The recording is made again whenever what it was made from has changed.
"""

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import keyed, recordings
from ...blender.bones import constraints_of
from ...blender.dependencies import Node
from ...blender.inputs import Inputs
from ...blender.journal import Journal, temporarily
from ...blender.sampling import PoseSamples, play_pose, samples_of
from ...motion import keys as key_tables
from ...motion import rotations
from ...motion.rotations import Array
from .. import edit
from ..live.helpers import digest, own_target
from ..model import Lock
from ..record import Address
from ..store import Store
from . import wiring
from .goals import Reach
from .layout import Layout, pulls
from .limbs import Moves, PulledLimb
from .trunk import Trunk

#: By lock and bone.
Helpers = dict[tuple[Lock, str], Object]

#: For a knee of a rig's own IK; the distance is a share of the limb.
MOST_LOOKS, NEAR_ENOUGH = 5, 5e-4
SCALED_TAG = "gh_ik_lock_scaled"

#: By rig: the animation under its pull, and the stamp of that. Most edits move an empty alone.
_animated: dict[str, tuple[str, PoseSamples]] = {}
_last_inputs: dict[str, Inputs] = {}


def _inputs(layout: Layout, store: Store) -> Inputs:
    nodes = [Node(store.rig, bone) for bone in layout.read_bones]
    nodes += [Node(store.rig, lock.bone) for lock in store.locks]
    nodes += [Node(lock.anchor or lock.empty) for lock in store.locks if lock.empty]
    recorded = {constraints_of(store.rig, bone)[name].target for bone, name in store.pulls}
    return Inputs(nodes, store.pulls, recorded)


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    if wiring.disconnect(
        [x for x in store.locks if x.record.pulled and not (x.pull and x.empty)], journal
    ):
        store = Store(store.rig)
    pulling = [lock for lock in store.locks if pulls(lock)]
    if not pulling:
        return store
    if _is_up_to_date(store, pulling):
        return store
    layout = Layout(store, pulling)
    if wiring.connect(store, layout, journal):
        store = Store(store.rig)
        layout = Layout(store, [lock for lock in store.locks if pulls(lock)])
    helpers = {
        (lock, bone): _helper(lock, (bone, name), journal)
        for lock in layout.pulling
        for bone, name in lock.record.pulled
        if (bone, name) in store.pulls
    }
    _last_inputs[store.rig.name] = _inputs(layout, store)
    stamp = _stamp(store)
    if any(helper.get(names.STAMP_TAG) != stamp for helper in helpers.values()):
        _solve(layout, helpers, journal)
        for helper in helpers.values():
            journal.tag(helper, names.STAMP_TAG, stamp)
    return store


def _stamp(store: Store) -> str:
    seen = recordings.watch((store.rig.name, "pulled"), _last_inputs[store.rig.name])
    settings = [(x.key, x.pull, x.record.is_eased, x.constraints) for x in store.locks]
    return digest(seen, settings, store.rig.name)


def _is_up_to_date(store: Store, pulling: list[Lock]) -> bool:
    """Spares the look at the skeleton, for this is asked on every step of a drag."""
    if store.rig.name not in _last_inputs or not all(lock.record.pulled for lock in pulling):
        return False
    stamp, own = _stamp(store), (x for lock in pulling for x in lock.record.pulled)
    constraints = (constraints_of(store.rig, bone).get(name) for bone, name in own)
    return all(x and x.target and x.target.get(names.STAMP_TAG) == stamp for x in constraints)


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
    made_from = Inputs([Node(rig, bone) for bone in bones], layout.silenced).stamp()
    stamp = digest(made_from, bones, frames.tolist(), paths)
    if rig.name in _animated and _animated[rig.name][0] == stamp:
        return _animated[rig.name][1]
    if not paths and (plain := keyed.plain_motion(rig, bones, frames, layout.silenced)):
        animated = samples_of(plain[1], bones, frames, plain[0], plain[1].pose())
    else:
        with temporarily() as scratch:
            for bone, name in layout.silenced:
                if constraint := constraints_of(rig, bone).get(name):
                    scratch.set(constraint, "enabled", False)
            animated = play_pose(rig, bones, frames, paths=paths, with_channels=False)
    _animated[rig.name] = stamp, animated
    return animated


def forget() -> None:
    _animated.clear()
    _last_inputs.clear()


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
