"""Let exporters see live locks as plain keys, and none of the parts that make them work.

Exporters turn every lock action into a clip of its own, and switch the NLA off while they sample.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from bpy.types import NlaStrip, Object, Scene

from ... import names
from ...bake import length
from ...blender import layers, nla, scenes
from ...blender.curves import Clip, keep_assignment
from ...blender.journal import Journal, temporarily
from ...errors import IKLockError
from ...locks import store
from ...locks.model import Lock
from ...locks.remove import switch_off
from ...locks.sharing import own_clip, replace_by_copy
from .. import upkeep
from ..locks.bake import bake_within
from ..locks.covering import LeftOut
from .hiding import hide_action, hide_lock_parts

_prepared: set[Scene] = set()


def locked_rigs(scene: Scene) -> list[Object]:
    return [each.rig for each in store.stores() if each.rig.name in scene.objects]


def needs_preparing(scene: Scene) -> bool:
    """Not while an export of our own has it prepared."""
    return scene not in _prepared and bool(locked_rigs(scene) or length.kept_actions())


@contextmanager
def locks_as_keys(scene: Scene, *, per_action: bool) -> Iterator[list[str]]:
    """Bake the scene's locks for the length of the block. Yields what the user should know.

    `per_action` is for an export that writes each action alone, not the scene as it plays.
    """
    upkeep.verify()
    warnings: list[str] = []
    rigs = locked_rigs(scene)
    with temporarily() as scratch:
        for rig in rigs:
            scenes.keep_pose(rig, scratch)
            before = {placed.strip for placed in nla.placed_strips(rig)}
            for keys in _batches(rig, per_action):
                _bake(rig, keys, per_action, scratch, warnings)
            added = [x for x in nla.placed_strips(rig) if x.strip not in before]
            # A strip of baked keys is no clip of the user's, and is hidden with the locks.
            for placed in added if per_action else ():
                scratch.tag(placed.action, names.ROLE_TAG, names.LOCK_ROLE)
            if added and per_action:
                warnings.append(
                    f"The locks of '{rig.name}' lie over NLA strips that blend, repeat or "
                    "stretch, so no one action has them. Export the scene's animation instead"
                )
        if rigs:
            hide_lock_parts(rigs, scratch)
        for action in length.kept_actions():
            scratch.tag(action, names.LENGTH_TAG, None)
        for rig in rigs:
            _keep_what_plays(rig, scratch)
        _prepared.add(scene)
        scratch.on_failure(_prepared.clear)
        yield warnings


def _keep_what_plays(rig: Object, scratch: Journal) -> None:
    """An exporter that fails leaves the rig on the action that it had got to."""
    data = rig.animation_data
    if data and not data.use_tweak_mode:
        keep_assignment(data, scratch)
        scratch.set(data, "use_nla", data.use_nla)
        for track in data.nla_tracks:
            scratch.set(track, "mute", track.mute)


def _batches(rig: Object, per_action: bool) -> list[set[str]]:
    """The keys of the locks, clip by clip, so that one clip's refusal does not cost the others."""
    batches: dict[Clip | None, set[str]] = {}
    for lock in sorted(store.Store(rig).all, key=lambda lock: not lock.is_parked):
        if per_action or not lock.is_parked:
            batches.setdefault(lock.clip if lock.is_parked else None, set()).add(lock.key)
    return list(batches.values())


def _bake(
    rig: Object, keys: set[str], per_action: bool, scratch: Journal, warnings: list[str]
) -> None:
    def locks() -> list[Lock]:
        return [lock for lock in store.Store(rig).all if lock.key in keys]

    try:
        with temporarily() as attempt:
            owners = [lock.clip for lock in locks() if lock.clip]
            if not locks()[0].is_parked:
                owners += [layer.clip for layer in layers.playing(rig)[-1:]]
            for clip in dict.fromkeys(owners):
                _make_writable(rig, clip, attempt, warnings if per_action else [])
            with _strips_lengthened(rig, locks() if per_action else [], attempt):
                notes = bake_within(rig, locks(), attempt, for_export=True, per_action=per_action)
            warnings += [note for note in notes if per_action and isinstance(note, LeftOut)]
            scratch.adopt(attempt)
    except IKLockError as error:
        warnings.append(f"Locks of '{rig.name}' are not in the export. {error}")
        switch_off(rig, locks(), scratch)


@contextmanager
def _strips_lengthened(rig: Object, locks: list[Lock], scratch: Journal) -> Iterator[None]:
    """A strip that holds its ends plays on under the locks, so that its action takes their keys."""
    frames = [frame for lock in locks for span in lock.spans for frame in span]
    lengthened = []
    for layer in layers.playing(rig) if frames else ():
        if layer.placed and (delay := layer.delay) is not None:
            strip = layer.placed.strip
            is_whole = (strip.action_frame_start, strip.action_frame_end) == layer.clip.span
            rests = layer.clip.span == layer.clip.action.curve_frame_range[:] and all(
                not x.modifiers and x.extrapolation == "CONSTANT" for x in layer.clip.curves
            )
            if is_whole and rests and layer.span == (-inf, inf):
                nla.keep_timing(strip, scratch)
                start, end = layer.clip.span
                _play(strip, min(start, min(frames) - delay - 1), max(end, max(frames) - delay + 1))
                lengthened.append(layer.placed)
    yield
    for placed in lengthened:
        _play(placed.strip, *placed.clip.span)


def _play(strip: NlaStrip, start: float, end: float) -> None:
    """These frames of its action, as late as it plays them now."""
    delay = strip.frame_start - strip.action_frame_start
    times = {"action_frame_start": start, "action_frame_end": end}
    times |= {"frame_start_raw": start + delay, "frame_end_raw": end + delay}
    nla.apply_settings(strip, nla.settings_of(strip) | times)


def _make_writable(rig: Object, clip: Clip, scratch: Journal, warnings: list[str]) -> None:
    if clip.action.library or clip.action.override_library:
        linked, clip = clip, replace_by_copy(rig, clip, scratch)
        hide_action(linked.action, scratch)
    for curve in (own_clip(rig, clip, scratch, warnings) or clip).curves:
        for protected in (each for each in (curve, curve.group) if each and each.lock):
            scratch.set(protected, "lock", False)
