"""Make baked locks live again, from the copy that `baked` has kept."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

import bpy
from bpy.types import NlaTrack, Object
from mathutils import Matrix

from .. import names
from ..blender import nla, packing, scenes
from ..blender.bones import constraints_of, has_bone
from ..blender.curves import Clip
from ..blender.dependencies import SUBTARGETS
from ..blender.journal import Journal
from ..blender.keepsakes import Keepsake
from ..blender.paths import constraint_path, split_constraint
from ..blender.typed import present
from ..errors import IKLockError
from . import saving, standing
from .baked import Kept
from .live import base_track, empties, limbs
from .live.naming import Names
from .record import Address, LiveLimb, Record, from_text
from .store import Store


def bring_back(
    rig: Object, kept: list[Kept], keepsake: Keepsake, journal: Journal
) -> tuple[set[str], list[str]]:
    """Returns the locks' keys, and notes for the user. Upkeep then builds whatever plays them."""
    live = {lock.key for lock in Store(rig).all}
    everyone, kept = (
        kept,
        [each for each in kept if not each["owner"] or keepsake.kept_clip(each["owner"])],
    )
    notes: list[str] = []
    if missing := [each for each in kept if each["key"] not in live]:
        base_track.prepare(rig, journal)
        shared = _Shared(rig, everyone, keepsake, journal)
        # All the limbs come first, as the locks' constraints find their places by theirs.
        for each in [_Revival(own, shared) for own in missing]:
            notes += each.run()
        base_track.update(rig, journal)
        standing.catch_up([x for x in Store(rig).locks if x.key not in live], journal)
        owners = (keepsake.kept_clip(each["owner"]) for each in missing)
        actions = {owner.action for owner in owners if owner}
        journal.on_success(lambda: saving.list_locks(actions))
    return {each["key"] for each in kept}, notes


def _clips_of(kept: Kept) -> Iterator[tuple[list[Kept], str]]:
    """The curves of each, and the name of one that contacts share."""
    return zip(kept["clips"], kept.get("shared") or repeat(""), strict=False)


class _Shared:
    """What is looked up once for all the locks."""

    def __init__(self, rig: Object, kept: list[Kept], keepsake: Keepsake, journal: Journal) -> None:
        self.rig, self.keepsake, self.journal, self.taken = rig, keepsake, journal, Names(rig)
        self.base = Store(rig).base[0].track
        tracks = nla.tracks(rig)
        self.tracks = {track.name: track for track in tracks[tracks.index(self.base) :]}
        self.limbs: dict[tuple[str, ...], LiveLimb] = {}
        #: What contacts share was kept only with the first, which may not come back.
        self.constraints = {tuple(x["address"]): x for each in kept for x in each["constraints"]}
        self.curves = {name: x for each in kept[::-1] for x, name in _clips_of(each)}
        self.clips: dict[str, Clip] = {}

    def joined(self, limb: LiveLimb) -> LiveLimb:
        if limb.bones not in self.limbs:
            self.limbs[limb.bones] = limbs.join(Store(self.rig), limb, self.taken, self.journal)
        return self.limbs[limb.bones]

    def add_track(self, name: str, beneath: list[str]) -> NlaTrack:
        """On the track that it lay on, but not under the base track."""
        above = next((self.tracks[x] for x in reversed(beneath) if x in self.tracks), self.base)
        track = self.tracks[name] = nla.add_track(self.rig, name, self.journal, above)
        return track


class _Revival:
    def __init__(self, kept: Kept, shared: _Shared) -> None:
        self.kept, self.shared, self.journal = kept, shared, shared.journal
        self.rig, self.keepsake = rig, keepsake = shared.rig, shared.keepsake
        self.bones = {old: keepsake.bone(number) for old, number in kept["bones"].items()}
        for bone in self.bones.values():
            if not has_bone(rig, bone):
                raise IKLockError(
                    f"'{kept['name']}' needs the bone '{bone}', which '{rig.name}' no longer has. "
                    "Add it again, or discard the stored copy"
                )
        #: What each of the lock's constraints is called now.
        self.renames: dict[Address, Address] = {}
        stored = from_text(kept["record"])
        assert stored is not None
        self.stored, self.new_bones = stored, {(x, ""): (new, "") for x, new in self.bones.items()}
        limb = stored.renamed(self.new_bones).limb
        self.limb = limb and shared.joined(limb)
        if self.limb and stored.limb:
            # Locks that were made since may have set the limb up under other names.
            self.renames |= dict(zip(stored.limb.constraints, self.limb.constraints, strict=True))

    def run(self) -> list[str]:
        empty = self._empty(self.kept["empty"])
        for each in filter(None, map(self.shared.constraints.get, self.stored.constraints)):
            self._constraint(each, empty)
        record = replace(self.stored.renamed(self.new_bones | self.renames), limb=self.limb)
        clips = [self._clip(curves, shared, record) for curves, shared in _clips_of(self.kept)]
        record = replace(record, title=self._strips(clips) * bool(record.link))
        owner = self.keepsake.kept_clip(self.kept["owner"])
        notes = self._without_its_holder(empty, record)
        saving.write(record, owner, clips, empty, self.journal)
        return notes

    def _without_its_holder(self, empty: Object, record: Record) -> list[str]:
        """An empty whose holder was deleted takes the same way by keys of its own."""
        ride = self.kept.get("ride")
        if not ride or empty == self.keepsake.target(self.kept["empty"]["original"]):
            return []
        holder, bone = self.keepsake.target(ride["holder"]), self.keepsake.bone(ride["holder"])
        if holder and (not bone or has_bone(holder, bone)):
            return []
        if not ride["path"]:
            raise IKLockError(
                f"'{ride['name']}', which carried '{self.rig.name}', was deleted, so only the "
                "baked keys have that motion. Keep them, and discard the stored copy"
            )
        empty.pop(names.LEADER_TAG, None)
        if (path := Clip.played_by(empty.animation_data)) and path.action.users == 1:
            self.journal.on_success(path.delete)
        empty.animation_data_clear()
        empty.constraints.clear()
        empty.parent, empty.rotation_mode, empty.matrix_basis = None, "XYZ", Matrix()
        empty.delta_location = empty.delta_rotation_euler = 0, 0, 0
        way = packing.unpack_matrices(ride["path"])
        empties.animate(empty, ride["start"], way, self.journal, is_stepped=record.is_stepped)
        return [f"'{ride['name']}' was deleted, so '{empty.name}' has its motion as keys"]

    def _empty(self, kept: Kept) -> Object:
        copy, original = self.keepsake.kept(kept["copy"]), self.keepsake.target(kept["original"])
        if original is not None and original.users:
            # Something else needed it, so the bake left it.
            for name in (x for x in copy.keys() if kept["is_ours"] and not original.library):  # noqa: SIM118
                if name.startswith(names.TAG_PREFIX) and name not in set(original.keys()):
                    value = names.LOCK_ROLE if name == names.ROLE_TAG else copy[name]
                    self.journal.tag(original, name, value)
            return original
        empty: Object = self.journal.created(present(copy.copy()))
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
        return empty

    def _constraint(self, kept: Kept, empty: Object) -> None:
        old_bone, old_name = kept["address"]
        own = {self.stored.link, *(name for _, name in self.stored.recorded)}
        is_shared = bool(self.stored.link) and old_name not in own
        if is_shared and self._has(self.bones[old_bone], old_name):
            return
        # A pull's constraints have one name on all their bones.
        namesakes = (new[1] for old, new in self.renames.items() if old[1] == old_name)
        bone, name = self.bones[old_bone], old_name if is_shared else next(namesakes, "")
        name = name or self.shared.taken.for_constraint(old_name)
        constraint = limbs.add_constraint(self.rig, bone, kept["type"], name, self.journal)
        packing.apply_settings(constraint, kept["settings"] | {"name": name, "influence": 0.0})
        for pointer, number in kept["pointers"].items():
            setattr(constraint, pointer, empty if number is None else self.keepsake.target(number))
            setattr(constraint, SUBTARGETS[pointer], self.keepsake.bone(number))
        stack = constraints_of(self.rig, bone)
        places = (stack.find(each) for each in kept["before"] if each != name)
        if (later := next((place for place in places if place >= 0), None)) is not None:
            stack.move(len(stack) - 1, later)
        self.renames[old_bone, old_name] = bone, name

    def _clip(self, curves: list[Kept], shared: str, record: Record) -> Clip:
        if shared in self.shared.clips:
            return self.shared.clips[shared]
        clip = saving.new_clip(self.kept["name"], record, self.rig, self.journal)
        now = dict(zip(self.stored.constraints, record.constraints, strict=True)) | self.renames
        for curve in self.shared.curves[shared] if shared else curves:
            path = curve["settings"]["data_path"]
            if (address := now.get(split_constraint(path))) and self._has(*address):
                setting = path.rpartition(".")[2]
                packing.unpack_curve(curve, clip, constraint_path(*address, setting))
        if shared:
            saving.share(clip, record)
            self.shared.clips[shared] = clip
        return clip

    def _has(self, bone: str, name: str) -> bool:
        return name in constraints_of(self.rig, bone)

    def _strips(self, clips: list[Clip]) -> str:
        """Returns the name of one."""
        tracks = {}
        for kept in self.kept["strips"]:
            name, is_muted, is_locked = kept["track"]
            if name not in tracks:
                tracks[name] = self.shared.add_track(name, kept["beneath"])
            timing = kept["timing"]
            span = timing["frame_start_raw"], timing["frame_end_raw"]
            clip, after = clips[kept["clip"]], kept["after"]
            strip = nla.add_strip(tracks[name], kept["name"], clip, *span, after)
            nla.apply_settings(strip, timing)
            if kept["influence"]:
                nla.key_influence(strip, packing.unpack_keys(kept["influence"]), self.journal)
            tracks[name].mute, tracks[name].lock = is_muted, is_locked
        return strip.name
