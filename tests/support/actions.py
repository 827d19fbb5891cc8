"""Several clips on one rig, handled as a user does."""

import bpy
import numpy as np

from gh_ik_lock.blender.curves import Clip, clips_for
from gh_ik_lock.motion.channels import DEFAULTS

from .poses import poses
from .rigs import key, select_objects


def switch(rig, action):
    """Assign an action by name, with nothing left over from the one before."""
    for bone in rig.pose.bones:
        for name, value in DEFAULTS.items():
            setattr(bone, name, value)
    next(clip for clip in clips_for(rig) if clip.action.name == action).assign_to(
        rig.animation_data
    )


def frames_of(action):
    first, last = bpy.data.actions[action].frame_range
    return range(int(first + 1e-3), int(last + 1e-3) + 1)


def look_of(rig, action, frames=None, bones=None):
    switch(rig, action)
    return poses(rig, frames or frames_of(action), bones)


def add_sway(rig, name, way):
    """Another clip for `humanoid`, 60 frames long. It is left assigned."""
    rig.animation_data.action.use_fake_user = True
    clip = Clip.new(name, rig.name)
    clip.action.use_fake_user = True
    clip.assign_to(rig.animation_data)
    to_bone = np.array(rig.data.bones["Hips"].matrix_local.to_3x3().inverted())
    sway = {1: (0, 0, 0), 30: to_bone @ way, 60: to_bone @ way / 3}
    key(rig.pose.bones["Hips"], "location", sway)
    return clip.action


def press_push_down(rig):
    """Blender's own Push Down, which may put the strip on any track that has room."""
    select_objects(rig)
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    kind, area.type = area.type, "DOPESHEET_EDITOR"
    area.spaces.active.ui_mode = "ACTION"
    if not hasattr(rig.animation_data, "action_slot"):
        area.spaces.active.action = rig.animation_data.action
    action = rig.animation_data.action
    with bpy.context.temp_override(window=window, area=area):
        bpy.ops.action.push_down()
    area.type = kind
    strips = (strip for track in rig.animation_data.nla_tracks for strip in track.strips)
    return [strip for strip in strips if strip.action == action][-1]
