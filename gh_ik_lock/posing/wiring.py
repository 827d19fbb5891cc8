"""The constraints and drivers that make the skeleton follow the controls.

Everything works in armature space, so the object's own transform cannot disturb it, and the
drivers are simple expressions, which need no Python.
"""

from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING, Final

from bpy.types import DriverVariable, Object

from ..blender import tags
from ..blender.bones import pose_bones, rest_bones
from ..blender.constraints import give_name
from ..blender.dependencies import drivers_of
from ..blender.drivers import Source, Value, drive
from ..blender.typed import assign
from ..skeleton.controls import POSING_PREFIX
from . import hinge, layout
from .fingers import Finger
from .layout import Driven, Layout, LimbLayout, custom_path
from .parts import pivot_sign

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import ConstraintTypeItems

LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}


def wire(rig: Object, plan: Layout, fingers: list[Finger], noise: float) -> None:
    _wire_trunk(rig, plan)
    for limb in plan.limbs:
        _wire_limb(rig, limb)
    for driven in plan.driven:
        _wire_driven(rig, driven)
    for finger in fingers:
        _wire_finger(rig, finger)
    add_drivers(rig, plan, noise)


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
        pose_bones(rig)[upper].rotation_axis_angle[2] = 0  # type: ignore[index]
        for bone, path, index, expression in (
            (upper, f'["{hinge.WORKINGS["b"]}"]', -1, hinge.LOWER_LENGTH),
            (upper, f'["{hinge.WORKINGS["s"]}"]', -1, hinge.slack_formula(noise)),
            (upper, "rotation_axis_angle", 0, hinge.SWING),
            (upper, "rotation_axis_angle", 1, hinge.AXIS_X),
            (upper, "rotation_axis_angle", 3, hinge.AXIS_Z),
            (lower, "location", 1, "a"),
        ):
            owner = pose_bones(rig)[bone]
            whole_path = owner.path_from_id() + ("" if index < 0 else ".") + path
            if (whole_path, max(index, 0)) not in working:
                owner.driver_remove(path, index)
                drive(owner, path, index, expression, sources)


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


def _wire_trunk(rig: Object, plan: Layout) -> None:
    copy: Final = "COPY_TRANSFORMS"
    for bone in rest_bones(rig):
        if bone.parent is None and not tags.role_of(bone):
            _tie(rig, bone.name, copy, layout.ORIGIN, layout.ON_ROOT, mix_mode="BEFORE_FULL")
    if plan.lowest_spine and plan.chest:
        # The spine swings from the chest after the pelvis; the chest takes that swing back out.
        axis = "TRACK_Y" if pivot_sign(rig) > 0 else "TRACK_NEGATIVE_Y"
        _tie(rig, layout.SPINE_PIVOT, "DAMPED_TRACK", layout.SPINE_BASE, track_axis=axis)
        _tie(rig, layout.SPINE_NOW, "COPY_LOCATION", plan.lowest_spine)
        spaces = {"owner_space": "CUSTOM", "target_space": "CUSTOM", "space_object": rig}
        spaces |= {"space_subtarget": layout.SPINE_NOW, "mix_mode": "BEFORE_FULL"}
        _tie(rig, plan.chest, copy, layout.SPINE_HOME, layout.ON_CHEST, **spaces)


def _wire_driven(rig: Object, driven: Driven) -> None:
    _tie(rig, driven.twin, "COPY_TRANSFORMS", driven.socket)
    _tie(rig, driven.bone, "COPY_ROTATION", driven.twin, driven.constraint, **LOCAL)
    if driven.moves:
        _tie(rig, driven.bone, "COPY_LOCATION", driven.socket, driven.constraint + layout.PLACE)


def _wire_limb(rig: Object, limb: LimbLayout) -> None:
    aim = limb.part("Aim")
    _tie(rig, aim, "DAMPED_TRACK", limb.control)
    _tie(rig, aim, "LOCKED_TRACK", limb.pole, track_axis="TRACK_Z", lock_axis="LOCK_Y")
    _tie(rig, limb.part("Goal"), "COPY_LOCATION", limb.control)
    _tie(rig, limb.part("Lower"), "DAMPED_TRACK", limb.control)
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
