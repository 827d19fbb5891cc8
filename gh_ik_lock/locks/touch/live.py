"""Work out each touch's digits and arcs, after every edit that may change them."""

from hashlib import sha256

import numpy as np

from ... import names
from ...blender import freshness
from ...blender.bones import rest_matrix
from ...blender.journal import Journal
from ...blender.sampling import PoseSamples, play_pose
from ...blender.solid import Solid, meshes_of, rigid
from ...blender.typed import present
from ...motion import fk
from ...motion.arrays import Frames, Numbers, Quaternions, Vectors
from ...motion.rotations import IDENTITY, apply, blend, decompose, inverse, multiply, power, rotate
from ...skeleton import Skeleton, flesh, recognise
from ...touch import arcs, closing
from .. import edit
from ..live import limbs, recorded
from ..model import Lock
from ..store import Store
from . import reading, squaring, wiring
from .touched import Touch, surface_of, touches
from .wiring import Worked

KIND = "touch"
MOST_KEPT = 64

#: By a digest of what they were worked out from, for most edits change none of that.
_kept: dict[str, Worked] = {}


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    rig, own = store.rig, [lock for lock in store.locks if _may_touch(lock)]
    if not own:
        return store
    skeleton = recognise(rig)
    found = touches(own, skeleton)
    spent = [x for x in own if x.record.touching and x not in (each.lock for each in found)]
    store = Store(rig) if recorded.disconnect(spent, "touching", journal) else store
    found = [x for x in found if x.lock.spans and not x.lock.is_from_library]
    key = rig.session_uid, KIND
    resting = {x: surface for x in own if x.spans and (surface := surface_of(x))}
    if not ((found or resting) and freshness.edits_since(key, settings := _settings(store, found))):
        return store
    read = [x for each in found for x in (each.lock.empty, each.owner, *meshes_of(each.owner))]
    with freshness.working_out(key, rig, [*read, *resting.values()], settings, journal):
        for lock, surface in resting.items():
            squaring.follow(lock, surface, journal)
        if not found:
            return store
        # The limbs have to play as they will.
        limbs.update(store, journal)
        for touch, worked in zip(found, _worked_out(store, skeleton, found), strict=True):
            wiring.record(touch.lock, worked, journal)
        limbs.update(store := Store(rig), journal)
    return store


def _may_touch(lock: Lock) -> bool:
    record, anchor = lock.record, lock.anchor
    rests = anchor.get(names.RESTS_TAG) if anchor else record.rests
    return bool(rests or record.grips or record.touching)


def _settings(store: Store, found: list[Touch]) -> object:
    """What the extension itself may change with no edit that Blender reports."""
    held = [(x.key, x.spans, x.held, x.pull, x.record.is_eased) for x in store.locks]
    return held, [(x.lock.key, x.lock.weight, x.lock.record.rotation, x.owner.name) for x in found]


def _has_arcs(lock: Lock) -> bool:
    is_free = lock.limb or (lock.NAME == "bone" and lock.record.location)
    return bool(is_free) and lock.weight == 1


def _worked_out(store: Store, skeleton: Skeleton, found: list[Touch]) -> list[Worked]:
    moments = [
        [np.array([reading.first_held(x.lock)]), *reading.blends_of(x.lock) * _has_arcs(x.lock)]
        for x in found
    ]
    bones = {bone for each in found for bone in reading.bones_of(each.lock, each.limb)}
    objects = list({x: None for each in found for x in (present(each.lock.empty), each.owner)})
    frames = np.unique(np.concatenate([x for own in moments for x in own]))
    with reading.untouched(store.locks):
        played = play_pose(store.rig, bones, frames, objects=objects, with_channels=False)
    worked = []
    for touch, own in zip(found, moments, strict=True):
        held, *blends = (played.at(np.searchsorted(frames, each)) for each in own)
        solid = Solid(touch.owner, meshes_of(touch.owner), held.frames[0])
        shares = [_shares(store, touch.lock, each.frames) for each in blends]
        name = _digest(touch, solid, [held, *blends], shares)
        if name not in _kept:
            for old in list(_kept)[:-MOST_KEPT]:
                del _kept[old]
            _kept[name] = _work_out(touch, skeleton, solid, held, blends, shares)
        worked.append(_kept[name])
    return worked


def _shares(store: Store, lock: Lock, frames: Frames) -> Numbers:
    """Its strength, and how much of its bone the locks above it leave."""
    above = [x for x in store.locks[store.locks.index(lock) + 1 :] if x.bone == lock.bone]
    left = np.prod([0 * frames + 1, *(1 - x.weight * edit.strength(x, frames) for x in above)], 0)
    return np.array([edit.strength(lock, frames), left])


def _digest(touch: Touch, solid: Solid, played: list[PoseSamples], shares: list[Numbers]) -> str:
    lock, bones = touch.lock, sorted(reading.bones_of(touch.lock, touch.limb))
    arrays = [*shares, *(rest_matrix(lock.rig, bone) for bone in bones)]
    for each in played:
        arrays += [each.frames, each.objects[touch.owner], each.objects[present(lock.empty)]]
        arrays += map(each.world, bones)
    facts = lock.rig.session_uid, lock.key, lock.record.rotation, touch.limb, solid.digest
    return sha256(b"".join([repr(facts).encode(), *(x.tobytes() for x in arrays)])).hexdigest()


def _work_out(
    touch: Touch,
    skeleton: Skeleton,
    solid: Solid,
    held: PoseSamples,
    blends: list[PoseSamples],
    shares: list[Numbers],
) -> Worked:
    lock, limb, _ = touch
    if not solid.has_faces:
        return Worked({}, None)
    own = flesh.of_limb(lock.rig, skeleton, limb)
    arm, hand = reading.arm_of(lock, limb, held), own.hand
    to_solid = fk.inverted(rigid(held.objects[touch.owner]))[0]
    solid = solid.seen_from(fk.shifted(to_solid, arm.shoulder[0])[:3, 3])
    if lock.record.grips:
        closed = closing.gripping(hand, to_solid @ arm.hand[0], solid)
    else:
        closed = closing.resting(hand, to_solid @ reading.goal_of(lock, limb.end, held)[0], solid)
    digits = {
        bone: _on_its_axes(decompose(rest_matrix(lock.rig, bone))[1], turn)
        for line, turns in zip(own.handles, closed or (), strict=False)
        for bone, turn in zip(line, turns, strict=True)
    }
    moves = []
    for played, (share, left) in zip(blends, shares, strict=True):
        turns = [
            _mixed(reading.turns_of(lock, limb, line, played), end, share[:, None])
            for line, end in zip(own.joints, closed or (), strict=True)
        ]
        goal, arm = reading.goal_of(lock, limb.end, played), reading.arm_of(lock, limb, played)
        to_solid = fk.inverted(rigid(played.objects[touch.owner]))
        shift, turn = arcs.arc(hand, arcs.Blend(share, arm, goal, turns, to_solid), solid)
        # What it misses its goal by at the end of a blend would be spread over the whole hold.
        part = left * (share < reading.HELD)
        moves.append(_as_played(touch, played, shift * part[:, None], power(turn, part)))
    times = np.concatenate([[], *(each.frames for each in blends)])
    if not moves:
        return Worked(digits, None)
    shift, turn = map(np.concatenate, zip(*moves, strict=True))
    return Worked(digits, (times, shift, turn), lock.limb.end if lock.limb else lock.bone)


def _mixed(start: Quaternions, end: Quaternions, share: Numbers) -> Quaternions:
    return multiply(blend(start, end, share), start)


def _on_its_axes(axes: Quaternions, turn: Quaternions) -> Quaternions:
    return multiply(inverse(axes), multiply(turn, axes))


def _as_played(
    touch: Touch, played: PoseSamples, shift: Vectors, turn: Quaternions
) -> tuple[Vectors, Quaternions]:
    """From the world to what its constraint adds."""
    lock, limb, _ = touch
    to_rig = fk.inverted(played.rig_world)
    whole = np.zeros_like(to_rig)
    whole[:, :3, :3] = rotate(turn[:, None], np.eye(3)).swapaxes(1, 2)
    turn, shift = decompose(to_rig @ whole @ played.rig_world)[1], apply(to_rig[:, :3, :3], shift)
    if not lock.record.rotation:
        turn = np.tile(IDENTITY, (len(shift), 1))
    if lock.limb:
        return shift, _on_its_axes(decompose(played.pose[lock.limb.end])[1], turn)
    way = played.pose[lock.bone][:, :3, 3] - limb.places(played.pose.__getitem__)[2]
    return shift + rotate(turn, way) - way, turn
