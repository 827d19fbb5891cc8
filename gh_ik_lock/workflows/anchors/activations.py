"""When, and on whom, an anchor is active. That is read from its locks' strips."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import scenes, tags
from ...blender.curves import read_keys, write_keys
from ...blender.dependencies import drivers_of
from ...blender.drivers import drive
from ...blender.journal import Journal
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import edit, store
from ...locks.create import create_locks
from ...locks.model import Lock
from ...locks.remove import require_editable
from ...locks.request import LockRequest
from ...motion import keys as key_tables
from . import wiring
from .orientation import socket_for
from .storage import TYPE_TAG, anchor_empties

#: On an activation's empty: it has no deactivation of its own.
OPEN_TAG = "gh_ik_lock_open"
#: On an activation's empty: the blends, in frames, that its strip was last given.
TIMES_TAG = "gh_ik_lock_times"
#: On an activation's empty: the start and end that its strip was last given.
SPAN_TAG = "gh_ik_lock_span"
#: On an anchor: first and last frames of activations that were baked, for its active state.
BAKED_TAG = "gh_ik_lock_baked"


@dataclass(frozen=True)
class Activation:
    lock: Lock
    start: float
    #: The frame on which the release starts.
    release: float
    is_open: bool

    def covers(self, frame: float) -> bool:
        return self.start <= frame < self.release and not edit.is_muted(self.lock)


def _read(lock: Lock) -> Activation:
    is_open = bool(lock.empty and lock.empty.get(OPEN_TAG))
    blend_out = lock.strips[-1].strip.blend_out
    # Held to the scene's end, it is active on that last frame too.
    to_the_end = (
        is_open and lock.end >= scenes.frame_range(scenes.scene_of(lock.rig))[1] and not blend_out
    )
    return Activation(lock, lock.start, round(lock.end - blend_out + to_the_end, 2), is_open)


def by_anchor(rigs: Iterable[Object] | None = None) -> dict[Object, list[Activation]]:
    found: dict[Object, list[Activation]] = {}
    for each in store.stores() if rigs is None else map(store.Store, rigs):
        for lock in each.locks:
            if lock.anchor and lock.strips and not lock.record.echo_of:
                found.setdefault(lock.anchor, []).append(_read(lock))
    return {anchor: sorted(own, key=lambda each: each.start) for anchor, own in found.items()}


def of(anchor: Object) -> list[Activation]:
    """Earliest first."""
    return by_anchor().get(anchor, [])


def active_at(activations: list[Activation], frame: float) -> Activation | None:
    return next((each for each in reversed(activations) if each.covers(frame)), None)


def activate(anchor: Object, rig: Object, frame: int, journal: Journal) -> Lock:
    scenes.require_posable(rig)
    tags.require_known_format(anchor)
    socket = socket_for(rig, anchor[TYPE_TAG])
    if present := active_at(of(anchor), frame):
        settled = present.start == frame or not (present.is_open or _is_overruled(present, frame))
        if present.lock.rig == rig and settled:
            return present.lock
        if present.start == frame:
            raise IKLockError(
                f"'{anchor.name}' is activated on '{present.lock.rig.name}' on frame {frame}, and "
                "serves one character at a time. Choose another frame, or add a second anchor"
            )
    mode = "DIRECT" if anchor[TYPE_TAG] == "PELVIS" else "AUTO"
    request = LockRequest(
        socket.bone, frame, mode=mode, attach_to=anchor, origin=names.ANCHOR_ORIGIN
    )
    (lock,) = create_locks(rig, [request], journal)
    assert lock.empty is not None
    lock.empty[OPEN_TAG] = True
    wiring.seat(lock, anchor, socket, journal)
    wiring.restack(rig, journal)
    if present and not present.is_open:
        _set_release(present, anchor, frame, journal)
    update(anchor, journal)
    return lock


def _is_overruled(activation: Activation, frame: float) -> bool:
    """Whether a later anchor has the same bone on this frame."""
    everyone = (each for own in by_anchor([activation.lock.rig]).values() for each in own)
    return any(
        each.lock.bone == activation.lock.bone
        and each.start > activation.start
        and each.covers(frame)
        for each in everyone
    )


def deactivate(anchor: Object, frame: int, journal: Journal) -> None:
    own = of(anchor)
    begun = [each for each in own if each.start <= frame]
    # One that only hands over to the next on this frame is the one meant.
    begun = [each for each in begun if each.start < frame and each.release >= frame] or begun
    if not begun:
        when = f"is first activated on frame {own[0].start:g}" if own else "is not activated"
        raise IKLockError(
            f"'{anchor.name}' {when}, so it cannot be deactivated on frame {frame}. "
            "Deactivate it after its activation"
        )
    last = begun[-1]
    if not last.is_open and last.release < frame:
        raise IKLockError(
            f"'{anchor.name}' is already deactivated on frame {last.release:g}. Activate it "
            "again, or change that lock's end"
        )
    require_editable(last.lock.rig, [last.lock])
    _set_release(last, anchor, frame, journal)
    _close(last.lock)
    update(anchor, journal)


def _close(lock: Lock) -> None:
    """From now on, the activation ends where its strip does."""
    if lock.empty and lock.empty.get(OPEN_TAG):
        lock.empty[OPEN_TAG] = False


def _blends(anchor: Object, rig: Object) -> list[float]:
    """Blend in and blend out, in frames."""
    rate = scenes.frames_per_second(scenes.scene_of(rig))
    return [max(0.0, anchor.get(name, 0.0)) * rate for name in ("blend_in_time", "blend_out_time")]


def _set_release(
    activation: Activation, anchor: Object, release: float | None, journal: Journal
) -> None:
    """Lay out the strip. With no release, it holds to the scene's end."""
    lock, empty = activation.lock, present(activation.lock.empty)
    scene = scenes.scene_of(lock.rig)
    blend_in, blend_out = _blends(anchor, lock.rig)
    if release is None:
        release, blend_out = (
            max(scenes.frame_range(scene)[1], ceil(activation.start + blend_in) + 1),
            0.0,
        )
    held = release - activation.start
    blend_out = max(blend_out, 1 - held)
    # Released before it is fully in, it turns back from as far as it got.
    reached = min(1.0, held / blend_in) if blend_in else float(held > 0)
    blend_in, end = min(blend_in, held), release + blend_out
    same_times = list(empty.get(TIMES_TAG, ())) == _blends(anchor, lock.rig)
    if same_times and np.allclose(
        (lock.end, lock.strips[-1].strip.blend_out), (end, blend_out), rtol=0, atol=0.01
    ):
        return
    edit.set_timing(lock, journal, end=end, blend_in=blend_in, blend_out=blend_out)
    if edit.weight_of(lock) != reached:
        edit.set_weight(lock, reached, journal)
    empty[TIMES_TAG], empty[SPAN_TAG] = _blends(anchor, lock.rig), (activation.start, end)


def follow_retime(lock: Lock, journal: Journal) -> None:
    """Its end was not dragged, and its blends are to last the anchor's seconds again."""
    if lock.anchor and lock.empty:
        for tag, value in ((SPAN_TAG, (lock.start, lock.end)), (TIMES_TAG, (-1.0, -1.0))):
            before = tuple(lock.empty.get(tag, value))
            journal.on_failure(partial(lock.empty.__setitem__, tag, before))
            lock.empty[tag] = value


def _end_was_dragged(lock: Lock) -> bool:
    start, end = present(lock.empty).get(SPAN_TAG, (lock.start, lock.end))
    return bool(abs(lock.start - start) < 0.01 < abs(lock.end - end))


def _handover(activation: Activation, own: list[Activation], anchor: Object) -> float | None:
    """The frame on which the next activation ends this one. On one rig, the hold must not dip."""
    later = [each for each in own if each.start > activation.start]
    # A duplicated rig has the same activations as its original, and follows its own.
    later.sort(key=lambda each: (each.start, each.lock.rig != activation.lock.rig))
    if not later or later[0].lock.rig != activation.lock.rig:
        return later[0].start if later else None
    return min(later[0].start + _blends(anchor, later[0].lock.rig)[0], later[0].release)


def _in_every_clip(anchor: Object) -> list[Activation]:
    locks = (lock for each in store.stores() for lock in each.all if not lock.record.echo_of)
    own = (_read(lock) for lock in locks if lock.anchor == anchor and lock.strips)
    return sorted(own, key=lambda each: each.start)


def _peers(activation: Activation, own: list[Activation]) -> list[Activation]:
    """Those that can end it: on its rig in the same clip, and on other rigs whatever they play."""
    lock = activation.lock

    def is_peer(other: Lock) -> bool:
        together = other.clip == lock.clip or not (other.is_parked or lock.is_parked)
        return other.rig != lock.rig or together

    return [each for each in own if is_peer(each.lock)]


def update(anchor: Object, journal: Journal) -> None:
    """Bring the strips and the active state into line with the anchor's settings."""
    own = _in_every_clip(anchor)
    for activation in (each for each in own if not each.lock.is_from_library):
        empty = present(activation.lock.empty)
        if activation.is_open and _end_was_dragged(activation.lock):
            _close(activation.lock)
        elif activation.is_open:
            release = _handover(activation, _peers(activation, own), anchor)
            _set_release(activation, anchor, release, journal)
        elif list(empty.get(TIMES_TAG, ())) != _blends(anchor, activation.lock.rig):
            _set_release(activation, anchor, activation.release, journal)
    write_state(anchor, [_read(each.lock) for each in own if not each.lock.is_parked])


def write_state(anchor: Object, own: list[Activation]) -> None:
    """Drive the anchor's `active` by the frame, with steps where activations start and end."""
    spans = [(each.start, each.release) for each in own if not edit.is_muted(each.lock)]
    spans += np.reshape(list(anchor.get(BAKED_TAG, ())), (-1, 2)).tolist()
    frames = np.unique([0.0, *np.ravel(spans)])
    frames = np.r_[frames[0] - 1, frames]
    values = np.array([any(start <= frame < end for start, end in spans) for frame in frames])
    keys = key_tables.new(frames, values, key_tables.CONSTANT)
    curve = next((each for each in drivers_of(anchor) if each.data_path == '["active"]'), None)
    if anchor.library or anchor.get("active") is None or not (curve or spans):
        return
    if curve is None:
        curve = drive(anchor, '["active"]', -1, "frame", {})
    if not np.array_equal(read_keys(curve)["co"], keys["co"]):
        write_keys(curve, keys)


def refresh_states() -> None:
    if anchors := anchor_empties():
        activations = by_anchor()
        for anchor in anchors:
            write_state(anchor, activations.get(anchor, []))


def keep_baked(locks: list[Lock], journal: Journal) -> None:
    """Baked activations still light an anchor's lamp, and still end the activation before them."""
    for anchor in {lock.anchor for lock in locks if lock.anchor}:
        own = _in_every_clip(anchor)
        for baked in (each for each in own if each.lock in locks and each.lock.spans):
            if not anchor.library:
                journal.on_success(partial(_add_baked, anchor, baked.start, baked.release))
        for earlier in (each for each in own if each.lock not in locks):
            following = [each for each in _peers(earlier, own) if each.start > earlier.start]
            if any(each.lock in locks and each.start == following[0].start for each in following):
                journal.on_success(partial(_close, earlier.lock))


def _add_baked(anchor: Object, start: float, release: float) -> None:
    anchor[BAKED_TAG] = [*anchor.get(BAKED_TAG, ()), float(start), float(release)]


def forget_baked(locks: list[Lock]) -> None:
    """These activations are live again."""
    for lock in locks:
        if lock.anchor and not lock.anchor.library:
            spans = np.reshape(list(lock.anchor.get(BAKED_TAG, ())), (-1, 2)).tolist()
            if (own := [lock.start, _read(lock).release]) in spans:
                spans.remove(own)
            Journal().tag(lock.anchor, BAKED_TAG, np.ravel(spans).tolist() or None)
