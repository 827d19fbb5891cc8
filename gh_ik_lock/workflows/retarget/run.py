"""Retarget: each clip all or nothing, whatever happens to the others."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import cast

from bpy.types import Action, FModifierCycles, Object

from ... import names
from ...blender import layers, nla, scenes
from ...blender.bones import armature_of, rest_bones
from ...blender.curves import Clip, animation_data
from ...blender.dependencies import Dependencies, Node
from ...blender.journal import Journal, transaction
from ...errors import IKLockError
from ...locks import store
from ...retarget.pairing import links, paired_limbs
from ...retarget.transfer import transfer
from .. import upkeep
from ..clips.actions import chosen_clips
from ..clips.playing import alone
from ..clips.unkeyed import own_clips
from .bone_map import BoneMap, corrections, stored
from .cast import Cast
from .contacts import Keyed
from .keying import Keyer
from .report import RetargetedActions, RetargetReport
from .source import Reel, read_reel
from .target import Target

_log = logging.getLogger("gh_ik_lock")
#: What one take plays on the character, and on the objects that pose it.
Clips = dict[Object, Clip]
TRAVELS = (
    ("FIT", "Fit", "Go as far as the character's own legs take it"),
    ("EXACT", "Exact", "Keep the source's footprints and handholds, for scenery or a partner"),
)


def retarget(
    source: Object,
    target: Object,
    actions: Iterable[Action | str] | Action | str | None = None,
    bones: BoneMap | None = None,
    travel: str = "FIT",
    bake: bool = True,
    *,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> RetargetedActions:
    """Give `target` a new action for each of these of `source`, or for what that plays.

    They are on the same frames, and the last is assigned. `bones` is {target's bone: source's
    bone}, over what was recognised. `travel` is "FIT" to the legs, or "EXACT". Without `bake` the
    contacts are live locks. Returns {new action's name: report}; `failed` has the reasons for the
    others.
    """
    _require_pair(source, target)
    is_map = isinstance(bones, Mapping) and all(isinstance(x, str | None) for x in bones.values())
    if not (bones is None or is_map):
        raise IKLockError(
            "`bones` must be a dict of the target's bones, with the source's as values"
        )
    bones = {**corrections(target, set(rest_bones(source).keys())), **(bones or {})}
    clips: list[Clip | None] = [None] if actions is None else [*chosen_clips(source, actions)]
    if not clips:
        raise IKLockError(f"No action of '{source.name}' was given. Name one, or leave them out")
    upkeep.settle()
    job, actor = Job(target, bones, travel, bake), Cast(source, set(filter(None, bones.values())))
    links(actor.build, job.target.build, bones)  # What would fail every clip is refused once.
    results, last = RetargetedActions(), None
    with scenes.progress(sum(x.frames[1] - x.frames[0] for x in clips if x)) as show:
        for done, clip in enumerate(clips):
            progress(done, len(clips))
            show(done / len(clips))
            with results.trying(clip.action.name if clip else source.name):
                reel = reel_of(actor, clip)
                with job.new_clips(f"{reel.name}_{target.name}") as made:
                    report = job.key(reel, made)
                results.names[-1], last = made[target].action.name, made
                results[results.names[-1]] = report
    progress(len(clips), len(clips))
    if last is None:
        raise IKLockError(next(iter(results.failed.values())))
    for name, reason in results.failed.items():
        _log.warning("'%s' was not retargeted. %s", name, reason)
    assign(last)
    return results


def source_actions(source: Object, target: Object) -> list[Action]:
    """All of the source's, but for those that were made for this target."""
    actions = (clip.action for clip in own_clips(source))
    return [each for each in actions if each.get(names.RETARGETED_TAG) != target.name]


def _require_pair(source: Object, target: Object) -> None:
    scenes.require_armature(source)
    scenes.require_posable(target)
    nla.require_not_tweaking(target)
    if source == target:
        raise IKLockError(f"'{source.name}' is both the source and the target. Choose another one")
    if source.mode == "EDIT":
        raise IKLockError(f"'{source.name}' is in Edit Mode. Leave it first")
    if armature_of(source).pose_position == "REST":
        raise IKLockError(f"'{source.name}' shows its rest position. Switch it to Pose Position")
    behind = Dependencies().upstream([Node(source, bone.name) for bone in rest_bones(source)])
    if any(node.block == target for node in behind):
        raise IKLockError(
            f"'{source.name}' follows '{target.name}', and would change with it. Bake it first"
        )


def reel_of(actor: Cast, clip: Clip | None) -> Reel:
    """Of one clip by itself, or of whatever moves the rig."""
    rig = actor.rig
    with alone(rig, clip) if clip else nullcontext():
        stack = layers.playing(rig)
        if (own := Clip.played_by(rig.animation_data)) and own.curves:
            return read_reel(actor, own.action.name, *own.frames)
        if not stack and actor.is_plain and not actor.has_controls:
            raise IKLockError(f"'{rig.name}' is not animated. Assign it an action first")
        return read_reel(actor, rig.name, *scenes.frame_range(scenes.scene_of(rig)))


def assign(clips: Clips) -> None:
    """An action that this leaves without a user is kept."""
    for block, clip in clips.items():
        data = animation_data(block, Journal())
        for setting, value in layers.NEUTRAL.items():
            setattr(data, setting, value)
        if data.action and data.action.users == 1:
            data.action.use_fake_user = True
        clip.assign_to(data)
    upkeep.settle()
    scenes.refresh()


@contextmanager
def playing(clips: Clips) -> Iterator[None]:
    with ExitStack() as stack:
        for block, clip in clips.items():
            if block.pose:
                stack.enter_context(alone(block, clip))
            else:
                stack.callback((journal := Journal()).roll_back)
                layers.play_alone(block, clip, journal)
        yield


class Job:
    """What all the clips for one character share."""

    def __init__(self, rig: Object, bones: BoneMap, travel: str, bake: bool) -> None:
        if travel not in [each[0] for each in TRAVELS]:
            raise IKLockError(f'The travel is {travel!r}. Use "FIT" or "EXACT"')
        self.bones, self.is_exact, self.bake = bones, travel == "EXACT", bake
        self.target = Target(rig, {*bones, *stored(rig)})
        self.keyer = Keyer(self.target)

    @contextmanager
    def new_clips(self, name: str) -> Iterator[Clips]:
        """They play alone in the block, and are deleted if that fails."""
        rig, others = self.target.rig, self.target.outside.objects
        clips = {x: Clip.new(names.fit(f"{name}_{x.name}"), x.name) for x in others}
        clips[rig] = Clip.new(names.fit(name), rig.name)
        try:
            with playing(clips):
                yield clips
        except BaseException:
            for clip in clips.values():
                clip.delete()
            raise
        for clip in clips.values():
            clip.action.use_fake_user = True
        clips[rig].action[names.RETARGETED_TAG] = rig.name

    def key(self, reel: Reel, clips: Clips) -> RetargetReport:
        """Into empty clips that play."""
        target, stage = self.target, self.target.stage_for(reel)
        source = target.among_scenery(reel, stage) if self.is_exact else reel.performance
        build = target.build_on(stage)
        found = links(
            source.build, build, {**corrections(target.rig, set(source.build.bones)), **self.bones}
        )
        result = transfer(source, build, found, partial(target.tracks, stage), self.is_exact)
        target.fit_to_ik(result.pose)
        is_twin = build.has_bones_of(source.build)
        pose = target.matrices(result.pose, stage, reel.stretches if is_twin else {})
        pose |= {} if is_twin else target.following(pose)
        with transaction() as journal:
            self.keyer.key(clips, pose, reel.times, journal)
            for curve in [x for clip in clips.values() for x in clip.curves if reel.repeats]:
                cycles = cast("FModifierCycles", curve.modifiers.new("CYCLES"))
                cycles.mode_before = cycles.mode_after = "REPEAT_OFFSET"
            keyed = Keyed(target, source, stage, reel.frames, reel.times)
            report = keyed.report(result)
            made = [] if self.bake else keyed.lock(journal)
        paired = {its.title for _, its in paired_limbs(source.build, build)}
        notes = [
            f"'{source.build.name}' has no {limb.title}, so that of '{build.name}' stays at rest"
            for limb in build.limbs
            if limb.title not in paired
        ]
        if others := ", ".join(f"'{x.name}'" for x in target.outside.objects):
            notes.append(f"It needs the new actions of {others} too, which are named after it")
        locks = tuple(store.current(made).get(target.rig, ()))
        return replace(report, locks=locks, notes=(*notes, *report.notes))
