"""Split Poses: one action, on its own NLA track, for each keyed frame."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import count

import bpy
import numpy as np
from bpy.types import Action, Object

from ... import names
from ...bake import convert
from ...blender import nla, scenes, tags, versions
from ...blender.bones import pose_bones, rest_bones
from ...blender.curves import Clip, evaluate, is_playing, write_keys
from ...blender.journal import Journal, transaction
from ...blender.keyed import DELTAS
from ...blender.paths import bone_path
from ...blender.sampling import PoseSamples, sample_pose
from ...errors import IKLockError
from ...motion import channels
from ...motion import keys as key_tables
from ...motion.arrays import ChannelValues
from ...posing import fit, layout
from ...skeleton.controls import POSING_PREFIX
from . import cyberpunk
from .frames import posed_frames

POSE_ROLE = "pose"
POSE_FRAMES = np.array([0, 1])
MOST_POSES = 1000

#: For each (bone, data path): its values, a row per pose. The object has no bone.
Table = dict[tuple[str, str], ChannelValues]


@dataclass(frozen=True)
class Poses:
    clip: Clip
    names: list[str]
    samples: PoseSamples
    #: For each pose: the custom properties that differ from the clip's.
    extras: list[dict[str, object]]


def split_poses(rig: Object) -> tuple[list[Action], list[str]]:
    """Make or update the pose actions; returns them, and notes for the user."""
    scenes.require_posable(rig)
    poses = read_poses(rig)
    table = skeleton_table(rig, poses.samples, keep_constraints=True)
    if layout.has_controls(rig):
        # The controls override the skeleton, so a pose needs them to show in this file.
        settings = fit.fit(rig, layout.read(rig), poses.samples.pose)
        table |= {(setting.bone, setting.path): setting.values for setting in settings}
    table |= _object_table(rig, poses)
    earlier = _earlier_poses(rig, poses.clip.action)
    own_tracks = [x.track for x in nla.placed_strips(rig) if x.strip.action in earlier.values()]
    own_tracks = [track for track in dict.fromkeys(own_tracks) if len(track.strips) == 1]
    taken = {action.name for action in bpy.data.actions if not action.library} - set(earlier)
    taken |= {track.name for track in nla.tracks(rig) if track not in own_tracks}
    final = free_names(poses.names, taken)
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        for track in own_tracks:
            nla.remove_track(rig, track)
        actions = add_pose_tracks(rig, poses, final, table, earlier, journal)
    stale = [x for name, x in earlier.items() if name not in final and x.users == x.use_fake_user]
    bpy.data.batch_remove(stale)
    return actions, renamings(poses.names, final)


def renamings(wanted: Sequence[str], final: Sequence[str]) -> list[str]:
    pairs = zip(wanted, final, strict=True)
    return [
        f"The name '{old}' is taken, so that pose is '{new}'" for old, new in pairs if old != new
    ]


def read_poses(rig: Object) -> Poses:
    nla.require_not_tweaking(rig)
    clip = Clip.played_by(rig.animation_data)
    frames = posed_frames(clip)
    if clip is None or not len(frames):
        raise IKLockError(f"'{rig.name}' has no keyed poses. Key one pose on each frame first")
    if tags.role_of(clip.action) == POSE_ROLE:
        raise IKLockError(
            f"'{clip.action.name}' is already a single pose. Assign the action that it came from"
        )
    if len(frames) > MOST_POSES:
        raise IKLockError(
            f"'{clip.action.name}' has {len(frames):,} keyed frames, and each would become an "
            f"action. Keep keys on at most {MOST_POSES:,} frames"
        )
    markers = (*scenes.scene_of(rig).timeline_markers, *clip.action.pose_markers)
    marked = {marker.frame: marker.name.strip() for marker in markers if marker.name.strip()}
    wanted = [marked.get(frame, f"Pose_{n:02d}") for n, frame in enumerate(frames.tolist(), 1)]
    own = [bone.name for bone in rest_bones(rig) if not tags.role_of(bone)]
    seconds = frames / scenes.frames_per_second(scenes.scene_of(rig))
    extras = cyberpunk.pose_extras(rig, clip.action, seconds)
    return Poses(clip, list(map(names.fit, wanted)), sample_pose(rig, own, frames), extras)


def skeleton_table(rig: Object, samples: PoseSamples, *, keep_constraints: bool) -> Table:
    """Every channel of the skeleton's own bones, set so that they give the sampled poses."""
    table: Table = {}
    ours = (POSING_PREFIX, names.CONSTRAINT_PREFIX)
    for bone in pose_bones(rig):
        if tags.role_of(bone.bone):
            continue
        values = dict(samples.channels[bone.name])
        kinds = {x.name.startswith(ours) for x in bone.constraints if x.enabled}
        # The rig's own constraints will act on these keys again, so they must not be in them.
        if not (keep_constraints and kinds == {False}):
            basis = convert.local_matrices(bone, samples)
            changes = convert.changes(bone, basis, samples, rotation_only=False)
            values |= {change.name: change.values for change in changes}
        for name in ("location", channels.rotation_property(bone.rotation_mode), "scale"):
            table[bone.name, bone_path(bone.name, name)] = values[name]
    return table


def _object_table(rig: Object, poses: Poses) -> Table:
    """The armature object's own keys, where they move it between poses."""
    table: Table = {}
    for curve in filter(is_playing, poses.clip.curves):
        if (path := curve.data_path) in channels.WIDTHS or path in DELTAS:
            still = np.tile(getattr(rig, path), (len(poses.names), 1))
            values = table.setdefault(("", path), still)
            values[:, curve.array_index] = evaluate(curve, poses.samples.frames)
    return table if any(np.ptp(values, axis=0).any() for values in table.values()) else {}


def free_names(wanted: Sequence[str], taken: Container[str]) -> list[str]:
    """A clash gets _2, because Blender's own .001 breaks a game's import."""
    chosen: list[str] = []
    for name in wanted:
        options = (names.fit(name, f"_{number}" * (number > 1)) for number in count(1))
        free = (x for x in options if not (x in taken or x in chosen))
        chosen.append(next(x for x in free if x == name or x not in wanted))
    return chosen


def add_pose_tracks(
    rig: Object,
    poses: Poses,
    pose_names: Sequence[str],
    table: Table,
    reused: dict[str, Action],
    journal: Journal,
) -> list[Action]:
    """The tracks are muted, like stashed actions, so that the rig plays as before."""
    actions: list[Action] = []
    template: Clip | None = None
    for row, name in enumerate(scenes.with_progress(pose_names)):
        if name in reused:
            clip = Clip(reused[name], next(iter(versions.slots_of(reused[name])), None))
        else:
            # Copying thousands of curves is much faster than adding them.
            clip = template.copy() if template else Clip.new(name, rig.name)
            journal.created(clip.action).name = name
            template = clip
        _fill(clip, table, row)
        _copy_properties(poses.clip.action, clip.action, poses.extras[row])
        track = nla.add_track(rig, name, journal)
        track.mute = True
        nla.add_strip(track, name, clip, *POSE_FRAMES.tolist())
        actions.append(clip.action)
    return actions


def _fill(clip: Clip, table: Table, row: int) -> None:
    spare = {(curve.data_path, curve.array_index): curve for curve in clip.curves}
    for (bone, path), values in table.items():
        for index, value in enumerate(values[row].astype(np.float32).tolist()):
            curve = spare.pop((path, index), None) or clip.add(path, index, bone)
            if [point.co[:] for point in curve.keyframe_points] != [(0, value), (1, value)]:
                write_keys(curve, key_tables.new(POSE_FRAMES, np.full(2, value)))
    for curve in spare.values():
        clip.remove(curve)


def _copy_properties(source: Action, pose: Action, extras: dict[str, object]) -> None:
    for old, new in zip(*map(versions.property_stores, (source, pose)), strict=True):
        for key, value in old.items():
            new.pop(key, None)
            new[key] = value
    for key, value in extras.items():
        for store in versions.property_stores(pose):
            store.pop(key, None)
        pose[key] = value
    tags.clear(pose)
    tags.stamp(pose, POSE_ROLE)
    pose[names.ORIGIN_TAG] = source.name


def _earlier_poses(rig: Object, source: Action) -> dict[str, Action]:
    """What an earlier run made from this action, unless another object has come to use it."""
    users: dict[Action | None, set[Object]] = {}
    for owner in bpy.data.objects:
        played = [placed.strip.action for placed in nla.placed_strips(owner)]
        for action in (*played, getattr(owner.animation_data, "action", None)):
            users.setdefault(action, set()).add(owner)
    found = {}
    for action in bpy.data.actions:
        if tags.role_of(action) != POSE_ROLE or action.library or users.get(action, {rig}) != {rig}:
            continue
        origin = str(action.get(names.ORIGIN_TAG, ""))
        was_renamed = origin not in bpy.data.actions and action in users
        if origin == source.name or was_renamed:
            tags.require_known_format(action)
            found[action.name] = action
    return found
