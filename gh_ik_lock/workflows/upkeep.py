"""Follow the user's own edits that live locks cannot follow by themselves.

A limb's solver belongs to one rig and copies its names, rotation modes and rest pose. An anchor's
strips copy its blend times and the scene's end and rate. Playback needs none of this.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Object

from ..blender import nla, scenes
from ..blender.bones import pose_bones
from ..blender.journal import Journal, is_mid_change, transaction
from ..locks.find import Survey
from ..locks.live import limbs
from .anchors import activations, wiring
from .anchors.storage import is_anchor


@dataclass
class _Watch:
    """The bones and anchors that one rig's locks copy from, by name."""

    bones: list[str]
    anchors: list[str]
    seen: object = None

    def facts(self, rig: Object) -> object:
        """Few enough to compare on every frame. A new object may be a duplicate of the rig."""
        bones = [pose_bones(rig).get(name) for name in self.bones]
        empties: list[Any] = [bpy.data.objects.get(name) for name in self.anchors]
        scene = scenes.scene_of(rig) if self.anchors else None
        return (
            [bone and (bone.rotation_mode, bone.constraints.keys()) for bone in bones],
            [each and (each.get("blend_in_time"), each.get("blend_out_time")) for each in empties],
            scene and (scene.frame_end, scenes.frames_per_second(scene)),
            len(bpy.data.objects),
        )


_watches: dict[str, _Watch] = {}


def _has_changed() -> bool:
    for name, watch in _watches.items():
        rig = bpy.data.objects.get((name, None))
        if rig is None or rig.pose is None or watch.facts(rig) != watch.seen:
            return True
    return False


def catch_up(edited: Iterable[Object] = ()) -> None:
    """Look again at the rigs with locks, if one of them or anything that they copy has changed."""
    if is_mid_change():
        return
    edited = list(edited)
    concerns_locks = (is_anchor(each) or (each.pose and nla.tracks(each)) for each in edited)
    if not (any(concerns_locks) or _has_changed()):
        return
    rigs: list[Any] = [
        each for each in bpy.data.objects if each.pose and nla.tracks(each) and each.users
    ]
    rigs = [rig for rig in rigs if not rig.library]
    if any(rig.mode == "EDIT" or rig.animation_data.use_tweak_mode for rig in rigs):
        return
    with transaction() as journal:
        watches = {rig: _update_rig(rig, journal) for rig in rigs}
        anchored = [rig for rig, watch in watches.items() if watch.anchors]
        # An edited anchor may be a fresh duplicate, with its original's active state.
        idle: dict[Object, Any] = {each: [] for each in edited if is_anchor(each)}
        for anchor, own in (idle | activations.by_anchor(anchored)).items():
            activations.update(anchor, own, journal)
    _watches.clear()
    for rig, watch in watches.items():
        if watch.bones:
            watch.seen, _watches[rig.name] = watch.facts(rig), watch


def _update_rig(rig: Object, journal: Journal) -> _Watch:
    survey = Survey(rig)
    locks = survey.locks()
    limbs.rebuild(rig, limbs.outdated(survey, locks), journal)
    anchors = {lock.anchor.name for lock in locks if lock.anchor}
    if anchors:
        wiring.restack(rig, journal)
    bones = {bone for lock in locks if lock.limb or lock.anchor for bone in lock.moved_bones}
    return _Watch(sorted(bones), sorted(anchors))


def forget() -> None:
    _watches.clear()
