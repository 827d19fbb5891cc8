"""Key a root's new way, and whatever hangs from it so that the body ends up where it should."""

from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Constraint, FCurve, Object

from ...bake.core import key_pose
from ...bake.measure import worst_miss
from ...bake.placement import Placement
from ...bake.write import write
from ...blender import tags
from ...blender.bones import inherits_everything, pose_bones, rest_bones, with_ancestors
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies, Node
from ...blender.journal import Journal
from ...blender.paths import bone_path
from ...blender.sampling import PoseSamples, sample_pose
from ...blender.stepping import new_poses
from ...blender.typed import present
from ...errors import IKLockError
from ...motion import channels, fk, ranges
from ...motion.rotations import Array
from ...skeleton import Skeleton
from ...skeleton.naming import hint
from ...skeleton.ties import followed_bones
from .playing import assigned_clip, is_whole

MOST_ROUNDS = 8
#: Keys can undo these.
UNDOABLE = ("CHILD_OF", "ARMATURE", "IK")
#: Times the bake's limits: a rig's IK and stretch answer a move of its root with some rounding.
LENIENCY = 5.0
#: IK that differs on no more than this share of the frames is unstable there, and not held.
UNSTABLE = 0.2


def carry(
    rig: Object,
    skeleton: Skeleton,
    root: str,
    times: Array,
    path: Array,
    move: Array | None,
    journal: Journal,
) -> list[str]:
    """`path` has the root's matrices, and `move` what happens to the body, both in the world.

    An empty `root` is the armature object. Returns notes for the user.
    """
    above = with_ancestors(rig, [root]) if root else []
    bones = [bone for bone in not_just_carried(rig, skeleton) if bone not in above]
    # A deforming skeleton may have a root of its own, which copies the control.
    bones = [x for x in bones if root not in (y.name for y in followed_bones(pose_bones(rig)[x]))]
    before = sample_pose(rig, [*bones, *above], times)
    wanted = {bone: before.world(bone) for bone in bones}
    if move is not None:
        staying = _scenery(rig, skeleton, wanted) if _is_still(path) else ()
        wanted = {bone: x if bone in staying else move @ x for bone, x in wanted.items()}
    place = np.tile(before.rig_world[0], (len(times), 1, 1)) if root else path
    notes, whole = [], is_whole(assigned_clip(rig), times)
    if not np.allclose(place, before.rig_world, rtol=0, atol=1e-6):
        notes += _key_object(rig, times, place, whole, journal)
    if root:
        notes += _key(rig, [root], sample_pose(rig, [root], times), {root: path}, whole, journal)
    graph = Dependencies()
    free = [bone for bone in bones if _takes_keys(rig, bone, graph)]
    for _ in range(MOST_ROUNDS):
        now = sample_pose(rig, bones, times)
        goal = _in_armature(now, wanted)
        off = {Node(rig, x) for x in free if worst_miss(rig, [x], now, goal).excess > 1}
        topmost = [x.bone for x in sorted(off) if off & graph.upstream([x]) == {x}]
        if not topmost:
            break
        notes += _key(rig, topmost, now, wanted, whole, journal)
    shown = [bone for bone in bones if rest_bones(rig)[bone].use_deform] or free
    if shown and not (miss := worst_miss(rig, shown, now, goal, LENIENCY)).within_limits:
        if not len(frames := _unstable_frames(rig, shown, now, goal, graph)):
            raise IKLockError(
                f"The bones of '{rig.name}' cannot keep their pose: {miss}. It follows another "
                "object, or a constraint holds it. Bake the rig to plain keys first, "
                "with Pose > Animation > Bake Action"
            )
        notes.append(
            f"The rig's IK is unstable on {ranges.describe(frames)}, where '{miss.bone}' has "
            f"turned by up to {np.degrees(miss.angle):.1f}°. Check the limb there"
        )
    return notes


def _unstable_frames(
    rig: Object, bones: list[str], now: PoseSamples, goal: PoseSamples, graph: Dependencies
) -> Array:
    """Where IK alone differs, as it does with any rounding in a limb that is folded or straight.

    Empty if anything else is off.
    """

    def are_off(names: list[str], rows: slice) -> bool:
        return not worst_miss(rig, names, now.at(rows), goal.at(rows), LENIENCY).within_limits

    off = [bone for bone in bones if are_off([bone], slice(None))]
    inputs = [graph.upstream([Node(rig, bone)]) for bone in off]
    is_own = all(x.block in (rig, rig.data, rig.parent) for nodes in inputs for x in nodes)
    is_solved = all(
        any(
            x.block == rig and x.bone in pose_bones(rig) and graph.ik_tips(rig, x.bone) for x in own
        )
        for own in inputs
    )
    rows = range(len(now.frames)) if is_own and is_solved else ()
    frames = now.frames[[row for row in rows if are_off(off, slice(row, row + 1))]]
    return frames if len(frames) <= UNSTABLE * len(now.frames) else frames[:0]


def _key_object(
    rig: Object, times: Array, place: Array, whole: bool, journal: Journal
) -> list[str]:
    now = Placement(rig, times)
    changes = now.changes(fk.inverted(now.outside) @ place)
    notes = write(rig, times, changes, journal, whole=whole).notes
    got = sample_pose(rig, [], times).rig_world
    if not np.allclose(got, place, rtol=0, atol=1e-4 * max(np.abs(place).max(), 1)):
        raise IKLockError(
            f"Keys cannot put '{rig.name}' on its way: a constraint holds it, or its parent is "
            "scaled unevenly. Clear that, or give the rig a root bone"
        )
    # Under stepped bones, an object that glides would drag the feet.
    if new_poses(rig, pose_bones(rig).keys(), times) is not None:
        for change in changes:
            for index in change.indices:
                curve = assigned_clip(rig).find(change.name, index)
                for point in curve.keyframe_points if curve else ():
                    if times[0] <= point.co.x < times[-1]:
                        point.interpolation = "CONSTANT"
    return notes


def not_just_carried(rig: Object, skeleton: Skeleton) -> list[str]:
    """All but the bones of the body that go with their parent, whatever the root does."""
    body, graph = rest_bones(rig)[present(skeleton.hips)].children_recursive, Dependencies()
    plain = {
        bone.name
        for bone in body
        if inherits_everything(bone)
        and not (
            _constraints(rig, bone.name)
            or graph.ik_tips(rig, bone.name)
            or graph.drivers(rig, bone.name)
        )
    }
    # Below a mechanism, it is the first control that can put things right.
    return [
        bone.name
        for bone in rest_bones(rig)
        if bone.name not in plain or not _takes_keys(rig, present(bone.parent).name, graph)
    ]


def _constraints(rig: Object, bone: str) -> list[Constraint]:
    own = (x for x in pose_bones(rig)[bone].constraints if not tags.is_ours(x))
    return [each for each in own if each.enabled]


def _takes_keys(rig: Object, bone: str, graph: Dependencies) -> bool:
    kinds = [each.type for each in _constraints(rig, bone)]
    is_mechanism = hint(bone).is_internal and bool(
        kinds or graph.drivers(rig, bone) or hint(bone).is_mechanism
    )
    is_free = all(kind in UNDOABLE or kind.startswith("LIMIT") for kind in kinds)
    return is_free and not (is_mechanism or graph.ik_tips(rig, bone))


def _is_still(matrices: Array) -> bool:
    return bool(np.allclose(matrices, matrices[0], rtol=0, atol=1e-4 * np.abs(matrices[0]).max()))


def _scenery(rig: Object, skeleton: Skeleton, world: dict[str, Array]) -> set[str]:
    """Helpers that stand still while the body travels. On the spot, they must not run off."""
    ends = [x for limb in skeleton.limbs for x in (limb.end, limb.control, limb.pole) if x]
    feet = {
        x.name
        for end in ends
        for x in (rest_bones(rig)[end], *rest_bones(rig)[end].children_recursive)
    }
    return {bone for bone, matrices in world.items() if _is_still(matrices) and bone not in feet}


def _in_armature(now: PoseSamples, wanted: dict[str, Array]) -> PoseSamples:
    into = fk.inverted(now.rig_world)
    return replace(now, pose=now.pose | {bone: into @ x for bone, x in wanted.items()})


def _key(
    rig: Object,
    bones: list[str],
    now: PoseSamples,
    wanted: dict[str, Array],
    whole: bool,
    journal: Journal,
) -> list[str]:
    goal = _in_armature(now, {bone: wanted[bone] for bone in bones})
    parents = [above.name for bone in bones if (above := pose_bones(rig)[bone].parent)]
    goal = replace(goal, pose={bone: goal.pose[bone] for bone in (*bones, *parents)})
    return key_pose(rig, goal, bones, journal, whole=whole)


def complete_curves(rig: Object, root: str, times: Array, journal: Journal) -> None:
    """A root that a clip leaves unkeyed would stay wherever the clip before has left it."""
    clip, holder = Clip.played_by(rig.animation_data), pose_bones(rig)[root] if root else rig
    assert clip is not None
    repeats = any(x.type == "CYCLES" for curve in clip.curves for x in curve.modifiers)
    for name in ("location", channels.rotation_property(holder.rotation_mode)):
        path = bone_path(root, name)
        for index, value in enumerate(getattr(holder, name)):
            curve = present(clip.find(path, index))
            if curve is None:
                curve = clip.add(path, index, root)
                journal.on_failure(partial(clip.discard, path, index))
                clip.hold(path, value, times[[0, -1]].tolist(), index)
            if repeats:
                _repeat_onward(curve, name != "rotation_quaternion", journal)


def _repeat_onward(curve: FCurve, adds_up: bool, journal: Journal) -> None:
    """Each repeat of a cycle starts where the last one ended."""
    cycles = next((each for each in curve.modifiers if each.type == "CYCLES"), None)
    if cycles is None and not curve.modifiers:
        cycles = curve.modifiers.new("CYCLES")
        journal.on_failure(partial(curve.modifiers.remove, present(cycles)))
    for side in ("mode_before", "mode_after") if cycles and adds_up else ():
        if getattr(cycles, side) == "REPEAT":
            journal.set(cycles, side, "REPEAT_OFFSET")
