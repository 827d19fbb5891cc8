"""Finding a skeleton's limbs: by their names first, then as mirrored pairs of branches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from math import radians

from .joints import Joint, Tree
from .lines import whole_leg
from .naming import Role
from .segments import NOT_SEGMENTS, SAME_POINT, Span, best_span, looks_like_limb, span_above

# A limb is at least this share of the longest path through the skeleton.
SHORTEST_LIMB = 0.16


@lru_cache(maxsize=16)
def find_spans(tree: Tree, loose: tuple[Span, ...] = ()) -> tuple[Span, ...]:
    """Every limb, these with ends outside their hierarchy included.

    A control rig gives several for each: its FK, IK and deforming chains.
    """
    named = [span for span in _named_spans(tree) if not any(_overlap(span, x) for x in loose)]
    found = [*loose, *named]
    if len({(span.end.hint.kind, span.end.hint.side) for span in found}) < 4:
        found += _mirrored_spans(tree, found)
    return tuple(whole_leg(span, tree) for span in found)


def is_same_limb(a: Span, b: Span) -> bool:
    near = 5 * SAME_POINT * a.length
    is_parallel = a.upper.distance(b.upper) < near > a.end.distance(b.end)
    return a.lower is b.lower or a.end is b.end or is_parallel


def _named_spans(tree: Tree) -> Iterator[Span]:
    spans = (span_above(joint) for joint in tree.joints.values() if _is_named_end(joint))
    return (_past_wrist(span) for span in spans if span and looks_like_limb(span))


def _past_wrist(span: Span) -> Span:
    """Where bones are named after joints, as an "elbow" shows, the wrist is itself the hand."""
    if "wrist" not in span.end.hint.words or "elbow" in span.lower.hint.words:
        return span
    hands = (x for x in span.end.children if x.role is Role.END and "hand" in x.hint.words)
    hand = next((x for x in hands if not (x.hint.is_ik or x.hint.is_tip)), None)
    return replace(span, end=hand) if hand else span


def _is_named_end(joint: Joint) -> bool:
    """The first hand or foot on its line: SMPL's "foot", below its ankle, is a toe."""

    def is_end(other: Joint) -> bool:
        return other.role is Role.END and not other.hint.is_mechanism

    return is_end(joint) and not joint.hint.is_ik and not any(map(is_end, joint.ancestors()))


def _mirrored_spans(tree: Tree, named: list[Span]) -> list[Span]:
    """The likeliest pairs: two in all, and more only where they too stand on the ground."""
    found: list[Span] = []
    shortest = SHORTEST_LIMB * max(map(_girth, tree.joints.values()), default=0.0) / 1.5
    for pair in sorted(_pairs(tree, shortest / 3), key=_pair_rank, reverse=True):
        known = [*named, *found]
        new = [span for span in pair if not any(_overlap(span, other) for other in known)]
        if len(new) < 2:
            # One side's hand or foot may have a name that says nothing.
            twins = [x for x in named if any(x.end is span.end for span in pair)]
            found += [span for span in new for x in twins if span.named_kind == x.named_kind]
            continue
        is_missing = len(known) < 4 and not _hangs_beside(pair[0], known)
        if pair[0].length < shortest:
            is_missing = is_missing and _is_short_leg(pair[0], known)
        if is_missing or _stands_with(pair[0], known):
            found.extend(pair)
    return found


def _pairs(tree: Tree, shortest: float) -> Iterator[tuple[Span, Span]]:
    roots = [joint for joint in tree.joints.values() if joint.parent is None]
    for family in (roots, *(joint.children for joint in tree.joints.values())):
        branches = [joint for joint in family if joint.reach > shortest]
        if len(branches) < 2:
            continue
        found = (_branch_span(branch, branches) for branch in branches)
        spans = [span for span in found if span and span.length > shortest]
        yield from ((a, b) for a, b in combinations(spans, 2) if _mismatch(a, b) < 0.15)


def _girth(joint: Joint) -> float:
    """The longest path from leaf to leaf that turns at this joint."""
    return sum(sorted(map(joint.reach_through, joint.children))[-2:])


def _branch_span(branch: Joint, siblings: list[Joint]) -> Span | None:
    path = branch.main_path()
    # Limbs start apart, so a bone that starts where its twin does is a collar or hip bone.
    is_girdle = any(x is not branch and x.distance(branch) < 0.05 * branch.reach for x in siblings)
    span = best_span(path[1:] if is_girdle and len(path) > 3 else path)
    if (
        span is None
        or span.end.hint.is_ik
        or span.end.role in NOT_SEGMENTS
        or span.angle > radians(165)
    ):
        return None
    # A line that forks into two long branches is a trunk.
    for joint in span.end.path_from(branch)[:-1]:
        if sum(child.reach > 0.45 * span.length for child in joint.children) > 1:
            return None
    if any(joint.role in (Role.HEAD, Role.END) for joint in branch.ancestors()):
        return span if span.named_kind and span.upper.role is not Role.FINGER else None
    return span


def _mismatch(a: Span, b: Span) -> float:
    """How unlike two limbs are, by lengths alone: a rest pose need not be symmetrical."""
    if a.upper.distance(b.upper) < SAME_POINT * a.length > a.end.distance(b.end):
        return 1.0
    upper = abs(a.upper.distance(a.lower) - b.upper.distance(b.lower))
    lower = abs(a.lower.distance(a.end) - b.lower.distance(b.end))
    hub = next((joint for joint in a.upper.ancestors() if joint in b.upper.ancestors()), None)
    girdle = abs(hub.distance(a.upper) - hub.distance(b.upper)) if hub else 0.0
    return (upper + lower + girdle / 2) / a.length + 0.04 * abs(len(a.chain) - len(b.chain))


def _pair_rank(pair: tuple[Span, Span]) -> float:
    """Hands and feet have parts; hair and cloth are bare strands of many like bones."""
    span = pair[0]
    has_fingers = any(len(joint.children) > 2 for joint in span.end.main_path()[:2])
    is_strand = len(span.chain) > 3 or span.end.reach > 0.45 * span.length
    factor = 3.0 if span.named_kind else 2.0 if has_fingers else 0.6 if is_strand else 1.0
    return span.length * factor * (1 - 3 * _mismatch(*pair))


def _overlap(a: Span, b: Span) -> bool:
    return (
        is_same_limb(a, b)
        or a.upper in (b.upper, b.end, *(b.last or b.end).ancestors())
        or b.upper in (a.end, *(a.last or a.end).ancestors())
        or (b.last is not None and b.end in a.end.ancestors())
    )


def _hangs_beside(span: Span, known: list[Span]) -> bool:
    """Whether this starts where a longer limb does, as a skirt does beside the legs."""
    return any(span.upper.distance(other.upper) < 0.25 * other.length for other in known)


def _is_short_leg(span: Span, known: list[Span]) -> bool:
    """A small pair counts if it is called a limb, or reaches down to where the hind feet are."""
    if span.upper.role in (Role.UPPER, Role.SEGMENT):
        return True
    if len(known) != 2 or any(other.end in span.upper.ancestors() for other in known):
        return False
    down = (known[0].axis + known[1].axis).normalized()
    stride = (span.end.head - known[0].end.head).normalized()
    return span.axis.normalized().dot(down) > 0.7 and abs(stride.dot(down)) < 0.6


def _stands_with(span: Span, known: list[Span]) -> bool:
    """Whether this is one more leg of a creature that has at least four."""
    if len(known) < 4:
        return False
    down = sum((other.axis for other in known[1:]), known[0].axis).normalized()
    drops = [abs((span.end.head - other.end.head).dot(down)) for other in known]
    return max(drops) < 0.15 * span.length
