"""Keep the keys that a bake has replaced, and put them back."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import ID, Action, FCurve, Object

from ..blender import layers, nla
from ..blender.bones import pose_bones
from ..blender.curves import Clip, keep_keys, read_keys, write_keys
from ..blender.journal import Journal
from ..blender.keepsakes import Keepsake
from ..blender.packing import pack_keys, unpack_keys
from ..blender.paths import bone_path
from ..blender.typed import named
from ..motion import keys as key_tables
from ..motion.arrays import Array, Keys
from . import length, repeats
from .destination import require_local
from .written import Keyed, Written

#: What a keepsake holds as JSON: about a whole bake, or about one curve.
Kept: TypeAlias = dict[str, Any]


def keep(writes: Iterable[Written], keepsake: Keepsake) -> Kept:
    curves: dict[FCurve, Kept] = {}
    kept: Kept = {"tracks": [], "new_clips": [], "ranged": []}
    for written in writes:
        on_new_tracks = {x.clip for track in written.new_tracks for x in nla.strips_on(track)}
        for each in (x for x in written.keyed if x.curve not in curves):
            curves[each.curve] = _keep_curve(written.owner, each, keepsake)
        owner = keepsake.refer(written.owner)
        kept["tracks"] += [(owner, keepsake.keep_clip(x), len(x.curves)) for x in on_new_tracks]
        kept["new_clips"] += [(owner, keepsake.keep_clip(x)) for x in [written.new_clip] if x]
        if clip := written.ranged:
            kept["ranged"].append((keepsake.keep_clip(clip), clip.span, written.length_before))
    return kept | {"curves": list(curves.values())}


def _keep_curve(owner: Object, keyed: Keyed, keepsake: Keepsake) -> Kept:
    return {
        "clip": keepsake.keep_clip(keyed.clip),
        "bone": keepsake.refer(owner, keyed.change.bone),
        "channel": (keyed.change.name, keyed.index),
        "before": pack_keys(keyed.before),
        "after": pack_keys(read_keys(keyed.curve)),
        "is_new": keyed.is_new,
        "cycles": keyed.cycles,
    }


def copies_on_show(kept: Kept, keepsake: Keepsake) -> dict[str, ID]:
    """For each baked action that does not play: a copy that plays in its place, if there is one."""
    by_name = defaultdict(list)
    for each in kept["curves"]:
        by_name[each["clip"][0]].append(each)
    found: dict[str, ID] = {}
    for name, curves in by_name.items():
        owner = keepsake.target(curves[0]["bone"])
        playing = [layer.clip for layer in layers.playing(owner)] if owner else []
        if keepsake.kept(name) not in [clip.action for clip in playing]:
            for clip in playing:
                if any(_Curve(each, keepsake, clip).has_baked_keys() for each in curves):
                    found[name] = clip.action
    return found


def has_lost_its_actions(kept: Kept, keepsake: Keepsake) -> bool:
    curves = kept["curves"]
    return bool(curves) and not any(keepsake.kept_clip(each["clip"]) for each in curves)


@dataclass(frozen=True)
class Edit:
    """A change to the baked keys, which putting the old ones back would undo."""

    clip: Clip
    what: str


class OldKeys:
    def __init__(self, kept: Kept, keepsake: Keepsake) -> None:
        self.kept, self.keepsake = kept, keepsake
        self.tracks = [
            (owner, clip, count)
            for number, name, count in kept["tracks"]
            if (clip := keepsake.kept_clip(name)) and (owner := keepsake.target(number))
        ]
        on_tracks = [name for _, name, _ in kept["tracks"]]
        self.curves: list[_Curve] = []
        self.on_tracks: list[_Curve] = []
        for each in kept["curves"]:
            if clip := keepsake.kept_clip(each["clip"]):
                require_local(clip)
                group = self.on_tracks if each["clip"] in on_tracks else self.curves
                group.append(_Curve(each, keepsake, clip))

    def edits(self) -> list[Edit]:
        found = [Edit(x.clip, x.title) for x in self.curves if x.is_edited()]
        found += [Edit(x.clip, x.title) for x in self.on_tracks if x.is_edited_anywhere()]
        changed = (clip for _, clip, count in self.tracks if len(clip.curves) != count)
        return [*found, *(Edit(clip, "its channels") for clip in changed)]

    def put_back(self, journal: Journal) -> None:
        for curve in self.curves:
            curve.put_back(journal)
        for name, span, *before in reversed(self.kept["ranged"]):
            if clip := self.keepsake.kept_clip(name):
                length.put_back(clip, span, before[0] if before else None, journal)
        for owner, clip, _ in self.tracks:
            strips = [each for each in nla.placed_strips(owner) if each.clip == clip]
            journal.on_success(partial(nla.remove_strips, owner, strips))
        for curve in (x for x in (*self.curves, *self.on_tracks) if x.kept["is_new"]):
            journal.on_success(_as_unkeyed(curve.kept, self.keepsake))
        for number, name in self.kept["new_clips"]:
            made = self.keepsake.target(number), self.keepsake.kept_clip(name)
            journal.on_success(partial(_unassign_if_empty, *made))

    def made_actions(self) -> list[Action]:
        names = [each[1][0] for each in (*self.kept["tracks"], *self.kept["new_clips"])]
        return list(filter(None, map(self.keepsake.kept, names)))


def _as_unkeyed(kept: Kept, keepsake: Keepsake) -> Callable[[], None]:
    """A channel whose curve is taken away keeps the last value that it was given."""
    owner, bone = keepsake.target(kept["bone"]), keepsake.bone(kept["bone"])
    (name, index), value = kept["channel"], float(unpack_keys(kept["before"])["co"][0, 1])
    holder = owner and (named(pose_bones(owner), bone) if bone else owner)
    return lambda: getattr(holder, name).__setitem__(index, value) if holder else None


def _unassign_if_empty(owner: Object | None, clip: Clip | None) -> None:
    data = owner.animation_data if owner else None
    if data and clip and not clip.curves and Clip.played_by(data) == clip:
        data.action = None


def delete_if_empty(owner: Object) -> None:
    """The action that it plays, if that has no curves and no other user."""
    if clip := Clip.played_by(owner.animation_data):
        _unassign_if_empty(owner, clip)
        delete_unused([clip.action])


def delete_unused(actions: list[Action]) -> None:
    bpy.data.batch_remove([each for each in actions if not each.users])


def _points(keys: Keys) -> Array:
    return np.asarray(keys["co"] @ np.array([1, 1j]))


class _Curve:
    def __init__(self, kept: Kept, keepsake: Keepsake, clip: Clip) -> None:
        name, self.index = kept["channel"]
        self.clip, self.kept, self.bone = clip, kept, keepsake.bone(kept["bone"])
        self.path = bone_path(self.bone, name)
        self.title = f"the {name.partition('_')[0]}" + (f" of '{self.bone}'" if self.bone else "")

    @cached_property
    def before(self) -> Keys:
        return unpack_keys(self.kept["before"])

    @cached_property
    def after(self) -> Keys:
        return unpack_keys(self.kept["after"])

    @cached_property
    def window(self) -> tuple[float, float]:
        return key_tables.changed_between(self.before, self.after)

    def _now(self) -> Keys:
        curve = self.clip.find(self.path, self.index)
        return repeats.without_later_laps(curve, self.after) if curve else self.after[:0]

    def has_baked_keys(self) -> bool:
        """Whether most of the keys that the bake made are there. No other motion has those."""
        made = np.setdiff1d(_points(self.after), _points(self.before))
        made = made[~np.isclose(made.imag, np.interp(made.real, *self.before["co"].T), atol=1e-4)]
        return bool(2 * np.isin(made, _points(self._now())).sum() > len(made))

    def is_edited(self) -> bool:
        if not self.is_edited_anywhere():
            return False
        parts = (key_tables.between(keys, *self.window) for keys in (self._now(), self.after))
        return not key_tables.are_same(*parts)

    def is_edited_anywhere(self) -> bool:
        return not key_tables.are_same(self._now(), self.after)

    def put_back(self, journal: Journal) -> None:
        now = self._now()
        curve = self.clip.ensure(self.path, self.index, self.bone, journal)
        keep_keys(curve, journal)
        times, (first, last) = key_tables.times(now), self.window
        keys = key_tables.joined(
            now[times < first], key_tables.between(self.before, first, last), now[times > last]
        )
        if key_tables.are_same(keys, self.before):
            write_keys(curve, self.before, settle_handles=False)
            if self.kept["is_new"]:
                journal.on_success(partial(self.clip.discard, self.path, self.index))
        else:
            write_keys(curve, keys)
        for side, mode in zip(repeats.SETTINGS, self.kept["cycles"], strict=False):
            for modifier in (each for each in curve.modifiers if each.type == "CYCLES"):
                journal.set(modifier, side, mode)
