"""The toe of a foot and the fingers of a hand."""

from collections.abc import Iterable

from mathutils import Vector

from .joints import Joint
from .naming import Role, finger_name
from .segments import SAME_POINT, Span

FINGER_JOINTS = 3


def find_toe(span: Span, forward: Vector, up: Vector) -> Joint | None:
    """The ball of the foot, which may be a grandchild, below a heel."""
    foot = span.end
    below = [
        joint
        for joint in _own_descendants(foot, foot)
        if joint.distance(foot) > SAME_POINT * span.length
        and joint.role not in (Role.HEEL, Role.TWIST, Role.EXTRA)
    ]
    if span.last:
        # A free foot was an IK control, and may still carry the knee's pole.
        below = [x for x in below if (x.head - foot.head).dot(up) < 0.15 * span.length]
    if named := [joint for joint in below if joint.role is Role.TOE]:
        # Of several at one place, the real toe is the one that has toes of its own.
        first = [x for x in named if x.distance(named[0]) < SAME_POINT * span.length]
        return next((x for x in first if x.children), named[0])
    if not below:
        return None

    def ahead(joint: Joint) -> float:
        return (joint.head - foot.head).dot(forward)

    tip = max(below, key=ahead)
    line = [joint for joint in tip.path_from(foot) if joint in below]
    return next((joint for joint in line if ahead(joint) > 0.3 * ahead(tip)), line[0])


def other_palms(span: Span) -> list[Joint]:
    """A hand may be several palm bones that hang from the forearm, with no hand bone above them."""
    end = span.end
    if span.last or span.is_footless or end.parent is None or end.role is Role.END:
        return []
    near = 0.25 * end.distance(span.lower)
    beside = (joint for joint in end.parent.children if joint is not end)
    return [joint for joint in beside if joint.children and joint.distance(end) < near]


def find_fingers(span: Span, twins: Iterable[Span]) -> list[list[Joint]]:
    """Each finger from its knuckle on, without palm bones and end markers.

    A control rig may hang them from the hand of a parallel chain.
    """
    hands = dict.fromkeys([span.end, *other_palms(span), *(twin.end for twin in twins)])
    below = [joint for hand in hands for joint in _own_descendants(hand, span.end)]
    if named := [joint for joint in below if joint.role is Role.FINGER]:
        real = [joint for joint in named if not joint.hint.is_tip]
        knuckles = [joint for joint in real if set(joint.ancestors()).isdisjoint(real)]
        lines = _without_helpers([_named_line(knuckle, real) for knuckle in knuckles])
    else:
        found = (line for palm in (span.end, *other_palms(span)) for line in _unnamed_lines(palm))
        lines = [line for line in found if set(line) <= set(below)]
    return [_without_palm(line, span.end)[:FINGER_JOINTS] for line in lines]


def _named_line(knuckle: Joint, real: list[Joint]) -> list[Joint]:
    """The line with the most joints: a helper may stick out further than the next one does."""
    tips = (joint for joint in (knuckle, *knuckle.descendants()) if joint in real)
    lines = ([joint for joint in tip.path_from(knuckle) if joint in real] for tip in tips)
    return max(lines, key=lambda line: (len(line), knuckle.distance(line[-1])))


def _without_helpers(lines: list[list[Joint]]) -> list[list[Joint]]:
    """A lone joint that is named after a finger with several is a helper beside that finger."""
    jointed = {finger_name(line[0].name) for line in lines if len(line) > 1} - {None}
    return [line for line in lines if len(line) > 1 or finger_name(line[0].name) not in jointed]


def _own_descendants(top: Joint, end: Joint) -> list[Joint]:
    """On a control rig, only the bones of the same layer as the end: ORG below ORG."""
    return [
        joint
        for joint in top.descendants()
        if not (joint.hint.is_mechanism or joint.hint.is_ik)
        and joint.hint.words & {"org", "def"} == end.hint.words & {"org", "def"}
    ]


def _unnamed_lines(palm: Joint) -> list[list[Joint]]:
    lines: list[list[Joint]] = []
    for child in palm.children:
        if sum(bool(joint.children) for joint in child.children) > 1:
            lines.extend(_unnamed_lines(child))
        elif child.children and child.role in (Role.UNKNOWN, Role.PALM, Role.END):
            lines.append(child.main_path())
    return lines


def _without_palm(line: list[Joint], wrist: Joint) -> list[Joint]:
    """A spare first bone that covers most of the way from the wrist lies inside the palm."""
    if len(line) > FINGER_JOINTS and line[0].distance(line[1]) > 0.55 * wrist.distance(line[1]):
        return line[1:]
    return line
