"""Clean All Actions: each clip over its own range, whatever happens to the others."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bpy.types import Action, Object

from ...blender import layers, nla, scenes
from ...blender.curves import Clip, clips_for
from ...blender.dependencies import bones_behind
from ...blender.journal import Journal, transaction
from ...cleanup.planting import FEWEST_FRAMES
from ...cleanup.settings import ClipSettings, RootSettings
from ...errors import IKLockError
from ...skeleton import recognise
from ..cleanup.choice import choose
from ..cleanup.report import AutoLockReport
from ..cleanup.request import Cleanup
from ..cleanup.run import hold_feet
from ..cleanup.size import require_room
from .cycle import NoCycleError, keep_to_cycle
from .loops import close_and_hold, left_open
from .playing import alone
from .reversal import reversibly
from .root_motion import change_root_motion, varies_on_the_spot
from .seam import read_seam
from .size import require_room_for_loop, require_room_for_root_motion
from .table import CleanedActions
from .unkeyed import UNKEYED_ROOT, left_behind, owned_by_another

_log = logging.getLogger("gh_ik_lock")


@dataclass(frozen=True)
class ClipJob:
    """What is done to each clip, in this order."""

    loop: bool
    cleanup: Cleanup
    root_motion: RootSettings | None
    #: Before all that, it is cut to its best cycle.
    find_loop: bool = False

    @classmethod
    def of(cls, root_motion: str | None = None, **settings: Any) -> "ClipJob":
        settings["root_motion"] = str(root_motion or "KEEP").upper()
        own = ClipSettings.taken_from(settings)
        root, cleanup = None if own.job == "KEEP" else own, Cleanup.of(**{"bake": True, **settings})
        loop = bool(own.loop or own.find_loop)
        if (loop or root) and not cleanup.bake:
            raise IKLockError("Loops and root motion need keys. Leave bake on")
        return cls(loop, cleanup, root, bool(own.find_loop))


def clean_actions(
    rig: Object,
    actions: Iterable[Action | str] | Action | str | None = None,
    *,
    skip: Iterable[Action | str] | Action | str = (),
    reversible: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> CleanedActions:
    """Auto Lock and bake each of these actions, or all but those in `skip`, over its own range.

    Returns {action's name: report} of those that were cleaned; `skipped` and `failed` have the
    reasons for the others. The settings are those of `auto_lock`, and `loop`, `find_loop`,
    `root_motion` ("EXTRACT" or "REMOVE"), `root_smooth`, `root_height`, `root_turn` and `add_root`.
    `reversible` stores each clip's old keys in the file, to show them or to take it back.
    """
    job = ClipJob.of(**settings)
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    clips, results = chosen_clips(rig, actions), CleanedActions()
    left_out = chosen_clips(rig, skip)
    clips = [clip for clip in clips if clip not in left_out]
    if left_out and not clips:
        raise IKLockError("Every clip is left out. Tick one, or skip fewer")
    require_limbs(rig, job)
    with scenes.progress(sum(x.frames[1] - x.frames[0] for x in clips)) as show:
        for done, clip in enumerate(clips):
            progress(done, len(clips))
            show(done / len(clips))
            name = clip.action.name
            owner = actions is None and owned_by_another(rig, clip)
            if reason := owner or reason_to_skip(rig, clip, clip.frames, job):
                results.skip(name, reason)
                continue
            with results.trying(name), alone(rig, clip):
                clean = partial(clean_clip, rig, job, clip.frames)
                results[name] = reversibly(rig, clean) if reversible else clean()
    renew_left_overs(rig, results)
    progress(len(clips), len(clips))
    for name, reason in results.failed.items():
        _log.warning("'%s' was not cleaned. %s", name, reason)
    return results


def clean_clip(
    rig: Object,
    job: ClipJob,
    frames: tuple[int, int],
    within: Journal | None = None,
    *,
    is_one_of_all: bool = True,
) -> AutoLockReport:
    """All of the job or none of it, on the clip that plays alone.

    `within` is a larger transaction. Among many clips, only the cycles are closed.
    """
    if job.find_loop:
        return _clean_cycle(rig, replace(job, find_loop=False), frames, within, is_one_of_all)
    root, extracted = job.root_motion, None
    # No step starts unless the later ones fit too.
    require_room(rig, recognise(rig), job.cleanup, frames[1] - frames[0] + 1, is_whole_clip=True)
    if root:
        require_room_for_root_motion(rig, frames)
    if job.loop:
        require_room_for_loop(rig, frames)
    seam = read_seam(rig, frames) if job.loop else None
    closes = seam and (not is_one_of_all or (seam.is_cycle and not seam.cut))
    with transaction() as journal:
        # Only a cycle's feet can be held on the spot. Any other clip needs its travel first.
        if root and root.job == "EXTRACT" and not closes and varies_on_the_spot(rig, frames):
            extracted = replace(change_root_motion(rig, root, frames, journal), slide=None)
        if seam and closes:
            loop, held = close_and_hold(rig, seam, job.cleanup, frames, journal)
            assert held is not None
            report = replace(held, loop=loop)
        else:
            report = hold_feet(rig, job.cleanup, frames, journal, is_whole_clip=True)
            report = replace(report, loop=left_open(rig, seam, frames) if seam else None)
        if root and not extracted:
            extracted = change_root_motion(rig, root, frames, journal, report)
        if within:
            within.adopt(journal)
    return replace(report, root_motion=extracted)


def _clean_cycle(
    rig: Object, job: ClipJob, frames: tuple[int, int], within: Journal | None, is_one_of_all: bool
) -> AutoLockReport:
    """Among many clips, one that has no cycle is cleaned whole."""
    with transaction() as journal:
        try:
            cycle = keep_to_cycle(rig, frames, journal)
        except NoCycleError:
            if not is_one_of_all:
                raise
            report = clean_clip(rig, replace(job, loop=False), frames, journal)
            report = replace(report, notes=(*report.notes, "It has no cycle, and was left whole"))
        else:
            report = clean_clip(rig, job, cycle, journal, is_one_of_all=False)
            report = replace(report, loop=report.loop and replace(report.loop, found=cycle))
        if within:
            within.adopt(journal)
    return report


def require_limbs(rig: Object, job: ClipJob) -> None:
    """What would fail every clip is refused once."""
    choose(rig, recognise(rig), job.cleanup.bones, range(1), job.cleanup.settings.hands_and_knees)


def reason_to_skip(rig: Object, clip: Clip, frames: tuple[int, int], job: ClipJob) -> str:
    count = frames[1] - frames[0] + 1
    if count < FEWEST_FRAMES:
        return "It is a single pose" if count < 3 else f"It has only {count} frames"
    held = choose(
        rig, recognise(rig), job.cleanup.bones, range(1), job.cleanup.settings.hands_and_knees
    )
    # A free foot does not hang from its leg, so every bone of the limb counts.
    chains = ((x.bone, *(x.limb.chain if x.limb else ())) for x in held if x.is_chosen)
    behind = bones_behind(rig, [bone for chain in chains for bone in chain])
    keyed = {bone for bone, _, _ in layers.transform_channels(clip)}
    return "It does not move the legs" if keyed.isdisjoint(behind) else ""


def renew_left_overs(rig: Object, results: CleanedActions) -> None:
    """Which clips lack the root's keys is known only after the last. It is said once."""
    is_said = False
    for clip in clips_for(rig):
        if (report := results.get(clip.action.name)) and (done := report.root_motion):
            fresh = [] if is_said or done.job != "EXTRACT" else left_behind(rig, clip, done.root)
            notes = [x for x in done.notes if UNKEYED_ROOT not in x] + fresh
            is_said |= bool(fresh)
            results[clip.action.name] = replace(
                report, root_motion=replace(done, notes=tuple(notes))
            )


def chosen_clips(rig: Object, actions: Iterable[Action | str] | Action | str | None) -> list[Clip]:
    clips = clips_for(rig)
    if actions is None:
        if not clips:
            raise IKLockError(f"No action moves the bones of '{rig.name}'. Import or key one first")
        return clips
    known: dict[Action | str, Clip] = {key: x for x in clips for key in (x.action, x.action.name)}
    wanted = (
        [*actions] if isinstance(actions, Iterable) and not isinstance(actions, str) else [actions]
    )
    for each in wanted:
        if not isinstance(each, (Action, str)) or each not in known:
            raise IKLockError(
                f"{getattr(each, 'name', each)!r} is no action that moves '{rig.name}'. "
                "Check its name"
            )
    return list(dict.fromkeys(known[each] for each in wanted))
