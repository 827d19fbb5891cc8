"""Extract and Remove Root Motion, on the clip that plays."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ... import names
from ...bake.placement import require_own_travel
from ...bake.write import LEFT_OVER
from ...blender import layers, scenes
from ...blender.bones import armature_of, rest_bones, with_ancestors
from ...blender.curves import Clip
from ...blender.journal import Journal, transaction
from ...blender.modes import edit_bones
from ...cleanup.course import Course, bearing
from ...cleanup.cuts import moving_frames, nearly_loops
from ...cleanup.root_motion import UNDER_BODY, extraction, removal
from ...cleanup.settings import RootSettings
from ...cleanup.steps import blended, blended_limb
from ...cleanup.stride import Stride, missing_travel, takes_steps
from ...cleanup.tracks import LEVEL
from ...errors import IKLockError
from ...formats.nodes import off_axis
from ...locks import store
from ...locks.edit import silenced
from ...locks.sharing import own_clip
from ...motion import fk, rotations
from ...motion.rotations import Array, length
from ...skeleton import recognise
from ...skeleton.root import find_root
from ..cleanup.clip_reports import RootMotionReport
from ..cleanup.reading import cycle_facing, guessed_up
from ..cleanup.report import AutoLockReport
from ..locks.props import carried_by
from .carrying import carry, complete_curves
from .goals import cannot_go_along, going_along
from .playing import alone, assigned_clip, clip_times, its_locks, refuse_scene_time
from .size import require_room_for_root_motion
from .travel import Reading, read_travel
from .unkeyed import left_behind, present_values, remember, root_channels

NEW_ROOT = "Root"
#: In leg lengths a second: legs that are slower only stand.
STANDING = 0.02


def extract_root_motion(
    rig: Object,
    *,
    smooth: float = 0.0,
    height: bool = False,
    turn: bool = True,
    add_root: bool = False,
) -> RootMotionReport:
    """Move the assigned action's path and heading to the root bone, or else to the object.

    No other bone moves in the world, except that a clip on the spot gets the travel of its steps.
    `smooth` is in seconds. `height` takes jumps and climbs along. `add_root` makes a root bone if
    the rig has none.
    """
    return _on_assigned(
        rig, RootSettings("EXTRACT", smooth, bool(height), bool(turn), bool(add_root))
    )


def remove_root_motion(rig: Object, *, height: bool = False, turn: bool = True) -> RootMotionReport:
    """Have the assigned action play on the spot where it starts. The hips keep their sway."""
    return _on_assigned(rig, RootSettings("REMOVE", height=bool(height), turn=bool(turn)))


def _on_assigned(rig: Object, settings: RootSettings) -> RootMotionReport:
    clip = assigned_clip(rig)
    with alone(rig, clip), transaction() as journal:
        require_room_for_root_motion(rig, clip.frames)
        return change_root_motion(rig, settings, clip.frames, journal)


def varies_on_the_spot(rig: Object, frames: tuple[int, int]) -> bool:
    """Whether it walks with its hips fixed, and not at one speed as a cycle does."""
    reading = read_travel(rig, recognise(rig), "", frames, clip_times(assigned_clip(rig), frames))
    stride = _stride(reading, None)
    return stride is not None and not stride.is_cycle


def _stride(reading: Reading, held: AutoLockReport | None) -> Stride | None:
    """None for a climb, whose steps ask for no way over the ground."""
    found = None if reading.travel.climbs else _stride_on_the_spot(reading, held)
    if found is None or reading.figure is None:
        return None
    pairs = zip(reading.figure.at(found.rows).limbs, found.planting.limbs, strict=True)
    ways = np.array(
        [np.ptp(track.ball[step.span], axis=0) for track, fix in pairs for step in fix.steps]
    )
    return found if length(ways * LEVEL).sum() >= ways[:, 2].sum() else None


def _stride_on_the_spot(reading: Reading, held: AutoLockReport | None) -> Stride | None:
    """Its travel is given on every frame, and changes when the pose does."""
    figure, poses = reading.figure, reading.poses
    if figure is None:
        return None
    velocity = None
    if held and held.ground_speed:
        velocity = reading.upright[:3, :3] @ held.ground_direction * held.ground_speed
    is_even = velocity is not None or poses.are_even
    if is_even and (found := missing_travel(figure.at(poses.rows), poses.rate, velocity)):
        return replace(found, travel=found.travel[poses.shown], rows=poses.rows)
    # Poses of uneven length are blended, and a walk may stand still for the rest of its clip.
    if poses.of_limbs:
        figure = blended(figure, poses.rows, list(poses.of_limbs))
    rows = np.arange(len(figure.hips))[moving_frames(figure.limbs, STANDING / poses.fps)]
    is_tried = poses.are_even and not poses.of_limbs and len(rows) == len(figure.hips)
    if is_tried or not (len(rows) and takes_steps(figure)):
        return None
    if (found := missing_travel(figure.at(rows), poses.fps)) is None:
        return None
    shown = (poses.rows[poses.shown] - rows[0]).clip(0, len(rows) - 1)
    return replace(found, travel=found.travel[shown], rows=rows, is_cycle=False)


def change_root_motion(
    rig: Object,
    settings: RootSettings,
    frames: tuple[int, int],
    journal: Journal,
    held: AutoLockReport | None = None,
) -> RootMotionReport:
    """`held` is the report of a clean-up that the clip has just had."""
    notes: list[str] = []
    times = clip_times(assigned_clip(rig), frames)
    own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
    require_own_travel(rig, times)
    skeleton = recognise(rig)
    root = find_root(rig, skeleton) or ""
    if settings.add_root and not root and skeleton.hips:
        root = _add_root(rig, journal)
        notes.append(f"'{rig.name}' has the new bone '{root}'")
    before = read_travel(rig, skeleton, root, frames, times)
    notes += [] if held else guessed_up(skeleton, np.array(rig.matrix_world), before.upright)
    clip, keyed = before.travel, layers.transform_channels(assigned_clip(rig))
    unkeyed = present_values(rig, set(root_channels(rig, root)) - keyed)
    stride = _stride(before, held)
    missing = stride.travel if stride else None
    is_extracting = settings.job == "EXTRACT"
    plan = extraction(clip, missing, settings) if is_extracting else removal(clip, settings)
    if plan.move is not None:
        refuse_scene_time(rig)
        notes += [
            f"'{prop}' still lies where it did, and is picked up from there. Move it to the hand"
            for prop in sorted({lock.rig.name for lock in carried_by(rig)})
        ]
    if plan.root is not clip.root:
        back = fk.inverted(before.upright)
        move = None if plan.move is None else back @ plan.move @ before.upright
        locks, above = its_locks(rig), with_ancestors(rig, [root] if root else [])
        # The root is keyed along the way that it shows, its lock included.
        for lock in (each for each in locks if each.spans and each.bone in above):
            raise cannot_go_along(lock)
        with (
            going_along(rig, locks, times, journal, moves="NOT" if move is None else "WITH_BONE"),
            silenced(store.locks_of(rig)),
        ):
            notes += carry(rig, skeleton, root, times, back @ plan.root, move, journal)
    if is_extracting:
        complete_curves(rig, root, times, journal)
        remember(assigned_clip(rig), unkeyed, journal)
        if stranded := left_behind(rig, assigned_clip(rig), root):
            notes = [x for x in notes if LEFT_OVER not in x] + stranded
        stays = stride is None and clip.goes_nowhere and not clip.climbs
        if stays and before.figure and takes_steps(before.figure):
            notes.append(
                "The feet swing as in a walk, but keep to no one speed over the ground, so the "
                "clip got no travel. If it needs some, key the root by hand"
            )
    after = read_travel(rig, skeleton, root, frames, times)
    if plan.move is None:
        _require_same_feet(rig, before, after)
    if is_extracting:
        way = after.travel.root_course
    elif missing is not None:
        way = Course(missing, 0 * clip.body.heading)
    else:
        taken_out = clip.body.matrices @ fk.inverted(after.travel.body.matrices)
        start = np.tile(clip.body.place[clip.start], (len(times), 1))
        way = Course(
            rotations.transform(taken_out, start), clip.body.heading - after.travel.body.heading
        )
    slide = _slide(after, before, stride) if stride and is_extracting and not held else None
    is_changed = not np.allclose(plan.root, clip.root, atol=1e-5) or plan.move is not None
    return _report(settings, root, before, way, times, slide, is_changed, notes)


def _add_root(rig: Object, journal: Journal) -> str:
    if armature_of(rig).library or armature_of(rig).override_library:
        raise IKLockError(
            f"The bones of '{rig.name}' are linked. Add a root bone in their own file"
        )
    name = names.unique(NEW_ROOT, "", rest_bones(rig).keys())
    length_of_bone = scenes.figure_size(rig) / 4 / abs(rig.matrix_world.median_scale)

    def remove() -> None:
        with edit_bones(rig) as bones:
            bones.remove(bones[name])

    with edit_bones(rig) as bones:
        tops = [bone for bone in bones if not bone.parent]
        root = bones.new(name)
        head = off_axis([np.array(bone.matrix) for bone in tops])[:3, 3]
        root.head, root.tail = head.tolist(), np.add(head, (0, length_of_bone, 0)).tolist()
        root.use_deform = False
        for bone in tops:
            bone.parent = root
    journal.on_failure(remove)
    return name


def _require_same_feet(rig: Object, before: Reading, after: Reading) -> None:
    """Keys were measured with the locks off. One in scene time may ride on the root."""
    if before.figure and after.figure:
        pairs = zip(before.figure.limbs, after.figure.limbs, strict=True)
        if (
            max(length(old.joints - new.joints).max() for old, new in pairs)
            > 1e-3 * before.travel.size
        ):
            raise IKLockError(
                f"The live locks of '{rig.name}' would not keep their look. Bake them first"
            )


def _slide(after: Reading, before: Reading, stride: Stride) -> float:
    assert after.figure is not None
    tracks = (blended_limb(x, before.poses.rows).at(stride.rows) for x in after.figure.limbs)
    pairs = zip(tracks, stride.planting.limbs, strict=True)
    return float(np.mean([step.slide(track) for track, fix in pairs for step in fix.steps] or 0.0))


def _direction(before: Reading, way: Course) -> tuple[Array, Array]:
    """Which way the figure goes as it starts out, and which way it faces. `way` has no sway."""
    clip, figure = before.travel, before.figure
    # The hips twist with every step, so that no one frame tells where they head.
    heading = (way.heading - way.heading[0]) * clip.changes_heading
    way = Course(way.place, heading)
    steps = way.at(slice(1, None)).seen(np.diff(way.place * LEVEL, axis=0))
    faces = way.seen(before.faces[clip.main])
    # Capture starts anywhere and heads any way. A game's cycle starts over its root.
    apart = length((clip.body.place - clip.root[:, :3, 3])[clip.start] * LEVEL)
    is_cycle = clip.is_loop or (
        figure and apart < UNDER_BODY * clip.size + clip.girth and nearly_loops(figure.limbs)
    )
    facing = cycle_facing(before.built, faces) if is_cycle else faces.mean(axis=0)
    return rotations.unit(steps.sum(axis=0)), facing


def _report(
    settings: RootSettings,
    root: str,
    before: Reading,
    way: Course,
    times: Array,
    slide: float | None,
    is_changed: bool,
    notes: list[str],
) -> RootMotionReport:
    clip = before.travel
    way, seconds = way.at(clip.main), np.ptp(times[clip.main]) / clip.fps
    calm = way.without_sway(clip.fps, clip.size, clip.is_loop)
    steps = np.diff(calm.place * LEVEL, axis=0)
    speed = float(length(steps).sum() / seconds) if way.reach > 1e-3 * clip.size else 0.0
    course, facing = _direction(before, calm)
    x, y, z = (before.upright[:3, :3].T @ course * bool(speed)).tolist()
    return RootMotionReport(
        settings.job,
        root,
        is_changed,
        speed,
        (x, y, z),
        bearing(course, facing) if speed else "",
        way.turn,
        slide,
        clip.size,
        tuple(dict.fromkeys(notes)),
    )
