"""NLA tracks and strips."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal, TypeAlias, cast

import numpy as np
from bpy.types import Action, FCurve, Key, NlaStrip, NlaTrack, Object

from .. import names
from ..errors import IKLockError
from ..motion.arrays import Frames, Keys, PerFrame
from . import tags, versions
from .curves import Clip, animation_data, evaluate, keep_keys, read_keys, write_keys
from .journal import Journal
from .typed import present, read_all

Extrapolation: TypeAlias = Literal["NOTHING", "HOLD", "HOLD_FORWARD"]

#: In the order in which they must be set.
TIMING = (
    *("action_frame_end", "action_frame_start", "scale", "repeat"),
    *("frame_start_raw", "frame_end_raw", "blend_in", "blend_out"),
)


@dataclass(frozen=True)
class Placed:
    """A strip that plays an action, with its track and the meta strips around it."""

    strip: NlaStrip
    track: NlaTrack
    metas: tuple[NlaStrip, ...] = ()

    @property
    def action(self) -> Action:
        return present(self.strip.action)

    @property
    def clip(self) -> Clip:
        return Clip(self.action, versions.slot_of(self.strip))

    @property
    def muted(self) -> bool:
        return self.track.mute or self.strip.mute or any(meta.mute for meta in self.metas)

    @property
    def serves_locks(self) -> bool:
        return tags.serves_locks(self.action)


def placed_strips(owner: Object | Key) -> Iterator[Placed]:
    """Every strip with an action, from the lowest track up."""
    for track in tracks(owner):
        yield from strips_on(track)


def strips_on(track: NlaTrack) -> Iterator[Placed]:
    return _walk(track.strips, track, ())


def _walk(
    strips: Iterable[NlaStrip], track: NlaTrack, metas: tuple[NlaStrip, ...]
) -> Iterator[Placed]:
    for strip in strips:
        if strip.type == "META":
            yield from _walk(strip.strips, track, (*metas, strip))
        elif strip.action is not None:
            yield Placed(strip, track, metas)


def tracks(owner: Object | Key) -> list[NlaTrack]:
    return list(owner.animation_data.nla_tracks) if owner.animation_data else []


def is_awake(owner: Object | Key) -> bool:
    """Whether the NLA blends. Until it does, the active action's blend settings do nothing."""
    data = owner.animation_data
    return bool(data and data.use_nla and any(t.strips and not t.mute for t in data.nla_tracks))


def require_not_tweaking(owner: Object | Key) -> None:
    if owner.animation_data and owner.animation_data.use_tweak_mode:
        raise IKLockError(
            f"'{owner.name}' is in NLA tweak mode. Leave it with Tab in the NLA editor"
        )


def require_playing(owner: Object) -> None:
    """Refuse where a new strip would not be played."""
    require_not_tweaking(owner)
    if owner.animation_data and not owner.animation_data.use_nla:
        raise IKLockError(
            f"The NLA of '{owner.name}' is switched off. Switch it on in the NLA editor"
        )
    for track in tracks(owner):
        if track.is_solo:
            raise IKLockError(
                f"NLA track '{track.name}' is solo, which silences the others. Clear its star"
            )


def add_track(
    owner: Object, name: str, journal: Journal, above: NlaTrack | None = None
) -> NlaTrack:
    """A new track, by default on top. The user's active and selected tracks stay so."""
    stack = animation_data(owner, journal).nla_tracks
    active, selected = stack.active, np.flatnonzero(read_all(stack, "select", kind=bool))
    reselected = [stack[at] for at in selected.tolist()]
    name = names.unique(name, "", cast("Container[str]", stack))
    track = stack.new(prev=above)
    journal.on_failure(lambda: stack.remove(track))
    track.name, track.select = name, False
    if active:
        stack.active = active
    for each in reselected:
        each.select = True
    return track


def add_strip(
    track: NlaTrack,
    name: str,
    clip: Clip,
    start: float,
    end: float,
    extrapolation: Extrapolation = "NOTHING",
) -> NlaStrip:
    """A strip that plays the action's frames start to end, on those same frames."""
    action = clip.action
    # A new strip is as long as its action, and might not fit between its neighbours.
    action.use_frame_range, action.frame_range = True, (start, start + 1)
    ends = [ceil(x.frame_end) for x in track.strips[-1:] if x.frame_end <= start]
    strip = track.strips.new(name, max([int(start), *ends]), action)
    action.use_frame_range = False
    versions.assign_slot(strip, clip.slot)
    strip.name, strip.select = name, False
    strip.blend_type, strip.extrapolation = "REPLACE", extrapolation
    strip.use_sync_length = strip.use_auto_blend = False
    set_range(strip, start, end)
    return strip


def set_range(strip: NlaStrip, start: float, end: float) -> None:
    strip.scale = strip.repeat = 1.0
    # Each end is clamped by the other, so the first is set on both sides of the second.
    strip.action_frame_start = min(start, strip.action_frame_start)
    strip.action_frame_end, strip.action_frame_start = end, start
    strip.frame_start_raw, strip.frame_end_raw = start, end


def set_blends(strip: NlaStrip, blend_in: float, blend_out: float) -> None:
    strip.use_auto_blend = False
    strip.blend_out = 0.0
    strip.blend_in, strip.blend_out = blend_in, blend_out


def keep_timing(strip: NlaStrip, journal: Journal) -> None:
    """On a rollback, put the strip back where it is now."""
    before = settings_of(strip)
    journal.on_failure(lambda: apply_settings(strip, before))


def settings_of(strip: NlaStrip) -> dict[str, float]:
    return {setting: getattr(strip, setting) for setting in TIMING}


def apply_settings(strip: NlaStrip, settings: dict[str, float]) -> None:
    strip.action_frame_start = min(settings["action_frame_start"], strip.action_frame_start)
    strip.blend_out = 0.0
    for setting, value in settings.items():
        setattr(strip, setting, value)


def copy_strip(old: NlaStrip, track: NlaTrack, name: str, clip: Clip) -> NlaStrip:
    strip = add_strip(track, name, clip, old.frame_start, old.frame_end, old.extrapolation)
    apply_settings(strip, settings_of(old))
    strip.mute = old.mute
    key_influence(strip, influence_keys(old), Journal())
    return strip


def move_strips(strips: Sequence[Placed], track: NlaTrack) -> None:
    """Python cannot move a strip to another track, so each is made anew there."""
    for placed in strips:
        name, placed.strip.name = placed.strip.name, "moved"
        copy_strip(placed.strip, track, name, placed.clip)
        if not placed.metas:
            placed.track.strips.remove(placed.strip)


def move_track(owner: Object, track: NlaTrack, above: NlaTrack) -> NlaTrack:
    """Python cannot move a track either. This cannot be rolled back."""
    name, copy = track.name, add_track(owner, track.name, Journal(), above)
    copy.mute, copy.lock = track.mute, track.lock
    move_strips(list(strips_on(track)), copy)
    remove_track(owner, track)
    copy.name = name
    return copy


def is_from_library(owner: Object | Key, track: NlaTrack) -> bool:
    """An override cannot delete the tracks that it inherits."""
    return bool(owner.library or (owner.override_library and track.is_override_data))


def timing(strip: NlaStrip) -> tuple[float, float, float, float]:
    return strip.frame_start, strip.frame_end, strip.blend_in, strip.blend_out


def ramp(
    frames: Frames | float,
    start: float,
    end: float,
    blend_in: float,
    blend_out: float,
    *,
    is_eased: bool = False,
) -> PerFrame:
    """How far a strip with this timing is blended in on each frame."""
    rising = (frames - start) / blend_in if blend_in else 1.0
    falling = (end - frames) / blend_out if blend_out else 1.0
    inside = (start <= frames) & (frames <= end)
    share = np.clip(np.minimum(rising, falling), 0.0, 1.0) * inside
    return np.asarray(share * share * (3 - 2 * share) if is_eased else share)


def _influence_curve(strip: NlaStrip) -> FCurve | None:
    return strip.fcurves.find("influence") if strip.use_animated_influence else None


def influence(strip: NlaStrip, frames: Frames) -> PerFrame:
    """A keyed influence takes the place of the blends."""
    curve = _influence_curve(strip)
    if curve is None:
        return ramp(frames, *timing(strip))
    keyed = ramp(frames, strip.frame_start, strip.frame_end, 0, 0)
    keyed[keyed > 0] = evaluate(curve, frames[keyed > 0]).clip(0, 1)
    return keyed


def influence_keys(strip: NlaStrip) -> Keys | None:
    return read_keys(curve) if (curve := _influence_curve(strip)) else None


def key_influence(strip: NlaStrip, keys: Keys | None, journal: Journal) -> None:
    """With None, the strip's own blends take over again."""
    if strip.use_animated_influence != (keys is not None):
        journal.set(strip, "use_animated_influence", keys is not None)
    if keys is not None:
        curve = present(_influence_curve(strip))
        if not curve.lock:
            # The Dope Sheet lists these keys. It must not be dragging them when they are rewritten.
            journal.set(curve, "lock", True)
        now = read_keys(curve)
        if not all(np.array_equal(now[part], keys[part]) for part in ("co", "interpolation")):
            keep_keys(curve, journal)
            write_keys(curve, keys)


def remove_strips(owner: Object, doomed: Sequence[Placed]) -> None:
    """Remove strips, with the meta strips and tracks that held nothing else."""
    emptied = list(dict.fromkeys(placed.track for placed in doomed))
    strips = {placed.strip for placed in doomed}
    for track in emptied:
        for outer in list(track.strips):
            inside = [placed.strip for placed in _walk([outer], track, ())]
            if inside and strips.issuperset(inside):
                track.strips.remove(outer)
                continue
            # Python cannot take one strip out of a meta strip.
            for strip in strips.intersection(inside):
                strip.action, strip.mute = None, True
        if not track.strips:
            remove_track(owner, track)


def remove_track(owner: Object, track: NlaTrack) -> None:
    present(owner.animation_data).nla_tracks.remove(track)
