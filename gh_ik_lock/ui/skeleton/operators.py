"""Seeing and correcting the skeleton that was recognised."""

from typing import Annotated

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event, UILayout

from ...blender import scenes
from ...blender.typed import present
from ...skeleton import Kind, Limb, Side, corrections, recognise
from ..base import ClosedPanel, Command, Outcome, active_object, counted, short_name, switch

KINDS = (("LEG", "Leg", "It stands on the ground"), ("ARM", "Arm", "It has a hand"))
SIDES = (
    ("LEFT", "Left", "The character's own left"),
    ("RIGHT", "Right", "The character's own right"),
    ("NONE", "Neither", "In the middle"),
)
END = "The foot or hand, wherever it is parented. Without one, the shin again"

register, unregister = corrections.register, corrections.unregister


class _BoneDialog(Command):
    """Asks for its settings first, with a bone picker for those in `bone_fields`."""

    plain_fields: tuple[str, ...] = ()
    bone_fields: tuple[str, ...] = ()

    def invoke(self, context: Context, event: Event) -> Outcome:
        return scenes.window_manager().invoke_props_dialog(self)

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        for name in self.bone_fields:
            layout.prop_search(self, name, active_object(context).data, "bones")
        for name in self.plain_fields:
            layout.prop(self, name)


class GHIKLOCK_OT_correct_hips(_BoneDialog):
    bl_idname = "gh_ik_lock.correct_hips"
    bl_label = "Set Hips"
    bl_description = "Choose the bone that moves the whole body"
    bone_fields = ("hips",)

    hips: Annotated[
        str, StringProperty(name="Hips", description="The bone that carries the legs and the spine")
    ]

    def run(self, context: Context) -> None:
        corrections.set_hips(active_object(context), self.hips)


class GHIKLOCK_OT_correct_limb(_BoneDialog):
    bl_idname = "gh_ik_lock.correct_limb"
    bl_label = "Set Limb"
    bl_description = "Choose the three bones of a leg or an arm"
    bone_fields = ("upper", "lower", "end")
    plain_fields = ("kind", "side", "flip_bend")

    upper: Annotated[str, StringProperty(name="Upper", description="The thigh or upper arm")]
    lower: Annotated[str, StringProperty(name="Lower", description="The shin or forearm")]
    end: Annotated[str, StringProperty(name="End", description=END)]
    kind: Annotated[Kind, EnumProperty(name="Kind", items=KINDS)]
    side: Annotated[str, EnumProperty(name="Side", items=SIDES)]
    flip_bend: Annotated[bool, switch("Flip Bend", "Bend the other way from a straight limb")]
    replaces: Annotated[str, StringProperty(options={"HIDDEN", "SKIP_SAVE"})]

    def run(self, context: Context) -> None:
        sides: dict[str, Side] = {"LEFT": "LEFT", "RIGHT": "RIGHT", "NONE": ""}
        limb = corrections.LimbCorrection(
            self.kind, sides[self.side], self.upper, self.lower, self.end, self.flip_bend
        )
        corrections.set_limb(active_object(context), limb, self.replaces)


class GHIKLOCK_OT_ignore_limb(Command):
    bl_idname = "gh_ik_lock.ignore_limb"
    bl_label = "Not a Limb"
    bl_description = "Stop treating these bones as a leg or an arm"

    end: Annotated[str, StringProperty(name="End", description="The limb's last bone")]

    def run(self, context: Context) -> None:
        corrections.ignore_limb(active_object(context), self.end)


class GHIKLOCK_OT_reset_skeleton(Command):
    bl_idname = "gh_ik_lock.reset_skeleton"
    bl_label = "Reset Corrections"
    bl_description = "Forget the corrections, and go by the bones' names and shape again"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return super().obstacle(context) or (
            "" if corrections.is_corrected(active_object(context)) else "Nothing has been corrected"
        )

    def run(self, context: Context) -> None:
        corrections.reset(active_object(context))


class GHIKLOCK_PT_skeleton(ClosedPanel):
    bl_label = "Skeleton"

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_object(context)
        skeleton, corrected = recognise(rig), corrections.read(rig)
        row = layout.row()
        row.label(text=f"Hips: {short_name(skeleton.hips or 'not found')}", translate=False)
        edit = present(row.operator("gh_ik_lock.correct_hips", text="", icon="GREASEPENCIL"))
        edit.hips = skeleton.hips or ""
        if skeleton.spine:
            first, last = short_name(skeleton.spine[0]), short_name(skeleton.spine[-1])
            layout.label(text=f"Spine: {first} to {last}", translate=False)
        flipped = {limb.end for limb in corrected.limbs if limb.flip_bend}
        for limb in skeleton.limbs:
            _draw_limb(layout.box().column(align=True), limb, limb.end in flipped)
        if not skeleton.limbs:
            layout.label(text="No limbs found", icon="INFO")
        if any(limb.end not in {x.end for x in skeleton.limbs} for limb in corrected.limbs):
            layout.label(text="A corrected bone was renamed or removed", icon="ERROR")
        row = layout.row(align=True)
        row.operator("gh_ik_lock.correct_limb", text="Add Limb", icon="ADD")
        row.operator("gh_ik_lock.reset_skeleton", text="Reset", icon="LOOP_BACK")


def _draw_limb(layout: UILayout, limb: Limb, is_flipped: bool) -> None:
    row = layout.row(align=True)
    row.label(text=f"{limb.side} {limb.kind}".strip().title(), icon="BONE_DATA")
    edit = present(row.operator("gh_ik_lock.correct_limb", text="", icon="GREASEPENCIL"))
    edit.upper, edit.lower, edit.end, edit.replaces = limb.upper, limb.lower, limb.end, limb.end
    edit.kind, edit.side, edit.flip_bend = limb.kind, limb.side or "NONE", is_flipped
    present(row.operator("gh_ik_lock.ignore_limb", text="", icon="X")).end = limb.end
    lines = (
        f"{short_name(limb.upper)} > {short_name(limb.lower)}",
        f"End: {short_name(limb.end)}"
        + (f", {counted(len(limb.fingers), 'finger')}" if limb.fingers else ""),
        limb.is_free and "Free: held to the limb by its keys",
        limb.tip and "No foot bone: it ends at the shin's tip",
        limb.toe and f"Toe: {short_name(limb.toe)}",
        limb.control and f"IK control: {short_name(limb.control)}",
    )
    for line in filter(None, lines):
        layout.label(text=str(line), translate=False)
