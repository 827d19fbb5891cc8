"""The constraints and drivers that make the skeleton follow the controls.

Everything works in armature space, so the object's own transform cannot disturb it, and the
drivers are simple expressions, which need no Python.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING

import numpy as np
from bpy.types import Constraint, DriverVariable, Object
from mathutils import Quaternion

from ..blender import tags
from ..blender.bones import pose_bones, rest_bones, rest_matrix, with_ancestors
from ..blender.constraints import give_name
from ..blender.dependencies import drivers_of
from ..blender.drivers import Source, Value, drive
from ..blender.typed import assign
from ..skeleton import Skeleton
from ..skeleton.controls import POSING_PREFIX
from ..skeleton.swings import POSING_DROP, POSING_SWING
from ..skeleton.ties import POSING_BEND
from . import hinge, layout
from .bends import PlannedBend
from .fingers import Finger
from .layout import Driven, Layout, LimbLayout, custom_path
from .parts import body_of_hands, drop_of, pivot_sign

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import ConstraintTypeItems

LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}
# In levers, or radians: the least and the most that a drag bends by. Far from the origin, a
# control's place is rounded by nearly the least.
PLAY, FURTHEST = 0.005, 2.0
CARRIED = {"mix_mode": "BEFORE_FULL"}
# Before the bone's own rotation, so that a lock's or a pull's turn can still be keyed into that.
ADDED = {"owner_space": "LOCAL", "target_space": "LOCAL_OWNER_ORIENT", "mix_mode": "BEFORE"}


def wire(
    rig: Object, skeleton: Skeleton, plan: Layout, fingers: list[Finger], bends: list[PlannedBend]
) -> None:
    """A bone's constraints act in the order in which they are added here."""
    for bone in rest_bones(rig):
        if bone.parent is None and not tags.role_of(bone):
            _tie(rig, bone.name, "COPY_TRANSFORMS", layout.ORIGIN, layout.ON_ROOT, **CARRIED)
    for driven in plan.driven:
        _wire_driven(rig, driven)
    for limb in plan.limbs:
        _wire_limb(rig, skeleton, limb)
    for bend in bends:
        _wire_bend(rig, bend)
    _wire_pelvis(rig, plan)
    if plan.head:
        _wire_look(rig, plan.head)
    for finger in fingers:
        _wire_finger(rig, finger)


def add_drivers(rig: Object, plan: Layout, noise: float) -> None:
    """Also puts back drivers that were cleared along with the rig's animation.

    `noise` is the rounding error in the joints' positions, in the armature's units.
    """
    added = layout.added_bones(rig)
    # Those of an earlier version stay, or the poses that were made with them would change.
    working = {(x.data_path, x.array_index) for x in drivers_of(rig) if x.is_valid and not x.mute}
    for limb in plan.limbs:
        aim, goal, upper, lower = (added[limb.part(x)] for x in ("Aim", "Goal", "Upper", "Lower"))
        sources: dict[str, Source] = {
            **{key: Value(rig, custom_path(aim, name)) for key, name in hinge.SETTINGS.items()},
            **{key: Value(rig, custom_path(upper, name)) for key, name in hinge.WORKINGS.items()},
            "d": _Reach(rig, goal),
        }
        pose_bones(rig)[upper].rotation_mode = "AXIS_ANGLE"
        for bone, path, index, expression in (
            (upper, f'["{hinge.WORKINGS["b"]}"]', -1, hinge.LOWER_LENGTH),
            (upper, f'["{hinge.WORKINGS["s"]}"]', -1, hinge.slack_formula(noise)),
            (upper, "rotation_axis_angle", 0, hinge.SWING),
            (upper, "rotation_axis_angle", 1, hinge.AXIS_X),
            # Clearing the pose of every bone would set this to 1.
            (upper, "rotation_axis_angle", 2, "0*t"),
            (upper, "rotation_axis_angle", 3, hinge.AXIS_Z),
            (lower, "location", 1, "a"),
        ):
            owner = pose_bones(rig)[bone]
            whole_path = owner.path_from_id() + ("" if index < 0 else ".") + path
            if (whole_path, max(index, 0)) not in working:
                owner.driver_remove(path, index)
                drive(owner, path, index, expression, sources)
    for control, name, constraint in _switched(rig, plan, added):
        is_driven = (constraint.path_from_id("influence"), 0) in working
        if not is_driven and control in added and layout.has_switch(rig, added[control], name):
            constraint.driver_remove("influence")
            drive(
                constraint,
                "influence",
                -1,
                name,
                {name: Value(rig, custom_path(added[control], name))},
            )


def _switched(
    rig: Object, plan: Layout, added: dict[str, str]
) -> Iterator[tuple[str, str, Constraint]]:
    """A control, its property, and a constraint whose influence that is."""
    ties = {constraint.name: constraint for _, constraint in layout.skeleton_constraints(rig)}
    if layout.ON_LOOK in ties:
        yield layout.HEAD, layout.LOOK_AT, ties[layout.ON_LOOK]
    for limb in plan.limbs:
        own = (x.constraint + ending for x in limb.driven for ending in ("", layout.PLACE))
        yield from ((limb.control, layout.IK, ties[name]) for name in own if name in ties)
        if space := added.get(limb.part("Space")):
            yield from (
                (limb.control, layout.FOLLOW, x) for x in pose_bones(rig)[space].constraints[:1]
            )


@dataclass(frozen=True)
class _Reach:
    """How far the goal is along the aim bone, in the limb's own units at any scale."""

    rig: Object
    goal: str

    def fill(self, variable: DriverVariable) -> None:
        variable.type = "TRANSFORMS"
        target = variable.targets[0]
        target.id, target.bone_target = self.rig, self.goal
        target.transform_type, target.transform_space = "LOC_Y", "LOCAL_SPACE"


def _tie(
    rig: Object,
    bone: str,
    kind: "ConstraintTypeItems",
    target: str,
    name: str = "",
    /,
    **settings: object,
) -> None:
    constraint = pose_bones(rig)[bone].constraints.new(kind)
    give_name(constraint, name or POSING_PREFIX + constraint.name)
    assign(constraint, target=rig, subtarget=target, show_expanded=False)
    assign(constraint, **{"owner_space": "POSE", "target_space": "POSE", **settings})


def _wire_pelvis(rig: Object, plan: Layout) -> None:
    if plan.lowest_spine and plan.chest:
        # The spine swings from the chest after the pelvis; the chest takes that swing back out.
        axis = "TRACK_Y" if pivot_sign(rig) > 0 else "TRACK_NEGATIVE_Y"
        _tie(rig, layout.SPINE_PIVOT, "DAMPED_TRACK", layout.SPINE_BASE, track_axis=axis)
        _tie(rig, layout.SPINE_NOW, "COPY_LOCATION", plan.lowest_spine)
        spaces = {"owner_space": "CUSTOM", "target_space": "CUSTOM", "space_object": rig}
        spaces |= {"space_subtarget": layout.SPINE_NOW, **CARRIED}
        _tie(rig, plan.chest, "COPY_TRANSFORMS", layout.SPINE_HOME, layout.ON_CHEST, **spaces)


def _wire_driven(rig: Object, driven: Driven) -> None:
    _tie(rig, driven.twin, "COPY_TRANSFORMS", driven.socket)
    _tie(rig, driven.bone, "COPY_ROTATION", driven.twin, driven.constraint, **LOCAL)
    if driven.moves:
        _tie(rig, driven.bone, "COPY_LOCATION", driven.socket, driven.constraint + layout.PLACE)


def _wire_bend(rig: Object, bend: PlannedBend) -> None:
    """Turning the control turns the bones, and so does dragging it across its lever."""
    share = 1 / len(bend.bones)
    _tie(rig, bend.share, "COPY_ROTATION", bend.control, influence=share, **LOCAL)
    lever = bend.lever @ rest_matrix(rig, bend.control)[:3, :3]
    along, size = int(np.abs(lever).argmax()), float(np.linalg.norm(lever))
    one, other = "xyz"[along - 2], "xyz"[along - 1]
    most = float(np.copysign(share * FURTHEST, lever[along]))
    for near, far, sign in (("min", "max", 1), ("max", "min", -1)):
        mapping: dict[str, object] = {"map_to": "ROTATION", "mix_mode_rot": "AFTER"}
        for source, turned, angle in ((one, other, most), (other, one, -most)):
            mapping[f"map_to_{turned}_from"] = source.upper()
            mapping[f"from_{near}_{source}"] = sign * size * PLAY
            mapping[f"from_{far}_{source}"] = sign * size * FURTHEST
            mapping[f"to_{far}_{turned}_rot"] = sign * angle
        _tie(rig, bend.share, "TRANSFORM", bend.control, **mapping, **LOCAL)
    for bone in bend.bones:
        _tie(rig, bone, "COPY_ROTATION", bend.share, bend.constraint, **ADDED)


def _wire_look(rig: Object, head: str) -> None:
    """No axis of a head need point ahead. So it takes the control's axes while it is aimed."""
    own, upright = (rest_bones(rig)[x].matrix_local.to_quaternion() for x in (head, layout.HEAD))

    def turn(name: str, rotation: Quaternion) -> None:
        angles = zip("xyz", rotation.to_euler("XYZ")[:], strict=True)
        mapping = {f"to_{end}_{x}_rot": angle for x, angle in angles for end in ("min", "max")}
        how = {"map_to": "ROTATION", "mix_mode_rot": "AFTER", "to_euler_order": "XYZ"}
        _tie(
            rig,
            head,
            "TRANSFORM",
            layout.ROOT,
            f"{layout.ON_LOOK} {name}",
            **how,
            **mapping,
            **LOCAL,
        )

    turn("Axes", own.inverted() @ upright)
    _tie(
        rig,
        head,
        "DAMPED_TRACK",
        layout.LOOK,
        layout.ON_LOOK,
        track_axis="TRACK_NEGATIVE_Y",
        influence=0,
    )
    turn("Back", upright.inverted() @ own)


def _wire_limb(rig: Object, skeleton: Skeleton, limb: LimbLayout) -> None:
    aim, swing = limb.part("Aim"), limb.part("Swing")
    _tie(rig, swing, "DAMPED_TRACK", limb.goal, POSING_SWING)
    _tie(rig, aim, "DAMPED_TRACK", limb.goal)
    _tie(rig, aim, "LOCKED_TRACK", limb.pole, track_axis="TRACK_Z", lock_axis="LOCK_Y")
    _tie(rig, limb.part("Goal"), "COPY_LOCATION", limb.goal)
    _tie(rig, limb.part("Lower"), "DAMPED_TRACK", limb.goal)
    if limb.is_arm:
        mapping = {"map_from": "ROTATION", "from_rotation_mode": "QUATERNION", "from_max_x_rot": 1}
        mapping |= {"map_to": "ROTATION", "map_to_y_from": "X", "use_motion_extrapolate": True}
        drop = drop_of(rig, skeleton, limb)
        _tie(
            rig,
            limb.part("Drop"),
            "TRANSFORM",
            swing,
            POSING_DROP,
            to_max_y_rot=drop,
            **mapping,
            **LOCAL,
        )
        _tie(rig, limb.part("Space"), "COPY_TRANSFORMS", body_of_hands(rig, skeleton), influence=0)
    if limb.rolls:
        # The toes turn back by as much as the foot rolls over its ball.
        _tie(rig, limb.part("Flat"), "COPY_ROTATION", limb.rolls[-2])
        toe = layout.limb_of(rig, skeleton, limb.label).toe
        if toe and limb.end in with_ancestors(rig, [toe]):
            _tie(
                rig,
                toe,
                "COPY_ROTATION",
                limb.part("Flat"),
                f"{POSING_BEND} {limb.rolls[-1]}",
                **ADDED,
            )
    if limb.last:
        # So a foot stays on its leg when the control is out of reach.
        _tie(rig, limb.part("EndSocket"), "COPY_LOCATION", limb.part("Ankle"))


def _wire_finger(rig: Object, finger: Finger) -> None:
    """Turning the control curls the finger, and so does pulling it toward the palm."""
    _tie(rig, finger.curl, "COPY_ROTATION", finger.control, use_y=False, use_z=False, **LOCAL)
    for axis, angle in (("z", pi / 3), ("y", -pi / 6)):
        mapping = {"map_to": "ROTATION", "map_to_x_from": axis.upper(), "to_max_x_rot": angle}
        mapping |= {f"from_max_{axis}": finger.length, "use_motion_extrapolate": True}
        _tie(rig, finger.curl, "TRANSFORM", finger.control, **mapping, **LOCAL)
    on_top = {**LOCAL, "target_space": "LOCAL_OWNER_ORIENT", "mix_mode": "AFTER"}
    for bone in finger.bones:
        _tie(rig, bone, "COPY_ROTATION", finger.curl, layout.ON_FINGER, **on_top)
