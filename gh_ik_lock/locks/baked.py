"""Keep a copy of locks that are about to be baked, and make them live again from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from .. import names
from ..blender import nla, packing, scenes, tags
from ..blender.bones import constraints_of, has_bone
from ..blender.curves import Clip
from ..blender.dependencies import SUBTARGETS, object_pointers
from ..blender.journal import Journal
from ..blender.keepsakes import Keepsake
from ..blender.paths import constraint_path, split_constraint
from ..errors import IKLockError
from ..motion.rotations import Array
from . import saving, store
from .live import base_track, empties, limbs
from .live.helpers import is_helper
from .live.naming import Names
from .model import Lock
from .record import Address, from_text
from .store import Store


def keep(locks: Sequence[Lock], keepsake: Keepsake, journal: Journal) -> list[dict[str, Any]]:
    """In the order of their tracks, which decides how they blend."""
    whole = [lock for lock in locks if lock.strips and lock.empty and not lock.record.echo_of]
    whole.sort(key=lambda lock: lock.track_number)
    return [_keep_lock(lock, keepsake, journal) for lock in whole]


def _keep_lock(lock: Lock, keepsake: Keepsake, journal: Journal) -> dict[str, Any]:
    rig, record = lock.rig, lock.record
    clips = list(dict.fromkeys(placed.clip for placed in lock.strips))
    tracks = nla.tracks(rig)
    return {
        "key": lock.key,
        "name": lock.name,
        "record": record.to_text(),
        "bones": {bone: keepsake.refer(rig, bone) for bone in record.bones},
        "empty": _keep_empty(lock.empty, keepsake, journal),
        "constraints": [_keep_constraint(lock, each, keepsake) for each in lock.constraints],
        "clips": [list(map(packing.pack_curve, clip.curves)) for clip in clips],
        "strips": [
            {
                "clip": clips.index(placed.clip),
                "name": placed.strip.name,
                "timing": nla.settings_of(placed.strip) | {"mute": placed.strip.mute},
                "after": placed.strip.extrapolation,
                "influence": _packed(nla.influence_keys(placed.strip)),
                "track": (placed.track.name, placed.track.mute, placed.track.lock),
                "beneath": [each.name for each in tracks[: tracks.index(placed.track)]][-20:],
            }
            for placed in lock.strips
        ],
    }


def _packed(keys: Array | None) -> str:
    return "" if keys is None else packing.pack_keys(keys)


def _keep_constraint(lock: Lock, address: Address, keepsake: Keepsake) -> dict[str, Any]:
    stack = constraints_of(lock.rig, address[0])
    constraint = stack[address[1]]
    pointers = {}
    for _, name in object_pointers(constraint):
        target, bone = getattr(constraint, name), getattr(constraint, SUBTARGETS[name], "")
        if not is_helper(target):
            pointers[name] = None if target == lock.empty else keepsake.refer(target, bone)
    return {
        "address": address,
        "type": constraint.type,
        "settings": packing.settings_of(constraint),
        "pointers": pointers,
        "before": stack.keys()[stack.find(address[1]) + 1 :],
    }


def _keep_empty(empty: Any, keepsake: Keepsake, journal: Journal) -> dict[str, Any]:
    copy = journal.created(empty.copy())
    copy.name, copy[names.ROLE_TAG] = names.fit(f".GHIK {empty.name}"), names.KEPT_ROLE
    copy.pop(names.BLUEPRINT_TAG, None)
    # Exporters write an object's children, in the scene or not.
    copy.parent = None
    for constraint in (x for x in copy.constraints if is_helper(getattr(x, "target", None))):
        constraint.target = None
    path = Clip.played_by(empty.animation_data)
    is_its_own = path is not None and path.action.users == 2 and not path.action.use_fake_user
    if is_its_own:
        copy.animation_data.action = None
    return {
        "copy": keepsake.keep(copy),
        "original": keepsake.refer(empty),
        "is_ours": store.is_lock_empty(empty),
        "parent": None
        if is_helper(empty.parent)
        else keepsake.refer(empty.parent, empty.parent_bone),
        "parenting": (empty.parent_type, [list(row) for row in empty.matrix_parent_inverse]),
        "world": [list(row) for row in empty.matrix_world],
        "collections": [each.name for each in empty.users_collection],
        "path": path
        and is_its_own
        and (path.action.name, list(map(packing.pack_curve, path.curves))),
    }


def bring_back(
    rig: Object, kept: list[dict[str, Any]], keepsake: Keepsake, journal: Journal
) -> list[str]:
    """Returns the locks' keys. Upkeep then builds whatever plays them."""
    live = {lock.key for lock in Store(rig).all}
    if missing := [each for each in kept if each["key"] not in live]:
        base_track.prepare(rig, journal)
        taken = Names(rig)
        for each in missing:
            _Revival(rig, each, keepsake, taken, journal).run()
        base_track.update(rig, journal)
    return [each["key"] for each in kept]


class _Revival:
    def __init__(
        self, rig: Object, kept: dict[str, Any], keepsake: Keepsake, taken: Names, journal: Journal
    ) -> None:
        self.rig, self.kept, self.keepsake = rig, kept, keepsake
        self.taken, self.journal = taken, journal
        self.bones = {old: keepsake.bone(number) for old, number in kept["bones"].items()}
        for bone in self.bones.values():
            if not has_bone(rig, bone):
                raise IKLockError(
                    f"'{kept['name']}' needs the bone '{bone}', which '{rig.name}' no longer has. "
                    "Add it again, or discard the stored copy"
                )
        #: What each of the lock's constraints is called now.
        self.renames: dict[Address, Address] = {}

    def run(self) -> None:
        stored = from_text(self.kept["record"])
        assert stored is not None
        empty = self._empty(self.kept["empty"])
        bones = {(old, ""): (new, "") for old, new in self.bones.items()}
        limb = stored.renamed(bones).limb
        limb = limb and limbs.join(Store(self.rig), limb, self.taken, self.journal)
        if limb and stored.limb:
            # Locks that were made since may have set the limb up under other names.
            self.renames |= dict(zip(stored.limb.constraints, limb.constraints, strict=True))
        for each in self.kept["constraints"]:
            self._constraint(each, empty)
        record = replace(stored.renamed(bones | self.renames), limb=limb)
        clips = [self._clip(curves, record.key) for curves in self.kept["clips"]]
        self._strips(clips)
        owner = self.keepsake.kept_clip(self.kept["owner"])
        if record.action and owner is None:
            raise IKLockError(
                f"The action '{record.action}' of '{self.kept['name']}' was deleted. "
                "Discard the stored copy"
            )
        saving.write(record, owner, clips, empty, self.journal)
        self.journal.on_success(lambda: saving.list_locks([owner.action] if owner else []))

    def _empty(self, kept: dict[str, Any]) -> Object:
        copy, original = self.keepsake.kept(kept["copy"]), self.keepsake.target(kept["original"])
        if original is not None and original.users:
            # Something else needed it, so the bake left it.
            for name in (x for x in copy.keys() if kept["is_ours"] and not original.library):  # noqa: SIM118
                if name.startswith(names.TAG_PREFIX) and name not in original:
                    value = names.LOCK_ROLE if name == names.ROLE_TAG else copy[name]
                    self.journal.tag(original, name, value)
            found: Object = original
            return found
        empty: Any = self.journal.created(copy.copy())
        empty.name, empty[names.ROLE_TAG] = self.kept["name"], names.LOCK_ROLE
        homes = (bpy.data.collections.get((name, None)) for name in kept["collections"])
        scene = scenes.scene_of(self.rig)
        for home in [*filter(None, homes)] or [empties.collection_in(scene, self.journal)]:
            home.objects.link(empty)
        if parent := self.keepsake.target(kept["parent"]):
            kind, inverse = kept["parenting"]
            scenes.set_parent(
                empty, parent, (kind, self.keepsake.bone(kept["parent"]), Matrix(inverse))
            )
        elif kept["parent"] is not None:
            empty.matrix_basis = Matrix(kept["world"])
        if kept["path"]:
            path = Clip.new(kept["path"][0], empty.name)
            self.journal.created(path.action)
            for curve in kept["path"][1]:
                packing.unpack_curve(curve, path)
            path.assign_to(empty.animation_data)
        made: Object = empty
        return made

    def _constraint(self, kept: dict[str, Any], empty: Object) -> None:
        old_bone, old_name = kept["address"]
        # A pull's constraints have one name on all their bones.
        namesakes = (new[1] for old, new in self.renames.items() if old[1] == old_name)
        bone, name = (
            self.bones[old_bone],
            next(namesakes, "") or self.taken.for_constraint(old_name),
        )
        constraint = limbs.add_constraint(self.rig, bone, kept["type"], name, self.journal)
        packing.apply_settings(constraint, kept["settings"] | {"name": name, "influence": 0.0})
        for pointer, number in kept["pointers"].items():
            setattr(constraint, pointer, empty if number is None else self.keepsake.target(number))
            setattr(constraint, SUBTARGETS[pointer], self.keepsake.bone(number))
        stack = constraints_of(self.rig, bone)
        later = [stack.find(each) for each in kept["before"] if each in stack and each != name]
        if later:
            stack.move(len(stack) - 1, min(later))
        self.renames[old_bone, old_name] = bone, name

    def _clip(self, curves: list[dict[str, Any]], key: str) -> Clip:
        clip = Clip.new(self.kept["name"], self.rig.name)
        tags.stamp(self.journal.created(clip.action), names.LOCK_ROLE)
        clip.action[names.ID_TAG] = key
        for curve in curves:
            path = curve["settings"]["data_path"]
            if address := self.renames.get(split_constraint(path)):
                packing.unpack_curve(
                    curve, clip, constraint_path(*address, path.rpartition(".")[2])
                )
        return clip

    def _strips(self, clips: list[Clip]) -> None:
        tracks = {}
        for kept in self.kept["strips"]:
            name, is_muted, is_locked = kept["track"]
            if name not in tracks:
                tracks[name] = nla.add_track(self.rig, name, self.journal, self._beneath(kept))
            timing = kept["timing"]
            span = timing["frame_start_raw"], timing["frame_end_raw"]
            clip, after = clips[kept["clip"]], kept["after"]
            strip = nla.add_strip(tracks[name], kept["name"], clip, *span, after)
            nla.apply_settings(strip, timing)
            if kept["influence"]:
                nla.key_influence(strip, packing.unpack_keys(kept["influence"]), self.journal)
            tracks[name].mute, tracks[name].lock = is_muted, is_locked

    def _beneath(self, kept: dict[str, Any]) -> Any:
        """The track that it lay on, but none under the base track."""
        tracks = nla.tracks(self.rig)
        base = tracks.index(Store(self.rig).base[0].track)
        return [x for x in tracks[base:] if x == tracks[base] or x.name in kept["beneath"]][-1]
