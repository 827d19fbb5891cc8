"""Keys in a strip of their own, for motion that comes from the NLA."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from .. import names
from ..blender import nla
from ..blender.curves import Clip, write_keys
from ..blender.journal import Journal, temporarily
from ..blender.paths import bone_path
from ..blender.sampling import play_pose
from ..motion import channels, ranges, rotations
from ..motion import keys as key_tables
from ..motion.arrays import Frames
from .convert import Change
from .destination import Destination
from .written import Keyed, Written

Channel = tuple[Change, int]


def _new_layer(rig: Object, name: str, journal: Journal) -> Clip:
    clip = Clip.new(names.fit(rig.name, f"_{name}"), rig.name)
    journal.created(clip.action)
    return clip


def beneath_active(rig: Object, change: Change) -> Change:
    """What the strips must hold for this rotation, where the active action turns it further."""
    with temporarily() as bare:
        bare.set(rig.animation_data, "action_influence", 0.0)
        if change.bone:
            lower = play_pose(rig, [change.bone], change.frames).channels[change.bone][change.name]
        else:
            paths = [f"{change.name}[{index}]" for index in range(4)]
            played = play_pose(rig, [], change.frames, paths=paths).values
            lower = np.column_stack([played[path] for path in paths])
    shown, wanted = rotations.unit(change.source), rotations.unit(change.unwound())
    values = rotations.multiply(rotations.multiply(wanted, rotations.inverse(shown)), lower)
    rewindings = (channels.Rewinding.none(4),) * len(change.rewindings)
    return replace(change, source=lower, values=values, rewindings=rewindings)


def write_strips(
    frames: Frames,
    keyed: list[Channel],
    journal: Journal,
    written: Written,
    *,
    whole: bool,
    is_stepped: bool,
) -> None:
    rig = written.owner
    clip = _new_layer(rig, "Baked", journal)
    between = key_tables.CONSTANT if is_stepped else key_tables.LINEAR
    for change, index in keyed:
        keys = key_tables.new(frames, change.unwound()[:, index], between)
        curve = clip.add(bone_path(change.bone, change.name), index, change.bone)
        write_keys(curve, keys)
        still = key_tables.new(frames[:1], change.source[:1, index])
        written.keyed.append(Keyed(clip, curve, change, index, 0.0, still, is_new=True))
    track = nla.add_track(rig, clip.action.name, journal)
    for run in [slice(None)] if whole else ranges.consecutive_runs(frames):
        start, end = frames[run][[0, -1]].tolist()
        extrapolation: nla.Extrapolation = "HOLD" if whole else "NOTHING"
        nla.add_strip(track, track.name, clip, start, max(end, start + 0.1), extrapolation)
    written.new_tracks.append(track)
    written.notes.append(
        f"The motion comes from the NLA, so the keys are on the new track '{track.name}'"
    )


def hold_static_values(
    keyed: list[Channel], destination: Destination, journal: Journal, written: Written
) -> None:
    """The NLA resets a channel to its default outside the strips, once any strip animates it."""
    posed = [
        (path, index, change.source[0, index])
        for change, index in keyed
        if (path := bone_path(change.bone, change.name), index) not in destination.in_strips
        and not (destination.active and destination.active.find(path, index))
        and change.source[0, index] != channels.DEFAULTS[change.name][index]
    ]
    if posed:
        rig = written.owner
        clip = _new_layer(rig, "Held", journal)
        for path, index, value in posed:
            clip.hold(path, value, (0,), index)
        track = nla.add_track(rig, clip.action.name, journal)
        nla.add_strip(track, track.name, clip, 0, 1, "HOLD")
        written.new_tracks.append(track)
