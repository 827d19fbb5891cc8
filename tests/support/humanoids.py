"""Humanoid skeletons that are named and chained like the common ones."""

from dataclasses import dataclass
from math import radians

import bpy
from mathutils import Matrix, Vector

PARTS = ("thigh", "shin", "foot", "toe", "upper_arm", "forearm", "hand")
FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
SIDES = ("LEFT", "RIGHT")


@dataclass(frozen=True)
class Scheme:
    hips: str
    pattern: str
    sides: tuple[str, str]
    parts: str
    # Bones inside a limb, as the part that they follow and their own name.
    inner: tuple[tuple[str, str], ...] = ()

    def sided(self, word, side):
        return self.pattern.format(side=self.sides[SIDES.index(side)], part=word)

    def name(self, part, side):
        return self.sided(self.parts.split()[PARTS.index(part)], side)


MIXAMO_PARTS = "UpLeg Leg Foot ToeBase Arm ForeArm Hand"
WORDS, CAPITALS, LETTERS = ("Left", "Right"), ("L", "R"), ("l", "r")
SCHEMES = {
    "mixamo": Scheme("mixamorig:Hips", "mixamorig:{side}{part}", WORDS, MIXAMO_PARTS),
    "cyberpunk": Scheme("Hips", "{side}{part}", WORDS, MIXAMO_PARTS, (("foot", "Heel"),)),
    "unreal": Scheme(
        "pelvis", "{part}_{side}", LETTERS, "thigh calf foot ball upperarm lowerarm hand"
    ),
    "metarig": Scheme("spine", "{part}.{side}", CAPITALS, " ".join(PARTS)),
    "rigify_fk": Scheme("torso", "{part}_fk.{side}", CAPITALS, " ".join(PARTS)),
    "auto_rig_pro": Scheme(
        "c_root_master.x", "c_{part}_fk.{side}", LETTERS, "thigh leg foot toes arm forearm hand"
    ),
    "vroid": Scheme(
        "J_Bip_C_Hips",
        "J_Bip_{side}_{part}",
        CAPITALS,
        "UpperLeg LowerLeg Foot ToeBase UpperArm LowerArm Hand",
    ),
    "mmd": Scheme(
        "下半身",
        "{side}{part}",
        ("左", "右"),
        "足 ひざ 足首 つま先 腕 ひじ 手首",
        (("upper_arm", "腕捩"), ("forearm", "手捩")),
    ),
    "character_creator": Scheme(
        "CC_Base_Hip",
        "CC_Base_{side}_{part}",
        CAPITALS,
        "Thigh Calf Foot ToeBase Upperarm Forearm Hand",
    ),
    "daz": Scheme(
        "hip",
        "{side}{part}",
        LETTERS,
        "ThighBend Shin Foot Toe ShldrBend ForearmBend Hand",
        (("thigh", "ThighTwist"), ("upper_arm", "ShldrTwist"), ("forearm", "ForearmTwist")),
    ),
    "smpl": Scheme(
        "pelvis", "{side}_{part}", ("left", "right"), "hip knee ankle foot shoulder elbow wrist"
    ),
    "biped": Scheme(
        "Bip01 Pelvis",
        "Bip01 {side} {part}",
        CAPITALS,
        "Thigh Calf Foot Toe0 UpperArm Forearm Hand",
    ),
    "asf": Scheme("root", "{side}{part}", LETTERS, "femur tibia foot toes humerus radius hand"),
}


def humanoid_joints(scheme, arm_drop=0.0, fingers=True):
    """Name to (parent, head), for a figure 1.7 tall with straight limbs that faces -Y."""
    joints = {"Origin": (None, Vector((0, 0, 0))), scheme.hips: ("Origin", Vector((0, 0, 1)))}
    trunk = {"Spine": 1.08, "Spine1": 1.2, "Spine2": 1.32, "Neck": 1.5, "Head": 1.6}
    _add_line(joints, scheme.hips, [(name, Vector((0, 0, z))) for name, z in trunk.items()])
    for side, sign in zip(SIDES, (1, -1), strict=True):
        leg = [(0, 0.94), (0, 0.51), (0, 0.09), (-0.13, 0.02)]
        points = [Vector((0.1 * sign, y, z)) for y, z in leg]
        _add_line(joints, scheme.hips, _limb_line(scheme, side, PARTS[:4], points))
        shoulder = Vector((0.18 * sign, 0, 1.44))
        out = Matrix.Rotation(radians(arm_drop) * sign, 3, "Y") @ Vector((sign, 0, 0))
        points = [shoulder + out * reach for reach in (0, 0.28, 0.54)]
        collar = (scheme.sided("Collar", side), Vector((0.04 * sign, 0, 1.43)))
        _add_line(joints, "Spine2", [collar, *_limb_line(scheme, side, PARTS[4:], points)])
        for index, finger in enumerate(FINGERS if fingers else ()):
            knuckle = (
                points[2] + out * (0.09 if index else 0.03) + Vector((0, 0.02, 0)) * (index - 2)
            )
            step = 0.03 * (out if index else (out + Vector((0, -1, 0))).normalized())
            line = [(scheme.sided(f"{finger}{n + 1}", side), knuckle + n * step) for n in range(3)]
            _add_line(joints, scheme.name("hand", side), line)
    return joints


def _limb_line(scheme, side, parts, points):
    line = []
    for index, (part, point) in enumerate(zip(parts, points, strict=True)):
        line.append((scheme.name(part, side), point))
        if inner := dict(scheme.inner).get(part):
            heel = point + Vector((0, 0.04, -0.07))
            head = heel if part == "foot" else point.lerp(points[index + 1], 0.5)
            line.append((scheme.sided(inner, side), head))
    return line


def _add_line(joints, parent, line):
    for name, head in line:
        joints[name] = (parent, head)
        parent = name


def build(joints, matrix=None, *, tails_miss=False, connected=False):
    """An active armature. `matrix` turns and scales its bones, not the object."""
    rig = bpy.data.objects.new("Character", bpy.data.armatures.new("Character"))
    bpy.context.scene.collection.objects.link(rig)
    bpy.context.view_layer.objects.active = rig
    rig.select_set(True)
    matrix = matrix or Matrix.Identity(3)
    first_child = dict(reversed(joints.values()))
    bpy.ops.object.mode_set(mode="EDIT")
    for index, (name, (parent, head)) in enumerate(joints.items()):
        onward = (head - joints[parent][1]).normalized() * 0.04 if parent else Vector((0, 0.1, 0))
        along = first_child[name] - head if name in first_child else onward
        if tails_miss:
            along = along.orthogonal().normalized() * 0.3
        bone = rig.data.edit_bones.new(name)
        bone.head, bone.tail, bone.roll = matrix @ head, matrix @ (head + along), 0.7 * index
        bone.parent = rig.data.edit_bones[parent] if parent else None
        if connected and parent and joints[parent][0]:
            bone.use_connect = (bone.parent.tail - bone.head).length < 1e-5
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def humanoid(scheme="mixamo", **options):
    return build(humanoid_joints(SCHEMES[scheme]), **options)


def mixamo_in_centimetres():
    """As the FBX importer leaves it: Y up, on an object at scale 0.01 that is turned upright."""
    rig = humanoid(matrix=Matrix.Rotation(radians(-90), 3, "X") * 100, connected=True)
    rig.rotation_euler.x, rig.scale = radians(90), (0.01, 0.01, 0.01)
    bpy.context.view_layer.update()
    return rig


def game_character(count=500):
    """Like Cyberpunk 2077's: a heel, tails that miss, and hundreds of face and muscle joints."""
    joints = humanoid_joints(SCHEMES["cyberpunk"], arm_drop=45)
    joints["reference_joint"] = (None, Vector((0, 0, 0)))
    hosts = [name for name in joints if name.endswith(("Leg", "Arm", "Hand", "Foot", "Head"))]
    for index in range(count - len(joints)):
        host = hosts[index % len(hosts)]
        offset = Matrix.Rotation(index, 3, Vector((1, 2, 3))) @ Vector((0.04, 0, 0))
        joints[f"muscle_{index}_JNT"] = (host, joints[host][1] + offset)
    return build(joints, tails_miss=True)


def anonymise(rig):
    """Give every bone a meaningless name; returns the new name for each old one."""
    renamed = {bone.name: f"j{index}" for index, bone in enumerate(rig.data.bones)}
    for old, new in renamed.items():
        rig.data.bones[old].name = new
    return renamed
