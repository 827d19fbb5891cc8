"""A clip's reversible clean-up: show it before or after, or take it back."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bpy.types import Action, Object

from ... import names
from ...bake import exchange, old_keys
from ...bake.old_keys import Kept
from ...blender import layers, nla, scenes, tags
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies, Node
from ...blender.journal import Journal, transaction
from ...blender.keepsakes import Keepsake, keepsakes, next_number
from ...blender.typed import present
from ...errors import IKLockError
from ...locks.sharing import own_clip
from .. import upkeep
from ..cleanup.report import AutoLockReport
from ..locks.unbake import spare_copy
from .playing import assigned_clip, its_locks
from .table import Row
from .unkeyed import rest_placement

#: The name under which a keepsake holds the first data-block that it is given.
ACTION = f"{names.TAG_PREFIX}keeps_0"


@dataclass(frozen=True)
class Stored:
    """The panel reads these on every redraw, so they need none of the stored keys."""

    keepsake: Keepsake
    action: Action

    @property
    def name(self) -> str:
        return self.action.name

    @property
    def shows_before(self) -> bool:
        return bool(self.keepsake.holder.get(names.SHOWS_BEFORE_TAG))

    @property
    def row(self) -> Row:
        return Row(*json.loads(self.keepsake.holder[names.ROW_TAG]))

    def clip(self, kept: Kept) -> Clip:
        if clip := self.keepsake.kept_clip(kept["clip"]):
            return clip
        raise IKLockError(
            f"The slot of '{self.name}' that was cleaned is gone. Discard its old keys"
        )

    def edits(self) -> str:
        """Says which of the cleaned keys were edited; empty if none were."""
        kept = self.keepsake.read()
        found = exchange.edited(kept, self.keepsake, self.clip(kept), is_stored=self.shows_before)
        more = " and more" * (len(found) > 1)
        return f"The cleaned keys of '{self.name}' were edited: {found[0]}{more}" if found else ""


def _keepsakes(rig: Object | None) -> list[Keepsake]:
    return [x for x in keepsakes(rig, names.CLEANUP_ROLE) if not tags.is_newer(x.holder)]


def stored(rig: Object) -> list[Stored]:
    """Each action's latest clean-up. An earlier one comes up once that is taken back."""
    latest = {x.kept(ACTION): x for x in _keepsakes(rig)}
    return [Stored(keepsake, action) for action, keepsake in latest.items() if action]


def stored_for(rig: Object, action: Action | str) -> Stored:
    scenes.require_armature(rig)
    for each in stored(rig):
        if action in (each.action, each.name):
            return each
    raise IKLockError(
        f"'{rig.name}' has no stored clean-up of {getattr(action, 'name', action)!r}. "
        "Check the name, or clean it with Reversible on"
    )


def reversibly(rig: Object, clean: Callable[[Journal], AutoLockReport]) -> AutoLockReport:
    """Store what `clean` changes in the clip that plays alone."""
    action = assigned_clip(rig).action
    # One that shows the old keys is another try at the same clean-up, and gives way.
    replaced = [x for x in stored(rig) if x.action == action and x.shows_before]
    if edits := "".join(x.edits() for x in replaced):
        raise IKLockError(
            f"{edits}, and cleaning anew would lose that. Show After, or take it back"
        )
    before = exchange.Snapshot([rig, *_others_keyed(rig)])
    with transaction() as journal:
        report = clean(journal)
        keepsake = Keepsake.new(rig, next_number(names.CLEANUP_ROLE), journal, names.CLEANUP_ROLE)
        kept = {"clip": keepsake.keep_clip(assigned_clip(rig))} | before.keep(keepsake)
        keepsake.write(kept)
        keepsake.holder[names.ROW_TAG] = json.dumps(Row.of(report))
        for each in [x.keepsake for x in replaced] + [keepsake] * (not kept["curves"]):
            journal.on_success(each.delete)
    return report


def _others_keyed(rig: Object) -> list[Object]:
    """The objects that a clean-up may key too: IK targets, and the empties of live locks."""
    inputs = Dependencies().upstream(Node(rig, bone.name) for bone in pose_bones(rig))
    targets = {x.block for x in inputs if isinstance(x.block, Object) and not tags.role_of(x.block)}
    return list((targets | {x.empty for x in its_locks(rig) if x.empty}) - {rig})


def show(rig: Object, action: Action | str, *, before: bool) -> list[str]:
    """Returns notes for the user."""
    own, notes = stored_for(rig, action), list[str]()
    _require_changeable(rig)
    with transaction() as journal:
        _show(rig, own, before, journal, notes)
    _settle()
    return notes


def take_back(rig: Object, action: Action | str, *, keep_edits: bool) -> list[str]:
    """Returns notes for the user."""
    own, notes = stored_for(rig, action), list[str]()
    _require_changeable(rig)
    if (edits := own.edits()) and not keep_edits:
        raise IKLockError(
            f"{edits}. Take it back with Keep Edits on, which first saves them in a copy of the "
            "action, or discard the old keys"
        )
    with transaction() as journal:
        if edits:
            copy = spare_copy(_show(rig, own, False, journal, notes), journal)
            notes.append(f"The edited keys are in the new action '{copy}'")
        _show(rig, own, True, journal, notes)
        for owner in exchange.owners(own.keepsake.read(), own.keepsake) - {rig}:
            journal.on_success(partial(old_keys.delete_if_empty, owner))
        journal.on_success(own.keepsake.delete)
    _settle()
    return notes


def _show(rig: Object, own: Stored, before: bool, journal: Journal, notes: list[str]) -> Clip:
    keepsake, kept = own.keepsake, own.keepsake.read()
    clip = own.clip(kept)
    if before == own.shows_before:
        return clip
    # A duplicate that was made since plays the clip too, and keeps it as it is.
    if (copy := present(own_clip(rig, clip, journal, notes))) != clip:
        for each in _keepsakes(rig):
            each.replace(clip.action, copy.action, journal)
    exchange.exchange(kept, keepsake, copy, journal)
    journal.tag(keepsake.holder, names.RECORD_TAG, json.dumps(kept))
    journal.tag(keepsake.holder, names.SHOWS_BEFORE_TAG, int(before))
    return copy


def _require_changeable(rig: Object) -> None:
    scenes.require_changeable(rig)
    nla.require_not_tweaking(rig)


def _settle() -> None:
    scenes.refresh()
    upkeep.verify()


def play(rig: Object, action: Action | str) -> None:
    """Assign a cleaned clip. The one before leaves no pose behind, and stays in the file."""
    own = stored_for(rig, action)
    clip, playing = own.clip(own.keepsake.read()), Clip.played_by(rig.animation_data)
    _require_changeable(rig)
    if clip != playing:
        layers.rest_what_others_key(rig, clip)
        clip.assign_to(rig.animation_data or rig.animation_data_create())
        rest_placement(rig, clip)
        if playing and not playing.action.users:
            playing.action.use_fake_user = True
        upkeep.settle()


def discard(rig: Object) -> int:
    """Make the rig's clean-ups final. Returns the number of clips."""
    scenes.require_armature(rig)
    own = stored(rig)
    for each in (x for x in own if x.shows_before):
        raise IKLockError(
            f"'{each.name}' shows its old keys, so its cleaned ones would be lost. "
            "Show After, or take it back"
        )
    for keepsake in _keepsakes(rig):
        keepsake.delete()
    return len(own)


def forget_deleted() -> None:
    """Delete the stored keys of actions that are gone."""
    for keepsake in (x for x in _keepsakes(None) if not x.kept(ACTION)):
        keepsake.delete()
