"""The report of Auto Lock Contacts, measured on the rig as it now moves."""

from dataclasses import replace
from numbers import Real

import numpy as np
from bpy.types import Object

from ...bake.core import BAKE_CONSTRAINTS
from ...blender import tags
from ...blender.bones import pose_bones, rest_bones, rest_offset
from ...blender.sampling import PoseSamples
from ...cleanup.course import bearing
from ...cleanup.grounding import OUT_OF_REACH
from ...cleanup.outcome import LimbOutcome, judge
from ...cleanup.planting import LimbFix, Planting
from ...cleanup.settings import PlantSettings
from ...cleanup.tracks import LEVEL, LimbTrack
from ...errors import IKLockError
from ...motion import ranges
from ...motion.rotations import length, unit
from ...skeleton import Skeleton
from .choice import HeldLimb
from .reading import Poses, Reading, cycle_facing, facings, guessed_up
from .report import NO_GROUND, TOLD_NO_GROUND, VISIBLE, AutoLockReport, Contact, LimbReport


def measure(
    rig: Object,
    skeleton: Skeleton,
    held_limbs: list[HeldLimb],
    motion: Reading,
    result: Reading,
    planting: Planting,
    poses: Poses,
    settings: PlantSettings,
) -> AutoLockReport:
    """Refuses a result that a constraint has made no better."""
    before, after = poses.of_tracks(motion.tracks), poses.of_tracks(result.tracks)
    if not all(np.isfinite(track.joints).all() for track in after):
        raise IKLockError(
            f"Holding the feet of '{rig.name}' would break its pose. "
            "Check its limbs in the Skeleton panel"
        )
    frames = range(int(motion.samples.frames[0]), int(motion.samples.frames[-1]) + 1)
    outcomes = judge(motion.figure.at(poses.rows), after, planting, poses.rate, settings)
    limbs, notes = [], []
    for held, track, fix, outcome, whole in zip(
        held_limbs, before, planting.limbs, outcomes, result.tracks, strict=True
    ):
        if not held.is_chosen:
            continue
        outcome = _with_drift(outcome, fix, whole, poses)
        culprit = _constraint_on(rig, held) if outcome.miss.max() > VISIBLE * track.size else ""
        if culprit:
            notes.append(f"{culprit} works against the locks. Disable it, or {BAKE_CONSTRAINTS}")
        # An arm or a knee that is only held on the floor need never touch it.
        if fix.steps or not held.needs_floor:
            limbs.append(_limb_report(held, track, fix, outcome, frames, poses, not culprit))
    moved = [new.hip - old.hip for old, new in zip(before, after, strict=True)]
    moved = moved if planting.hips_shift.any() else [np.zeros((1, 3))]
    drop = max(0.0, *(float(-each[:, 2].min()) for each in moved))
    travel = -planting.ground_velocity[length(planting.ground_velocity).argmax()]
    speed = float(length(travel))
    x, y, z = (motion.from_world[:3, :3].T @ unit(travel) + 0.0).tolist()
    built, faces = facings(rig, skeleton, motion.samples, motion.from_world)
    floors = planting.floor[np.isfinite(planting.floor)]
    report = AutoLockReport(
        tuple(limbs),
        frames,
        poses.fps,
        drop,
        speed,
        ground_direction=(x, y, z),
        bearing=bearing(travel, cycle_facing(built[0], faces)) if speed else "",
        floor=float(np.median(floors)) if len(floors) else None,
        path_change=float(length(np.mean(moved, axis=0) * LEVEL).max()),
        path_is_off=bool(planting.path_is_off.any()),
        is_on_terrain=callable(settings.floor),
        largest_change=_largest_change(rig, motion.samples, result.samples),
        no_ground=_no_ground(planting, settings),
    )
    if notes and report.leaves_much_slide and report.slide_after > report.slide_before / 2:
        raise IKLockError(f"The feet of '{rig.name}' cannot be held. {notes[0]}")
    notes += guessed_up(skeleton, motion.samples.rig_world[0], motion.from_world)
    return replace(
        report, notes=(*notes, *_ground_notes(report, motion, planting, poses, settings))
    )


def _largest_change(rig: Object, before: PoseSamples, after: PoseSamples) -> float:
    """Of the limbs' joints, and of those that they carry, such as a toe's end."""
    changes = [0.0]
    for bone in before.pose.keys() & after.pose.keys():
        children = (x for x in rest_bones(rig)[bone].children if x.name not in after.pose)
        joints = np.array([(0, 0, 0, 1), *(rest_offset(x)[:, 3] for x in children)])
        moves = (after.world(bone) - before.world(bone))[:, :3] @ joints.T
        changes.append(float(length(moves.swapaxes(1, 2)).max()))
    return max(changes)


def _no_ground(planting: Planting, settings: PlantSettings) -> str:
    if planting.has_ground.any() or any(fix.steps for fix in planting.limbs):
        return ""
    return TOLD_NO_GROUND if settings.ground == "NEVER" else NO_GROUND


def _ground_notes(
    report: AutoLockReport,
    motion: Reading,
    planting: Planting,
    poses: Poses,
    settings: PlantSettings,
) -> list[str]:
    frames, notes = motion.samples.frames, []
    if (beside := planting.off_terrain[poses.shown]).any():
        notes.append(
            f"A foot lands beside the terrain on {ranges.describe(frames[beside])}, "
            "and keeps the height of the step before"
        )
    for end in (end for end in (0, -1) if motion.joined[end]):
        if (jump := float(length(planting.hips_shift[end]))) > VISIBLE * motion.size:
            notes.append(
                f"The body jumps by {report.in_words(jump)} at frame {frames[end]}, where the "
                "frame range ends and the animation goes on. Clean the whole clip"
            )
    is_given = isinstance(settings.floor, Real)
    if is_given and report.contacts and not any(fix.is_on_floor for fix in planting.limbs):
        notes.append(
            "No contact is near the given floor, so none was put on it. "
            "Check its height, or move the character to it"
        )
    return notes


def _with_drift(outcome: LimbOutcome, fix: LimbFix, track: LimbTrack, poses: Poses) -> LimbOutcome:
    """A held pose slides too, where the armature object moves on between the steps."""
    drift = length((track.ball - track.ball[poses.rows[poses.shown]]) * LEVEL)
    frames = (slice(poses.rows[x.span.start], poses.rows[x.span.stop - 1] + 1) for x in fix.steps)
    drifts = [float(drift[span].max()) for span in frames]
    return replace(outcome, slides_after=np.maximum(outcome.slides_after, drifts).tolist())


def _limb_report(
    held: HeldLimb,
    track: LimbTrack,
    fix: LimbFix,
    outcome: LimbOutcome,
    frames: range,
    poses: Poses,
    misses_by_reach: bool,
) -> LimbReport:
    shown, contacts = poses.shown, []
    for step, *slides in zip(fix.steps, outcome.slides_before, outcome.slides_after, strict=True):
        start, stop = np.searchsorted(shown, [step.span.start, step.span.stop]).tolist()
        firm = start + np.flatnonzero(step.contact.firm[shown[start:stop] - step.span.start])
        still = (frames[firm[0]], frames[firm[-1]]) if len(firm) else None
        contacts.append(Contact(frames[start], frames[stop - 1], slides[0], slides[1], still))
    shortfall = fix.shortfall + outcome.miss * misses_by_reach
    missed = frames.start + np.flatnonzero(shortfall[shown] > OUT_OF_REACH * track.size)
    frames_each = np.diff(poses.rows, append=poses.rows[-1] + 1)
    return LimbReport(
        held.bone,
        track.size,
        tuple(contacts),
        tuple(missed.tolist()),
        float(shortfall.max()),
        outcome.path_before[shown],
        outcome.path_after[shown],
        int(frames_each[outcome.grounded].sum()),
        int(frames_each[outcome.grounded & ~outcome.held].sum()),
        outcome.depth,
        outcome.ground[shown],
        tuple((frames.start + np.flatnonzero(outcome.knee_jumps[shown])).tolist()),
        {
            harm: tuple((frames.start + np.flatnonzero(spared[shown])).tolist())
            for harm, spared in fix.spared.items()
            if spared.any()
        },
    )


def _constraint_on(rig: Object, held: HeldLimb) -> str:
    """One of the user's on the bones that the locks move, the lowest first."""
    for handle in (each for each in held.handles if not each.target):
        for bone in reversed(handle.turns.chain if handle.turns else (handle.bone,)):
            for each in pose_bones(rig)[bone].constraints:
                is_ours = tags.is_ours(each)
                if each.enabled and each.influence and each.type != "IK" and not is_ours:
                    return f"The constraint '{each.name}' on '{bone}'"
    return ""
