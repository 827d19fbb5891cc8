"""Follow the edits that a baked clip cannot follow by itself: a longer scene, and later keys."""

import bpy

from ..bake import length, repeats
from ..blender import scenes

_last_frames: list[tuple[int, int]] = []


def follow(*, all_actions: bool) -> None:
    """Without `all_actions` it is quick enough for every update."""
    if kept := length.kept_actions():
        playing = {x.animation_data.action for x in bpy.data.objects if x.animation_data}
        for action in (each for each in kept if all_actions or each in playing):
            length.follow(action)
    previews = (x for x in bpy.data.scenes if x.use_preview_range)
    shown = [(x.frame_preview_start, x.frame_preview_end) for x in previews]
    firsts, lasts = zip(*map(scenes.frame_range, bpy.data.scenes), *shown, strict=True)
    frames = min(firsts), max(lasts)
    has_changed, _last_frames[:] = _last_frames != [frames], [frames]
    for action in bpy.data.actions if has_changed or all_actions else ():
        # A written-out cycle has a manual range, unless the user has switched that off.
        if (has_changed or action.use_frame_range) and not action.library:
            repeats.keep_ahead(action, *frames)
