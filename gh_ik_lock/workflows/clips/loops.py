"""Close Loop, on the clip that plays."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import cast

import numpy as np
from bpy.types import FCurve, FModifierCycles, Object

from ...bake import convert
from ...bake.placement import Placement, require_own_travel
from ...bake.write import write
from ...blender import layers
from ...blender.bones import pose_bones
from ...blender.curves import SAME_TIME, evaluate, is_playing, key_points, period_of
from ...blender.journal import Journal, temporarily, transaction
from ...blender.paths import split_bone
from ...blender.sampling import sample_pose
from ...blender.stepping import new_poses
from ...cleanup.seams import GAP_SECONDS, Seam
from ...errors import IKLockError
from ...locks.edit import silenced, strength
from ...locks.model import Lock
from ...locks.sharing import own_clip
from ...motion import channels, fk, rotations
from ...motion.rotations import Array, length
from ...skeleton import recognise
from ..cleanup.clip_reports import NOTABLE_SLIDE, LoopReport, in_words
from ..cleanup.edited import untouched
from ..cleanup.report import AutoLockReport
from ..cleanup.request import Cleanup
from ..cleanup.run import hold_feet
from ..locks.bake import bake_within, moved_bones
from .cycle import keep_to_cycle
from .goals import going_along
from .playing import alone, assigned_clip, its_locks, refuse_scene_time
from .seam import OPEN, SeamReading, read_seam, skin_bones, travels
from .size import require_room_for_loop

#: Of a leg, or in radians: ends that are nearer than this are the same.
CLOSED = 2e-5
MOST_ROUNDS = 6
#: A joint may move by the gap, and by half as much again to even out its speed.
MOST_CHANGE = 1.5
#: Values of `Seam.reach`, the smoothest first.
REACHES = (1.0, 0.5, 0.25)


def close_loop(rig: Object, *, find: bool = False) -> LoopReport:
    """Make the assigned action end as it starts, with its contacts held across the seam.

    A clip that travels, turns or climbs goes on doing so from one lap to the next.
    With `find`, its range is first set to its best whole cycle.
    """
    clip = assigned_clip(rig)
    with alone(rig, clip), transaction() as journal:
        found = keep_to_cycle(rig, clip.frames, journal) if find else None
        require_room_for_loop(rig, frames := found or clip.frames)
        before = read_seam(rig, frames)
        if before.is_closed and not untouched(its_locks(rig)):
            return replace(_report(before, before, _open_curves(rig, before.times)), found=found)
        # Only the slide that closing makes is Close Loop's to mend.
        slides = recognise(rig).legs and before.gap_of_legs > NOTABLE_SLIDE * before.size
        cleanup = Cleanup.of(bake=True) if slides else None
        loop, held = close_and_hold(rig, before, cleanup, frames, journal)
    notes = (*loop.notes, *(held.warnings if held and held.contacts else ()))
    return replace(loop, notes=notes, found=found)


def close_and_hold(
    rig: Object,
    before: SeamReading,
    cleanup: Cleanup | None,
    frames: tuple[int, int],
    journal: Journal,
) -> tuple[LoopReport, AutoLockReport | None]:
    notes: list[str] = []
    times = before.times
    if before.cut:
        raise IKLockError(before.cut)
    own_clip(rig, assigned_clip(rig), journal, notes)
    require_own_travel(rig, times)
    refuse_scene_time(rig)
    automatic = untouched(its_locks(rig))
    own = [lock for lock in its_locks(rig) if lock not in automatic]
    at_seam = [lock for lock in own if strength(lock, times[[0, -1]]).any()]
    with silenced(own):
        if automatic:
            notes.append("The clip's automatic locks were baked first")
            notes += bake_within(rig, automatic, journal)
        if not before.is_closed:
            _close_gently(rig, before, journal)
    if at_seam:
        _close_what_is_left(rig, frames, at_seam, journal, reach=REACHES[0])
    held = hold_feet(rig, cleanup, frames, journal, is_whole_clip=True) if cleanup else None
    # The feet were held as a loop, unless the clip was not taken for one.
    # What that leaves is closed near the seam, so that the other contacts stay held.
    after = _close_what_is_left(rig, frames, at_seam, journal, reach=REACHES[-1])
    if at_seam and after.gap > OPEN * after.size:
        shares = _end_shares(at_seam, times)
        opposed = [x for x in at_seam if shares.get(x.bone) == 0.5] or at_seam
        raise IKLockError(
            "The loop cannot be closed while its seam is held by "
            f"{' and '.join(repr(lock.name) for lock in opposed)}. Shorten or bake those first"
        )
    return _report(before, after, [*notes, *_open_curves(rig, times)]), held


def left_open(rig: Object, before: SeamReading, frames: tuple[int, int]) -> LoopReport:
    """The report on a clip that was cleaned without being closed."""
    after = read_seam(rig, frames)
    reason = before.cut or (
        f"The clip ends {in_words(after.gap, after.size)} from its first pose, so it is no cycle, "
        "and was left open. To close it anyway, close it by itself"
    )
    return replace(_report(before, after, [reason]), is_left_open=True)


def _report(before: SeamReading, after: SeamReading, notes: list[str]) -> LoopReport:
    figures = before.gap, after.gap, before.kink, after.kink, after.size
    return LoopReport(*figures, tuple(notes), before.is_cycle, before.is_closed)


def _close_gently(rig: Object, seam: SeamReading, journal: Journal) -> None:
    """Over as many frames as keep the change near the gap.

    Turns that cancel at the seam, such as twists of an arm, add up in a pose that is far from it.
    """
    seconds = (seam.times[-1] - seam.times) / seam.reading.travel.fps
    times, bones = seam.times[seconds <= GAP_SECONDS], skin_bones(rig)

    def joints() -> Array:
        samples = sample_pose(rig, bones, times)
        return np.array([samples.world(bone)[:, :3, 3] for bone in bones])

    before, changes = joints(), {}
    for reach in REACHES:
        with temporarily() as attempt:
            _close(rig, seam, attempt, reach=reach)
            changes[reach] = length(joints() - before).max()
            if changes[reach] <= MOST_CHANGE * seam.gap + OPEN * seam.size:
                journal.adopt(attempt)
                return
    _close(rig, seam, journal, reach=min(changes, key=changes.__getitem__))


def _close_what_is_left(
    rig: Object, frames: tuple[int, int], at_seam: list[Lock], journal: Journal, *, reach: float
) -> SeamReading:
    """Returns the seam as it is then."""
    seam = read_seam(rig, frames)
    shares = _end_shares(at_seam, seam.times)
    # Where locks hold both ends, only their goals can give way.
    giving = [lock for lock in at_seam if any(shares[x] == 0.5 for x in lock.moved_bones)]
    for _ in range(MOST_ROUNDS if at_seam else 1):
        if seam.gap <= 10 * CLOSED * seam.size:
            break
        with going_along(rig, giving, seam.times, journal, moves="AS_AT_SEAM"):
            _close(rig, seam, journal, reach=reach, only_gaps=True, held=shares)
        seam = read_seam(rig, frames)
    return seam


def _end_shares(locks: list[Lock], times: Array) -> dict[str, float]:
    """By bone: how far its last frame goes to meet its first. An end that a lock holds stays."""
    is_on = {lock: strength(lock, times[[0, -1]]) > 0 for lock in locks}
    ends = {
        bone: np.any([on for lock, on in is_on.items() if bone in lock.moved_bones], axis=0)
        for bone in moved_bones(locks)
    }
    return {bone: float(first / (int(first) + last)) for bone, (first, last) in ends.items()}


def _close(
    rig: Object,
    seam: SeamReading,
    journal: Journal,
    *,
    reach: float,
    only_gaps: bool = False,
    held: Mapping[str, float] = MappingProxyType({}),
) -> None:
    """`held` has the `_end_shares`. Those bones' keys change by as much as closes their look."""
    keyed = {bone for bone, _, _ in layers.transform_channels(assigned_clip(rig))}
    lap, times = seam.lap, seam.times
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
    seconds, size = (times[rows] - times[0]) / seam.reading.travel.fps, seam.size

    def closed(
        values: dict[str, Array], mode: str, world: Array, above: Array, share: float | None = None
    ) -> Array:
        basis = fk.basis(values, mode)
        space = world[0] @ fk.inverted(basis[0])
        # Only what travels under a parent that does not has the lap in its own curves.
        goes, parent_goes = (travels(x, lap, size) for x in (world, above))
        own = fk.inverted(space) @ lap @ space if goes and not parent_goes else np.eye(4)
        # A free end also takes on the speed of a held one.
        keeps_speed = only_gaps and share in (None, 0.5)
        moving, still = (Seam(seconds, x, keeps_speed, share, reach) for x in (own, np.eye(4)))
        turn = channels.to_quaternions(values[channels.rotation_property(mode)], mode)
        closed = rotations.compose(
            moving.closed_points(
                values["location"][rows], CLOSED * size / max(float(length(space[:3, 0])), 1e-9)
            ),
            moving.closed_turns(turn[rows], CLOSED),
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


def _open_curves(rig: Object, times: Array) -> list[str]:
    """One that moves no bone, or one that is early or late and has a seam of its own."""

    def is_open(curve: FCurve) -> bool:
        name = split_bone(curve.data_path)[1]
        if name not in channels.WIDTHS:
            return bool(np.ptp(evaluate(curve, times[[0, -1]])) > 1e-4)
        if not period_of(curve) or abs(curve.range()[0] - times[0]) < SAME_TIME:
            return False
        ends = key_points(curve)[[0, -1], 1]
        adds_up = cast("FModifierCycles", curve.modifiers[0]).mode_after == "REPEAT_OFFSET"
        return not adds_up and np.ptp(np.abs(ends) if name.endswith("quaternion") else ends) > 1e-4

    found = [x.data_path for x in assigned_clip(rig).curves if is_playing(x) and is_open(x)]
    return [f"The curve {x} does not end as it starts. Match its keys by hand" for x in found[:1]]
