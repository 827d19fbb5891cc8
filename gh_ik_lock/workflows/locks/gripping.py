"""Close a hand round the prop that it carries."""

from dataclasses import replace
from math import ceil, floor

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.bones import rest_matrix
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_pose
from ...blender.solid import Solid, meshes_of
from ...blender.typed import present
from ...blender.units import in_words
from ...errors import IKLockError
from ...locks import store
from ...locks.create import create_locks
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...locks.remove import remove_locks, require_editable
from ...locks.request import LockRequest
from ...locks.touch.touched import limb_of
from ...motion import fk
from ...motion.arrays import Matrices
from ...motion.rotations import length, transform, unit
from ...skeleton import flesh, recognise
from ...touch.closing import opened
from ...touch.hand import PALM, Hand
from .. import upkeep
from .hold import as_hold

CLOSING_SECONDS = 0.15
#: A hand gets round what is no thicker than this share of the way from its wrist to its fingertips.
WIDEST = 0.9
#: In limb lengths: a prop that is deeper in the palm shows.
SUNK = 0.01
WITHOUT = "Carry it without closing the fingers (grip=False)"


def grip_of(carry: Lock) -> Lock | None:
    holder, keys = holder_of(carry), (carry.key, carry.record.family)
    own = store.locks_of(holder.block) if holder and holder.bone else []
    return next((lock for lock in own if lock.record.grips in keys), None)


def can_be_gripped(prop: Object, rig: Object, bone: str) -> bool:
    """Whether it has a shape, and the bone fingers."""
    limb = limb_of(rig, recognise(rig), bone)
    return bool(limb and limb.fingers and meshes_of(prop))


def set_grip(carry: Lock, is_on: bool) -> list[str]:
    ((carry, *_),) = upkeep.current(carry).values()
    if not carry.is_carry:
        raise IKLockError(f"'{carry.name}' carries no prop. Pass the lock that `carry` returned")
    require_editable(carry.rig, [carry])
    grip, warnings = grip_of(carry), []
    with transaction() as journal:
        if is_on and not grip:
            warnings = add_grip(carry, journal)
        elif grip and not is_on:
            remove_locks(grip.rig, [grip], journal)
    upkeep.settle()
    return warnings


def add_grip(carry: Lock, journal: Journal) -> list[str]:
    """Returns warnings."""
    prop, holder = carry.rig, holder_of(carry)
    if not (holder and holder.bone):
        raise IKLockError(f"No hand carries '{prop.name}'. {WITHOUT}")
    rig, first = holder.block, ceil(carry.held[0])
    if (limb := limb_of(rig, skeleton := recognise(rig), holder.bone)) is None:
        raise IKLockError(f"'{holder.bone}' of '{rig.name}' is no hand. {WITHOUT}")
    solid = Solid(prop, meshes_of(prop), first)
    if not solid.has_faces:
        raise IKLockError(f"'{prop.name}' has no mesh to close the fingers round. {WITHOUT}")
    solid = solid.seen_from(2 * solid.high - solid.low)
    own = flesh.of_limb(rig, skeleton, limb)
    if not own.handles:
        return [f"'{limb.end}' has no finger bones that keys can pose, so it stays as it is"]
    world = sample_pose(rig, [limb.end], [first]).world(limb.end)[0]
    placed = solid.from_world @ world @ fk.inverted(rest_matrix(rig, limb.end))
    _require_small(rig, own.hand, placed, solid)

    frames = max(1, round(CLOSING_SECONDS * scenes.frames_per_second(scenes.scene_of(rig))))
    request = LockRequest(own.handles[0][0], first, blend_in=frames, blend_out=frames)
    request = replace(request, position=False, grips=carry.key)
    request = as_hold(request, first, max(first, floor(carry.held[1])))
    with scenes.unkeyed_posing_kept({rig: ()}):
        (grip,) = create_locks(rig, [request], journal)
    present(grip.empty).hide_viewport = True
    if not store.again(grip).record.touching:
        return [
            f"The fingers of '{limb.end}' do not reach '{prop.name}' on frame {first}. "
            "They close once you move the hand to it"
        ]
    if _is_sunk(own.hand, placed, solid):
        return [
            f"'{prop.name}' is inside the palm of '{limb.end}' once the fingers open. "
            f"Draw the hand back a little on frame {first}"
        ]
    return []


def _is_sunk(hand: Hand, placed: Matrices, solid: Solid) -> bool:
    """No finger can make up for that. A fist draws in the palm's skin, which hides it."""
    palm = transform(placed, hand.posed(opened(hand), np.flatnonzero(hand.owners == PALM)))
    gaps = solid.gaps(palm, 0.0)[0]
    return bool(gaps.min(initial=0) < -SUNK * hand.size * hand.scale_in(placed))


def _require_small(rig: Object, hand: Hand, placed: Matrices, solid: Solid) -> None:
    """Where the palm is, it must be thin enough in one way."""
    palm = transform(placed, hand.middle)
    place, normal = solid.nearest(palm)
    span = hand.scale_in(placed) * max(length(x.joints[-1] - hand.wrist) for x in hand.digits)
    inner = place - normal * span / 100
    ways = [normal, *(unit(placed[:3, :3] @ each) for each in (hand.forward, hand.up))]
    ends = [[solid.hit(inner, way * side) for side in (1, -1)] for way in ways]
    thickness = min(sum(float(length(x[0] - inner)) for x in pair if x) for pair in ends)
    if thickness > WIDEST * span:
        raise IKLockError(
            f"'{solid.owner.name}' is too large to grip: it is {in_words(thickness, rig)} "
            f"thick at the hand. {WITHOUT}, or take it by a thinner part"
        )
