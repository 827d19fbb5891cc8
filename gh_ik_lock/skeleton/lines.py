"""The line of bones that makes one limb, and the one joint in it that a solver bends."""

from collections.abc import Sequence
from itertools import pairwise
from math import radians

from .joints import Joint, Tree, cross
from .naming import Role
from .segments import LONGEST_CHAIN, NOT_SEGMENTS, Span, turn

# A joint that turns this much at rest is a real one, and no twist bone.
CLEAR_BEND = radians(15)


def line_above(last: Joint, end: Joint, tree: Tree) -> list[Joint]:
    """From the hip or shoulder joint down to `last`, the bone that reaches to `end`."""
    line = [last]
    carriers = set() if last in end.ancestors() else set(end.ancestors())
    for joint in list(last.ancestors())[:LONGEST_CHAIN]:
        if joint.role in NOT_SEGMENTS or joint in carriers or _forks(joint, line[0], end):
            break
        line.insert(0, joint)
    while len(line) > 2 and _is_girdle(line, end, tree):
        del line[0]
    return line


def length_along(joints: Sequence[Joint]) -> float:
    return sum(a.distance(b) for a, b in pairwise(joints))


def span_along(line: Sequence[Joint], end: Joint) -> Span:
    """Swing the whole line, and bend it where straightening gives the most reach."""
    knees = [joint for joint in line[1:] if not _is_filler(joint)] or line[1:]
    last = None if line[-1] in end.ancestors() else line[-1]
    spans = [Span(line[0], knee, end, last) for knee in knees]
    bent = next((span for span in spans if span.angle > CLEAR_BEND), None)

    def merit(span: Span) -> float:
        # Of two joints that do about as well, left and right must take the same: the knee.
        return span.length * (1 + 0.02 * span.balance) * (1.05 if span is bent else 1.0)

    return max([span for span in spans if span.balance > 0.2] or spans, key=merit)


def whole_leg(span: Span, tree: Tree) -> Span:
    """An animal's zigzag leg swings at the hip, whichever two segments its names point to."""
    if span.last or span.end.parent is None:
        return span
    line = line_above(span.end.parent, span.end, tree)
    joints = [*(joint for joint in line if not _is_filler(joint)), span.end]
    if len(joints) != 4 or joints[0] is not line[0] or span.upper not in line:
        return span
    a, b, c, d = (joint.head for joint in joints)
    zigzags = cross(b - a, c - b).dot(cross(c - b, d - c)) < 0
    is_bent = min(turn(*joints[:3]), turn(*joints[1:])) > CLEAR_BEND
    is_long = min(x.distance(y) for x, y in pairwise(joints)) > 0.18 * length_along(joints)
    is_leg = "ARM" not in (joint.hint.kind for joint in joints)
    return span_along(line, span.end) if zigzags and is_bent and is_long and is_leg else span


def twin_of(joint: Joint, tree: Tree) -> Joint | None:
    """The branch beside this one that has the same measurements."""
    hub = joint.parent
    family = hub.children if hub else [x for x in tree.joints.values() if x.parent is None]

    def difference(other: Joint) -> float:
        start = hub.distance(joint) - hub.distance(other) if hub else 0.0
        return abs(start) + abs(joint.reach - other.reach)

    twin = min((other for other in family if other is not joint), key=difference, default=None)
    return twin if twin and difference(twin) < 0.15 * joint.reach else None


def _is_filler(joint: Joint) -> bool:
    return joint.role is Role.TWIST or joint.hint.is_mechanism


def _forks(joint: Joint, child: Joint, end: Joint) -> bool:
    if joint.role in (Role.UPPER, Role.LOWER, Role.TWIST):
        return False
    others = (other for other in joint.children if other is not child)
    return any(other.reach > 0.25 * joint.distance(end) for other in others)


def _is_girdle(line: Sequence[Joint], end: Joint, tree: Tree) -> bool:
    """Whether the first bone only leads from the trunk out to the limb."""
    first, second = line[:2]
    if first.role is Role.UPPER or second.role is Role.TWIST:
        return False
    share = first.distance(second) / (length_along([*line[1:], end]) or 1.0)
    twin = twin_of(first, tree)
    if share < 0.18 or (twin and twin.distance(first) < 0.05 * first.reach):
        return True
    sideways = (first.head - twin.head).normalized() if twin else None
    is_sideways = sideways and abs((second.head - first.head).normalized().dot(sideways)) > 0.85
    return bool(is_sideways) and share < 0.48
