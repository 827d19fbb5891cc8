"""The user's animation as a stack of layers: the NLA strips that play, then the active action."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from bpy.types import AnimData, Key, NlaStrip, Object

from ..motion.arrays import Frames
from ..motion.channels import DEFAULTS
from . import nla, scenes
from .bones import pose_bones
from .curves import Clip, animation_data, clips_for, is_playing
from .journal import Journal, temporarily
from .paths import bone_path, split_bone
from .typed import read_all

#: (bone, property, index); the bone is empty for the object's own.
Channel = tuple[str, str, int]

#: With these settings the active action plays as it does without any NLA.
NEUTRAL = {"action_blend_type": "REPLACE", "action_extrapolation": "HOLD", "action_influence": 1.0}


@dataclass(frozen=True)
class Layer:
    clip: Clip
    #: None for the active action.
    placed: nla.Placed | None
    #: Whether its curves take the place of those beneath, rather than blend with them.
    replaces: bool
    #: The frames on which it has an effect, held poses included.
    span: tuple[float, float]

    @cached_property
    def _channels(self) -> set[Channel]:
        return transform_channels(self.clip)

    def channels(self, bones: Collection[str]) -> set[Channel]:
        return {channel for channel in self._channels if channel[0] in bones}

    def hides(self, others: list["Layer"], bones: Collection[str]) -> bool:
        """Whether nothing shows of what the others do to these bones."""
        beneath = {channel for other in others for channel in other.channels(bones)}
        return self.replaces and (not beneath or beneath <= self.channels(bones))

    def action_time(self, frames: Frames) -> Frames:
        """The frames of its action that it plays on these frames of the scene."""
        if self.placed is None:
            return frames
        strip = self.placed.strip
        length = max(strip.action_frame_end - strip.action_frame_start, 1e-6)
        within = np.clip(frames, strip.frame_start, strip.frame_end)
        played = (within - strip.frame_start) / strip.scale
        played = np.where(played > length, played % length, played)
        return np.asarray(
            strip.action_frame_start + (length - played if strip.use_reverse else played)
        )

    @property
    def delay(self) -> float | None:
        """How many frames late it plays its action; None unless it plays it once and as it is."""
        if self.placed is None:
            return 0.0
        strip = self.placed.strip
        retimed = strip.use_reverse or strip.use_animated_time or self.placed.metas
        faded = strip.blend_in or strip.blend_out
        if retimed or faded or not np.allclose((strip.scale, strip.repeat), 1):
            return None
        return strip.frame_start - strip.action_frame_start


def transform_channels(clip: Clip) -> set[Channel]:
    parts = ((*split_bone(c.data_path), c.array_index) for c in clip.curves if is_playing(c))
    return {part for part in parts if part[1].removeprefix("delta_") in DEFAULTS}


def playing(owner: Object | Key) -> list[Layer]:
    """Lowest first, without the strips that make locks work."""
    data, found = owner.animation_data, []
    tracks = nla.tracks(owner) if data and data.use_nla else []
    solo = [track for track in tracks if track.is_solo]
    for track in solo or (track for track in tracks if not track.mute):
        own = [each for each in nla.strips_on(track) if not (each.serves_locks or each.strip.mute)]
        for number, placed in enumerate(own):
            strip = placed.strip
            first = -inf if strip.extrapolation == "HOLD" and not number else strip.frame_start
            held = own[number + 1].strip.frame_start if number + 1 < len(own) else inf
            has_faded = strip.blend_out and not strip.use_animated_influence
            last = strip.frame_end if strip.extrapolation == "NOTHING" or has_faded else held
            whole = not strip.use_animated_influence or (strip.influence == 1 and _is_flat(strip))
            found.append(
                Layer(placed.clip, placed, strip.blend_type == "REPLACE" and whole, (first, last))
            )
    if data and (clip := Clip.played_by(data)) and not solo:
        found.append(_active(data, clip, blended=nla.is_awake(owner)))
    return found


def _is_flat(strip: NlaStrip) -> bool:
    return all(len(curve.keyframe_points) < 2 for curve in strip.fcurves)


def _active(data: AnimData, clip: Clip, *, blended: bool) -> Layer:
    span = -inf, inf
    if blended and data.action_extrapolation != "HOLD":
        span = clip.span[0], clip.span[1] if data.action_extrapolation == "NOTHING" else inf
    replaces = data.action_blend_type == "REPLACE" and data.action_influence == 1
    return Layer(clip, None, replaces or not blended, span)


def only_action_moves(owner: Object, bones: Collection[str]) -> bool:
    """Whether these bones take their values straight from the active action, if from anything."""
    if owner.animation_data is None:
        return True
    if owner.animation_data.use_tweak_mode or any(track.is_solo for track in nla.tracks(owner)):
        return False
    stack = playing(owner)
    if stack and stack[-1].placed is None:
        return stack[-1].span == (-inf, inf) and stack[-1].hides(stack[:-1], bones)
    return not any(layer.channels(bones) for layer in stack)


def play_alone(owner: Object, clip: Clip, journal: Journal) -> None:
    """Have one clip play by itself, with nothing left over from what played before."""
    scenes.keep_pose(owner, journal)
    if owner.pose:
        rest_what_others_key(owner, clip)
    data = animation_data(owner, journal)
    for placed in nla.placed_strips(owner):
        if not (placed.muted or placed.serves_locks):
            journal.set(placed.track, "mute", True)
    for setting, value in NEUTRAL.items():
        journal.set(data, setting, value)
    clip.assign_to(data, journal)


def rest_what_others_key(rig: Object, clip: Clip) -> None:
    """A channel without a curve keeps the last value that any clip gave it."""
    bones, posed = pose_bones(rig).keys(), set()
    for name, rest in DEFAULTS.items():
        differing = np.argwhere(read_all(pose_bones(rig), name, len(rest)) != rest).tolist()
        posed |= {(bones[row], name, index) for row, index in differing}
    posed -= transform_channels(clip)
    others = [*(layer.clip for layer in playing(rig)), *clips_for(rig)] if posed else []
    for bone, name, index in posed:
        if any(other.find(bone_path(bone, name), index) for other in others):
            getattr(pose_bones(rig)[bone], name)[index] = DEFAULTS[name][index]


@contextmanager
def playing_alone(owner: Object, clip: Clip) -> Iterator[Journal]:
    with temporarily() as alone:
        play_alone(owner, clip, alone)
        yield alone
