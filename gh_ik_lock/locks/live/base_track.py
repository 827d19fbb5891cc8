"""The track under the locks, which holds every lock's influence at 0.

Without it the NLA blends from the influence's default, which is 1 in some versions, and a strip
that is muted or deleted in mid-lock leaves its influence stuck.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, cast

import bpy
from bpy.types import Action, Object

from ... import names
from ...blender import nla, tags
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...blender.layers import NEUTRAL
from ...blender.paths import constraint_path, split_bone
from ...blender.typed import present
from ...errors import IKLockError
from ...motion.channels import DEFAULTS
from ..model import SOFTNESS_SETTING
from ..store import Store

BEFORE_TAG = "gh_ik_lock_before"


def prepare(rig: Object, journal: Journal) -> None:
    """Add the track if there is none, without changing how the rig moves."""
    if Store(rig).base:
        return
    data = rig.animation_data
    before: dict[str, Any] = {"had_animation_data": data is not None}
    if data and not nla.is_awake(rig):
        for setting, neutral in NEUTRAL.items():
            before[setting] = getattr(data, setting)
            journal.set(data, setting, neutral)
        if completions := _complete_quaternions(rig, journal):
            before["completions"] = completions
    clip = _new_clip(rig, before, journal)
    track = nla.add_track(rig, names.BASE_TRACK, journal)
    nla.add_strip(track, names.BASE_TRACK, clip, 0, 1, "HOLD")
    journal.on_success(lambda: _sink(rig))


def update(rig: Object, journal: Journal) -> None:
    """Cover the constraints that the rig has now. A duplicate may share the old action."""
    store = Store(rig)
    placed = store.base[0]
    old = placed.action
    clip = _new_clip(rig, _before(old), journal)
    unkeyed = {
        address
        for lock in store.all
        for address in lock.constraints
        if lock.record.keyed and address not in lock.record.keyed
    }
    for address in store.constraints:
        if address not in unkeyed:
            clip.hold(constraint_path(*address), 0.0, (0,))
    for limb in store.limbs:
        clip.hold(limb.path(SOFTNESS_SETTING), 0.0, (0,))
    clip.assign_to(placed.strip, journal)
    journal.on_success(delete_unused_actions)


def _before(action: Action) -> dict[str, Any]:
    return dict(action[BEFORE_TAG].to_dict()) if action.get(BEFORE_TAG) else {}


def _new_clip(rig: Object, before: dict[str, Any], journal: Journal) -> Clip:
    clip = Clip.new(names.BASE_TRACK, rig.name)
    tags.stamp(journal.created(clip.action), names.BASE_ROLE)
    clip.action[BEFORE_TAG] = before
    return clip


def delete_unused_actions() -> None:
    roles = (names.LOCK_ROLE, names.BASE_ROLE)
    ours = [each for each in bpy.data.actions if tags.role_of(each) in roles and not each.library]
    spent = [each for each in ours if each.users == each.use_fake_user]
    bases = [each for each in ours if each not in spent and tags.role_of(each) == names.BASE_ROLE]
    bpy.data.batch_remove(spent)
    if bases and names.BASE_TRACK not in bpy.data.actions:
        bases[0].name = names.BASE_TRACK


def _complete_quaternions(rig: Object, journal: Journal) -> list[dict[str, Any]]:
    """Key the missing parts of partly keyed quaternions, which the NLA would reset."""
    active = Clip.played_by(rig.animation_data)
    keyed = defaultdict(set)
    for curve in active.curves if active else ():
        if curve.data_path.endswith("rotation_quaternion"):
            keyed[curve.data_path].add(curve.array_index)
    added = []
    for path, indices in keyed.items():
        bone = split_bone(path)[0]
        owner = pose_bones(rig).get(bone) if bone else rig
        for index in set(range(4)) - indices if owner else ():
            value = cast("float", rig.path_resolve(f"{path}[{index}]"))
            if active and value != DEFAULTS["rotation_quaternion"][index]:
                if active.action.library:
                    raise IKLockError(
                        f"The linked action '{active.action.name}' keys only part of {path}, "
                        "and a lock would reset the rest. Assign a local copy of the action"
                    )
                active.hold(path, value, active.span[:1], index)
                added.append({"path": path, "index": index, "value": value})
    journal.on_failure(lambda: _drop_completions(rig, added))
    return added


def _drop_completions(rig: Object, added: Iterable[dict[str, Any]]) -> None:
    active = Clip.played_by(rig.animation_data)
    for part in added:
        curve = active.find(part["path"], part["index"]) if active else None
        if active and curve and [key.co.y for key in curve.keyframe_points] == [part["value"]]:
            active.remove(curve)


def is_sound(store: Store) -> bool:
    if not store.base or store.base[0].muted or store.base[0].strip.extrapolation != "HOLD":
        return False
    stack = nla.tracks(store.rig)
    lowest = store.lock_strips[:1]
    return all(stack.index(store.base[0].track) < stack.index(each.track) for each in lowest)


def mend(rig: Object, journal: Journal) -> None:
    prepare(rig, journal)
    placed = Store(rig).base[0]
    journal.set(placed.track, "mute", False)
    journal.set(placed.strip, "mute", False)
    journal.set(placed.strip, "extrapolation", "HOLD")
    update(rig, journal)
    journal.on_success(lambda: _sink(rig))


def _sink(rig: Object) -> None:
    """Put the track under the locks. Tracks cannot be moved, nor added at the very bottom."""
    store = Store(rig)
    if not store.base or is_sound(store):
        return
    lowest = store.lock_strips[0].track
    base = nla.move_track(rig, store.base[0].track, above=lowest)
    nla.move_track(rig, lowest, above=base)


def take_away(store: Store) -> None:
    """Remove the track, and give the rig back the settings that it had before its first lock."""
    rig = store.rig
    if not store.base:
        return
    before = _before(store.base[0].action)
    nla.remove_strips(rig, store.base)
    data = present(rig.animation_data)
    if not nla.is_awake(rig):
        _drop_completions(rig, before.get("completions", ()))
        for setting, neutral in NEUTRAL.items():
            if setting in before and getattr(data, setting) == neutral:
                setattr(data, setting, before[setting])
    unused = not (data.action or data.nla_tracks or data.drivers)
    if unused and not before.get("had_animation_data", True):
        rig.animation_data_clear()
