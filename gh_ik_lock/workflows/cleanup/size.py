"""What is too much for one clean-up."""

from bpy.types import Object

from ...bake.core import bones_to_watch
from ...size import Load
from ...skeleton import Skeleton
from .. import room
from .choice import choose
from .request import Cleanup


def require_room(
    rig: Object, skeleton: Skeleton, cleanup: Cleanup, frames: int, *, is_whole_clip: bool
) -> None:
    # Which handles are switched on is known only by playing every frame.
    limbs = choose(rig, skeleton, cleanup.bones, range(1), cleanup.settings.hands_and_knees)
    own = (bone for each in limbs for bone in (*each.keyed_bones, each.toe))
    keyed = list(dict.fromkeys(filter(None, (skeleton.hips, *own))))
    load = Load(limbs=len(limbs), watched=len(bones_to_watch(rig, keyed)) - len(keyed))
    room.require_room(rig, frames, load, keyed, is_whole_clip=is_whole_clip)
