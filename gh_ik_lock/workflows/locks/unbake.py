"""Take a reversible bake back: the old keys, and the live locks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from bpy.types import Object

from ... import names
from ...bake import old_keys
from ...bake.old_keys import Edit, OldKeys
from ...bake.written import writes_in
from ...blender import layers, nla, scenes, units
from ...blender.bones import has_bone, pose_bones
from ...blender.curves import Clip
from ...blender.journal import Journal, transaction
from ...blender.keepsakes import Keepsake, keepsakes
from ...blender.sampling import PoseSamples, sample_pose
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import baked, revival
from ...locks.baked import Kept
from ...locks.model import Lock
from ...locks.pull import live as pull
from ...locks.record import from_text
from ...locks.sharing import own_clip
from ...locks.store import Store
from ...motion import ranges, rotations
from ...motion.rotations import Array
from .. import upkeep
from ..anchors import activations
from . import stored_timing

FRAMES_TO_COMPARE = 48
#: Of the figure's size: well above what a bake with few keys leaves.
MOVED = 0.002


@contextmanager
def way_back(
    rig: Object,
    locks: Sequence[Lock],
    number: int,
    leaders: Sequence[Object],
    journal: Journal,
    *,
    drifts: bool,
) -> Iterator[None]:
    """Keep what is needed to take back the bake that the block makes, also from its `leaders`.

    One that `drifts` is not meant to look like the live locks, so Unbake does not compare them.
    """
    keepsake = Keepsake.new(rig, number, journal)
    kept, start = baked.keep(locks, keepsake, journal), len(journal.log)
    yield
    # The bake may have given the rig a copy of a clip that it shared.
    owners = {lock.key: lock.clip for lock in Store(rig).all}
    for each in kept:
        each["owner"] = keepsake.keep_clip(owners[each["key"]])
    keys = old_keys.keep(writes_in(journal.log[start:]), keepsake)
    others = list(map(keepsake.refer, leaders))
    keepsake.write({"locks": kept, "keys": keys, "with": others, "drifts": drifts})


@dataclass(frozen=True)
class _Bake:
    keepsake: Keepsake
    kept: Kept

    @property
    def rig(self) -> Object:
        return present(self.keepsake.owner)

    def old_keys(self) -> OldKeys:
        return OldKeys(self.kept["keys"], self.keepsake)

    def rekeyed(self) -> set[str]:
        return {self.keepsake.bone(each["bone"]) for each in self.kept["keys"]["curves"]}


def _bakes(rig: Object) -> Iterator[list[_Bake]]:
    """Latest first, each with the props and characters that it took along."""
    everyone = [each for each in keepsakes() if each.owner]
    latest = {each.owner: each for each in everyone}
    own = (
        x for x in everyone[::-1] if x.owner == rig or (x == latest[x.owner] and x.refers_to(rig))
    )
    for _, together in groupby(own, lambda keepsake: keepsake.number):
        if parts := [bake for each in together if (bake := _read(each, rig))]:
            yield sorted(parts, key=lambda bake: bake.rig != rig)


def _read(keepsake: Keepsake, rig: Object) -> _Bake | None:
    """None if it is not this rig's to take back, or its actions were deleted."""
    kept = keepsake.read()
    if rig not in (keepsake.owner, *map(keepsake.target, kept.get("with", ()))):
        return None
    keepsake.instead.update(old_keys.copies_on_show(kept["keys"], keepsake))
    return None if old_keys.has_lost_its_actions(kept["keys"], keepsake) else _Bake(keepsake, kept)


def stored_bakes(rig: Object) -> list[str]:
    """What each bake that can be taken back had in it, latest first."""
    locks = ([lock for bake in parts for lock in bake.kept["locks"]] for parts in _bakes(rig))
    return [own[0]["name"] if len(own) == 1 else f"{len(own)} locks" for own in locks]


def edits_since(rig: Object) -> str:
    """Says which of the latest bake's keys were edited; empty if none were."""
    return _in_words([edit for bake in _latest(rig) for edit in bake.old_keys().edits()])


def _in_words(edits: list[Edit]) -> str:
    if not edits:
        return ""
    more = " and more" if len({each.what for each in edits}) > 1 else ""
    return (
        f"The baked keys in '{edits[0].clip.action.name}' were edited since: {edits[0].what}{more}"
    )


def _latest(rig: Object) -> list[_Bake]:
    scenes.require_changeable(rig)
    if parts := next(_bakes(rig), None):
        return parts
    why = "Switch Reversible on before you bake, and unbake in the file that you baked in"
    if keepsakes(rig):
        why = "The actions that it was baked into were deleted"
    raise IKLockError(f"'{rig.name}' has no bake to take back. {why}")


def unbake(rig: Object, *, keep_edits: bool = False) -> tuple[list[Lock], list[str]]:
    """Returns the locks, and notes for the user."""
    bakes = _latest(rig)
    for bake in bakes:
        scenes.require_changeable(bake.rig)
        nla.require_playing(bake.rig)
    upkeep.settle()
    edits = [edit for bake in bakes for edit in bake.old_keys().edits()]
    if edits and not keep_edits:
        raise IKLockError(
            f"{_in_words(edits)}. Unbake with Keep Edits on, which first saves them in a copy of "
            "the action, or discard the stored copy"
        )
    notes = list[str]()
    looks = [] if edits else [_Look(bake) for bake in bakes if not bake.kept.get("drifts")]
    keys: dict[Object, set[str]] = {}
    old_pulls = [] if edits else [(bake.rig, *each) for bake in bakes for each in _old_pulls(bake)]
    with scenes.unkeyed_posing_kept({x.rig: x.rekeyed() for x in bakes}), transaction() as journal:
        for clip in dict.fromkeys(edit.clip for edit in edits):
            notes.append(f"The edited keys are in the new action '{spare_copy(clip, journal)}'")
        for bake in bakes:
            keys[bake.rig] = _take_back(bake, journal, notes)
        journal.on_success(lambda: activations.forget_baked(_locks(keys)))
    with scenes.unkeyed_posing_kept(dict.fromkeys(keys, ())):
        upkeep.settle()
        for rig, own, look in old_pulls:
            with transaction() as journal:
                pull.take_look(rig, own, look, journal)
            upkeep.verify()
    return _locks(keys), [*notes, *(note for look in looks for note in look.changes())]


def _old_pulls(bake: _Bake) -> Iterator[tuple[list[str], PoseSamples]]:
    """The keys of pulls from before format 5, and the look that only the baked keys have kept."""
    records = ((from_text(lock["record"]), lock) for lock in bake.kept["locks"])
    old = [
        lock for record, lock in records if record and record.pulled and record.kept_for is not None
    ]
    timings = [strip["timing"] for lock in old for strip in lock["strips"]]
    if len(
        frames := ranges.whole_frames((x["frame_start_raw"], x["frame_end_raw"]) for x in timings)
    ):
        yield (
            [lock["key"] for lock in old],
            sample_pose(bake.rig, pose_bones(bake.rig).keys(), frames),
        )


def _take_back(bake: _Bake, journal: Journal, notes: list[str]) -> set[str]:
    keepsake, made = bake.keepsake, bake.old_keys().made_actions()
    _stop_sharing(keepsake, bake.kept, journal, notes)
    old = bake.old_keys()
    old.put_back(journal)
    playing = {layer.clip for layer in layers.playing(bake.rig)}
    if old.curves and playing.isdisjoint(curve.clip for curve in old.curves):
        notes.append(f"That bake was in '{old.curves[0].clip.action.name}'. Assign it to see it")
    keys, own_notes = revival.bring_back(bake.rig, bake.kept["locks"], keepsake, journal)
    notes += own_notes
    stored_timing.catch_up(bake.rig, bake.kept["locks"], journal)
    # Any later ones have lost their actions.
    for each in (x for x in keepsakes(bake.rig) if x.number >= keepsake.number):
        journal.on_success(each.delete)
    journal.on_success(partial(old_keys.delete_unused, made))
    return keys


class _Look:
    """Where the held bones are while they are still baked."""

    def __init__(self, bake: _Bake) -> None:
        self.rig, locks = bake.rig, bake.kept["locks"]
        timings = [(lock, strip["timing"]) for lock in locks for strip in lock["strips"]]
        halves = ((lock, (x["frame_start_raw"] + x["frame_end_raw"]) // 2) for lock, x in timings)
        middles = sorted({stored_timing.frame_now(*each) for each in halves})
        self.frames = middles[:: 1 + len(middles) // FRAMES_TO_COMPARE]
        self.bones = sorted(x for x in bake.rekeyed() if x and has_bone(self.rig, x))
        self.before = self._places()

    def _places(self) -> Array:
        samples = sample_pose(self.rig, self.bones, self.frames)
        return np.array([*map(samples.world, self.bones), samples.rig_world])[..., :3, 3]

    def changes(self) -> list[str]:
        apart = rotations.length(self._places() - self.before)
        size = scenes.figure_size(self.rig) if self.rig.pose else 1.0
        if apart.max(initial=0) <= MOVED * size:
            return []
        row, column = np.unravel_index(apart.argmax(), apart.shape)
        return [
            f"'{[*self.bones, self.rig.name][row]}' is now {units.in_words(apart.max(), self.rig)} "
            f"from its baked place on frame {self.frames[column]:g}. Move its lock's empty, or "
            "undo to keep the baked pose"
        ]


def _locks(keys: dict[Object, set[str]]) -> list[Lock]:
    found = (lock for rig, own in keys.items() for lock in Store(rig).all if lock.key in own)
    return sorted(found, key=lambda lock: lock.start)


def spare_copy(clip: Clip, journal: Journal) -> str:
    copy = journal.created(clip.copy().action)
    copy.name, copy.use_fake_user = names.fit(clip.action.name, "_Edited"), True
    return copy.name


def _stop_sharing(keepsake: Keepsake, kept: Kept, journal: Journal, notes: list[str]) -> None:
    """A duplicate that was made since plays the baked keys too, and keeps them."""
    curves = kept["keys"]["curves"]
    for owner, clip in {
        (keepsake.target(x["bone"]), keepsake.kept_clip(x["clip"])) for x in curves
    }:
        own = own_clip(owner, clip, journal, notes) if owner else clip
        if clip and own and own != clip:
            is_original = clip.action not in keepsake.instead.values()
            for each in (keepsake, *(keepsakes(keepsake.owner) if is_original else ())):
                each.replace(clip.action, own.action, journal)


def discard(rig: Object) -> int:
    """Make the rig's bakes final. Returns how many could have been taken back."""
    others = (x for x in keepsakes() if x.owner != rig and x.refers_to(rig))
    stored = [*keepsakes(rig), *(x for x in others if x.owner and _read(x, rig))]
    count = len({keepsake.number for keepsake in stored})
    for keepsake in stored:
        keepsake.delete()
    return count
