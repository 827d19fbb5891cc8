"""Follow the user's own edits that live locks cannot follow by themselves.

Locks go with the action that the rig plays, and with copies of it. A limb's solver belongs to one
rig, and copies its names, rotation modes and rest pose. An anchor's strips copy its blend times and
the scene's end and rate. Playback needs none of this.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import bpy
from bpy.types import AnimData, Object

from ..blender import freshness, keepsakes, nla, rendering, scenes, stand_in, tags, versions
from ..blender.bones import pose_bones
from ..blender.journal import Journal, commit_count, is_mid_change, temporarily, transaction
from ..blender.typed import named, present, read_all
from ..locks import clips, copies, duplicates, echoes, leftovers, open_ends, saving, store
from ..locks.live import build, contacts, limits, stage
from ..locks.model import Lock
from ..locks.pull import live as pull
from ..locks.remove import remove_locks
from ..locks.store import Store
from ..locks.touch import grips
from . import baked_clips
from .anchors import activations, wiring
from .anchors.storage import add_settings, is_anchor

STRIP_FACTS: tuple[str, ...] = (
    "action",
    "mute",
    "frame_start",
    "frame_end",
    "action_frame_start",
    "repeat",
)
STRIP_FACTS += ("blend_type", "extrapolation", "blend_in", "blend_out")
MOST_PASSES = 5
ANCHOR_FACTS = ("blend_in_time", "blend_out_time", "pull", "lean")


@dataclass
class _Watch:
    """What one rig's locks depend on, by name and by number."""

    bones: list[str]
    anchors: list[str]
    #: The tracks on which the user's strips play, and those of locks that ease or step.
    tracks: list[int]
    goes_by_the_scene: bool
    #: Any edit to such a rig outdates their recording, and is followed for that.
    has_contacts: bool
    #: The bones whose limits a lock has copied.
    limited: set[str]
    seen: object = None

    def facts(self, rig: Object) -> object:
        """Few enough to compare on every frame."""
        bones = [pose_bones(rig).get(name) for name in self.bones]
        empties = [named(bpy.data.objects, name) for name in self.anchors]
        scene = scenes.scene_of(rig) if self.goes_by_the_scene else None
        return (
            [bone and (bone.rotation_mode, bone.constraints.keys()) for bone in bones],
            [limits.settings_on(rig, x) for x in self.limited if x in pose_bones(rig)],
            [each and [each.get(name) for name in ANCHOR_FACTS] for each in empties],
            scene and (scene.frame_end, scenes.frames_per_second(scene)),
            rig.animation_data and self._playing(rig.animation_data),
        )

    def _playing(self, data: AnimData) -> object:
        tracks = data.nla_tracks
        strips = (x for at in self.tracks for track in tracks[at : at + 1] for x in track.strips)
        return (
            data.action and (data.action.session_uid, versions.slot_number(versions.slot_of(data))),
            (data.use_nla, data.use_tweak_mode, data.action_blend_type, data.action_influence),
            self.has_contacts or read_all(tracks, "mute", kind=bool).tobytes(),
            [hash(getattr(strip, name)) for strip in strips for name in STRIP_FACTS],
        )


_watches: dict[str, _Watch] = {}
_last_seen: list[object] = []
_known: set[int] = set()
#: The highest session id of an object at the last look.
_newest = [0]
#: What each of those rigs would leave behind if it were deleted.
_parts: dict[int, set[int]] = {}
#: The names of everything with locks, linked or not.
_locked: list[str] = []
#: The pulls under which something may be posed that their last solve has not seen.
_may_be_posed: set[Hashable] = set()


def _file_facts() -> object:
    """A new action may be a copy or an appended lock's, a new object a duplicate or an override."""
    return commit_count(), len(bpy.data.actions), bool(_locked) and len(bpy.data.objects)


def _has_changed() -> bool:
    if _last_seen != [_file_facts()]:
        return True
    for name, watch in _watches.items():
        rig = bpy.data.objects.get((name, None))
        if rig is None or (watch.bones and rig.pose is None) or watch.facts(rig) != watch.seen:
            return True
    return False


def catch_up(edited: Iterable[Object] = (), *, can_wait: bool = False) -> None:
    """Look again at the rigs with locks, if one of them or anything that they go by has changed.

    If it `can_wait`, a change that only outdates a recording is left to a later call.
    """
    if _must_keep_still():
        return
    duplicates.follow_first_move()
    if not can_wait:
        baked_clips.follow(all_actions=False)
    edited = list(edited)
    is_edited = any(is_anchor(each) or (each.pose and nla.tracks(each)) for each in edited)
    is_stale = freshness.stale()
    if _has_changed() or (not can_wait if is_stale else is_edited):
        settle(edited)
    elif is_stale and scenes.running_operators():
        for rig in (bpy.data.objects.get((x, None)) for x in _watches if _watches[x].has_contacts):
            contacts.follow_drag(present(rig))


def follow_edits(edited: Iterable[Object] = (), *, is_dragging: bool) -> bool:
    """As `catch_up`, for the user's edits. True if it has left any for a later call.

    A pull that was posed under, or whose empty was moved, can wait: `show` follows that at once.
    """
    stale = freshness.stale()
    can_wait = bool(stale) and (is_dragging or all(map(_can_be_shown, stale.items())))
    _may_be_posed.update(pull.posed(), (key for key, x in stale.items() if x.owner in x.unshown))
    catch_up(edited, can_wait=can_wait)
    return can_wait and any(result.unshown for result in stale.values())


def _can_be_shown(item: tuple[Hashable, freshness.Result]) -> bool:
    key, result = item
    objects = (bpy.data.objects.get(name) for _, name in result.edited)
    return (
        key in pull.solved() and result.edited <= result.read and not any(map(is_anchor, objects))
    )


def show(*, is_dragging: bool) -> None:
    """Solve the frame on show of each pull that is outdated, or that went by the keys alone."""
    if _must_keep_still():
        return
    stale, posed = freshness.stale(), _may_be_posed.copy()
    _may_be_posed.clear()
    for key, rig in pull.solved().items():
        edited = stale[key].unshown if key in stale else None
        if edited or (key in posed and key not in stale):
            with temporarily(), freshness.ignoring_edits():
                is_shown = pull.show(rig, edited)
                scenes.view_layer_of(scenes.scene_of(rig)).update()
            if is_shown:
                freshness.note_shown(key, is_amended=key in pull.posed())
            elif edited and not is_dragging:
                settle()


def finish_edits() -> None:
    """What `follow_edits` has left."""
    posed = pull.posed()
    catch_up()
    _may_be_posed.update(posed)
    show(is_dragging=False)


def _must_keep_still() -> bool:
    return is_mid_change() or rendering.is_rendering()


def verify() -> None:
    """As `settle`, and every recording is made anew from the evaluated pose, edited or not."""
    freshness.doubt_all()
    settle()


def settle(edited: Iterable[Object] = ()) -> None:
    """Bring every lock into line with the file as it is now."""
    if _must_keep_still():
        return
    # A rig that was just duplicated has no bones behind its pose until Blender next evaluates it.
    rigs = (each for each in bpy.data.objects if each.pose and each.users and nla.tracks(each))
    if any(bone.bone is None for rig in rigs for bone in pose_bones(rig)[:1]):
        return
    keepsakes.delete_ownerless()
    baked_clips.follow(all_actions=True)
    everyone = store.stores()
    if all(map(_is_free, everyone)):
        everyone = _follow_actions(_follow_objects(everyone))
    with transaction() as journal, stand_in.without_edit_mode(), freshness.dropping_unwanted():
        everyone = [_follow_rig(each, journal) if _is_free(each) else each for each in everyone]
        everyone = [_follow_grips(each, journal) if _is_free(each) else each for each in everyone]
        # An edited anchor may be a fresh duplicate, with its original's active state.
        anchors = {lock.anchor for each in everyone for lock in each.all if lock.anchor}
        anchors.update(filter(is_anchor, edited))
        for anchor in anchors if all(map(_is_free, everyone)) else ():
            add_settings(anchor)
            activations.update(anchor, journal)
        # An anchor may just have changed its strips, and one recording may go by another.
        everyone = _record_again(everyone, journal)
    _watches.clear()
    _watches.update({x.rig.name: _watch(x) for x in everyone if not x.rig.library})
    _known.update(each.rig.session_uid for each in everyone)
    _parts.update({each.rig.session_uid: leftovers.parts_of(each) for each in everyone})
    _newest[0] = max((each.session_uid for each in bpy.data.objects), default=0)
    _locked[:] = [each.rig.name for each in everyone]
    _last_seen[:] = [_file_facts()]


def _record_again(everyone: list[Store], journal: Journal) -> list[Store]:
    for _ in range(MOST_PASSES):
        if not freshness.stale():
            break
        everyone = [_follow_rig(Store(x.rig), journal) if _is_free(x) else x for x in everyone]
    else:
        freshness.accept_all()
    return everyone


def locks_of(rig: Object, *, all_actions: bool = False) -> list[Lock]:
    """The rig's locks, earliest first, right also straight after a switch of action."""
    scenes.require_object(rig)
    catch_up()
    found = Store(rig)
    own = (x for x in (found.all if all_actions else found.locks) if not x.record.is_hidden)
    return sorted(own, key=lambda lock: lock.start)


def current(locks: Lock | Iterable[Lock]) -> dict[Object, list[Lock]]:
    locks = [locks] if isinstance(locks, Lock) else list(locks)
    settle()
    return store.current(locks)


def _is_free(own: Store) -> bool:
    """False while the user or an exporter has the rig in a passing state, or it is too new."""
    data = own.rig.animation_data
    is_borrowed = data and tags.serves_locks(data.action)
    is_newer = any(tags.is_newer(placed.action) for placed in own.base)
    return not (own.rig.mode == "EDIT" or (data and data.use_tweak_mode) or is_borrowed or is_newer)


def _follow_objects(everyone: list[Store]) -> list[Store]:
    """Rigs that were appended, duplicated or deleted."""
    present = {each.session_uid for each in bpy.data.objects}
    gone = [_parts.pop(rig) for rig in _parts.keys() - present]
    with transaction() as journal:
        if gone:
            leftovers.delete_after(set().union(*gone), everyone)
        if any(each.rig.session_uid not in _parts for each in everyone):
            leftovers.hide_helpers()
        changed = duplicates.separate(everyone, _newest[0], journal)
    return store.stores() if changed else everyone


def _follow_actions(everyone: list[Store]) -> list[Store]:
    """Copies of actions get their locks, and the locks of deleted actions go."""
    editable = [each for each in everyone if not each.rig.library]
    with transaction() as journal:
        changed = copies.take_along(editable, _known, journal)
        for each in editable:
            changed |= saving.migrate(each, journal)
            changed |= clips.leave_shared_tracks(each)
    if changed:
        everyone = store.stores()
    for each in everyone:
        if (lost := copies.needless(each)) and scenes.is_editable(each.rig):
            with transaction() as journal:
                remove_locks(each.rig, lost, journal)
            return _follow_actions(store.stores())
    owners = {lock.action for each in everyone for lock in each.all}
    saving.list_locks({*owners, *filter(store.listed_keys, bpy.data.actions)}, everyone)
    return everyone


def _follow_rig(own: Store, journal: Journal) -> Store:
    rig = own.rig
    if rig.library:
        return own
    if clips.follow(own, journal):
        was_parked, own = {lock.key: lock.is_parked for lock in own.all}, Store(rig)
        _show_empties([x for x in own.all if x.is_parked != was_parked.get(x.key)], journal)
    own = Store(rig) if open_ends.follow(own, journal) else own
    stage.follow(own.locks, journal)
    # Outdated echoes must be gone before anything is built for them.
    with transaction() as at_once:
        has_new_echoes = echoes.follow(own, at_once)
    own = Store(rig) if has_new_echoes else own
    if any(lock.anchor for lock in own.locks):
        wiring.restack(rig, journal)
        own = Store(rig)
    return build.update(own, journal)


def _follow_grips(own: Store, journal: Journal) -> Store:
    with transaction() as at_once:
        changed = not own.rig.library and grips.follow(own, at_once)
    return _follow_rig(Store(own.rig), journal) if changed else own


def _show_empties(switched: list[Lock], journal: Journal) -> None:
    """A duplicated rig may still play an empty that this one has parked."""
    playing = {lock.empty for each in store.stores() for lock in each.locks}
    for lock in switched:
        is_shown = store.is_lock_empty(lock.empty) and not lock.record.echo_of
        if lock.empty and is_shown and not lock.empty.library:
            journal.set(lock.empty, "hide_viewport", lock.empty not in playing)


def _watch(own: Store) -> _Watch:
    rig = own.rig
    anchors = {lock.anchor.name for lock in own.all if lock.anchor}
    bones = {
        bone
        for lock in own.locks
        if (lock.limb or lock.anchor or lock.record.followers) and not lock.is_contact
        for bone in (*lock.moved_bones, lock.point_bone)
    }
    shaped = {
        p.track
        for x in own.locks
        if x.record.shapes_its_blends or x.pull or x.is_carry or x.record.touching
        for p in x.strips
    }
    tracks = [
        number
        for number, track in enumerate(nla.tracks(rig))
        if not track.mute
        and (track in shaped or not all(placed.serves_locks for placed in nla.strips_on(track)))
    ]
    is_open = any(lock.record.open_span for lock in own.locks)
    has_contacts = any(lock.is_contact for lock in own.locks)
    limited = {bone for lock in own.locks for bone, _ in lock.record.limits}
    is_timed = bool(anchors) or is_open
    watch = _Watch(sorted(bones), sorted(anchors), tracks, is_timed, has_contacts, limited)
    watch.seen = watch.facts(rig)
    return watch


def forget() -> None:
    duplicates.forget()
    pull.forget()
    _may_be_posed.clear()
    freshness.forget()
    _watches.clear()
    _locked.clear()
    _last_seen.clear()
