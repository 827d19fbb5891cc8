"""Two versions of a clip's curves: one that plays, and one in a keepsake. They can change places.

An exchange stores whatever it replaces, edits included, so it loses nothing.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from bpy.types import Action, FCurve, Object

from .. import names
from ..blender.bones import bone_or_object, has_bone, pose_bones
from ..blender.curves import Clip, read_keys, write_keys
from ..blender.journal import Journal
from ..blender.keepsakes import Keepsake
from ..blender.packing import pack_keys, pack_modifiers, unpack_keys, unpack_modifiers
from ..blender.paths import bone_path, split_bone
from ..blender.typed import present
from ..motion import keys as key_tables
from ..motion.arrays import Keys
from ..motion.channels import DEFAULTS, WIDTHS
from .destination import require_local
from .old_keys import Kept

#: What a clean-up may change about an action, besides its curves and its range.
TAGS = (names.LENGTH_TAG, names.UNKEYED_TAG)


@dataclass(frozen=True)
class Channel:
    owner: Object
    bone: str
    name: str
    index: int

    @property
    def path(self) -> str:
        return bone_path(self.bone, self.name)

    @property
    def title(self) -> str:
        name = self.name.removeprefix("delta_").partition("_")[0]
        return f"the {name} of '{self.bone or self.owner.name}'"


class Snapshot:
    """The transform curves that these objects play, before they change. The first is the rig."""

    def __init__(self, owners: list[Object]) -> None:
        self.owners, self.settings = owners, _settings_of(_played(owners[0]).action)
        self.keys = {channel: read_keys(curve) for channel, curve in self._curves()}
        self.modifiers = {channel: pack_modifiers(curve) for channel, curve in self._curves()}
        self.values = {x: _values(x) for x in owners}

    def _curves(self) -> Iterator[tuple[Channel, FCurve]]:
        for owner in self.owners:
            clip = Clip.played_by(owner.animation_data)
            for curve in clip.curves if clip else ():
                bone, name = split_bone(curve.data_path)
                if name.removeprefix("delta_") in WIDTHS and (owner == self.owners[0] or not bone):
                    yield Channel(owner, bone, name, curve.array_index), curve

    def _value(self, channel: Channel) -> float:
        """A bone that was added since is at rest."""
        rest = DEFAULTS[channel.name.removeprefix("delta_")]
        return self.values[channel.owner].get((channel.bone, channel.name), rest)[channel.index]

    def keep(self, keepsake: Keepsake) -> Kept:
        """What has changed since, as it was."""
        rig, curves = self.owners[0], []
        for channel, curve in self._curves():
            keys, modifiers, old = read_keys(curve), pack_modifiers(curve), self.keys.get(channel)
            if old is None:
                state: Kept = {}
            elif key_tables.are_same(old, keys) and self.modifiers[channel] == modifiers:
                continue
            else:
                state = {"keys": pack_keys(old), "modifiers": self.modifiers[channel], "group": ""}
            curves.append(
                {
                    "bone": keepsake.refer(channel.owner, channel.bone),
                    "channel": (channel.name, channel.index),
                    "stored": state,
                    "unkeyed": self._value(channel),
                    "digest": _digest(keys, modifiers),
                }
            )
        is_same = self.settings == _settings_of(_played(rig).action)
        return {"curves": curves, "settings": None if is_same else self.settings}


def exchange(kept: Kept, keepsake: Keepsake, clip: Clip, journal: Journal) -> None:
    """Play the stored version, and leave the other in `kept`."""
    for each, channel, own in _parts(kept, keepsake, clip):
        require_local(own)
        now = _state(channel, own)
        journal.on_failure(partial(_put, channel, own, now, each["unkeyed"]))
        _put(channel, own, each["stored"], each["unkeyed"])
        each["stored"] = now
    if kept["settings"]:
        now, stored = _settings_of(clip.action), kept["settings"]
        _put_settings(clip, stored, journal)
        kept["settings"] = now


def edited(kept: Kept, keepsake: Keepsake, clip: Clip, *, is_stored: bool) -> list[str]:
    """The channels whose new keys have been edited. Those keys either play or are stored."""
    found = []
    for each, channel, own in _parts(kept, keepsake, clip):
        state = each["stored"] if is_stored else _state(channel, own)
        digest = state and _digest(unpack_keys(state["keys"]), state["modifiers"])
        if digest != each["digest"]:
            found.append(channel.title)
    return list(dict.fromkeys(found))


def owners(kept: Kept, keepsake: Keepsake) -> set[Object]:
    return {owner for each in kept["curves"] if (owner := keepsake.target(each["bone"]))}


def _parts(kept: Kept, keepsake: Keepsake, clip: Clip) -> Iterable[tuple[Kept, Channel, Clip]]:
    """Another object, such as an IK target, has its curves in the action that it plays."""
    for each in kept["curves"]:
        if owner := keepsake.target(each["bone"]):
            own = clip if owner == keepsake.owner else Clip.played_by(owner.animation_data)
            if own:
                yield each, Channel(owner, keepsake.bone(each["bone"]), *each["channel"]), own


def _played(rig: Object) -> Clip:
    return present(Clip.played_by(rig.animation_data))


def _values(owner: Object) -> dict[tuple[str, str], tuple[float, ...]]:
    holders = {"": owner, **(pose_bones(owner) if owner.pose else {})}
    own = [*WIDTHS, *(f"delta_{name}" for name in WIDTHS)]
    return {
        (bone, name): tuple(getattr(holder, name))
        for bone, holder in holders.items()
        for name in (own if not bone else WIDTHS)
        if hasattr(holder, name)
    }


def _state(channel: Channel, clip: Clip) -> Kept:
    """Empty if it has no curve."""
    if curve := clip.find(channel.path, channel.index):
        keys, group = pack_keys(read_keys(curve)), curve.group.name if curve.group else ""
        return {"keys": keys, "modifiers": pack_modifiers(curve), "group": group}
    return {}


def _put(channel: Channel, clip: Clip, state: Kept, unkeyed: float) -> None:
    if not state:
        clip.discard(channel.path, channel.index)
        # A channel whose curve is taken away keeps the last value that it was given.
        owner = channel.owner
        if Clip.played_by(owner.animation_data) == clip and has_bone(owner, channel.bone):
            getattr(bone_or_object(owner, channel.bone), channel.name)[channel.index] = unkeyed
        return
    curve = clip.find(channel.path, channel.index)
    curve = curve or clip.add(channel.path, channel.index, state["group"])
    if pack_modifiers(curve) != state["modifiers"]:
        unpack_modifiers(state["modifiers"], curve)
    write_keys(curve, unpack_keys(state["keys"]), settle_handles=False)


def _digest(keys: Keys, modifiers: list[Any]) -> int:
    """Of what an edit changes, and a mere selection does not."""
    shown = ("active", "show_expanded")
    settings = [[x for x in own.items() if x[0] not in shown] for _, own, _ in modifiers]
    return zlib.crc32(key_tables.shapes(keys).tobytes() + json.dumps(settings).encode())


def _settings_of(action: Action) -> Kept:
    span = action.frame_range[:] if action.use_frame_range else None
    return {"span": span, "tags": {name: action.get(name) for name in TAGS}}


def _put_settings(clip: Clip, settings: Kept, journal: Journal) -> None:
    if settings["span"]:
        clip.fix_span(settings["span"][0], settings["span"][1], journal)
    else:
        journal.set(clip.action, "use_frame_range", False)
    for name, value in settings["tags"].items():
        journal.tag(clip.action, name, value)
