"""Close Loop, on the clip that plays."""

from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...bake import convert
from ...bake.placement import Placement, require_own_travel
from ...bake.write import write
from ...blender import layers
from ...blender.curves import evaluate, is_playing
from ...blender.journal import Journal, transaction
from ...blender.paths import split_bone
from ...blender.sampling import PoseSamples, sample_pose
from ...blender.stepping import new_poses
from ...cleanup.course import Course, shortest_turn
from ...cleanup.root_motion import LEAST_TURN, SHORTEST_TRAVEL, Travel
from ...cleanup.seams import Seam
from ...cleanup.tracks import LEVEL, UP
from ...errors import IKLockError
from ...locks.sharing import own_clip
from ...motion import channels, fk, rotations
from ...motion.rotations import Array, length
from ...skeleton import Skeleton, recognise
from ...skeleton.naming import hint
from ..cleanup.clip_reports import LoopReport
from ..cleanup.report import AutoLockReport
from ..cleanup.request import Cleanup
from ..cleanup.run import hold_feet
from .playing import alone, assigned_clip, bake_its_locks, clip_times
from .travel import Reading, read_travel

#: Of a leg, or in radians: ends that are nearer than this are the same.
CLOSED = 2e-5
#: In leg lengths: a clip whose feet and hips end this much higher or lower climbs on.
CLIMB = 0.15


def close_loop(rig: Object) -> LoopReport:
    """Make the assigned action end as it starts, in pose and in speed, with its contacts held.

    A clip that travels, turns or climbs goes on doing so from one lap to the next.
    """
    clip = assigned_clip(rig)
    with alone(rig, clip), transaction() as journal:
        cleanup = Cleanup.of(bake=True) if recognise(rig).legs else None
        loop, held = close_and_hold(rig, cleanup, clip.frames, journal)
    return replace(loop, notes=(*loop.notes, *(held.warnings if held and held.contacts else ())))


def close_and_hold(
    rig: Object, cleanup: Cleanup | None, frames: tuple[int, int], journal: Journal
) -> tuple[LoopReport, AutoLockReport | None]:
    notes: list[str] = []
    times = clip_times(assigned_clip(rig), frames)
    own_clip(rig, assigned_clip(rig), journal, notes)
    require_own_travel(rig, times)
    notes += bake_its_locks(rig, "the seam changes the motion under them", journal)
    skeleton = recognise(rig)
    reading = _read(rig, skeleton, frames, times)
    before = _measured(rig, reading, times)
    _close(rig, reading, times, journal)
    held = hold_feet(rig, cleanup, frames, journal, is_whole_clip=True) if cleanup else None
    reading = _read(rig, skeleton, frames, times)
    after = _measured(rig, reading, times)
    # The feet were held as a loop, unless the clip was not taken for one.
    if after[0] > 10 * CLOSED * reading.travel.size:
        _close(rig, reading, times, journal, only_gaps=True)
        reading = _read(rig, skeleton, frames, times)
        after = _measured(rig, reading, times)
    notes += _open_properties(rig, times)
    return LoopReport(
        before[0], after[0], before[1], after[1], reading.travel.size, tuple(notes)
    ), held


def _read(rig: Object, skeleton: Skeleton, frames: tuple[int, int], times: Array) -> Reading:
    reading = read_travel(rig, skeleton, "", frames, times)
    if len(reading.travel.parts) > 1:
        first, last = times[reading.travel.main][[0, -1]]
        raise IKLockError(
            f"The clip has a cut or a calibration pose, so it cannot loop. Give its action the "
            f"manual frame range {first:g} to {last:g}, or trim it to that"
        )
    return reading


def _lap(reading: Reading) -> Array:
    """The move in the world from one lap to the next. What is too small to be meant is closed."""
    clip = reading.travel
    body = (clip.root_course if clip.is_on_root else clip.body).at(np.array([0, -1]))
    turn, way = shortest_turn(body.turn), body.place[1] - body.place[0]
    goes = not clip.goes_nowhere
    keeps = LEVEL * (goes and body.distance > SHORTEST_TRAVEL * clip.size)
    keeps = keeps + UP * (abs(clip.rise[-1]) > CLIMB * clip.size)
    # However slight a turn, it is meant if the pose closes with it.
    turns = goes and (abs(turn) > LEAST_TURN or clip.is_loop or _feet_turn_too(clip, turn))
    ends = Course(
        body.place[0] + [0 * way, way * keeps],
        np.array([0, turn * turns]),
    )
    return np.asarray(fk.inverted(reading.upright) @ ends.since(0)[1] @ reading.upright)


def _feet_turn_too(clip: Travel, turn: float) -> bool:
    apart = [abs(shortest_turn(foot.turn - turn)) for foot in clip.feet]
    return abs(turn) > LEAST_TURN / 2 and max(apart, default=np.inf) < abs(turn) / 3


def _close(
    rig: Any, reading: Reading, times: Array, journal: Journal, *, only_gaps: bool = False
) -> None:
    keyed = {bone for bone, _, _ in layers.transform_channels(assigned_clip(rig))}
    bones = [bone for bone in rig.pose.bones if bone.name in keyed]
    samples, lap = sample_pose(rig, [x.name for x in bones], times), _lap(reading)
    is_new = new_poses(rig, [x.name for x in bones], times)
    rows = (
        np.arange(len(times))
        if is_new is None or is_new.sum() < 4
        else np.flatnonzero(np.r_[True, is_new[1:-1], True])
    )
    shown = np.searchsorted(rows, np.arange(len(times)), "right") - 1
    seconds, size = (times[rows] - times[0]) / reading.travel.fps, reading.travel.size

    def closed(values: dict[str, Array], mode: str, world: Array, above: Array) -> Array:
        basis = fk.basis(values, mode)
        space = world[0] @ fk.inverted(basis[0])
        # Only what travels under a parent that does not has the lap in its own curves.
        goes, parent_goes = (_travels(x, lap, size) for x in (world, above))
        own = fk.inverted(space) @ lap @ space if goes and not parent_goes else np.eye(4)
        seam, still = Seam(seconds, own, only_gaps), Seam(seconds, np.eye(4), only_gaps)
        turn = channels.to_quaternions(values[channels.rotation_property(mode)], mode)
        return rotations.compose(
            seam.closed_points(
                values["location"][rows], CLOSED * size / max(float(length(space[:3, 0])), 1e-9)
            ),
            seam.closed_turns(turn[rows], CLOSED),
            still.closed_points(values["scale"][rows], CLOSED),
        )[shown]

    changes = []
    for bone in bones:
        above = samples.world(bone.parent.name) if bone.parent else samples.rig_world
        basis = closed(
            samples.channels[bone.name], bone.rotation_mode, samples.world(bone.name), above
        )
        changes += convert.changes(bone, basis, samples, rotation_only=False)
    if "" in keyed:
        now = Placement(rig, times)
        changes += now.changes(closed(now.values, rig.rotation_mode, now.world, np.eye(4)[None]))
    write(rig, times, changes, journal, whole=True)


def _travels(world: Array, lap: Array, size: float) -> bool:
    """Whether it ends nearer to where the lap would take it than to where it started."""

    def apart(one: Array, other: Array) -> float:
        axes = rotations.unit(one[:3, :3].T) - rotations.unit(other[:3, :3].T)
        return float(length(one[:3, 3] - other[:3, 3]) / size + length(axes).mean())

    return apart(world[-1], lap @ world[0]) < apart(world[-1], world[0])


def _measured(rig: Any, reading: Reading, times: Array) -> tuple[float, float]:
    """The widest gap between a joint's ends, and the largest change of its speed at the seam."""
    bones = [
        x.name for x in rig.data.bones if x.use_deform and not hint(x.name).is_mechanism
    ] or rig.data.bones.keys()
    ends: PoseSamples = sample_pose(rig, bones, times[[0, 1, -2, -1]])
    lap, size = _lap(reading), reading.travel.size
    going = [
        x
        for x in map(ends.world, bones)
        if _travels(x, lap, size) or np.allclose(lap, np.eye(4), atol=1e-6)
    ]
    points = np.array(going or [ends.rig_world])[..., :3, 3].swapaxes(0, 1)
    (first, second), (next_to_last, last) = rotations.transform(lap, points[:2]), points[2:]
    steps = np.diff(times)[[0, -1]] / reading.travel.fps
    kink = (second - first) / steps[0] - (last - next_to_last) / steps[1]
    return float(length(first - last).max()), float(length(kink).max())


def _open_properties(rig: Object, times: Array) -> list[str]:
    curves = (x for x in assigned_clip(rig).curves if is_playing(x))
    others = [x for x in curves if split_bone(x.data_path)[1] not in channels.WIDTHS]
    open_ends = [x.data_path for x in others if np.ptp(evaluate(x, times[[0, -1]])) > 1e-4]
    return [
        f"The curve {path} does not end as it starts. Match its keys by hand"
        for path in open_ends[:1]
    ]
