"""Which clips are too long for a loop or for root motion. The clip is the one that plays."""

from bpy.types import Object

from ...blender import layers
from ...blender.bones import rest_bones
from ...size import Load
from ...skeleton import recognise
from ..room import require_room
from .carrying import not_just_carried
from .playing import assigned_clip

#: Root motion holds a bone's pose before and after, in the world and in the armature.
CARRIED_POSES = 5


def require_room_for_loop(rig: Object, frames: tuple[int, int]) -> None:
    keyed = {bone for bone, _, _ in layers.transform_channels(assigned_clip(rig))}
    load = Load(limbs=len(recognise(rig).legs))
    require_room(rig, frames[1] - frames[0] + 1, load, keyed, is_whole_clip=True)


def require_room_for_root_motion(rig: Object, frames: tuple[int, int]) -> None:
    skeleton = recognise(rig)
    carried = not_just_carried(rig, skeleton) if skeleton.hips else []
    tops = [x.name for x in rest_bones(rig) if not (x.parent and x.parent.parent)]
    load = Load(limbs=len(skeleton.legs), watched=CARRIED_POSES * len(carried))
    require_room(rig, frames[1] - frames[0] + 1, load, tops, is_whole_clip=True)
