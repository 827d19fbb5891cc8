"""Make locks: a record, an empty, constraints on the bone, and a strip that turns them on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from uuid import uuid4

import numpy as np
from bpy.types import CopyRotationConstraint, Object

from .. import names
from ..blender import nla, scenes, tags
from ..blender.bones import constraints_of
from ..blender.constraints import ConstraintKind
from ..blender.curves import Clip
from ..blender.dependencies import Node
from ..blender.journal import Journal
from ..blender.stepping import Stepping
from ..blender.typed import assign, present
from ..motion.arrays import Array, Frames
from ..skeleton.limits import final_limits
from . import clips, saving, toes, unkeyed
from .capture import Capture, Poses
from .edit import fitted_blends
from .kinds.base import Kind, Plan
from .live import base_track, blends, build, empties, followers, limbs, stage, tracking
from .live.naming import Names
from .model import LINK_TYPE, Lock
from .plan import make_plans
from .record import Record
from .request import LockRequest
from .store import Store


def create_locks(rig: Object, requests: Iterable[LockRequest], journal: Journal) -> list[Lock]:
    """One lock per request, each on top of the earlier ones. Many at once is much faster."""
    requests = list(requests)
    require_lockable(rig, requests)
    nla.require_playing(rig)
    before = Store(rig)
    for placed in before.base:
        tags.require_known_format(placed.strip.action)
    plans = make_plans(before, requests)
    if not plans:
        return []
    scenes.refresh()
    bones = {plan.request.bone for plan in plans} - {""}
    poses = Poses(rig, requests, {bone for plan in plans for bone in plan.bones})
    captures = [_capture(plan, poses) for plan in plans]
    moved = bones | {plan.limb.lower for plan in plans if plan.limb}
    is_in_clip = all(plan.kind.IS_IN_CLIP for plan in plans)
    owner = clips.clip_for_new_locks(rig, moved) if is_in_clip else None

    builder = _Builder(rig, bones, poses.frames, owner, journal)
    for kind in dict.fromkeys(plan.kind for plan in plans):
        plans = kind.prepare(before, plans, builder.names, journal)
    base_track.prepare(rig, journal)
    keys = [builder.add(*each) for each in zip(plans, captures, strict=True)]
    base_track.update(rig, journal)
    after = build.update(Store(rig), journal)
    journal.on_success(lambda: saving.list_locks([owner.action] if owner else []))
    made = {lock.key: lock for lock in after.locks}
    return [made[key] for key in keys]


def require_lockable(rig: Object, requests: Sequence[LockRequest]) -> None:
    is_prop = requests and requests[0].is_carry
    (scenes.require_changeable if is_prop else scenes.require_posable)(rig)


def _capture(plan: Plan, poses: Poses) -> Capture:
    captured = plan.kind.capture(plan, poses)
    return toes.levelled(captured, plan.request, plan.toe, poses) if plan.toe else captured


class _Builder:
    def __init__(
        self, rig: Object, bones: set[str], frames: Frames, owner: Clip | None, journal: Journal
    ) -> None:
        self.rig, self.owner, self.journal, self.names = rig, owner, journal, Names(rig)
        self.frames = frames
        self.unkeyed = unkeyed.read(rig, bones) if owner else ()
        self.stepping = {bone: Stepping(rig, [bone]) for bone in bones}
        self.limits = cache(lambda bone: len(final_limits(rig, bone)))
        #: By what they key. Contacts that key the same share one.
        self.clips: dict[object, Clip] = {}

    @cached_property
    def _still_matrix(self) -> Array | None:
        return stage.still_matrix(self.rig, self.frames)

    def add(self, plan: Plan, captured: Capture) -> str:
        request, name = plan.request, self.names.for_lock(plan.request.bone, plan.request.frame)
        record = self._record(plan, captured, name)
        empty = self._empty(name, plan, captured)
        tags.stamp(empty, names.LOCK_ROLE)
        empty[names.ID_TAG] = record.key
        self._constrain(plan.kind, record, empty, captured)
        clip = self._clip(name, plan, record)
        saving.write(record, self.owner, [clip], empty, self.journal)
        track = nla.add_track(self.rig, name, self.journal)
        strip = nla.add_strip(track, name, clip, request.start, request.end, plan.kind.AFTER)
        length = request.end - request.start
        nla.set_blends(strip, *fitted_blends(request.blend_in, request.blend_out, length))
        return record.key

    def _clip(self, name: str, plan: Plan, record: Record) -> Clip:
        request = plan.request
        values = tuple(plan.kind.influences(self.rig, record, request.weight).items())
        if values not in self.clips:
            clip = self.clips[values] = saving.new_clip(name, record, self.rig, self.journal)
            for path, value in values:
                clip.hold(path, value, (request.start, request.end))
            if record.link:
                saving.share(clip, record)
        return self.clips[values]

    def _record(self, plan: Plan, captured: Capture, name: str) -> Record:
        request, stepping = plan.request, self.stepping.get(plan.request.bone)
        frames = blends.frames_around(request.start, request.end)
        is_contact = request.path is not None

        def named(stem: str, wanted: bool = True) -> str:
            if wanted and is_contact and stem != names.CONTACT_CONSTRAINT:
                return f"{stem}_auto_{plan.kind.NAME}"
            return self.names.for_constraint(stem, request.frame) if wanted else ""

        return replace(
            plan.record,
            kind=plan.kind.NAME,
            key=uuid4().hex,
            bone=request.bone,
            location=named(names.LOCATION_CONSTRAINT, request.position),
            rotation=named(names.ROTATION_CONSTRAINT, request.rotation),
            link=named(names.CONTACT_CONSTRAINT, is_contact),
            title=name * is_contact,
            extras=tuple((bone, named(names.SQUARE_CONSTRAINT)) for bone in captured.sheared),
            limits=tuple(
                (bone, named(f"{names.LIMIT_CONSTRAINT}{number or ''}"))
                for bone in plan.turned
                for number in range(self.limits(bone))
            ),
            followers=tuple(
                (b, named(names.FOLLOW_CONSTRAINT), lead) for b, lead in plan.followers
            ),
            pivot=plan.pivot.point if plan.pivot else None,
            pivot_on=(plan.pivot.bone, named(names.PIVOT_CONSTRAINT)) if plan.pivot else ("", ""),
            toes=(plan.toe, named(names.TOES_CONSTRAINT, bool(plan.toe))),
            pull=float(request.pull),
            kept_for=None,
            is_stepped=bool(stepping and stepping.new_poses(frames) is not None),
            is_eased=request.is_eased,
            has_echo=True,
            goes_on=request.goes_on,
            grips=request.grips,
            open_span=(request.start, request.end) if request.is_open else None,
            mode=request.mode,
            unkeyed=self.unkeyed,
            origin=request.origin,
        )

    def _empty(self, name: str, plan: Plan, captured: Capture) -> Object:
        request, home = plan.request, empties.collection_in(scenes.scene_of(self.rig), self.journal)
        empty = empties.new_empty(name, request.shape, captured.size, home, self.journal)
        if request.path is None:
            empties.place(empty, captured.matrices[0])
        else:
            empties.lay(empty, request.start, captured.matrices, request.resting, self.journal)
        if plan.attached_to and plan.is_tracked:
            tracking.attach(empty, plan.attached_to, plan.request.frame, self.journal)
        elif plan.attached_to and captured.attach_matrix is not None:
            empties.attach(empty, plan.attached_to, captured.attach_matrix)
        elif request.is_offset:
            empties.attach(empty, Node(self.rig), present(captured.attach_matrix))
        elif request.path is not None and self._still_matrix is not None:
            empties.attach(empty, Node(self.rig), self._still_matrix)
        return empty

    def _constrain(
        self, kind: type[Kind], record: Record, empty: Object, captured: Capture
    ) -> None:
        def add(sort: ConstraintKind, bone: str, name: str) -> CopyRotationConstraint:
            return limbs.add_constraint(self.rig, bone, sort, name, self.journal)

        def lacks(bone: str, name: str) -> bool:
            """A shared one is off if its last contact is being removed in this transaction."""
            shared = constraints_of(self.rig, bone).get(name) if name else None
            if shared and not shared.enabled:
                self.journal.set(shared, "enabled", True)
            return bool(name) and shared is None

        if lacks(record.bone, record.location):
            location = add("COPY_LOCATION", record.bone, record.location)
            location.target = empty
            location.use_x = location.use_y = location.use_z = kind.PLACES
            kind.adjust(self.rig, record, record.location)
        if record.pivot and kind.PLACES:
            assign(add("COPY_TRANSFORMS", *record.pivot_on), mix_mode="AFTER_FULL")
        elif record.pivot:
            add("LIMIT_LOCATION", *record.pivot_on)
        if captured.toe_limit:
            limit = add("LIMIT_ROTATION", *record.toes)
            assign(limit, owner_space="CUSTOM", space_object=empty, **captured.toe_limit)
        if lacks(record.bone, record.rotation):
            rotation = add("COPY_ROTATION", record.bone, record.rotation)
            rotation.target = empty
            rotation.use_x = rotation.use_y = rotation.use_z = kind.TURNS
            rotation.mix_mode = "REPLACE" if kind.TURNS else "AFTER"
            # It goes through Euler angles, which lose precision near gimbal lock.
            x_axis = np.abs(captured.matrices[:, :3, 0]).max(axis=0)
            rotation.euler_order = "XYZ" if x_axis[2] <= max(x_axis[1], 0.7) else "XZY"
            kind.adjust(self.rig, record, record.rotation)
        if record.rotation and captured.space:
            turn = constraints_of(self.rig, record.bone)[record.rotation]
            turn.owner_space = turn.target_space = "CUSTOM"
            turn.space_object, turn.space_subtarget = self.rig, captured.space.bone
        # Keys cannot hold shear. Without limits, this constraint removes it and keeps the Y axis.
        for address in (each for each in (*record.extras, *record.limits) if lacks(*each)):
            add("LIMIT_ROTATION", *address).owner_space = "LOCAL"
        for follower in (each for each in record.followers if lacks(*each[:2])):
            followers.add(self.rig, *follower, self.journal)
        if record.link:
            link = add(LINK_TYPE, record.bone, record.link)
            link.target, link.use_x, link.use_y, link.use_z = empty, False, False, False
