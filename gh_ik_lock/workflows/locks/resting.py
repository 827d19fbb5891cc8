"""Rest On: lay a held palm, sole or seat on a mesh, to ride along with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector

from ... import names
from ...blender import freshness, keyed, scenes
from ...blender.dependencies import Node
from ...blender.journal import Journal, transaction
from ...blender.sampling import PoseSamples, play_pose, sample_object
from ...blender.solid import Solid
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import saving, store
from ...locks.attaching import is_tied
from ...locks.check import troubles
from ...locks.live import build, empties
from ...locks.model import Lock
from ...locks.request import LockRequest
from ...locks.touch import reading
from ...locks.touch.touched import limb_of
from ...motion import fk
from ...motion.arrays import Directions, Matrices, Points
from ...motion.rotations import length, transform, unit
from ...skeleton import Limb, Skeleton, flesh, recognise
from ...touch import placing
from ...touch.hand import Arm, Hand
from ...touch.settling import settled
from .. import upkeep
from . import clearing
from .attach import let_go, set_target, whole
from .hold import as_hold
from .pin import Pinned, change_pull, check_reach, lengthen_blends, pin
from .point import Point

#: In limb lengths: a surface that the palm faces is meant, from so far behind it to so far ahead.
BEHIND, AHEAD = 0.25, 0.6
#: The thighs turn as the hips come down, and take the seat's skin along.
SEAT_ROUNDS, SETTLED = 8, 0.001


def rest(lock: Lock, surface: Object | None, at: Sequence[float] | None = None) -> Pinned:
    """Without a surface it stays where it is, with the animated digits and no arcs."""
    lock, spot = whole(lock), _checked(surface, at)
    with scenes.unkeyed_posing_kept({lock.rig: ()}):
        with transaction() as journal:
            if surface:
                warnings = _rest(lock, surface, spot, journal)
            else:
                warnings = []
                _set_rests(lock, False, journal)
        upkeep.settle()
    return Pinned([store.again(lock)], warnings)


def rest_bone(rig: Object, bone: str, surface: Object, at: Sequence[float] | None) -> Pinned:
    """Its lock on the current frame. Without one it is held from here on."""
    frame, spot = scenes.current_frame(rig), _checked(surface, at)
    own = (x for x in upkeep.locks_of(rig) if x.bone == bone and not x.is_contact)
    if here := [x for x in own if any(start <= frame <= end for start, end in x.spans)]:
        return rest(here[-1], surface, at)

    def finish(lock: Lock, journal: Journal) -> list[str]:
        if bone == recognise(rig).hips:
            change_pull(lock, journal, pull=1.0)
        _rest(store.again(lock), surface, spot, journal, is_new=True)
        return []

    request = LockRequest(bone, frame, as_shown=True, is_open=True)
    last = max(frame, scenes.frame_range(scenes.scene_of(rig))[1])
    made = pin({rig: [as_hold(request, frame, last)]}, finish)
    with scenes.unkeyed_posing_kept({rig: ()}):
        upkeep.settle()
    return replace(made, locks=[store.again(made.locks[0])])


def _checked(surface: object, at: Sequence[float] | None) -> Points | None:
    if surface is not None and not (isinstance(surface, Object) and surface.type == "MESH"):
        name = f"'{surface.name}'" if isinstance(surface, Object) else repr(surface)
        raise IKLockError(f"{name} is no mesh, so nothing can rest on it. Choose a mesh object")
    try:
        return None if at is None else np.asarray_chkfinite(at, float).reshape(3)
    except (TypeError, ValueError):
        raise IKLockError(f"{at!r} is no point. Give three numbers, in the world") from None


def _rest(
    lock: Lock, surface: Object, at: Points | None, journal: Journal, *, is_new: bool = False
) -> list[str]:
    _require_restable(lock, surface)
    rig, frame, skeleton = lock.rig, reading.first_held(lock), recognise(lock.rig)
    solid = Solid(surface, [surface], frame)
    if not solid.has_faces:
        raise IKLockError(f"'{surface.name}' has no faces to rest on. Choose another mesh")
    at = None if at is None else transform(solid.from_world, at)
    if limb := limb_of(rig, skeleton, lock.bone):
        hand = flesh.of_limb(rig, skeleton, limb).hand
        _move(lock, solid, _limb_move(lock, limb, hand, solid, at), journal)
        clearing.turn_elbow(store.again(lock), limb, hand, solid, journal)
    else:
        _seat(lock, skeleton, solid, at, journal)
    if is_new:
        lengthen_blends(store.again(lock), journal)
        lock = store.again(lock)
        if any(x.kind != "OFF" for x in troubles(rig, [lock])):
            change_pull(lock, journal, pull=1.0)
    if limb:
        clearing.fit_blends(store.again(lock), limb, hand, solid, journal)
    if lock.anchor:
        _hang_anchor(lock.anchor, surface, frame, journal)
    else:
        set_target(store.again(lock), surface, journal)
    _set_rests(store.again(lock), True, journal)
    build.update(store.Store(rig), journal)
    return check_reach(rig, [store.again(lock)], journal)


def _require_restable(lock: Lock, surface: Object) -> None:
    if lock.is_carry or lock.is_contact or lock.record.grips or not lock.record.location:
        raise IKLockError(
            f"'{lock.name}' is a prop's or Auto Lock's, or holds no position. "
            "Hold the hand, the foot or the hips, and rest that"
        )
    if lock.leans:
        raise IKLockError(f"'{lock.name}' leans the body, and holds no place. Switch its Lean off")
    is_worn = surface.find_armature() == lock.rig
    if is_worn or (lock.anchor and is_tied(lock.rig, lock.moved_bones, Node(surface))):
        raise IKLockError(
            f"'{surface.name}' moves with '{lock.bone}'. Rest it on something else, "
            "or attach it to a bone"
        )


def _set_rests(lock: Lock, rests: bool, journal: Journal) -> None:
    if lock.anchor:
        journal.tag(lock.anchor, names.RESTS_TAG, rests or None)
    else:
        saving.save(lock, journal, rests=rests)


def _played(lock: Lock, bones: set[str]) -> PoseSamples:
    with reading.untouched(store.locks_of(lock.rig)):
        frames, objects = [reading.first_held(lock)], [present(lock.empty)]
        return play_pose(lock.rig, bones, frames, objects=objects, with_channels=False)


def _spot(
    solid: Solid, at: Points | None, middle: Points, facing: Directions, size: float
) -> tuple[Points, Directions]:
    """A hand that is sunk in a table belongs on its top, even if the underside is nearer."""
    hit = solid.hit(middle - facing * BEHIND * size, facing) if at is None else None
    if hit and hit[1] @ facing < 0 and length(hit[0] - middle) < AHEAD * size:
        return hit
    return solid.nearest(middle if at is None else at)


def _limb_move(lock: Lock, limb: Limb, hand: Hand, solid: Solid, at: Points | None) -> Matrices:
    """In the solid's space."""
    played, space = _played(lock, reading.bones_of(lock, limb)), solid.from_world
    goal, own = (
        space @ reading.goal_of(lock, limb.end, played)[0],
        reading.arm_of(lock, limb, played),
    )
    shoulder, elbow = transform(space, np.r_[own.shoulder, own.elbow])
    arm = Arm(shoulder, elbow, space @ own.forearm[0], space @ own.hand[0])
    solid, size = solid.seen_from(shoulder), hand.size * hand.scale_in(goal)
    middle, facing = transform(goal, hand.middle), -unit(goal[:3, :3] @ hand.up)
    spot, normal = _spot(solid, at, middle, facing, size)
    if turns := bool(lock.record.rotation):
        placed = placing.laid(
            hand, arm, goal, spot, normal, None if limb.kind == "LEG" else space[:3, 2]
        )
    else:
        placed = goal.copy()
        placed[:3, 3] += spot - middle
    return np.asarray(
        placing.rested(hand, arm, placed, normal, solid, tilts=turns) @ fk.inverted(goal)
    )


def _seat(
    lock: Lock, skeleton: Skeleton, solid: Solid, at: Points | None, journal: Journal
) -> None:
    """Any bone that is no hand or foot. It keeps its rotation."""
    points, weights, bones = flesh.carried_by(lock.rig, skeleton, lock.bone)
    size, up = scenes.figure_size(lock.rig) / 2, solid.from_world[:3, 2]
    for number in range(SEAT_ROUNDS):
        build.update(store.Store(lock.rig), journal)
        played = _played(lock := store.again(lock), {*bones, lock.point_bone})
        moves = np.array([reading.move_of(lock, played, bone)[0] for bone in bones])
        goal = solid.from_world @ reading.goal_of(lock, lock.bone, played)[0]
        carried = transform((goal @ fk.inverted(moves[0]) @ moves)[:, None], points)
        skin, move = np.einsum("pb,bpi->pi", weights, carried), np.eye(4)
        middle = skin.mean(axis=0)
        if not number:
            solid = solid.seen_from(middle + up * size)
            spot, normal = _spot(solid, at, middle, -up, size)
            move[:3, 3] = spot - middle + normal * ((middle - skin) @ normal).max()
        move = settled(transform(move, skin), spot, normal, solid, size, tilts=False) @ move
        _move(lock, solid, move, journal)
        if length(move[:3, 3]) < SETTLED * size:
            break


def _move(lock: Lock, solid: Solid, move: Matrices, journal: Journal) -> None:
    point = Point(lock, journal, frame=reading.first_held(lock))
    whole_move = Matrix((fk.inverted(solid.from_world) @ move @ solid.from_world).tolist())
    place: Vector = point.pivot.translation
    point.place(whole_move @ place - place, whole_move.to_quaternion())
    freshness.changed(point.empty)


def _hang_anchor(anchor: Object, surface: Object, frame: float, journal: Journal) -> None:
    if anchor.parent == surface:
        return
    times = np.array([frame])
    above = sample_object(anchor, times)[0] @ fk.inverted(keyed.basis_matrices(anchor, times)[0])
    let_go(anchor, journal)
    empties.attach(anchor, Node(surface), fk.inverted(above) @ sample_object(surface, times)[0])
