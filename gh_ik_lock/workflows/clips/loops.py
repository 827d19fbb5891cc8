"""Close Loop, on the clip that plays."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

import numpy as np
from bpy.types import Object

from ...bake import convert
from ...bake.placement import Placement, require_own_travel
from ...bake.write import write
from ...blender import layers
from ...blender.bones import pose_bones, rest_bones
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
from ...locks.edit import silenced, strength
from ...locks.model import Lock
from ...locks.sharing import own_clip
from ...motion import channels, fk, rotations
from ...motion.rotations import Array, length
from ...skeleton import Skeleton, recognise
from ...skeleton.naming import hint
from ..cleanup.clip_reports import LoopReport
from ..cleanup.edited import untouched
from ..cleanup.report import AutoLockReport
from ..cleanup.request import Cleanup
from ..cleanup.run import hold_feet
from ..locks.bake import bake_within, moved_bones
from .goals import going_along
from .playing import alone, assigned_clip, clip_times, its_locks, refuse_scene_time
from .size import require_room_for_loop
from .travel import Reading, read_travel

#: Of a leg, or in radians: ends that are nearer than this are the same.
CLOSED = 2e-5
#: Of a leg: a gap that shows.
OPEN = 1e-3
#: In leg lengths: a clip whose feet and hips end this much higher or lower climbs on.
CLIMB = 0.15
MOST_ROUNDS = 6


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
    require_room_for_loop(rig, frames)
    times = clip_times(assigned_clip(rig), frames)
    own_clip(rig, assigned_clip(rig), journal, notes)
    require_own_travel(rig, times)
    refuse_scene_time(rig)
    automatic = untouched(its_locks(rig))
    own = [lock for lock in its_locks(rig) if lock not in automatic]
    skeleton = recognise(rig)
    reading = _read(rig, skeleton, frames, times)
    before = _measured(rig, reading, times)
    with silenced(own):
        if automatic:
            notes.append(
                "The clip's automatic locks were baked first, as its contacts are held anew"
            )
            notes += bake_within(rig, automatic, journal)
        _close(rig, reading, times, journal)
    at_seam = [lock for lock in own if strength(lock, times[[0, -1]]).any()]
    if at_seam:
        _close_what_is_left(rig, skeleton, frames, times, at_seam, journal)
    held = hold_feet(rig, cleanup, frames, journal, is_whole_clip=True) if cleanup else None
    # The feet were held as a loop, unless the clip was not taken for one.
    reading, after = _close_what_is_left(rig, skeleton, frames, times, at_seam, journal)
    if at_seam and after[0] > OPEN * reading.travel.size:
        shares = _end_shares(at_seam, times)
        opposed = [x for x in at_seam if shares.get(x.bone) == 0.5] or at_seam
        raise IKLockError(
            "The loop cannot be closed while its seam is held by "
            f"{' and '.join(repr(lock.name) for lock in opposed)}. Shorten or bake those first"
        )
    notes += _open_properties(rig, times)
    return LoopReport(
        before[0], after[0], before[1], after[1], reading.travel.size, tuple(notes)
    ), held


def _close_what_is_left(
    rig: Object,
    skeleton: Skeleton,
    frames: tuple[int, int],
    times: Array,
    at_seam: list[Lock],
    journal: Journal,
) -> tuple[Reading, tuple[float, float]]:
    """Returns the clip as it is then, and its measures."""
    shares = _end_shares(at_seam, times)
    # Where locks hold both ends, only their goals can give way.
    giving = [lock for lock in at_seam if any(shares[x] == 0.5 for x in lock.moved_bones)]
    for left in range(MOST_ROUNDS if at_seam else 1, -1, -1):
        reading = _read(rig, skeleton, frames, times)
        after = _measured(rig, reading, times)
        if not left or after[0] <= 10 * CLOSED * reading.travel.size:
            break
        with going_along(rig, giving, times, journal, moves="AS_AT_SEAM"):
            _close(rig, reading, times, journal, only_gaps=True, held=shares)
    return reading, after


def _end_shares(locks: list[Lock], times: Array) -> dict[str, float]:
    """By bone: how far its last frame goes to meet its first. An end that a lock holds stays."""
    is_on = {lock: strength(lock, times[[0, -1]]) > 0 for lock in locks}
    ends = {
        bone: np.any([on for lock, on in is_on.items() if bone in lock.moved_bones], axis=0)
        for bone in moved_bones(locks)
    }
    return {bone: float(first / (int(first) + last)) for bone, (first, last) in ends.items()}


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
    return bool(abs(turn) > LEAST_TURN / 2 and max(apart, default=np.inf) < abs(turn) / 3)


def _close(
    rig: Object,
    reading: Reading,
    times: Array,
    journal: Journal,
    *,
    only_gaps: bool = False,
    held: Mapping[str, float] = MappingProxyType({}),
) -> None:
    """`held` has the `_end_shares`. Those bones' keys change by as much as closes their look."""
    keyed = {bone for bone, _, _ in layers.transform_channels(assigned_clip(rig))}
    lap = _lap(reading)
    bones = [bone for bone in pose_bones(rig) if bone.name in keyed or bone.name in held]
    with silenced(its_locks(rig)):
        samples = sample_pose(rig, [x.name for x in bones], times)
    look = sample_pose(rig, held, times) if held else samples
    is_new = new_poses(rig, [x.name for x in bones], times)
    rows = (
        np.arange(len(times))
        if is_new is None or is_new.sum() < 4
        else np.flatnonzero(np.r_[True, is_new[1:-1], True])
    )
    shown = np.searchsorted(rows, np.arange(len(times)), "right") - 1
    seconds, size = (times[rows] - times[0]) / reading.travel.fps, reading.travel.size

    def closed(
        values: dict[str, Array], mode: str, world: Array, above: Array, share: float = 0.5
    ) -> Array:
        basis = fk.basis(values, mode)
        space = world[0] @ fk.inverted(basis[0])
        # Only what travels under a parent that does not has the lap in its own curves.
        goes, parent_goes = (_travels(x, lap, size) for x in (world, above))
        own = fk.inverted(space) @ lap @ space if goes and not parent_goes else np.eye(4)
        # A free end also takes on the speed of a held one.
        seam, still = (
            Seam(seconds, x, only_gaps and share == 0.5, share) for x in (own, np.eye(4))
        )
        turn = channels.to_quaternions(values[channels.rotation_property(mode)], mode)
        closed = rotations.compose(
            seam.closed_points(
                values["location"][rows], CLOSED * size / max(float(length(space[:3, 0])), 1e-9)
            ),
            seam.closed_turns(turn[rows], CLOSED),
            still.closed_points(values["scale"][rows], CLOSED),
        )
        return np.asarray(closed[shown])

    changes = []
    for bone in bones:
        above = samples.world(bone.parent.name) if bone.parent else samples.rig_world
        values, mode = samples.channels[bone.name], bone.rotation_mode
        if bone.name in held:
            own = fk.basis(values, mode)
            seen = _changed_alike(own, *(convert.local_matrices(bone, x) for x in (samples, look)))
            above = look.world(bone.parent.name) if bone.parent else above
            wanted = closed(
                _as_channels(seen), "QUATERNION", look.world(bone.name), above, held[bone.name]
            )
            basis = _changed_alike(own, seen, wanted)
        else:
            basis = closed(values, mode, samples.world(bone.name), above)
        changes += convert.changes(bone, basis, samples, rotation_only=False)
    if "" in keyed:
        now = Placement(rig, times)
        changes += now.changes(closed(now.values, rig.rotation_mode, now.world, np.eye(4)[None]))
    write(rig, times, changes, journal, whole=True)


def _as_channels(basis: Array) -> dict[str, Array]:
    location, turn, scale = rotations.decompose(basis)
    return {"location": location, "rotation_quaternion": rotations.same_sign(turn), "scale": scale}


def _changed_alike(basis: Array, before: Array, after: Array) -> Array:
    own, old, new = (rotations.decompose(each) for each in (basis, before, after))
    turn = rotations.multiply(rotations.multiply(new[1], rotations.inverse(old[1])), own[1])
    return rotations.compose(own[0] + new[0] - old[0], turn, own[2] + new[2] - old[2])


def _travels(world: Array, lap: Array, size: float) -> bool:
    """Whether it ends nearer to where the lap would take it than to where it started."""

    def apart(one: Array, other: Array) -> float:
        axes = rotations.unit(one[:3, :3].T) - rotations.unit(other[:3, :3].T)
        return float(length(one[:3, 3] - other[:3, 3]) / size + length(axes).mean())

    return apart(world[-1], lap @ world[0]) < apart(world[-1], world[0])


def _measured(rig: Object, reading: Reading, times: Array) -> tuple[float, float]:
    """The widest gap between a joint's ends, and the largest change of its speed at the seam."""
    bones = [
        x.name for x in rest_bones(rig) if x.use_deform and not hint(x.name).is_mechanism
    ] or rest_bones(rig).keys()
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
