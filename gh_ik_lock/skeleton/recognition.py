"""Putting it together: a rig's rest pose, its own IK and the user's corrections."""

from dataclasses import replace

from bpy.types import Object
from mathutils import Vector

from ..blender.bones import pose_bones, rest_bones
from . import corrections
from .body import Body, find_hips, find_spine, read_body
from .controls import IKChain, body_control, chains_behind, ik_chains, sources
from .digits import find_fingers, find_toe, other_palms
from .footless import footless_spans
from .free_ends import free_spans, held_by_ik
from .handles import fk_twin
from .joints import Joint, Tree, read_tree
from .lines import line_above, span_along, twin_of
from .model import Direction, Limb, Skeleton
from .naming import Role
from .search import find_spans, is_same_limb
from .segments import NOT_SEGMENTS, Span, any_span_above, looks_like_limb, span_above
from .skin import Skin
from .skinned import SkinnedLimb, skinned_limbs
from .ties import followed_bones, is_posable
from .trunk import hips_control, spine_controls


def recognise(rig: Object) -> Skeleton:
    """The hips, spine and limbs of any armature; empty where there are none."""
    tree, chains, corrected = read_tree(rig), ik_chains(rig), corrections.read(rig)
    skin = Skin(rig)
    fixes = {span: limb for limb in corrected.limbs if (span := limb.span(tree, skin))}
    skinned = {x.span: x for x in skinned_limbs(rig, tree, chains)}
    free = free_spans(rig, tree, skin, chains) if len(skinned) < 4 else []
    free = [span for span in free if not any(is_same_limb(span, x) for x in skinned)]
    held = held_by_ik(chains)
    free_ends = {x.end.name for x in (*free, *fixes) if x.last and x.last.name not in held}
    found = [
        span
        for span in _all_spans(rig, tree, chains, skin, free, list(skinned))
        if span.end.name not in corrected.ignored
        and not any(is_same_limb(span, fixed) for fixed in fixes)
    ]
    body = read_body(tree, [*fixes, *found], {span: limb.kind for span, limb in fixes.items()})
    limbs = []
    for group in (body.hind, body.fore):
        made = [
            _limb(rig, span, body, chains, fixes.get(span), skinned.get(span)) for span in group
        ]
        made = [replace(limb, is_free=limb.end in free_ends) for limb in made]
        limbs += sorted(made, key=lambda limb: limb.side)
    joint = tree.joints.get(corrected.hips) or find_hips(body) or _named_hips(tree)
    hips = body_control(rig, joint.name) if joint else None
    spine = _names(find_spine(body, joint))
    if skinned and body.hind:
        hips = hips if corrected.hips else hips_control(rig, limbs) or hips
        spine = spine_controls(rig, limbs, hips) or spine
    return Skeleton(
        hips=hips,
        spine=spine,
        limbs=tuple(limbs),
        forward=_direction(body.forward),
        up=_direction(body.up),
    )


def limb_ending_at(rig: Object, bone: str, *, force: bool = False) -> Limb | None:
    """The FK limb that this bone ends. With `force`, the best two segments above any bone."""
    tree = read_tree(rig)
    end = tree.joints.get(bone)
    if end is None:
        return None
    skeleton = recognise(rig)
    for limb in skeleton.limbs:
        is_fk = (limb.is_free or limb.control != limb.end) and (
            force or not _is_driven(rig, limb.chain)
        )
        if is_fk and bone == limb.end:
            return limb
        if is_fk and (chain := _chain_to(end, limb, tree)):
            return replace(limb, end=bone, chain=chain, toe=None)
    chains = ik_chains(rig)
    for twin in filter(None, (fk_twin(rig, limb, chains) for limb in skeleton.limbs)):
        if bone == twin.end:
            return _unlisted_limb(rig, _span_of(twin, tree), tree, skeleton)
    span = any_span_above(end) if force else _unlisted_span(rig, end, tree, skeleton)
    return _unlisted_limb(rig, span, tree, skeleton) if span else None


def _chain_to(bone: Joint, limb: Limb, tree: Tree) -> tuple[str, ...]:
    """Holding the ball of the foot, or either bone of a wrist, is the limb's job too."""
    end = tree.joints[limb.end]
    if bone is end.parent and bone.role is Role.END and bone.name in limb.chain[2:]:
        return () if bone.hint.is_mechanism else limb.chain[:-1]
    is_only_child = limb.kind == "ARM" and end.role is Role.UNKNOWN and end.children == [bone]
    is_hand = is_only_child and end.distance(bone) < 0.35 * end.distance(tree.joints[limb.lower])
    if is_hand or bone.name == limb.toe:
        return (*limb.chain[:-1], *_names(bone.path_from(end)))
    return ()


def _all_spans(
    rig: Object,
    tree: Tree,
    chains: list[IKChain],
    skin: Skin,
    free: list[Span],
    skinned: list[Span],
) -> list[Span]:
    if len(skinned) >= 4:
        return skinned
    found = _spans_by_shape(rig, tree, chains, skin, free)
    own = (x for x in found if not skinned or rest_bones(rig)[x.lower.name].use_deform)
    return [*skinned, *(x for x in own if not any(is_same_limb(x, y) for y in skinned))]


def _spans_by_shape(
    rig: Object, tree: Tree, chains: list[IKChain], skin: Skin, free: list[Span]
) -> list[Span]:
    loose = list(free)
    parallel: list[Span] = []
    for span in _control_spans(tree, chains):
        # A control rig has other chains for the same limb, and one of those is listed.
        has_twin = span.lower.hint.is_internal or any(
            is_same_limb(span, other) and span.end.distance(other.end) < 0.15 * span.length
            for other in (*loose, *find_spans(tree))
        )
        (parallel if has_twin else loose).append(span)
    spans = _one_per_limb(rig, [*find_spans(tree, tuple(loose)), *parallel])
    footless = footless_spans(tree, skin, spans)
    shins = {span.lower for span in footless}
    return [*(span for span in spans if span.end not in shins), *footless]


def _control_spans(tree: Tree, chains: list[IKChain]) -> list[Span]:
    """Limbs whose IK control is also their hand or foot, outside the limb's hierarchy."""
    spans = []
    for chain in chains:
        end = tree.joints.get(chain.control) if chain.target else None
        line = [tree.joints[name] for name in chain.bones if name in tree.joints]
        if end and len(line) > 2:
            # The chain may take in the hip bone, or be that of a spine or a tail.
            is_paired = (
                any(twin_of(joint, tree) for joint in line) and line[-1].role is not Role.END
            )
            limb = line_above(line[-1], end, tree) if is_paired else []
            line = [joint for joint in line if joint in limb]
        if end and len(line) > 1:
            span = span_along(line, end)
            has_own_end = any(x.distance(end) < 0.1 * span.length for x in line[-1].children)
            is_long = line[-1].distance(end) > 0.2 * span.length
            if not has_own_end and is_long and span.balance > 0.3 and _may_be_limb(span):
                spans.append(span)
    return spans


def _may_be_limb(span: Span) -> bool:
    return {span.upper.role, span.lower.role}.isdisjoint({*NOT_SEGMENTS, Role.FINGER, Role.PALM})


def _one_per_limb(rig: Object, spans: list[Span]) -> list[Span]:
    """Of parallel chains, the plainest one that follows the others."""

    def rank(span: Span) -> tuple[bool, bool, int]:
        bone = pose_bones(rig)[span.lower.name]
        return not followed_bones(bone), span.end.hint.is_ik, len(span.chain)

    kept: list[Span] = []
    for span in sorted(spans, key=rank) if rig.pose else spans:
        if not any(is_same_limb(span, other) for other in kept):
            kept.append(span)
    return kept


def _named_hips(tree: Tree) -> Joint | None:
    return next((joint for joint in tree.joints.values() if joint.role is Role.HIPS), None)


def _limb(
    rig: Object,
    span: Span,
    body: Body,
    chains: list[IKChain],
    fix: corrections.LimbCorrection | None = None,
    skinned: SkinnedLimb | None = None,
) -> Limb:
    def name_of(joint: Joint) -> str:
        return skinned.digits.get(joint.name, joint.name) if skinned else joint.name

    kind, shown = fix.kind if fix else body.kind(span), skinned.deforming if skinned else span
    twins = () if skinned else (x for x in find_spans(body.tree) if is_same_limb(span, x))
    toe = find_toe(shown, body.forward, body.up) if kind == "LEG" else None
    fingers = find_fingers(shown, twins) if kind == "ARM" else []
    driving = chains_behind(pose_bones(rig)[span.lower.name], chains) if chains else []
    return Limb(
        kind=kind,
        side=fix.side if fix else body.side(span),
        upper=span.upper.name,
        lower=span.lower.name,
        end=span.end.name,
        chain=_names(span.chain[:-1] if span.is_footless else span.chain),
        toe=name_of(toe) if toe else None,
        fingers=tuple(tuple(map(name_of, line)) for line in fingers),
        palms=tuple(map(name_of, other_palms(shown))) if kind == "ARM" else (),
        bend=_direction(body.bend(span) * (-1 if fix and fix.flip_bend else 1)),
        control=next((x.control for x in driving if x.target), None),
        pole=next((x.pole for x in driving if x.pole), None),
        tip=_tip(rig, span) if span.is_footless else None,
        skinned=shown.end.name if skinned else None,
    )


def _tip(rig: Object, span: Span) -> Direction:
    return _direction(rest_bones(rig)[span.lower.name].matrix_local.inverted() @ span.end.head)


def _is_driven(rig: Object, chain: tuple[str, ...]) -> bool:
    """Whether IK or a parallel chain decides how this chain bends."""
    if rig.pose is None:
        return False
    solved = {name for ik in ik_chains(rig) if ik.is_active for name in ik.bones}
    top = pose_bones(rig)[chain[0]]
    is_copy = not is_posable(top) and bool(followed_bones(top, active_only=True))
    behind = {x.name for x in sources(top, active_only=True)}
    return is_copy or not solved.isdisjoint({*chain, *behind})


def _unlisted_span(rig: Object, end: Joint, tree: Tree, skeleton: Skeleton) -> Span | None:
    """An FK chain beside the listed one, or a limb with no body around it."""
    inner = {name for limb in skeleton.limbs for name in limb.chain}
    taken = {*inner, *skeleton.spine, skeleton.hips, *corrections.read(rig).ignored}
    if (
        end.name in taken
        or end.hint.is_ik
        or end.role not in (Role.END, Role.UNKNOWN, Role.SEGMENT)
    ):
        return None
    if any(end.name in (chain.control, chain.pole) for chain in ik_chains(rig)):
        return None
    span = span_above(end)
    if span is None or not looks_like_limb(span) or not _may_be_limb(span):
        return None
    chain = _names(span.chain)
    if not taken.isdisjoint(chain) or _is_driven(rig, chain):
        return None
    if end.role is Role.END:
        return span
    # On a body, a short chain is part of a face, a hand or a costume.
    sizes = [_span_of(limb, tree).length for limb in skeleton.limbs]
    return span if max(end.reach, 0.5 * min(sizes, default=0.0)) < span.length else None


def _unlisted_limb(rig: Object, span: Span, tree: Tree, skeleton: Skeleton) -> Limb:
    limb = _limb(rig, span, read_body(tree, [span], {}), [])
    for twin in skeleton.limbs:
        if not twin.tip and is_same_limb(span, _span_of(twin, tree)):
            return replace(limb, kind=twin.kind, side=twin.side, bend=twin.bend)
    return limb


def _span_of(limb: Limb, tree: Tree) -> Span:
    return Span(tree.joints[limb.upper], tree.joints[limb.lower], tree.joints[limb.end])


def _names(joints: list[Joint]) -> tuple[str, ...]:
    return tuple(joint.name for joint in joints)


def _direction(vector: Vector) -> Direction:
    return (vector.x, vector.y, vector.z)
