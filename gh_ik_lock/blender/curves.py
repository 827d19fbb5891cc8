"""Actions, slots and F-curves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor

import bpy
import numpy as np
from bpy.types import (
    Action,
    ActionConstraint,
    AnimData,
    FCurve,
    FCurveKeyframePoints,
    FModifierCycles,
    Key,
    Object,
)

from .. import names
from ..motion import keys as key_tables
from ..motion.arrays import Array, Frames, Keys, PerFrame
from ..motion.channels import WIDTHS
from . import tags, versions
from .bones import pose_bones
from .journal import Journal
from .paths import evaluate_again, split_bone
from .typed import Player, Slot, present, read_all

#: What `keyframe_points.add` gives a key, whatever the preferences.
AS_ADDED = {
    "interpolation": key_tables.BEZIER,
    "handle_left_type": key_tables.AUTO_CLAMPED,
    "handle_right_type": key_tables.AUTO_CLAMPED,
    "easing": 0,
    "type": 0,
}
#: Frames that are nearer than this are the same.
SAME_TIME = 0.01


@dataclass(frozen=True)
class Clip:
    """The curves that one object plays: an action, and its slot where Blender has slots."""

    action: Action
    slot: Slot = None

    @classmethod
    def new(cls, name: str, owner_name: str) -> "Clip":
        action = bpy.data.actions.new(name)
        return cls(action, versions.new_slot(action, owner_name))

    @classmethod
    def played_by(cls, player: Player | ActionConstraint | None) -> "Clip | None":
        """The clip of animation data or of an NLA strip."""
        if player is None or player.action is None:
            return None
        return cls(player.action, versions.slot_of(player))

    @property
    def curves(self) -> list[FCurve]:
        bag = versions.channel_bag(self.action, self.slot)
        return [] if bag is None else list(bag.fcurves)

    @property
    def span(self) -> tuple[float, float]:
        return self.action.frame_range[0], self.action.frame_range[1]

    @property
    def cycle(self) -> tuple[float, float] | None:
        """One lap, if Cycles modifiers repeat its motion. Some curves may be early or late."""
        curves = self.curves
        moving = list(filter(moves, curves)) if any(x.modifiers for x in curves) else []
        periods = list(map(period_of, moving))
        if not (longest := max(periods, default=0.0)):
            return None
        whole = (x for x, own in zip(moving, periods, strict=True) if own > longest - SAME_TIME)
        start = Counter(sorted(x.range()[0] for x in whole)).most_common(1)[0][0]
        others = (x.range() for x in moving if not repeats_after(x, longest))
        fits = all(start - SAME_TIME < x[0] and x[1] < start + longest + SAME_TIME for x in others)
        return (start, start + longest) if fits else None

    @property
    def extent(self) -> tuple[float, float]:
        """Its own start and end: those of its manual range, else of its cycle, else of its keys."""
        return self.span if self.action.use_frame_range else self.cycle or self.span

    @property
    def frames(self) -> tuple[int, int]:
        """The whole frames that cover it. Times in seconds come back a little off their frames."""
        start, end = self.extent
        return floor(round(start, 2)), ceil(round(end, 2))

    def is_named_for(self, owner: Object) -> bool:
        return bool(self.slot and self.slot.name_display == owner.name)

    def fix_span(self, start: float, end: float, journal: Journal) -> None:
        settings = {"frame_start": start, "frame_end": end, "use_frame_range": True}
        for setting, value in settings.items():
            journal.set(self.action, setting, value)

    def find(self, path: str, index: int = 0) -> FCurve | None:
        bag = versions.channel_bag(self.action, self.slot)
        return None if bag is None else bag.fcurves.find(path, index=index)

    def add(self, path: str, index: int = 0, group: str = "") -> FCurve:
        bag = present(versions.channel_bag(self.action, self.slot, create=True))
        curve = bag.fcurves.new(path, index=index)
        if group:
            curve.group = bag.groups.get(group) or bag.groups.new(group)
        return curve

    def remove(self, curve: FCurve) -> None:
        bag = present(versions.channel_bag(self.action, self.slot))
        group = curve.group.name if curve.group else ""
        bag.fcurves.remove(curve)
        if group in bag.groups and not bag.groups[group].channels:
            bag.groups.remove(bag.groups[group])
        self.action.update_tag()

    def discard(self, path: str, index: int) -> None:
        if curve := self.find(path, index):
            self.remove(curve)

    def ensure(self, path: str, index: int, group: str, journal: Journal) -> FCurve:
        """The curve, which is added if there is none."""
        if curve := self.find(path, index):
            return curve
        journal.on_failure(lambda: self.discard(path, index))
        return self.add(path, index, group)

    def set_keys(self, path: str, index: int, keys: Keys, group: str = "") -> None:
        """Replace a curve's keys, adding the curve where there is none."""
        write_keys(self.find(path, index) or self.add(path, index, group), keys)

    def hold(self, path: str, value: float, frames: Sequence[float], index: int = 0) -> None:
        self.set_keys(path, index, key_tables.new(np.array(frames), np.full(len(frames), value)))

    def copy(self) -> "Clip":
        """The keys alone, without the action's locks."""
        action = present(self.action.copy())
        action.use_fake_user = False
        action.pop(names.LOCKS_TAG, None)
        return Clip(action, versions.same_slot_in(action, self.slot))

    def delete(self) -> None:
        bpy.data.actions.remove(self.action)

    def assign_to(self, player: Player | None, journal: Journal | None = None) -> None:
        player = present(player)
        if journal:
            keep_assignment(player, journal)
        _assign(player, self.action, self.slot)


def clips_in(action: Action) -> list[Clip]:
    return [Clip(action, slot) for slot in versions.slots_of(action)]


def clips_for(rig: Object) -> list[Clip]:
    """Of each of the user's actions, the part that moves this rig's bones, if any does."""
    playing, bones = Clip.played_by(rig.animation_data), pose_bones(rig)

    def fits(clip: Clip) -> bool:
        paths = (split_bone(curve.data_path) for curve in clip.curves)
        return clip == playing or any(rest in WIDTHS and bone in bones for bone, rest in paths)

    found = []
    for action in bpy.data.actions:
        if not tags.serves_locks(action):
            clips = sorted(clips_in(action), key=lambda x: (x != playing, not x.is_named_for(rig)))
            found += [clip for clip in clips if fits(clip)][:1]
    return found


def keep_assignment(player: Player, journal: Journal) -> None:
    before = player.action, versions.slot_of(player)
    journal.on_failure(lambda: _assign(player, *before))


def _assign(player: Player, action: Action | None, slot: Slot) -> None:
    player.action = action
    versions.assign_slot(player, slot)


def animation_data(owner: Object | Key, journal: Journal) -> AnimData:
    if owner.animation_data is None:
        owner.animation_data_create()
        journal.on_failure(owner.animation_data_clear)
    return present(owner.animation_data)


def read_keys(curve: FCurve) -> Keys:
    points = curve.keyframe_points
    keys = np.zeros(len(points), key_tables.KEY)
    for field in key_tables.FIELDS:
        column = keys[field]
        values = np.empty(column.shape, column.dtype)
        points.foreach_get(field, values.ravel())
        column[:] = values
    return keys


def key_points(curve: FCurve) -> Array:
    """The frame and the value of each key, a row each."""
    return read_all(curve.keyframe_points, "co", 2)


def write_keys(curve: FCurve, keys: Keys, *, settle_handles: bool = True) -> None:
    points, block = curve.keyframe_points, present(curve.id_data)
    points.clear()
    points.add(len(keys))
    is_override = bool(block.override_library)
    for field in key_tables.FIELDS:
        values = keys[field].flatten()
        # Blender sets these one key at a time, so they are spared where a new key is right.
        if field not in AS_ADDED or np.count_nonzero(values != AS_ADDED[field]):
            if is_override:
                _set_one_by_one(points, field, keys[field])
            else:
                points.foreach_set(field, values)
    if settle_handles:
        curve.update()
    evaluate_again(block)


def _set_one_by_one(points: FCurveKeyframePoints, field: str, values: Array) -> None:
    """On a library override, as in its strips, Blender ignores `foreach_set` without a word."""
    for point, value in zip(points, values.tolist(), strict=True):
        items = getattr(point.bl_rna.properties[field], "enum_items", ())
        setattr(point, field, next((x.identifier for x in items if x.value == value), value))


def evaluate(curve: FCurve, frames: Frames) -> PerFrame:
    # Capture has a key on every frame, and reading those is far quicker.
    if len(curve.keyframe_points) == len(frames) > 1000 and not (curve.modifiers or curve.driver):
        points = key_points(curve)
        if np.array_equal(points[:, 0], frames):
            return np.array(points[:, 1], float)
    return np.fromiter(map(curve.evaluate, frames.tolist()), float, len(frames))


def is_playing(curve: FCurve) -> bool:
    muted = curve.mute or (curve.group and curve.group.mute)
    return not (muted or curve.is_empty)


def moves(curve: FCurve) -> bool:
    """Whether it plays, and has more than one value."""
    values = key_points(curve)[:, 1] if is_playing(curve) else np.zeros(1)
    return not len(values) or bool(np.ptp(values) > 1e-6)


def period_of(curve: FCurve) -> float:
    """In frames; 0 unless a Cycles modifier repeats it without end."""
    cycles = curve.modifiers[0] if curve.modifiers else None
    if not isinstance(cycles, FModifierCycles) or cycles.mute or cycles.use_restricted_range:
        return 0.0
    is_endless = cycles.mode_after in ("REPEAT", "REPEAT_OFFSET") and not cycles.cycles_after
    return (curve.range()[1] - curve.range()[0]) * is_endless


def repeats_after(curve: FCurve, frames: float) -> bool:
    """Whether these frames are a whole number of its laps."""
    period = period_of(curve)
    return bool(period) and abs(frames - period * round(frames / period)) < SAME_TIME


def keep_keys(curve: FCurve, journal: Journal) -> Keys:
    """The curve's keys as they are now, which a rollback puts back."""
    before = read_keys(curve)
    journal.on_failure(lambda: write_keys(curve, before, settle_handles=False))
    return before
