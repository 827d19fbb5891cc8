"""Play a pull with no script: the solved moves are recorded on helpers, which constraints add.

The recording is made again after every edit that may reach it. The frame on show comes first.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...blender import freshness, scenes
from ...blender.dependencies import Dependencies, Node
from ...blender.edits import Name, name_of
from ...blender.journal import Journal
from ...blender.sampling import PoseSamples, play_pose, sample_object
from ...motion.arrays import Array, WorldMatrices
from ...solve.pull import pulled
from .. import saving
from ..live import recorded
from ..model import Lock
from ..record import Address
from ..store import Store
from . import kept, reading, wiring
from .goals import Goals, is_weight_animated
from .knees import AimedKnees
from .layout import Layout, pulls
from .moves import AFTER, Moves, moves_of

KIND = "pull"
MOST_LOOKS = 6

#: By rig.
_readings: dict[int, reading.Reading] = {}


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    spent = [x for x in store.locks if x.record.pulled and not (x.pull and x.empty)]
    store = Store(store.rig) if recorded.disconnect(spent, "pulled", journal) else store
    rig, key = store.rig, (store.rig.session_uid, KIND)
    if not any(map(pulls, store.locks)):
        _readings.pop(rig.session_uid, None)
        return store
    if not (edited := freshness.edits_since(key, _settings(store))):
        return store
    known = _readings.get(rig.session_uid)
    is_known = known and _are_idle_goals(edited, store, known)
    with freshness.working_out(key, rig, _goals(store), _settings(store), journal):
        layout, now = reading.read(store, known if is_known else None)
        _readings[rig.session_uid], now.posed = now, None
        goals = _with_goals(layout, now)
        old = kept.still_kept(goals, journal)
        if not (new := [lock for lock in layout.pulling if lock not in old]):
            now.unknowns = None
            return Store(rig)

        def look(bones: list[str]) -> dict[str, Array]:
            return play_pose(rig, bones, now.animated.frames, with_channels=False).pose

        for moves, now.unknowns in _solves(goals, None, look):
            store = wiring.record(store, new, layout.skeleton, now.animated.frames, moves, journal)
    return store


def _with_goals(layout: Layout, now: reading.Reading) -> Goals:
    return Goals(layout, now, now.animated, lambda each: sample_object(each, now.animated.frames))


def _solves(
    goals: Goals, start: Array | None, look: Callable[[list[str]], dict[str, Array]]
) -> Iterator[tuple[Moves, Array]]:
    """Each with its unknowns. It is to be recorded before the next, which may go by a `look`."""
    motion, manner = goals.motion(), goals.manner()
    contacts = goals.contacts(motion)
    knees = AimedKnees(goals, motion, contacts)
    first: Moves = {}
    for left in reversed(range(MOST_LOOKS if knees.drives else 1)):
        correction = pulled(goals.rigged.character, knees.motion, contacts, manner, start)
        moves, start = moves_of(goals, correction, knees.swivels), correction.unknowns
        for drive in (each for each in knees.drives if each.first):
            key = drive.first, AFTER
            moves[key] = moves[key]._replace(scale=knees.scales[drive])
        # A further solve is a hair different, and is no business of the frames without a knee.
        if first:
            moves = {key: move.on(knees.are_held, first[key]) for key, move in moves.items()}
        first = first or moves
        yield moves, start
        if not left or knees.look(correction, look(knees.bones)):
            return


def show(rig: Object, edited: set[Name] | None) -> bool:
    """Follow these edits, or else just posing, on the frame on show. False if that takes more."""
    known, frame = _readings.get(rig.session_uid), scenes.scene_of(rig).frame_current_final
    store, key = Store(rig), (rig.session_uid, KIND)
    if known is None or known.unknowns is None or not freshness.has_settings(key, _settings(store)):
        return False
    layout = Layout(store, known.skeleton, known.drives)
    rows = np.flatnonzero(known.animated.frames == frame)
    shown = [lock for lock in layout.pulling if lock.start < frame + 1 and frame - 1 < lock.end]
    is_kept = any(lock.record.kept_for is not None for lock in shown)
    if is_kept or not (shown and len(rows) and scenes.is_on_show(rig)):
        return not shown
    keyed = known.animated.at(rows)
    if edited is None or not _are_idle_goals(edited, store, known):
        known.posed = reading.as_shown(layout, keyed)
    if edited is None and known.posed is None:
        return True

    def world_of(each: Object) -> WorldMatrices:
        is_shown = scenes.is_on_show(each)
        return np.array([each.matrix_world]) if is_shown else sample_object(each, keyed.frames)

    goals = Goals(layout, known, known.posed or keyed, world_of)
    for moves, unknowns in _solves(goals, known.unknowns[rows], partial(reading.shown_pose, rig)):
        known.unknowns[rows, : unknowns.shape[1]] = unknowns[:, : known.unknowns.shape[1]]
        if not wiring.amend(store, shown, keyed.frames, moves):
            return False
    return True


def solved() -> dict[Hashable, Object]:
    """The rigs, by the keys of their results."""
    rigs = (each for each in bpy.data.objects if each.session_uid in _readings) if _readings else ()
    return {(rig.session_uid, KIND): rig for rig in rigs}


def posed() -> set[Hashable]:
    """Of those whose frame on show was solved for a pose that is not keyed."""
    return {(rig, KIND) for rig, known in _readings.items() if known.posed}


def take_look(rig: Object, keys: Collection[str], look: PoseSamples, journal: Journal) -> None:
    """Have these pulls play a pose that another solver gave them, until they are edited."""
    store = Store(rig)
    if own := [lock for lock in store.locks if lock.key in keys and pulls(lock)]:
        layout, now = reading.read(store, None)
        frames = np.intersect1d(now.animated.frames, look.frames)
        now.animated, look = (x.at(np.isin(x.frames, frames)) for x in (now.animated, look))
        goals = _with_goals(layout, now)
        wanted = now.rigged.motion(replace(look, values=now.animated.values), goals.space)
        correction = kept.correction_to(goals.motion(), wanted, now.rigged.character.uppers)
        moves = moves_of(goals, correction, {})
        store = wiring.record(store, own, layout.skeleton, frames, moves, journal)
        for lock in (each for each in store.locks if each in own):
            saving.save(lock, journal, kept_for=())


def _goals(store: Store) -> list[Object]:
    return [each for lock in store.locks for each in (lock.empty, lock.anchor) if each]


def _settings(store: Store) -> object:
    """What the extension itself may change with no edit that Blender reports."""
    return [(x.key, x.spans, x.held, _manner(x), _pins(x)) for x in store.locks]


def _pins(lock: Lock) -> list[Address]:
    """Without the constraints that a solve adds."""
    added = {*lock.record.recorded, *(each[:2] for each in lock.record.followers)}
    return [each for each in lock.constraints if each not in added]


def _manner(lock: Lock) -> object:
    anchor, record = lock.anchor, lock.record
    weight = anchor and not is_weight_animated(anchor) and anchor.get("weight")
    return lock.pull, lock.leans, weight, record.give, record.gaze, record.is_eased


def _are_idle_goals(edited: set[Name], store: Store, known: reading.Reading) -> bool:
    """Whether these are goals that have no part in the animation under the pull."""
    if known.idle is None and edited <= set(map(name_of, _goals(store))):
        silenced = Layout(store, known.skeleton, known.drives).silenced
        needed = Dependencies(silenced).upstream(Node(store.rig, x) for x in known.animated.pose)
        known.idle = set(map(name_of, set(_goals(store)) - {node.block for node in needed}))
    return edited <= (known.idle or set())


def forget() -> None:
    _readings.clear()
