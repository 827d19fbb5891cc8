"""Free names for the parts of new locks."""

import bpy
from bpy.types import Object

from ... import names
from ...blender import nla
from ...blender.bones import constraint_stacks
from ...blender.curves import Clip
from ...blender.paths import split_constraint


class Names:
    def __init__(self, rig: Object) -> None:
        self._owner = rig.name
        self._locks = {*bpy.data.objects.keys(), *bpy.data.actions.keys()}
        for track in nla.tracks(rig):
            self._locks |= {track.name, *track.strips.keys()}
        self._constraints = {each.name for _, stack in constraint_stacks(rig) for each in stack}
        # A curve that was left behind would drive the next constraint of that name.
        clips = {Clip.played_by(rig.animation_data), *(x.clip for x in nla.placed_strips(rig))}
        paths = (curve.data_path for clip in clips if clip for curve in clip.curves)
        self._constraints |= {split_constraint(x)[1] for x in paths if "constraints[" in x}

    def for_lock(self, bone: str, frame: int) -> str:
        name = names.lock_name(bone or self._owner, frame, self._locks)
        self._locks.add(name)
        return name

    def for_constraint(self, stem: str, frame: int | None = None) -> str:
        ending = "" if frame is None else f"_{names.frame_digits(frame)}"
        name = names.unique(stem, ending, self._constraints)
        self._constraints.add(name)
        return name
