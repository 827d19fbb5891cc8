"""Control rigs that are built as public ones are, under names that give nothing away."""

import bpy
from mathutils import Vector

from gh_ik_lock.blender.modes import edit_bones

from .humanoids import SCHEMES, build, humanoid_joints
from .rigs import generate_rigify

SIDES = "lr"
LIMBS = {"leg": ("thigh", "calf", "foot"), "arm": ("upperarm", "lowerarm", "hand")}


def tie(rig, bone, kind, target, **settings):
    constraint = rig.pose.bones[bone].constraints.new(kind)
    holder = constraint.targets.new() if kind == "ARMATURE" else constraint
    holder.target, holder.subtarget = rig, target
    for name, value in settings.items():
        setattr(constraint, name, value)
    return constraint


def drive(constraint, owner, path, expression="var"):
    driver = constraint.driver_add("influence").driver
    source = driver.variables.new().targets[0]
    source.id_type = "OBJECT" if isinstance(owner, bpy.types.Object) else "ARMATURE"
    source.id, source.data_path, driver.expression = owner, path, expression


def bent_skeleton():
    joints = humanoid_joints(SCHEMES["unreal"], arm_drop=40, fingers=False)
    for side in SIDES:
        for name, ahead in ((f"calf_{side}", -0.04), (f"lowerarm_{side}", 0.04)):
            joints[name] = joints[name][0], joints[name][1] + Vector((0, ahead, 0))
    return build(joints)


def add_bone(bones, name, like, parent=None, shift=(0, 0, 0)):
    bone, like = bones.new(name), bones[like]
    bone.head, bone.tail = like.head + Vector(shift), like.tail + Vector(shift)
    bone.roll = like.roll
    bone.parent, bone.use_deform = bones.get(parent or ""), False
    return bone


def _add_limb(bones, limb, joints):
    socket = add_bone(bones, f"socket {limb}", joints[0], bones[joints[0]].parent.name)
    bones[joints[0]].parent = socket
    for layer, count in (("posed", 3), ("solved", 2), ("scale", 2)):
        above = socket.name
        for joint in joints[:count]:
            above = add_bone(bones, f"{layer} {joint}", joint, above).name
    add_bone(bones, f"space {limb}", joints[2])
    add_bone(bones, f"goal {limb}", joints[2], f"space {limb}")
    add_bone(bones, f"solved {joints[2]}", joints[2], f"goal {limb}")


def bendy_rig(switch_on="bone"):
    """Its skin hangs on bones that stretch between handles, which ride on a chain that blends IK
    and FK. Each limb's property is 1 for IK."""
    rig = bent_skeleton()
    own = [bone.name for bone in rig.data.bones if bone.parent]
    limbs = {f"{kind} {x}": [f"{y}_{x}" for y in LIMBS[kind]] for kind in LIMBS for x in SIDES}
    with edit_bones(rig) as bones:
        for bone in bones:
            bone.use_deform = False
        for name in own:
            for end, shift in (("head", (0, 0, 0)), ("tail", bones[name].vector)):
                add_bone(bones, f"rider {end} {name}", name, shift=shift)
                add_bone(bones, f"handle {end} {name}", name, f"rider {end} {name}", shift)
            add_bone(bones, f"skin {name}", name, f"handle head {name}").use_deform = True
        for limb, joints in limbs.items():
            _add_limb(bones, limb, joints)
    for name in own:
        for end in ("head", "tail"):
            tie(rig, f"rider {end} {name}", "ARMATURE", name)
        tie(rig, f"skin {name}", "STRETCH_TO", f"handle tail {name}")
    holder = rig.pose.bones["Origin"] if switch_on == "bone" else rig.data
    for limb, joints in limbs.items():
        holder[limb] = 1.0
        path = f'{holder.path_from_id() if switch_on == "bone" else ""}["{limb}"]'
        tie(rig, f"space {limb}", "ARMATURE", "Origin")
        tie(rig, f"solved {joints[1]}", "IK", f"solved {joints[2]}", chain_count=2)
        for joint in joints:
            tie(rig, joint, "COPY_TRANSFORMS", f"posed {joint}")
            drive(tie(rig, joint, "COPY_TRANSFORMS", f"solved {joint}"), holder.id_data, path)
    shape, plain = bpy.data.objects.new("Shape", None), {x for y in limbs.values() for x in y}
    for bone in rig.pose.bones:
        is_trunk = bone.name in (*own, "Origin") and bone.name not in plain
        if is_trunk or bone.name.startswith(("posed", "goal", "handle", "socket")):
            bone.custom_shape = shape
    bpy.context.view_layer.update()
    return rig


def nameless_rigify():
    """Only its deforming bones keep their names. Returns the others' new ones too."""
    rig = generate_rigify()
    others = [bone.name for bone in rig.data.bones if not bone.use_deform]
    names = {name: f"b{number}" for number, name in enumerate(others)}
    for old, new in names.items():
        rig.data.bones[old].name = new
    return rig, names
