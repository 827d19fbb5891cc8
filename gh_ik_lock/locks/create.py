"""Make locks: a record, an empty, constraints on the bone, and a strip that turns them on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np
from bpy.types import Object

from .. import names
from ..blender import nla, scenes, tags
from ..blender.bones import pose_bones
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.paths import constraint_path
from ..blender.stepping import Stepping
from ..blender.typed import as_copy
from . import clips, saving, unkeyed
from .capture import Capture, capture
from .edit import fitted_blends
from .live import base_track, blends, build, empties, followers, limbs, tracking
from .live.naming import Names
from .model import GATE, SOFTNESS_SETTING, Lock
from .plan import Plan, make_plans
from .record import Record
from .request import LockRequest
from .store import Store

#: Constraints on one bone, past which they are arranged for speed.
CROWDED = 8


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
    captures = capture(rig, plans)
    moved = {plan.request.bone for plan in plans} | {p.limb.lower for p in plans if p.limb}
    # What a prop or an IK target does is in an action of its own, whichever clip the rig plays.
    is_object = any(plan.target or plan.request.is_carry for plan in plans)
    owner = None if is_object else clips.clip_for_new_locks(rig, moved)

    builder = _Builder(before, plans, owner, journal)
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


class _Builder:
    def __init__(
        self, before: Store, plans: list[Plan], owner: Clip | None, journal: Journal
    ) -> None:
        self.rig, self.owner, self.journal = before.rig, owner, journal
        self.names = Names(self.rig)
        self.unkeyed = (
            unkeyed.read(self.rig, {plan.request.bone for plan in plans}) if owner else ()
        )
        bones = {plan.request.bone for plan in plans if not plan.request.is_carry}
        self.stepping = {bone: Stepping(self.rig, [bone]) for bone in bones}
        solved = {plan.limb.end: (plan.limb, plan.request) for plan in plans[::-1] if plan.limb}
        # Hinges first: finding them samples the rig, which must not be half-built.
        self.hinges = {end: limbs.hinge_for(before, *each) for end, each in solved.items()}
        self.limbs = {
            end: limbs.connect(before, limb, self.names, journal)
            for end, (limb, _) in solved.items()
        }

    def add(self, plan: Plan, captured: Capture) -> str:
        request, record = plan.request, self._record(plan, captured)
        name = self.names.for_lock(request.bone, request.frame)
        empty = self._empty(name, plan, captured, record.is_stepped)
        self._constrain(record, empty, captured)

        clip = Clip.new(name, self.rig.name)
        self.journal.created(clip.action)
        for path, value in self._influences(record, request.weight).items():
            clip.hold(path, value, (request.start, request.end))
        for block in (empty, clip.action):
            tags.stamp(block, names.LOCK_ROLE)
            block[names.ID_TAG] = record.key
        saving.write(record, self.owner, [clip], empty, self.journal)
        track = nla.add_track(self.rig, name, self.journal)
        after: nla.Extrapolation = "HOLD_FORWARD" if request.is_carry else "NOTHING"
        strip = nla.add_strip(track, name, clip, request.start, request.end, after)
        length = request.end - request.start
        nla.set_blends(strip, *fitted_blends(request.blend_in, request.blend_out, length))
        return record.key

    def _record(self, plan: Plan, captured: Capture) -> Record:
        request = plan.request
        frames = blends.frames_around(request.start, request.end)

        def named(stem: str, wanted: bool = True) -> str:
            return self.names.for_constraint(stem, request.frame) if wanted else ""

        record = Record(
            key=uuid4().hex,
            bone=request.bone,
            location=named(names.LOCATION_CONSTRAINT, request.position),
            rotation=named(names.ROTATION_CONSTRAINT, request.rotation),
            extras=tuple((bone, named(names.SQUARE_CONSTRAINT)) for bone in captured.sheared),
            followers=tuple(
                (b, named(names.FOLLOW_CONSTRAINT), lead) for b, lead in plan.followers
            ),
            pivot=plan.pivot.point if plan.pivot else None,
            pivot_on=(plan.pivot.bone, named(names.PIVOT_CONSTRAINT)) if plan.pivot else ("", ""),
            pull=float(request.pull),
            kept_for=None,
            holds_knee=plan.holds_knee,
            holds_target=plan.target is not None,
            is_stepped=not request.is_carry
            and self.stepping[request.bone].new_poses(frames) is not None,
            is_eased=request.is_eased,
            has_echo=True,
            goes_on=request.goes_on,
            open_span=(request.start, request.end) if request.is_open else None,
            is_rotation_only=plan.is_rotation_only,
            mode=request.mode,
            unkeyed=self.unkeyed,
            origin=request.origin,
        )
        if plan.limb is None:
            return record
        hinge, backward = self.hinges[plan.limb.end]
        return replace(record, limb=self.limbs[plan.limb.end], hinge=hinge, backward=backward)

    def _empty(self, name: str, plan: Plan, captured: Capture, is_stepped: bool) -> Object:
        home = empties.collection_in(scenes.scene_of(self.rig), self.journal)
        empty = empties.new_empty(name, plan.request.shape, captured.size, home, self.journal)
        if plan.request.path is None:
            empties.place(empty, captured.matrices[0])
        else:
            empties.animate(
                empty,
                plan.request.start,
                captured.matrices,
                plan.request.resting,
                self.journal,
                is_stepped=is_stepped,
            )
        if plan.attached_to and plan.is_tracked:
            tracking.attach(empty, plan.attached_to, plan.request.frame, self.journal)
        elif plan.attached_to and captured.attach_matrix is not None:
            empties.attach(empty, plan.attached_to, captured.attach_matrix)
        return empty

    def _constrain(self, record: Record, empty: Object, captured: Capture) -> None:
        def add(kind: str, bone: str, name: str) -> Any:
            return limbs.add_constraint(self.rig, bone, kind, name, self.journal)

        if record.location:
            location = add("COPY_LOCATION", record.bone, record.location)
            location.target = empty
            # On a limb it has no axes, and only tells the solver where to reach.
            location.use_x = location.use_y = location.use_z = not (
                record.limb or record.holds_target or record.holds_knee
            )
        if record.shifts:
            add("COPY_TRANSFORMS", *record.pivot_on).mix_mode = "AFTER_FULL"
        elif record.pivot:
            add("LIMIT_LOCATION", *record.pivot_on)
        if record.rotation:
            rotation = add("COPY_ROTATION", record.bone, record.rotation)
            rotation.target = empty
            rotation.use_x = rotation.use_y = rotation.use_z = not record.holds_target
            rotation.mix_mode = "AFTER" if record.holds_target else "REPLACE"
            # It goes through Euler angles, which lose precision near gimbal lock.
            x_axis = np.abs(captured.matrices[:, :3, 0]).max(axis=0)
            rotation.euler_order = "XYZ" if x_axis[2] <= x_axis[1] else "XZY"
            if captured.space:
                rotation.owner_space = rotation.target_space = "CUSTOM"
                rotation.space_object, rotation.space_subtarget = self.rig, captured.space.bone
        # Keys cannot hold shear. Without limits, this constraint removes it and keeps the Y axis.
        for address in record.extras:
            add("LIMIT_ROTATION", *address).owner_space = "LOCAL"
        for follower in record.followers:
            followers.add(self.rig, *follower, self.journal)

    def _influences(self, record: Record, weight: float) -> dict[str, float]:
        """What the lock's strip keys."""
        pins = [record.location, record.rotation]
        if record.limb and all(pins) and self._thin_out(record):
            pins = pins[1:]
        values = {constraint_path(record.bone, name): weight for name in pins if name}
        values |= {constraint_path(*record.pivot_on): weight} if record.pivot else {}
        values |= {constraint_path(*address): GATE for address in record.extras}
        values |= {constraint_path(bone, name): GATE for bone, name, _ in record.followers}
        if limb := record.limb:
            values |= {constraint_path(*address): GATE for address in limb.constraints}
            values |= {limb.path("influence"): 1.0, limb.path(SOFTNESS_SETTING): record.softness}
        return values

    def _thin_out(self, record: Record) -> bool:
        """On a crowded bone, leave the Copy Location at the end, where it need not be keyed.

        On every frame Blender searches the stack from the top for each keyed constraint.
        """
        stack = pose_bones(self.rig)[record.bone].constraints
        if len(stack) <= CROWDED:
            return False
        keyed = [name for bone, name in record.constraints[1:] if bone == record.bone]
        end = stack.find(record.location)
        while stack[end - 1].type == "COPY_LOCATION" and not as_copy(stack[end - 1]).use_x:
            end -= 1
        for offset, name in enumerate(keyed):
            stack.move(stack.find(name), end + offset)
        return True
