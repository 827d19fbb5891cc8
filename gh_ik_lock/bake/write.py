"""Put new channel values into the rig's action or, where it cannot hold them, into a strip."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from bpy.types import FCurve, Object

from ..blender import nla, scenes
from ..blender.bones import bone_or_object
from ..blender.curves import Clip, clips_for, evaluate, keep_keys, moves, repeats_after, write_keys
from ..blender.dependencies import drivers_of
from ..blender.journal import Journal
from ..blender.layers import Layer
from ..blender.paths import bone_path
from ..blender.stepping import new_poses
from ..blender.typed import present
from ..errors import IKLockError
from ..motion import keys as key_tables
from ..motion import ranges
from ..motion.arrays import ChannelValues, Frames, Keys, Mask, PerFrame
from ..motion.channels import DEFAULTS, Rewinding
from . import length, repeats
from .convert import Change
from .destination import Destination, require_local, require_writable, writable_clip
from .splice import Stretch, splice
from .strips import Channel, beneath_active, hold_static_values, write_strips
from .written import Keyed, Written

LEFT_OVER = "Key it there too, or it keeps its last value when you switch actions"


def write(
    rig: Object,
    frames: Frames,
    changes: Sequence[Change],
    journal: Journal,
    *,
    whole: bool = False,
    into: Layer | None = None,
) -> Written:
    destination = Destination.of(rig, into)
    driven = {(curve.data_path, curve.array_index) for curve in drivers_of(rig) if not curve.mute}
    for_action: list[tuple[Change, list[int]]] = []
    for_strip: list[Channel] = []
    for change in changes:
        path = bone_path(change.bone, change.name)
        # A channel whose curve is taken away again keeps the last value that it was given.
        bone = bone_or_object(rig, change.bone)
        journal.on_failure(partial(setattr, bone, change.name, tuple(getattr(bone, change.name))))
        if any((path, index) in driven for index in change.indices):
            raise IKLockError(
                f"A driver sets the {change.name} of '{bone.name}', so keys would do nothing. "
                "Remove the driver, or work on the control that feeds it"
            )
        indices = [i for i in change.indices if destination.belongs_in_action(path, i, frames)]
        for_action += [(change, indices)] if indices else []
        if destination.turns_on_top(path):
            change = beneath_active(rig, change)
        for_strip += [(change, index) for index in change.indices if index not in indices]

    # Stepped animation stays stepped.
    bones = {change.bone for change in changes if change.bone}
    is_new = new_poses(rig, bones, frames) if bones else None
    written = Written(rig, verbatim=destination.replaces and not for_strip)
    if for_action:
        clip = into.clip if into else writable_clip(rig, journal)
        require_local(clip)
        written.new_clip = None if destination.active else clip
        writer = _ActionWriter(rig, clip, destination, frames, is_new, journal)
        with length.kept(clip, journal, written):
            for change, indices in for_action:
                written.keyed += writer.write(change, indices, whole=whole)
        written.notes += [*writer.notes(), *_left_over_elsewhere(rig, clip, writer.added)]
        written.verbatim &= not writer.met_modifiers
    if for_strip:
        hold_static_values(for_strip, destination, journal, written)
        write_strips(
            frames, for_strip, journal, written, whole=whole, is_stepped=is_new is not None
        )
    journal.log.append(written)
    return written


def _left_over_elsewhere(rig: Object, clip: Clip, added: list[tuple[str, str, int]]) -> list[str]:
    """Blender leaves a channel at its last value when the next action has no curve for it."""
    candidates = clips_for(rig) if added and rig.pose else []
    others = [other for other in candidates if other.action != clip.action]
    is_in_strip = any(x.clip == clip and not x.strip.mute for x in nla.placed_strips(rig))
    for bone, name, index in added:
        lacking = [x.action.name for x in others if not x.find(bone_path(bone, name), index)]
        if lacking:
            more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
            also = ", and shows through them while its NLA track is unmuted" if is_in_strip else ""
            return [
                f"'{clip.action.name}' now keys the {name.partition('_')[0]} of "
                f"'{bone or rig.name}', unlike '{lacking[0]}'{more}. {LEFT_OVER}{also}"
            ]
    return []


class _ActionWriter:
    def __init__(
        self,
        rig: Object,
        clip: Clip,
        destination: Destination,
        frames: Frames,
        is_new: Mask | None,
        journal: Journal,
    ) -> None:
        self.clip, self.destination, self.journal = clip, destination, journal
        self.delay = delay = destination.delay or 0
        self.frames = frames - delay
        self.is_stepped, self.span = is_new is not None, clip.span
        self.is_cyclic = any(x.type == "CYCLES" for curve in clip.curves for x in curve.modifiers)
        self.cycle = clip.cycle if self.is_cyclic else None
        #: The frames that need no key where the value does not change: held poses, or those
        #: beyond the clip's ends.
        self.spare = self.frames[~is_new if is_new is not None else _beyond(clip, self.frames)]
        #: (bone, property, index) of the curves that the clip did not have.
        self.added: list[tuple[str, str, int]] = []
        self.unrolled = self.met_modifiers = False
        first, last = scenes.frame_range(scenes.scene_of(rig))
        self.window = repeats.window(min(first, frames[0]) - delay, max(last, frames[-1]) - delay)

    def notes(self) -> list[str]:
        first, last = self.window
        note = (
            f"The cycle was written out as keys on frames {first}–{last}, so one repeat can differ"
        )
        return [note] if self.unrolled else []

    def write(self, change: Change, indices: list[int], *, whole: bool) -> Iterator[Keyed]:
        curves = {index: self._curve(change, index) for index in indices}
        values = (
            change.values if self.destination.replaces else self._layered_values(change, curves)
        )
        frames = change.frames - self.delay
        runs = ranges.consecutive_runs(frames)
        is_cyclic = any(each.type == "CYCLES" for c in curves.values() for each in c.modifiers)
        last = change.rewindings[-1]
        is_rewound = self.destination.replaces and (last.offset.any() or (last.factor != 1).any())
        for index, curve in curves.items():
            old = keep_keys(curve, self.journal)
            is_new = (change.bone, change.name, index) in self.added
            cycles = (x for x in curve.modifiers[:1] if x.type == "CYCLES")
            modes = tuple(getattr(x, setting) for x in cycles for setting in repeats.SETTINGS)
            yield Keyed(self.clip, curve, change, index, self.delay, old, is_new, modes)
            if whole:
                self._replace_all(curve, old, values[:, index], change.unit)
                continue
            # Under another layer, negated or shifted values would be another rotation.
            rewindings = change.rewindings
            if not self.destination.replaces:
                rewindings = (Rewinding.none(4),) * len(runs)
            stretches = [
                Stretch(frames[run], values[run, index], by.factor[index], by.offset[index])
                for run, by in zip(runs, rewindings, strict=True)
            ]
            if is_cyclic and is_rewound:
                stretches.append(self._wound_back(curve, stretches[-1]))
            self.unrolled |= splice(
                curve,
                old,
                stretches,
                self.window,
                self.journal,
                self.spare,
                is_stepped=self.is_stepped,
                unit=change.unit,
            )

    def _wound_back(self, curve: FCurve, last: Stretch) -> Stretch:
        """A jump back to the old numbers, between two frames, so that the long cycle closes."""
        frames = self.window[1] - 0.9 + np.array([0, key_tables.jump_at(self.window[1])])
        before, after = evaluate(curve, frames)
        return Stretch(frames, np.array([before * last.factor + last.offset, after]))

    def _curve(self, change: Change, index: int) -> FCurve:
        path = bone_path(change.bone, change.name)
        curve = self.clip.find(path, index)
        if curve is None:
            curve = self.clip.ensure(path, index, change.bone, self.journal)
            self.added.append((change.bone, change.name, index))
        else:
            require_writable(curve, change.bone)
            self.met_modifiers |= bool(curve.modifiers)
        if not curve.keyframe_points:
            # One key holds the value that the channel had without a curve.
            still = change.source[0] if self.destination.replaces else DEFAULTS[change.name]
            start, value = change.frames[:1] - self.delay, np.array([still[index]])
            write_keys(curve, key_tables.new(start, value, key_tables.BEZIER), settle_handles=False)
            self.journal.on_failure(curve.keyframe_points.clear)
        return curve

    def _layered_values(self, change: Change, curves: dict[int, FCurve]) -> ChannelValues:
        keyed = np.zeros_like(change.values) + DEFAULTS[change.name]
        for index, curve in curves.items():
            keyed[:, index] = evaluate(curve, change.frames - self.delay)
        return self.destination.key_values(change.name, keyed, change.source, change.unwound())

    def _replace_all(self, curve: FCurve, old: Keys, values: PerFrame, unit: float) -> None:
        frames = self.frames
        for modifier in curve.modifiers:
            if modifier.type != "CYCLES":
                self.journal.set(modifier, "mute", True)
        is_lap = bool(self.cycle and np.ptp(self.cycle) < np.ptp(frames) + 1)
        if is_lap and not (curve.modifiers or moves(curve)):
            # A channel that stood still on every lap now moves on every lap.
            cycles = present(curve.modifiers.new("CYCLES"))
            self.journal.on_failure(partial(curve.modifiers.remove, cycles))
        if not (self.clip.action.use_frame_range or self.is_cyclic):
            # A clip that ends between two frames holds its last pose on the second.
            frames = np.r_[
                max(frames[0], self.span[0]), frames[1:-1], min(frames[-1], self.span[1])
            ]
            frames = frames if (np.diff(frames) > 0).all() else self.frames
        is_smooth = len(old) > 1 and (old["interpolation"][:-1] != key_tables.LINEAR).any()
        between = key_tables.BEZIER if is_smooth else key_tables.LINEAR
        keys = key_tables.new(frames, values, key_tables.CONSTANT if self.is_stepped else between)
        # The last key marks the clip's end.
        keys = key_tables.without_repeats(keys, self.spare[self.spare < self.frames[-1]], unit)
        # Keys outside a manual frame range are the user's still, unless they only repeat these.
        if is_lap and (repeats_after(curve, np.ptp(frames)) or not moves(curve)):
            old = old[:0]
        times = key_tables.times(old)
        earlier, later = old[times < frames[0] - 0.5], old[times > frames[-1] + 0.5]
        write_keys(curve, key_tables.joined(earlier, keys, later))


def _beyond(clip: Clip, frames: Frames) -> Mask:
    start, end = clip.span
    return (frames < start - 1) | (frames > end + 1)
