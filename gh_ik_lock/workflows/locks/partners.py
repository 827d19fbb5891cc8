"""The locks that are attached to what another lock holds, and so belong to the same moment."""

from collections.abc import Sequence
from functools import cache

from ...blender.dependencies import Dependencies, Node
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...locks.store import stores
from ...skeleton import recognise


def with_partners(locks: Sequence[Lock]) -> list[Lock]:
    """These, and on any character those that ride on them during some of their frames."""
    everyone = [x for each in stores() for x in each.locks if x.strips and not x.record.echo_of]
    riders = {lock: holder for lock in everyone if (holder := holder_of(lock))}
    graph, empties = Dependencies(), {lock.empty for lock in everyone}
    moved_by = cache(lambda holder: graph.upstream([holder], empties))
    found = list(locks)
    for lock in (each for each in found if not each.is_parked):
        held, takes_all = Node(lock.rig, lock.bone), lock.is_carry or _is_limb_end(lock)
        for rider, holder in riders.items():
            is_meanwhile = rider.start < lock.end and lock.start < rider.end
            is_own = lock.is_carry and rider.rig == lock.rig
            if not is_meanwhile or is_own or rider in found:
                continue
            # All of a body goes by its hips, but a hand on the head is no partner of theirs.
            is_on_it = holder == held or holder.block == lock.empty
            if is_on_it or (takes_all and held in moved_by(holder)):
                found.append(rider)
    return found


def _is_limb_end(lock: Lock) -> bool:
    return bool(lock.limb) or any(
        lock.bone in (x.end, x.control) for x in recognise(lock.rig).limbs
    )
