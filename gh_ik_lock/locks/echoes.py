"""A lock itself lies on one lap of its clip. For all the others it has an echo.

That is a hidden copy with a strip for each lap, made anew whenever the lock or the laps change.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from bpy.types import Object

from .. import names
from ..blender import freshness, keyed, layers, nla
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.sampling import sample_object
from ..blender.typed import present
from ..motion import fk, rotations
from ..motion import keys as key_tables
from ..motion.rotations import Array
from . import copies, saving, standing
from .laps import Lap, laps_of, may_have_laps
from .live import aim, base_track, empties, paths
from .live.helpers import digest
from .live.naming import Names
from .model import Lock
from .remove import remove_locks
from .store import Store


def follow(store: Store, journal: Journal) -> bool:
    """Make and remove echoes to suit what the rig plays. True if any changed."""
    if _admit_older(store, journal):
        follow(Store(store.rig), journal)
        return True
    rig, echoes = store.rig, {x.record.echo_of: x for x in store.echoes if not x.is_leaving}
    own = [x for x in store.all if x.record.has_echo and x.strips and x.empty and x.clip]
    stack = layers.playing(rig) if own else []
    own = [lock for lock in own if may_have_laps(lock, stack) and not lock.is_leaving]
    key, settings = (rig.session_uid, "laps"), [(x.record, x.spans) for x in own]
    if not ((own or echoes) and freshness.edits_since(key, settings)):
        return False
    with freshness.working_out(key, rig, [lock.empty for lock in own], settings, journal):
        wanted = {x.key: _Echo(x, laps) for x in own if (laps := laps_of(x, stack))}
        kept = {x for x, old in echoes.items() if x in wanted and wanted[x].is_made_as(old)}
        if outdated := [echo for of, echo in echoes.items() if of not in kept]:
            remove_locks(rig, outdated, journal)
        if missing := [echo for of, echo in wanted.items() if of not in kept]:
            taken = Names(rig)
            for echo in sorted(missing, key=lambda echo: echo.lock.track_number):
                echo.make(taken, journal)
            base_track.update(rig, journal)
    return bool(outdated or missing)


def _admit_older(store: Store, journal: Journal) -> bool:
    """A lock that was saved without echoes gets them, once that cannot change its look."""
    older = [x for x in store.locks if x.clip and not (x.record.has_echo or x.record.echo_of)]
    stack = layers.playing(store.rig) if older else []
    whole = (x for x in older if x.strips and not (x.record.uncut or x.is_from_library))
    admitted = [
        saving.save(x, journal, has_echo=True) for x in whole if not may_have_laps(x, stack)
    ]
    return bool(admitted)


class _Echo:
    def __init__(self, lock: Lock, laps: list[Lap]) -> None:
        self.lock, self.laps = lock, laps
        self.path = np.concatenate(list(self._paths()))
        self.aim = aim.by_hand(lock, np.concatenate([lap.own for lap in laps]))
        empty = present(lock.empty)
        curves = lock.strips[0].clip.curves
        self.stamp = digest(
            [(lap.frames.tolist(), lap.strength.round(5).tolist(), lap.beyond) for lap in laps],
            (self.path.round(6) + 0.0).tolist(),
            [(curve.data_path, curve.evaluate(lock.start)) for curve in curves],
            (
                lock.constraints,
                empty.get(names.PATH_TAG),
                lock.record.pull,
                *[(lock.record.give, lock.record.gaze)] * (lock.record.kept_for is None),
                empty.parent and empty.parent.name,
                empty.parent_bone,
                *([] if self.aim is None else [self.aim.round(6).tolist()]),
            ),
        )

    def _paths(self) -> Iterator[Array]:
        """The empty within its parent. One in the world goes along as the rig is moved."""
        lock, pairs = self.lock, np.array([lap.inside for lap in self.laps])
        moves = np.tile(np.eye(4), (len(pairs), 1, 1))
        if standing.is_in_the_world(lock) and not lock.is_parked:
            worlds = sample_object(lock.rig, pairs.ravel())
            moves = worlds[::2] @ fk.inverted(worlds[1::2])
        for lap, move in zip(self.laps, moves, strict=True):
            yield move @ keyed.basis_matrices(present(lock.empty), lap.own)

    def is_made_as(self, echo: Lock) -> bool:
        is_whole = echo.empty and len(echo.strips) == len(self.laps)
        return bool(is_whole) and echo.record.made_from == self.stamp and not echo.is_parked

    def make(self, taken: Names, journal: Journal) -> None:
        lock = self.lock
        assert lock.clip is not None
        record, empty, clips = copies.copy_parts(lock, taken, journal, with_empty=True)
        empty.hide_viewport = True
        self._animate(empty, journal)
        if lock.is_contact:
            frames, own = np.hstack([(lap.frames, lap.own) for lap in self.laps])
            paths.write(empty, frames, paths.at(empty, own, is_stepped=record.is_stepped), journal)
        track, clip = nla.add_track(lock.rig, empty.name, journal), clips[lock.strips[0].clip]
        between = key_tables.CONSTANT if record.is_stepped else key_tables.LINEAR
        for lap in self.laps:
            strip = nla.add_strip(
                track, empty.name, clip, lap.frames[0], lap.frames[-1], lap.beyond
            )
            keys = key_tables.new(lap.frames, lap.strength, between)
            if lap.beyond == "HOLD":  # which works both ways
                keys = key_tables.new(lap.frames, lap.strength * (1, 0), key_tables.CONSTANT)
            nla.key_influence(strip, keys, journal)
        for spare in (each for each in clips.values() if each != clip):
            journal.on_success(spare.delete)
        record = replace(record, echo_of=lock.key, made_from=self.stamp, has_echo=False)
        record = replace(record, parked=None, uncut=None, open_span=None, is_spare=False)
        saving.write(record, lock.clip, [clip], empty, journal)

    def _animate(self, empty: Object, journal: Journal) -> None:
        if not (Clip.played_by(empty.animation_data) or standing.is_in_the_world(self.lock)):
            return
        old, path = Clip.played_by(empty.animation_data), Clip.new(empty.name + "_Path", empty.name)
        journal.created(path.action)
        path.assign_to(empty.animation_data_create())
        if old:
            journal.on_success(old.delete)
        empty.rotation_mode = "QUATERNION"
        empty.delta_location, empty.delta_rotation_quaternion = (0, 0, 0), (1, 0, 0, 0)
        location, turn, _ = rotations.decompose(
            self.path, np.where(np.array(empty.scale) < 0, -1, 1)
        )
        frames = np.concatenate([lap.frames for lap in self.laps])
        is_stepped = self.lock.record.is_stepped
        values = {"location": location, "rotation_quaternion": rotations.same_sign(turn)}
        values |= {} if self.aim is None else {aim.AIM_PATH: self.aim}
        for name, rows in values.items():
            empties.key_channel(path, name, frames, rows, journal, is_stepped=is_stepped)
