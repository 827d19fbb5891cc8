"""FBX from before 2011 is laid out in another way, which only Blender's newer importer reads."""

import bpy
import numpy as np

from ..blender import scenes, versions
from ..blender.curves import clips_in
from ..blender.layers import transform_channels
from ..errors import IKLockError
from . import operators
from .document import Document
from .size import require_take
from .timing import Timing


def load(document: Document, add_on: str, first_frame: int) -> None:
    if not versions.READS_OLD_FBX:
        raise IKLockError(
            "FBX from before 2011 needs Blender 4.5 or later. Use that, or export it as FBX 2013"
        )
    operators.start_empty(add_on)
    operators.run(
        bpy.ops.wm.fbx_import,
        "This old FBX file is cut off or damaged. Export it again as FBX 2013 or later",
        filepath=str(document.path.absolute()),
        anim_offset=first_frame,
    )
    scene = scenes.current_scene()
    rate = scenes.frames_per_second(scene)
    # It makes an action for each take, with a slot for each object.
    for action in bpy.data.actions:
        clips = {
            owner: clip
            for clip in clips_in(action)
            for owner in scene.objects
            if clip.is_named_for(owner) and transform_channels(clip)
        }
        if clips:
            first, last = next(iter(clips.values())).frames
            require_take(last - first + 1)
            name = action.name.removesuffix("|BaseLayer")
            take = document.takes[
                document.add_take(name, Timing(rate, np.array([first, last]) / rate), "")
            ]
            take.clips, take.actions = clips, [action]
