"""A clip's locks hold wherever the NLA plays it: on each repeat, in each strip, and in reverse.

A lock itself lies on one lap. For all the others it has an echo: a hidden copy with a strip for
each lap, which is made anew whenever the lock or the laps change.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from ..blender import freshness, keyed, layers, nla
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.layers import Layer
from ..blender.sampling import sample_object
from ..motion import fk, ranges, rotations
from ..motion import keys as key_tables
from ..motion.rotations import Array
from . import copies, saving, standing
from .clips import SEAM, takes_over
from .live import base_track
from .live.helpers import digest
from .live.naming import Names
from .model import Lock
from .remove import remove_locks
from .store import Store


@dataclass(frozen=True)
class _Lap:
    #: Frames of the scene, and on each the frame on which the lock itself does the same.
    frames: Array
    own: Array
    strength: Array
    #: A pair of such frames on which the clip plays in both.
    inside: tuple[float, float]


def follow(store: Store, journal: Journal) -> bool:
    """Make and remove echoes to suit what the rig plays. True if any changed."""
    if _admit_older(store, journal):
        follow(Store(store.rig), journal)
        return True
    rig, echoes = store.rig, {x.record.echo_of: x for x in store.echoes if not x.is_leaving}
    own = [x for x in store.all if x.record.has_echo and x.strips and x.empty and x.clip]
    stack = layers.playing(rig) if own else []
    own = [lock for lock in own if _plays_again(lock, stack) and not lock.is_leaving]
    key, settings = (rig.session_uid, "laps"), [(x.record, x.spans) for x in own]
    if not ((own or echoes) and freshness.edits_since(key, settings)):
        return False
    with freshness.working_out(key, rig, [lock.empty for lock in own], settings, journal):
        wanted = {x.key: _Echo(x, laps) for x in own if (laps := _laps(x, stack))}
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
    admitted = [saving.save(x, journal, has_echo=True) for x in whole if not _plays_again(x, stack)]
    return bool(admitted)


def _plays_again(lock: Lock, stack: list[Layer]) -> bool:
    players = [layer.placed for layer in stack if layer.clip == lock.clip]
    strips = [placed.strip for placed in players if placed]
    is_more = len(strips) > 1 or any(x.repeat > 1 or x.use_reverse for x in strips)
    return is_more and all(players) and not lock.is_from_library


def _laps(lock: Lock, stack: list[Layer]) -> list[_Lap]:
    found: list[_Lap] = []
    for level, layer in enumerate(stack):
        if layer.clip == lock.clip and layer.replaces:
            above = [x for x in stack[level + 1 :] if x.replaces and takes_over(x, layer, lock)]
            found += _laps_in(lock, layer, [other.span for other in above])
    return sorted(found, key=lambda lap: lap.frames[0])


def _laps_in(lock: Lock, layer: Layer, hidden: list[tuple[float, float]]) -> Iterator[_Lap]:
    assert layer.placed is not None
    strip, placed = layer.placed.strip, lock.record.placement
    period = strip.scale * (strip.action_frame_end - strip.action_frame_start)
    scale = strip.scale / placed.scale * (-1 if strip.use_reverse else 1)
    origin = strip.action_frame_end if strip.use_reverse else strip.action_frame_start
    count = 0 if strip.use_animated_time else ceil(strip.repeat - 1e-4)
    own_span = lock.start, _uncut_end(lock)
    for number in range(count):
        begins = strip.frame_start + number * period
        offset = begins - scale * (placed.offset + placed.scale * origin)
        if not lock.is_parked and abs(offset) < SEAM and scale > 0:
            continue
        ends = min(begins + period, strip.frame_end)
        is_whole = (
            strip.action_frame_end >= layer.clip.span[1] - 0.5 and ends >= begins + period - SEAM
        )
        last = layer.span[1] if number == count - 1 and is_whole else ends
        # On the seam itself, what comes next is on show.
        last -= SEAM * (number < count - 1 or last > ends or _is_followed(layer))
        start, end = sorted(offset + scale * x for x in own_span)
        start, end = max(start, begins), min(end, last)
        end = min([end, *(first - SEAM for first, until in hidden if until > start)])
        if end - start > 10 * SEAM:
            frames = _moments(start, end, offset + scale * ranges.whole_frames([own_span]))
            own, inside = (frames - offset) / scale, min((start + end) / 2, ends - SEAM)
            yield _Lap(frames, own, _strength(lock, own), (inside, (inside - offset) / scale))


def _moments(start: float, end: float, keyed_on: Array) -> Array:
    """The scene's frames, and those of the lock's keys, which may fall between them."""
    frames = ranges.whole_frames([(start, end)])
    frames = np.r_[frames, keyed_on[np.abs(keyed_on - keyed_on.round()) > 2 * SEAM]]
    return np.asarray(np.unique(np.r_[start, frames[(start < frames) & (frames < end)], end]))


def _is_followed(layer: Layer) -> bool:
    assert layer.placed is not None
    end = layer.placed.strip.frame_end
    return any(abs(each.frame_start - end) < SEAM for each in layer.placed.track.strips)


def _uncut_end(lock: Lock) -> float:
    return lock.record.uncut[0] if lock.record.uncut else lock.end


def _strength(lock: Lock, frames: Array) -> Array:
    """As if it were neither parked nor cut short."""
    left, frames = np.ones(len(frames)), frames.round(4).clip(lock.start, _uncut_end(lock))
    muted = lock.record.parked or [placed.muted for placed in lock.strips]
    for placed, is_muted in zip(lock.strips, muted, strict=False):
        share = nla.influence(placed.strip, frames)
        if lock.record.uncut and placed == lock.strips[-1]:
            (start, _, blend_in, _), (end, blend_out) = nla.timing(placed.strip), lock.record.uncut
            share = nla.ramp(frames, start, end, blend_in, blend_out, is_eased=lock.record.is_eased)
        left *= 1 - share * (not is_muted)
    return 1 - left


class _Echo:
    def __init__(self, lock: Lock, laps: list[_Lap]) -> None:
        self.lock, self.laps = lock, laps
        self.path = np.concatenate(list(self._paths()))
        empty: Any = lock.empty
        curves = lock.strips[0].clip.curves
        self.stamp = digest(
            [(lap.frames.tolist(), lap.strength.round(5).tolist()) for lap in laps],
            (self.path.round(6) + 0.0).tolist(),
            [(curve.data_path, curve.evaluate(lock.start)) for curve in curves],
            (
                lock.constraints,
                lock.record.pull,
                empty.parent and empty.parent.name,
                empty.parent_bone,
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
            yield move @ keyed.basis_matrices(lock.empty, lap.own)

    def is_made_as(self, echo: Lock) -> bool:
        is_whole = echo.empty and len(echo.strips) == len(self.laps)
        return bool(is_whole) and echo.record.made_from == self.stamp and not echo.is_parked

    def make(self, taken: Names, journal: Journal) -> None:
        lock = self.lock
        assert lock.clip is not None
        record, empty, clips = copies.copy_parts(lock, taken, journal, with_empty=True)
        empty.hide_viewport = True
        self._animate(empty, journal)
        track, clip = nla.add_track(lock.rig, empty.name, journal), clips[lock.strips[0].clip]
        between = key_tables.CONSTANT if record.is_stepped else key_tables.LINEAR
        for lap in self.laps:
            strip = nla.add_strip(track, empty.name, clip, lap.frames[0], lap.frames[-1])
            nla.key_influence(strip, key_tables.new(lap.frames, lap.strength, between), journal)
        for spare in (each for each in clips.values() if each != clip):
            journal.on_success(spare.delete)
        record = replace(record, echo_of=lock.key, made_from=self.stamp, has_echo=False)
        record = replace(record, parked=None, uncut=None, open_span=None, is_spare=False)
        saving.write(record, lock.clip, [clip], empty, journal)

    def _animate(self, empty: Any, journal: Journal) -> None:
        if not (Clip.played_by(empty.animation_data) or standing.is_in_the_world(self.lock)):
            return
        old, path = Clip.played_by(empty.animation_data), Clip.new(empty.name + "_Path", empty.name)
        journal.created(path.action)
        path.assign_to(empty.animation_data_create())
        if old:
            journal.on_success(old.delete)
        empty.rotation_mode = "QUATERNION"
        empty.delta_location, empty.delta_rotation_quaternion = (0, 0, 0), rotations.IDENTITY
        location, turn, _ = rotations.decompose(
            self.path, np.where(np.array(empty.scale) < 0, -1, 1)
        )
        frames = np.concatenate([lap.frames for lap in self.laps])
        between = key_tables.CONSTANT if self.lock.record.is_stepped else key_tables.LINEAR
        values = location, rotations.same_sign(turn)
        for name, rows in zip(("location", "rotation_quaternion"), values, strict=True):
            for index, column in enumerate(rows.T):
                path.set_keys(name, index, key_tables.new(frames, column, between))
