"""Choosing the hip, knee and ankle (or shoulder, elbow and wrist) along a line of joints."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import radians

from mathutils import Vector

from .joints import Joint, across
from .model import Kind
from .naming import TRUNK, Role

# No limb has more bones than this from its girdle to its end.
LONGEST_CHAIN = 12
# Joints closer than this share of a limb's length are one joint.
SAME_POINT = 0.02
NAME_BONUS = 5.0
NOT_SEGMENTS = TRUNK | {Role.EXTRA}


@dataclass(frozen=True)
class Span:
    """The three joints that make a limb."""

    upper: Joint
    lower: Joint
    end: Joint
    # Where the end is outside the limb's hierarchy: the last bone that is inside it.
    last: Joint | None = None

    @property
    def length(self) -> float:
        return self.upper.distance(self.lower) + self.lower.distance(self.end)

    @property
    def balance(self) -> float:
        """The shorter segment as a share of the longer."""
        short, long = sorted((self.upper.distance(self.lower), self.lower.distance(self.end)))
        return short / long if long else 0.0

    @property
    def axis(self) -> Vector:
        return self.end.head - self.upper.head

    @property
    def knee_offset(self) -> Vector:
        return across(self.lower.head - self.upper.head, self.axis)

    @property
    def angle(self) -> float:
        """Zero for a straight limb."""
        return turn(self.upper, self.lower, self.end)

    @property
    def chain(self) -> list[Joint]:
        if self.last:
            return [*self.last.path_from(self.upper), self.end]
        return self.end.path_from(self.upper)

    @property
    def is_footless(self) -> bool:
        """Whether the end is only a point on the lower bone."""
        return self.end.name == self.lower.name

    @property
    def named_kind(self) -> Kind | None:
        return self.upper.hint.kind or self.lower.hint.kind or self.end.hint.kind


def best_span(path: Sequence[Joint]) -> Span | None:
    """The likeliest limb along a line of joints, parent to child."""
    spans = (Span(*three) for three in combinations(path[:LONGEST_CHAIN], 3))

    def score(span: Span) -> float:
        # What comes before a limb is a girdle, and girdles are short.
        lead_in = path[0].distance(span.upper) / span.length
        return _score(span) / (1 + 2 * max(lead_in - 0.3, 0.0))

    return max(filter(_is_allowed, spans), key=score, default=None)


def span_above(end: Joint) -> Span | None:
    """The likeliest limb that ends at this joint and stays clear of the trunk."""
    line: list[Joint] = []
    for joint in list(end.ancestors())[:LONGEST_CHAIN]:
        if joint.role in NOT_SEGMENTS or _is_hub(joint, line[0] if line else end, end):
            break
        line.insert(0, joint)
    spans = (Span(upper, lower, end) for upper, lower in combinations(line, 2))
    return max(filter(_is_allowed, spans), key=_score, default=None)


def any_span_above(end: Joint) -> Span | None:
    """The best two segments above any joint, whatever they are called."""
    line = list(end.ancestors())[:LONGEST_CHAIN]
    if len(line) < 2:
        return None
    apart = [low for low, high in pairwise([end, *line]) if low.distance(high) > 0]
    nearest = [joint.parent for joint in apart[:2] if joint.parent]
    lower, upper = nearest if len(nearest) == 2 else line[:2]
    return span_above(end) or Span(upper, lower, end)


def looks_like_limb(span: Span) -> bool:
    """Whether the names or the shape vouch for a limb that has no mirror image to confirm it."""
    if span.upper.hint.kind and span.lower.hint.kind:
        return True
    if span.balance < 0.35 or span.angle > radians(150):
        return False
    gaps = [(a.tail - b.head).length for a, b in pairwise(span.chain)]
    is_jointed = max(gaps) < 0.1 * span.length
    is_nearly_straight = span.balance > 0.65 and span.angle < radians(50)
    return bool(span.upper.hint.kind or span.lower.hint.kind) or is_jointed or is_nearly_straight


def _is_hub(joint: Joint, child: Joint, end: Joint) -> bool:
    """Whether another limb or the spine leaves from here."""
    if joint.role in (Role.UPPER, Role.LOWER, Role.SEGMENT, Role.TWIST):
        return False
    others = (other for other in joint.children if other is not child)
    return any(other.reach > 0.6 * joint.distance(end) > 0 for other in others)


def _is_allowed(span: Span) -> bool:
    roles = {span.upper.role, span.lower.role}
    return span.balance > 0.1 and roles.isdisjoint(NOT_SEGMENTS) and span.end.role not in TRUNK


def _score(span: Span) -> float:
    """Long, even segments with nothing but twist bones inside them score best."""
    score = span.length * span.balance * _name_factor(span)
    for start, stop in ((span.upper, span.lower), (span.lower, span.end)):
        for before, joint in pairwise(stop.path_from(start)[:-1]):
            score *= _skip_factor(joint, before, stop, span.length)
    return score * (1.1 if span.angle > radians(1) else 1.0)


def _name_factor(span: Span) -> float:
    factor = 1.0
    for joint, role in ((span.upper, Role.UPPER), (span.lower, Role.LOWER), (span.end, Role.END)):
        if joint.role is Role.TWIST or joint.hint.is_mechanism:
            factor /= NAME_BONUS
        elif joint.role is role:
            # A segment may be cut into several bones of one name; the first is the joint.
            above = joint.parent
            is_first = not (above and above.role is role and not above.hint.is_mechanism)
            factor *= NAME_BONUS if is_first else 1.0
        elif joint.role is Role.SEGMENT and role is not Role.END:
            factor *= 2.0
    return factor


def _skip_factor(joint: Joint, before: Joint, stop: Joint, length: float) -> float:
    """How believable it is that this joint never bends."""
    if joint.role is Role.TWIST or joint.hint.is_mechanism:
        return 1.0
    if joint.distance(before) < SAME_POINT * length:
        return 1.02
    if len(joint.children) > 1:
        return 0.5
    if joint.distance(stop) < SAME_POINT * length:
        return 0.95
    angle = turn(before, joint, stop)
    steps = joint.distance(stop) / joint.distance(before)
    if angle < radians(1) and round(steps) and abs(steps - round(steps)) < 0.01:
        return 0.95  # Only a tool divides a segment this evenly.
    return 0.8 if angle < radians(1) else 0.7 if angle < radians(8) else 0.4


def turn(a: Joint, b: Joint, c: Joint) -> float:
    return float((b.head - a.head).angle(c.head - b.head, 0.0))
