"""The locks that a bake must take along: they would change, or hide its keys, if left live."""

from collections.abc import Iterator

from bpy.types import Object

from ...blender.dependencies import Dependencies, Node
from ...blender.typed import present
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...locks.store import stores


def with_dependants(asked: dict[Object, list[Lock]], notes: list[str]) -> dict[Object, list[Lock]]:
    everyone = [lock for each in stores() for lock in each.all]
    chosen = [lock for own in asked.values() for lock in own]
    taken = set(chosen)
    pulling = [lock for lock in everyone if lock.pull and not lock.record.echo_of]
    # Without these, no lock goes by another.
    for baked in chosen if pulling or any(lock.is_carry for lock in chosen) else ():
        for lock, why in _dependants(baked, everyone, pulling):
            if lock not in taken:
                notes += [f"'{lock.name}' was baked too, as {why} '{baked.name}'"] * bool(why)
                chosen.append(lock)
                taken.add(lock)
    playing = {(lock.rig, lock.key) for lock in chosen if not lock.is_parked}
    taken.update(lock for lock in everyone if (lock.rig, lock.record.echo_of) in playing)
    rigs = dict.fromkeys(lock.rig for lock in chosen)
    return {rig: [x for x in everyone if x in taken and x.rig == rig] for rig in rigs}


def _dependants(
    baked: Lock, everyone: list[Lock], pulling: list[Lock]
) -> Iterator[tuple[Lock, str]]:
    for lock in (each for each in pulling if _play_together(each, baked)):
        if lock.rig == baked.rig or _leads_back(baked, lock, everyone):
            yield lock, "its pull goes by"
    for lock in (x for x in everyone if x.record.grips in (baked.key, baked.record.family)):
        if baked.is_carry and (holder := holder_of(baked)) and holder.block == lock.rig:
            yield lock, ""
    is_special = baked.record.holds_knee or baked.is_carry
    for lock in (each for each in everyone if each.rig == baked.rig) if is_special else ():
        if lock.record.echo_of:
            continue
        if baked.record.holds_knee and lock.limb and _play_together(lock, baked):
            yield lock, "it shares the body with"
        elif lock.is_carry and baked.is_carry and lock.start < baked.start:
            yield lock, "it would hide the keys of"


def _play_together(one: Lock, other: Lock) -> bool:
    together = one.clip == other.clip or not (one.is_parked or other.is_parked)
    return together and one.start <= other.end and other.start <= one.end


def _leads_back(baked: Lock, pulling: Lock, everyone: list[Lock]) -> bool:
    """Whether one of a pulled rig's goals goes along with that rig, by way of the baked lock."""
    graph = Dependencies()
    if not any(x.block == pulling.rig for x in graph.upstream([Node(baked.empty or baked.rig)])):
        return False
    own = (x for x in everyone if x.rig == pulling.rig and _play_together(x, pulling))
    return Node(present(baked.empty)) in graph.upstream(
        Node(lock.empty) for lock in own if lock.empty
    )
