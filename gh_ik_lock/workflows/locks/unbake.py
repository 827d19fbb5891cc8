"""Take a reversible bake back: the old keys, and the live locks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bpy.types import Object

from ... import names
from ...bake import old_keys
from ...bake.old_keys import Edit, OldKeys
from ...bake.written import Written
from ...blender import nla, scenes
from ...blender.curves import Clip
from ...blender.journal import Journal, transaction
from ...blender.keepsakes import Keepsake, keepsakes
from ...errors import IKLockError
from ...locks import baked
from ...locks.model import Lock
from ...locks.sharing import own_clip
from ...locks.store import Store
from .. import upkeep
from ..anchors import activations


@contextmanager
def way_back(rig: Object, locks: Sequence[Lock], journal: Journal) -> Iterator[None]:
    """Keep what is needed to take back the bake that the block makes."""
    keepsake = Keepsake.new(rig, journal)
    kept, start = baked.keep(locks, keepsake, journal), len(journal.log)
    yield
    # The bake may have given the rig a copy of a clip that it shared.
    owners = {lock.key: lock.clip for lock in Store(rig).all}
    for each in kept:
        each["owner"] = keepsake.keep_clip(owners[each["key"]])
    writes = (each for each in journal.log[start:] if isinstance(each, Written))
    keepsake.write({"locks": kept, "keys": old_keys.keep(writes, keepsake)})


def stored_bakes(rig: Object) -> list[str]:
    """What each bake that can be taken back had in it, latest first."""
    titles = []
    for keepsake in reversed(keepsakes(rig)):
        locks = keepsake.read()["locks"]
        titles.append(locks[0]["name"] if len(locks) == 1 else f"{len(locks)} locks")
    return titles


def edits_since(rig: Object) -> str:
    """Says which of the latest bake's keys were edited; empty if none were."""
    keepsake = _latest(rig)
    return _in_words(OldKeys(keepsake.read()["keys"], keepsake).edits())


def _in_words(edits: list[Edit]) -> str:
    if not edits:
        return ""
    more = " and more" if len({each.what for each in edits}) > 1 else ""
    return (
        f"The baked keys in '{edits[0].clip.action.name}' were edited since: {edits[0].what}{more}"
    )


def _latest(rig: Object) -> Keepsake:
    scenes.require_changeable(rig)
    if stored := keepsakes(rig):
        return stored[-1]
    raise IKLockError(
        f"'{rig.name}' has no bake to take back. Switch Reversible on before you bake"
    )


def unbake(rig: Object, *, keep_edits: bool = False) -> tuple[list[Lock], list[str]]:
    """Returns the locks, and notes for the user."""
    keepsake = _latest(rig)
    nla.require_playing(rig)
    upkeep.settle()
    kept, notes = keepsake.read(), list[str]()
    old = OldKeys(kept["keys"], keepsake)
    if (edits := old.edits()) and not keep_edits:
        raise IKLockError(
            f"{_in_words(edits)}. Unbake with Keep Edits on, which first saves them in a copy of "
            "the action, or discard the stored copy"
        )
    rekeyed = {keepsake.bone(each["bone"]) for each in kept["keys"]["curves"]}
    made = old.made_actions()
    with scenes.unkeyed_posing_kept({rig: rekeyed}), transaction() as journal:
        for clip in dict.fromkeys(edit.clip for edit in edits):
            notes.append(f"The edited keys are in the new action '{_spare_copy(clip, journal)}'")
        _stop_sharing(keepsake, kept, journal, notes)
        OldKeys(kept["keys"], keepsake).put_back(journal)
        keys = baked.bring_back(rig, kept["locks"], keepsake, journal)
        journal.on_success(keepsake.delete)
        journal.on_success(lambda: old_keys.delete_unused(made))
        journal.on_success(lambda: activations.forget_baked(_locks(rig, keys)))
    with scenes.unkeyed_posing_kept({rig: ()}):
        upkeep.settle()
    return _locks(rig, keys), notes


def _locks(rig: Object, keys: list[str]) -> list[Lock]:
    return sorted((x for x in Store(rig).all if x.key in keys), key=lambda lock: lock.start)


def _spare_copy(clip: Clip, journal: Journal) -> str:
    copy = journal.created(clip.copy().action)
    copy.name, copy.use_fake_user = names.fit(clip.action.name, "_Edited"), True
    return copy.name


def _stop_sharing(keepsake: Keepsake, kept: Any, journal: Journal, notes: list[str]) -> None:
    """A duplicate that was made since plays the baked keys too, and keeps them."""
    curves = kept["keys"]["curves"]
    for owner, clip in {
        (keepsake.target(x["bone"]), keepsake.kept_clip(x["clip"])) for x in curves
    }:
        own = own_clip(owner, clip, journal, notes) if owner else clip
        if clip and own and own != clip:
            for each in keepsakes(keepsake.owner):
                each.replace(clip.action, own.action, journal)


def discard(rig: Object) -> int:
    """Make the rig's bakes final. Returns how many could have been taken back."""
    stored = keepsakes(rig)
    for keepsake in stored:
        keepsake.delete()
    return len(stored)
