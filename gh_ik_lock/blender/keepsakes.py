"""Text that is kept in the file, with references that follow renames and keep no object alive.

It lives on an empty in no scene, because a library override would lose it from the rig.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import bpy
from bpy.types import ID, Action, Constraint, CopyLocationConstraint, Object

from .. import names
from . import tags, versions
from .constraints import add_constraint
from .curves import Clip, clips_in
from .journal import Journal
from .typed import assign

#: So many references share a name, and differ in the number that Blender adds to it.
NAMESAKES = 16


@dataclass(frozen=True)
class Keepsake:
    holder: Object
    #: Data-blocks that stand in for kept ones, by the name that those are kept under.
    instead: dict[str, ID] = field(default_factory=dict, compare=False)
    _numbers: dict[tuple[Object, str], int] = field(default_factory=dict, compare=False)
    _names: dict[ID, str] = field(default_factory=dict, compare=False)

    @classmethod
    def new(
        cls, owner: Object, number: int, journal: Journal, role: str = names.KEEPSAKE_ROLE
    ) -> "Keepsake":
        # The dot keeps it out of Blender's object pickers.
        title = f".GHIK {'bake' if role == names.KEEPSAKE_ROLE else role} {owner.name}"
        holder = journal.created(bpy.data.objects.new(names.fit(title), None))
        holder.use_fake_user, holder[names.ID_TAG] = True, number
        tags.stamp(holder, role)
        made = cls(holder)
        made.refer(owner)
        return made

    @property
    def number(self) -> int:
        """A later one has a higher number, and those of one bake have the same."""
        return int(self.holder[names.ID_TAG])

    @property
    def owner(self) -> Object | None:
        return self.target(0)

    def read(self) -> Any:
        tags.require_known_format(self.holder)
        return json.loads(self.holder[names.RECORD_TAG])

    def write(self, contents: object) -> None:
        self.holder[names.RECORD_TAG] = json.dumps(contents)

    def refer(self, target: Object | None, bone: str = "") -> int | None:
        """A number for `target` and `bone`. Blender keeps a constraint's up, and counts no user."""
        if target is None:
            return None
        if (target, bone) not in self._numbers:
            assign(self._new_reference(len(self._numbers)), target=target, subtarget=bone)
            self._numbers[target, bone] = len(self._numbers)
        return self._numbers[target, bone]

    def _new_reference(self, number: int) -> Constraint:
        """A new name takes a search of the file, and a free one among many alike is slow too."""
        if number % NAMESAKES:
            return self.holder.constraints.copy(self.holder.constraints[-1])
        return add_constraint(self.holder, "COPY_LOCATION", name=str(number), enabled=False)

    @property
    def _references(self) -> Sequence[CopyLocationConstraint]:
        return cast("Sequence[CopyLocationConstraint]", self.holder.constraints)

    def refers_to(self, target: Object) -> bool:
        return any(each.target == target for each in self._references)

    def target(self, number: int | None) -> Object | None:
        return None if number is None else self._references[number].target

    def bone(self, number: int | None) -> str:
        return "" if number is None else self._references[number].subtarget

    def keep(self, block: ID) -> str:
        """The name under which it holds on to a data-block."""
        name = self._names.setdefault(block, f"{names.TAG_PREFIX}keeps_{len(self._names)}")
        self.holder[name] = block
        return name

    def kept(self, name: str) -> Any:
        return self.instead.get(name) or self.holder.get(name)

    def keep_clip(self, clip: Clip | None) -> tuple[str, int | None] | None:
        return (self.keep(clip.action), versions.slot_number(clip.slot)) if clip else None

    def kept_clip(self, kept: tuple[str, int | None] | None) -> Clip | None:
        if not kept or not isinstance(action := self.kept(kept[0]), Action):
            return None
        # What was kept before Blender had slots is in the action's only one.
        clips = (x for x in clips_in(action) if not x.slot or kept[1] in (None, x.slot.handle))
        return next(clips, None)

    def replace(self, old: ID, new: ID, journal: Journal) -> None:
        for name in [name for name, kept in self.holder.items() if kept == old]:
            journal.tag(self.holder, name, new)
        self.instead.update({name: new for name, kept in self.instead.items() if kept == old})

    def delete(self) -> None:
        own = (x for x in self.holder.values() if isinstance(x, Object) and tags.is_kept(x))
        bpy.data.batch_remove([*own, self.holder])


def keepsakes(owner: Object | None = None, role: str = names.KEEPSAKE_ROLE) -> list[Keepsake]:
    """Oldest first."""
    holders = (x for x in bpy.data.objects if x.use_fake_user and not x.library)
    found = (Keepsake(x) for x in holders if tags.role_of(x) == role)
    return sorted((x for x in found if owner in (None, x.owner)), key=lambda each: each.number)


def next_number(role: str = names.KEEPSAKE_ROLE) -> int:
    return max((each.number for each in keepsakes(role=role)), default=0) + 1


def delete_ownerless() -> None:
    for each in (*keepsakes(), *keepsakes(role=names.CLEANUP_ROLE)):
        if each.owner is None and not tags.is_newer(each.holder):
            each.delete()
