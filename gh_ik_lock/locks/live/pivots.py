"""Bring a lock's pivot to its empty, where the bone's head would go."""

from collections.abc import Sequence

from bpy.types import Constraint, Object
from mathutils import Vector

from ...blender.bones import bones_between, constraints_of
from ...blender.journal import Journal
from ..model import Lock
from ..store import Store
from .helpers import follow, new_helper, own_target, point_on, share_influence
from .unlocked import unlocked_chain


def update(store: Store, journal: Journal) -> None:
    """On a bone that no solver moves, a constraint steps it back from the empty by the pivot."""
    for lock in store.locks:
        if lock.PLACES and lock.record.pivot_on in lock.constraints:
            step_back(constraints_of(lock.rig, lock.bone)[lock.record.pivot_on[1]], lock, journal)
        if lock.record.toes in lock.constraints:
            # A copy of a lock has an empty of its own, and without one there is no floor.
            limit, pin = store.constraints[lock.record.toes], lock.constraint("COPY_LOCATION")
            is_on = bool(lock.empty and pin and pin.enabled)
            for setting, value in (("space_object", lock.empty), ("enabled", is_on)):
                if getattr(limit, setting) != value:
                    journal.set(limit, setting, value)


def step_back(constraint: Constraint, lock: Lock, journal: Journal) -> None:
    helper, back = own_target(constraint, "pivot", journal, lock.point), -Vector(lock.point)
    if helper.location != back:
        helper.location = back


def markers(
    store: Store, lock: Lock, locks: Sequence[Lock], journal: Journal
) -> tuple[Object, Object]:
    """On a solved limb: its end and the pivot, turned as the limb's `locks` turn that end."""
    assert lock.limb is not None
    chain = bones_between(lock.rig, lock.limb.top, lock.point_bone)
    unlocked = unlocked_chain(store, chain, journal)
    end, pivot = (
        unlocked[lock.limb.end],
        point_on(unlocked[chain[-1]], lock.point, "pivot", journal),
    )
    turning = [x for x in locks if x.bone == lock.limb.end and x.record.rotation and x.guide]
    if not turning:
        return end, pivot
    turned = new_helper(f"{lock.limb.end} turned", journal, end)
    for other in (each for each in turning if each.weighted):
        assert other.guide is not None
        turn = follow(turned, "COPY_ROTATION", other.guide, lock.rig)
        share_influence(turn, lock.rig, other.weighted[-1])
    carried = new_helper("pivot turned", journal, turned)
    follow(carried, "COPY_LOCATION", pivot, end, owner_space="LOCAL")
    return end, carried
