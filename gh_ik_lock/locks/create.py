"""Make locks: an empty, constraints on the bone, and a strip that turns them on."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

import bpy
import numpy as np
from bpy.types import Object

from .. import names
from ..blender import nla, scenes, tags
from ..blender.bones import pose_bones
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.paths import constraint_path, split_bone, split_constraint
from .capture import Capture, capture
from .find import Survey, locks_of
from .live import base_track, empties, limbs
from .model import GATE, SOFTNESS_SETTING, LiveLimb, Lock, LockRequest, acts_through_limb
from .plan import Plan, make_plans

#: Constraints on one bone, past which they are arranged for speed.
CROWDED = 8


def create_locks(rig: Object, requests: Iterable[LockRequest], journal: Journal) -> list[Lock]:
    """One lock per request, each on top of the earlier ones. Many at once is much faster."""
    scenes.require_posable(rig)
    nla.require_playing(rig)
    survey = Survey(rig)
    for placed in survey.base:
        tags.require_known_format(placed.strip.action)
    plans = make_plans(survey, list(requests))
    if not plans:
        return []
    scenes.refresh()
    captures = capture(rig, plans)

    limbs.separate_duplicates(rig, journal)
    builder = _Builder(survey, journal)
    # Limbs first: finding their hinges samples the rig, which must not be half-built.
    live_limbs = [builder.limb_for(plan) for plan in plans]
    base_track.prepare(rig, journal)
    keys = [builder.add(*each) for each in zip(plans, captures, live_limbs, strict=True)]
    limbs.rebuild(rig, {limb.end for limb in live_limbs if limb}, journal)
    base_track.update(rig, journal)
    made = {lock.key: lock for lock in locks_of(rig)}
    return [made[key] for key in keys]


def fitted_blends(blend_in: float, blend_out: float, length: float) -> tuple[float, float]:
    """Blends that are too long for their strip shrink together, so the lock still takes hold."""
    share = min(1.0, length / max(blend_in + blend_out, 1e-9))
    return blend_in * share, blend_out * share


def taken_constraint_names(rig: Object) -> set[str]:
    """Names in use, or left in a curve that would drive the next constraint of that name."""
    taken = {each.name for bone in pose_bones(rig) for each in bone.constraints}
    clips = {Clip.played_by(rig.animation_data), *(each.clip for each in nla.placed_strips(rig))}
    paths = (curve.data_path for clip in clips if clip for curve in clip.curves)
    return taken | {split_constraint(path)[1] for path in paths if "constraints[" in path}


class _Builder:
    def __init__(self, survey: Survey, journal: Journal) -> None:
        self.survey, self.rig, self.journal = survey, survey.rig, journal
        self.limbs: dict[str, LiveLimb] = {}
        self.constraint_names = taken_constraint_names(self.rig)
        self.lock_names = {*bpy.data.objects.keys(), *bpy.data.actions.keys()}
        for track in nla.tracks(self.rig):
            self.lock_names |= {track.name, *track.strips.keys()}

    def limb_for(self, plan: Plan) -> LiveLimb | None:
        if plan.limb is None:
            return None
        if plan.limb.end not in self.limbs:
            self.limbs[plan.limb.end] = limbs.connect(
                self.survey, plan.limb, plan.request.frame, self.constraint_names, self.journal
            )
        return self.limbs[plan.limb.end]

    def add(self, plan: Plan, captured: Capture, limb: LiveLimb | None) -> str:
        request = plan.request
        name = names.lock_name(request.bone, request.frame, self.lock_names)
        self.lock_names.add(name)
        empty = self._empty(name, plan, captured)
        values = self._constraints(request, empty, captured, through_limb=limb is not None)
        if limb:
            self._thin_out(request, values)
            values |= {constraint_path(*address): GATE for address in limb.constraints}
            values |= {limb.path("influence"): 1.0, limb.path(SOFTNESS_SETTING): 0.0}

        clip = Clip.new(name, self.rig.name)
        self.journal.created(clip.action)
        for path, value in values.items():
            clip.hold(path, value, (request.start, request.end))
        key = uuid4().hex
        for block in (empty, clip.action):
            tags.stamp(block, names.LOCK_ROLE)
            block[names.ID_TAG], block[names.ORIGIN_TAG] = key, request.origin
        track = nla.add_track(self.rig, name, self.journal)
        strip = nla.add_strip(track, name, clip, request.start, request.end)
        length = request.end - request.start
        nla.set_blends(strip, *fitted_blends(request.blend_in, request.blend_out, length))
        return key

    def _thin_out(self, request: LockRequest, values: dict[str, float]) -> None:
        """On a crowded bone, key the Copy Rotation alone and leave the Copy Location at the end.

        On every frame Blender searches the stack from the top for each keyed constraint.
        """
        stack = pose_bones(self.rig)[request.bone].constraints
        if len(stack) <= CROWDED or not (request.position and request.rotation):
            return
        own = sum(split_bone(path)[0] == request.bone for path in values)
        del values[next(iter(values))]
        end = len(stack) - own
        while acts_through_limb(stack[end - 1]):
            end -= 1
        for offset in range(own - 1):
            stack.move(len(stack) - own + 1 + offset, end + offset)

    def _empty(self, name: str, plan: Plan, captured: Capture) -> Object:
        home = empties.collection_in(scenes.scene_of(self.rig), self.journal)
        empty = empties.new_empty(name, plan.request.shape, captured.size, home, self.journal)
        if plan.request.path is None:
            empties.place(empty, captured.matrices[0])
        else:
            empties.animate(empty, plan.request.start, captured.matrices, self.journal)
        if plan.attached_to and captured.attach_matrix is not None:
            empties.attach(empty, plan.attached_to, captured.attach_matrix)
        return empty

    def _constraints(
        self, request: LockRequest, empty: Object, captured: Capture, *, through_limb: bool
    ) -> dict[str, float]:
        """Add the lock's own constraints, and return the influence that its strip gives each."""
        values = {}

        def add(kind: str, stem: str, value: float, bone: str = request.bone) -> Any:
            ending = f"_{names.frame_digits(request.frame)}"
            name = names.unique(stem, ending, self.constraint_names)
            self.constraint_names.add(name)
            values[constraint_path(bone, name)] = value
            return limbs.add_constraint(pose_bones(self.rig)[bone], kind, name, self.journal)

        if request.position:
            location = add("COPY_LOCATION", names.LOCATION_CONSTRAINT, request.weight)
            location.target = empty
            location.use_x = location.use_y = location.use_z = not through_limb
        if request.rotation:
            rotation = add("COPY_ROTATION", names.ROTATION_CONSTRAINT, request.weight)
            rotation.target = empty
            # It goes through Euler angles, which lose precision near gimbal lock.
            x_axis = np.abs(captured.matrices[:, :3, 0]).max(axis=0)
            rotation.euler_order = "XYZ" if x_axis[2] <= x_axis[1] else "XZY"
            if captured.space:
                rotation.owner_space = rotation.target_space = "CUSTOM"
                rotation.space_object, rotation.space_subtarget = self.rig, captured.space.bone
        # Keys cannot hold shear. Without limits, this constraint removes it and keeps the Y axis.
        for name in captured.sheared:
            add("LIMIT_ROTATION", names.SQUARE_CONSTRAINT, GATE, name).owner_space = "LOCAL"
        return values
