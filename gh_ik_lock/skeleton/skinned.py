"""The limbs of a control rig: found among the bones that deform its skin, and traced back to
the one chain that those follow, whichever way the rig is switched."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object, PoseBone

from ..blender import tags
from ..blender.bones import pose_bones, rest_bones
from .controls import IKChain, chains_behind, parallel_sources
from .joints import Joint, Tree, tree_of
from .lines import span_along
from .search import find_spans, is_same_limb
from .segments import SAME_POINT, Span
from .ties import copies_of, each_carrier, each_parent, is_stretched, ties_of

MOST_KEPT = 8


@dataclass(frozen=True)
class SkinnedLimb:
    #: In the rig's own tree, and in that of the deforming bones.
    span: Span
    deforming: Span
    #: For each deforming toe or finger: the bone of that same layer that it follows.
    digits: dict[str, str]


_kept: dict[object, list[SkinnedLimb]] = {}


def skinned_limbs(rig: Object, tree: Tree, chains: list[IKChain]) -> list[SkinnedLimb]:
    """Empty unless other bones move the deforming ones."""
    every = (x for bone in (rig.pose.bones if rig.pose else ()) for x in bone.constraints)
    wiring = tuple(x.name for x in every if not tags.is_ours(x))
    if not wiring:
        return []
    meshes = (x for x in bpy.data.objects if x.type == "MESH" and x.find_armature() == rig)
    groups = frozenset(name for mesh in meshes for name in mesh.vertex_groups.keys())  # noqa: SIM118
    flagged = frozenset(x.name for x in rest_bones(rig) if x.use_deform).intersection(tree.joints)
    if (key := (tree, wiring, groups, flagged)) not in _kept:
        for old in list(_kept)[:-MOST_KEPT]:
            del _kept[old]
        # Not every rigger switches Deform off. A thigh may leave its skin to its twist bones.
        own = (tree.joints[name] for name in flagged & groups)
        weighted = flagged & {x.name for joint in own for x in (joint, *joint.ancestors())}
        found = (_limbs(rig, tree, chains, x) for x in dict.fromkeys([weighted, flagged]))
        _kept[key] = next((limbs for limbs in found if len(limbs) > 1), [])
    return _kept[key]


def _limbs(
    rig: Object, tree: Tree, chains: list[IKChain], deforming: Collection[str]
) -> list[SkinnedLimb]:
    def is_led(name: str) -> bool:
        bone = pose_bones(rig)[name]
        tied = (bone, bone.parent) if bone.parent and bone.parent.name not in deforming else (bone,)
        leaders = (y.name for each in tied for x, y in ties_of(each) if x.type != "IK")
        return any(x in tree.joints and x not in deforming for x in leaders)

    spans = find_spans(_deforming_tree(rig, tree, deforming)) if any(map(is_led, deforming)) else ()
    found: list[SkinnedLimb] = []
    # Corrective bones sit at an ankle too. The foot is the one with toes.
    for each in sorted(spans, key=lambda span: -len(span.end.descendants())):
        is_new = not any(is_same_limb(each, other.deforming) for other in found)
        span = _as_solved(rig, tree, chains, each)
        if is_new and is_led(span.lower.name) and (own := _main_span(rig, tree, span)):
            found.append(SkinnedLimb(own, span, _digits(rig, tree, own, span)))
    order = list(tree.joints.values())
    return sorted(found, key=lambda limb: order.index(limb.span.upper))


def _deforming_tree(rig: Object, tree: Tree, deforming: Collection[str]) -> Tree:
    """One that hangs from a helper is the child of the deforming bone that lies as that does."""
    own = [joint for joint in tree.joints.values() if joint.name in deforming]
    heads, tails = np.array([(joint.head, joint.tail) for joint in own]).swapaxes(0, 1)
    parents: dict[str, str] = {}

    def twin_of(helper: Joint, below: Joint) -> str:
        near = SAME_POINT * (helper.tail - helper.head).length
        is_beside = np.linalg.norm(heads - helper.head, axis=1) < near
        rows = np.flatnonzero(is_beside * (helper.distance(below) > near))
        order = rows[np.linalg.norm(tails[rows] - helper.tail, axis=1).argsort()]
        return own[order[0]].name if len(order) else ""

    for joint in own:
        line = (tree.joints[x] for x in each_parent(rig, joint.name) if x in tree.joints)
        above = (x.name if x.name in deforming else twin_of(x, joint) for x in line)
        free = (x for x in above if x and not _hangs(parents, x, joint.name))
        parents[joint.name] = next(free, "")
    return tree_of([Joint(x.name, x.hint, x.head, x.tail) for x in own], parents)


def _hangs(parents: dict[str, str], bone: str, top: str) -> bool:
    while bone and bone != top:
        bone = parents.get(bone, "")
    return bool(bone)


def _as_solved(rig: Object, tree: Tree, chains: list[IKChain], span: Span) -> Span:
    """The rig's own IK knows better than any name where an animal's leg starts and ends."""
    line, near = [*span.chain[:-1], *span.end.main_path()], SAME_POINT * span.length
    for chain in chains_behind(pose_bones(rig)[span.lower.name], chains):
        ends = [tree.joints[x] for x in (*chain.bones[:-1][:1], chain.target) if x in tree.joints]
        own = [x for end in ends if (x := min(line, key=end.distance)).distance(end) < near]
        if len(own) == 2 and max(span.upper.distance(own[0]), span.end.distance(own[1])) < near:
            break
        if len(own) == 2 and len(path := own[1].path_from(own[0])) > 2:
            return span_along(path[:-1], path[-1])
    return span


def _main_span(rig: Object, tree: Tree, deforming: Span) -> Span | None:
    """The first chain behind the skin that is stiff, and that copies the IK and FK chains."""
    bones, near = pose_bones(rig), SAME_POINT * deforming.length
    tops = [deforming.end.name, *(x.name for _, x in copies_of(bones[deforming.end.name])[:1])]
    line = [x for top in tops for x in (top, *each_parent(rig, top))]
    line += [x for top in tops for x in each_carrier(rig, top)]
    line += [x.name for top in line[:3] for x in parallel_sources(bones[top])]
    ends = (tree.joints[x] for x in dict.fromkeys(line) if x in tree.joints)
    spans = [
        span
        for end in ends
        if end.distance(deforming.end) < near and (span := _span_to(end, deforming, near))
    ]
    stiff = [x for x in spans if not any(is_stretched(bones[y.name]) for y in x.chain)]
    whole = [x.name for x in deforming.chain]
    led = [x for x in stiff if _is_turned(bones[x.end.name]) or [y.name for y in x.chain] == whole]
    own = (x for x in led if x.lower is led[0].lower)
    best = min(own, key=lambda x: (len(x.chain), not bones[x.end.name].custom_shape), default=None)
    return best or next(iter(stiff or spans), None)


def _is_turned(end: PoseBone) -> bool:
    return any(tie.type != "COPY_LOCATION" for tie, _ in copies_of(end))


def _span_to(end: Joint, deforming: Span, near: float) -> Span | None:
    def lowest(line: Sequence[Joint], place: Joint) -> Joint | None:
        own = (x for x in line if x.name == place.name)
        return next(own, next((x for x in line if x.distance(place) < near), None))

    lower = lowest(list(end.ancestors()), deforming.lower)
    upper = lower and lowest(list(lower.ancestors()), deforming.upper)
    return Span(upper, lower, end) if upper and lower else None


def _digits(rig: Object, tree: Tree, span: Span, deforming: Span) -> dict[str, str]:
    bones, near = pose_bones(rig), SAME_POINT * span.length / 4
    below = [*span.end.descendants(), *tree.joints[deforming.end.name].descendants()]
    deforms, found = bones[span.end.name].bone.use_deform, {}
    for joint in deforming.end.descendants():
        twins = [bones[x.name] for x in below if x.distance(joint) < near]
        alike = [x for x in twins if x.bone.use_deform == deforms and copies_of(x)]
        above = {joint.name, *each_carrier(rig, joint.name)}
        best = [x for x in alike if x.name in above] or alike
        best = best or [x for x in twins if x.name in above]
        found[joint.name] = best[0].name if best else joint.name
    return found
