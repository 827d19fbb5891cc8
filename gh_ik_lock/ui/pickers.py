"""What the object fields offer: the user's own objects, and nothing that only serves a rig."""

from bpy.types import Context, Object

from .. import names
from ..blender import tags
from ..blender.typed import present
from .base import active_rig


def _users_objects(context: Context) -> list[Object]:
    found = list(present(context.scene).objects)
    shapes = {bone.custom_shape for each in found if each.pose for bone in each.pose.bones}
    return [x for x in found if tags.role_of(x) in ("", names.ANCHOR_ROLE) and x not in shapes]


def targets(_: object, context: Context, _text: str) -> list[str]:
    return [each.name for each in _users_objects(context)]


def props(_: object, context: Context, _text: str) -> list[str]:
    """A character cannot carry itself or its skin."""
    rig, loose = active_rig(context), (x for x in _users_objects(context) if not tags.role_of(x))
    return [x.name for x in loose if rig is None or rig not in (x, x.find_armature())]


def terrains(_: object, context: Context, _text: str) -> list[str]:
    return [x.name for x in _users_objects(context) if x.type == "MESH" and not x.find_armature()]
