"""Which bone an animator bends a leg's toes with."""

import numpy as np
from bpy.types import Object

from ..blender import tags
from ..blender.bones import pose_bones, with_ancestors
from ..blender.typed import as_copy
from .model import Limb
from .ties import POSING_BEND, followed_bones

COPYING, MOST_COPIES = ("COPY_TRANSFORMS", "COPY_ROTATION"), 4
#: A constraint or a handle with less than this share is switched off.
OFF = 0.01


def toe_handle(rig: Object, limb: Limb, foot: str = "") -> str | None:
    """The toe, or the one control that it copies. None if it is locked, or moved another way.

    A control under `foot` is taken whichever way the limb is switched.
    """
    # A bone of that name only marks the foot's tail in an FBX file.
    if limb.kind != "LEG" or not limb.toe or limb.toe == f"{limb.end}_end":
        return None
    bones = pose_bones(rig)
    under = (x for x in followed_bones(bones[limb.toe]) if foot in with_ancestors(rig, [x.name]))
    bone = next(under, bones[limb.toe])
    for _ in range(MOST_COPIES):
        own = (as_copy(x) for x in bone.constraints if not tags.is_ours(x))
        active = [x for x in own if x.enabled and x.influence > OFF]
        active = [x for x in active if not x.name.startswith(POSING_BEND)]
        if not active:
            return bone.name if bone.parent and not np.array(bone.lock_rotation).all() else None
        last = active[-1]
        if last.type not in COPYING or last.target != rig or last.subtarget not in bones:
            return None
        bone = bones[last.subtarget]
    return None
