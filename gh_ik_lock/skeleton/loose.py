"""From the rest pose alone: loose bones that may be the foot or hand of a limb that lacks one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import radians

from .joints import Joint, Tree, common_ancestor
from .lines import length_along, line_above, span_along, twin_of
from .naming import Role
from .segments import NOT_SEGMENTS, Span, turn

_PAST_A_LIMB = frozenset({Role.END, Role.TOE, Role.HEEL, Role.PALM, Role.FINGER})
_NO_LAST_BONE = NOT_SEGMENTS | _PAST_A_LIMB | {Role.TWIST}
_NO_END = (NOT_SEGMENTS - {Role.ROOT}) | {Role.UPPER, Role.LOWER, Role.TWIST, Role.FINGER}


@dataclass(frozen=True)
class Candidate:
    span: Span
    # The limb's last bone, and its whole length from the hip through every joint.
    last: Joint
    length: float
    # A child of the last bone that sits at the same ankle, and is not just an end marker.
    rival: Joint | None

    @property
    def end(self) -> Joint:
        return self.span.end

    @property
    def is_aimed_at(self) -> bool:
        """Whether the last bone points at the end. Importers guess lengths, but keep directions."""
        along, to_end = self.last.tail - self.last.head, self.end.head - self.last.head
        return bool(along.angle(to_end, 1.0) < radians(8))

    @property
    def is_named(self) -> bool:
        end, limb = self.end.hint, self.last.hint
        return end.role is Role.END and (end.kind, end.side) == (limb.kind, limb.side)

    @property
    def hangs_from_root(self) -> bool:
        """Whether the end shares no bone with its limb but the root, unlike a part of a face."""
        shared = common_ancestor([self.last, self.end])
        if shared is None or shared.parent is None or shared.role is Role.ROOT:
            return True
        return all(shared.distance(x) < 0.05 * self.length for x in shared.ancestors())

    @property
    def is_hinted(self) -> bool:
        return self.is_aimed_at or self.is_named


@lru_cache(maxsize=16)
def candidates(tree: Tree) -> tuple[Candidate, ...]:
    ends = [joint for joint in tree.joints.values() if _may_be_end(joint)]
    lasts = [joint for joint in tree.joints.values() if _may_be_last(joint)]
    size = max((joint.reach for joint in tree.joints.values()), default=0.0)
    return tuple(
        each
        for last in lasts
        for each in _ends_for(last, ends, tree)
        if each.length > size * (0.05 if each.is_hinted else 0.2)
        and (each.is_hinted or each.hangs_from_root)
    )


def last_bone(lower: Joint, end: Joint) -> Joint:
    """The bone at or below `lower` that reaches to a loose end."""
    far = 0.25 * lower.distance(end)
    line = [x for x in lower.main_path() if x.distance(end) > far and not x.hint.is_tip]
    return min(line, key=end.distance, default=lower)


def _may_be_end(joint: Joint) -> bool:
    name = joint.hint
    return not (joint.role in _NO_END or name.is_tip or name.is_pole or name.is_internal)


def _may_be_last(joint: Joint) -> bool:
    """Near the end of a long line, with no foot or hand above it and none with digits below."""
    name, parent = joint.hint, joint.parent
    if parent is None or joint.role in _NO_LAST_BONE or name.is_tip or name.is_internal:
        return False
    if name.is_ik or any(x.role in (*_PAST_A_LIMB, Role.HEAD) for x in joint.ancestors()):
        return False
    if joint is not max(parent.children, key=parent.reach_through):
        return False
    return not any(_has_parts(child) for child in joint.children)


def _has_parts(joint: Joint) -> bool:
    return any(not child.hint.is_tip for child in joint.children)


def _ends_for(last: Joint, ends: list[Joint], tree: Tree) -> Iterator[Candidate]:
    above = set(last.ancestors())
    farthest = 4 * max(map(last.distance, list(last.ancestors())[:2]))
    for end in ends:
        if end is last or end in above or not 0 < last.distance(end) < farthest:
            continue
        if "" != last.hint.side != end.hint.side != "" or not _hangs_loose(end, last, above):
            continue
        line = line_above(last, end, tree)
        length = length_along([*line, end])
        if len(line) < 2 or not _continues(line, end, length):
            continue
        if _is_across(line[0], last, end, tree):
            continue
        own = [x for x in last.children if x.role not in (Role.TWIST, Role.EXTRA)]
        at_ankle = [x for x in own if x.distance(end) < 0.15 * length]
        goes_on = any(0.2 * length < x.distance(end) < 0.85 * last.distance(end) for x in own)
        if not at_ankle and (goes_on or any(x.role is Role.END or x.hint.is_tip for x in own)):
            continue
        rival = next((x for x in at_ankle if not x.hint.is_tip), None)
        yield Candidate(span_along(line, end), last, length, rival)


def _hangs_loose(end: Joint, last: Joint, above: set[Joint]) -> bool:
    """Whether only its own controls and root bones lie between this bone and the body."""
    near, top = last.distance(end), end
    for joint in end.ancestors():
        if joint in above:
            is_root = joint.parent is None or joint.role is Role.ROOT
            return is_root or joint.head.length < 0.1 * near or joint.distance(end) > near
        is_holder = joint.role is Role.ROOT or joint.hint.is_ik or joint.head.length < 0.1 * near
        if joint is last or not (is_holder or joint.distance(end) < 0.7 * near):
            return False
        top = joint
    return top is not last


def _is_across(top: Joint, last: Joint, end: Joint, tree: Tree) -> bool:
    """Whether the end is the other side's. In a hop, that foot too stays put beside this shin."""
    twin = next(filter(None, (twin_of(x, tree) for x in (top, *list(top.ancestors())[:1]))), None)
    if twin is None:
        return False
    if twin is end or twin in end.ancestors():
        return True
    mirrored = min(twin.main_path(), key=lambda joint: abs(joint.reach - last.reach))
    return mirrored.distance(end) < 0.98 * last.distance(end)


def _continues(line: list[Joint], end: Joint, length: float) -> bool:
    """Whether the way to the end would make a believable last segment."""
    share = line[-1].distance(end) / length
    return (
        0.2 < share < 0.8
        and turn(line[-2], line[-1], end) < radians(160)
        and line[0].distance(end) > max(0.3 * length, 0.8 * line[0].distance(line[-1]))
    )
