"""The toe of a foot and the fingers of a hand."""

from collections.abc import Iterable

from mathutils import Vector

from .joints import Joint
from .naming import Role
from .segments import SAME_POINT, Span

FINGER_JOINTS = 3


def find_toe(span: Span, forward: Vector) -> Joint | None:
    """The ball of the foot, which may be a grandchild, below a heel."""
    foot = span.end
    below = [
        joint
        for joint in _own_descendants(foot, foot)
        if joint.distance(foot) > SAME_POINT * span.length
        and joint.role not in (Role.HEEL, Role.TWIST, Role.EXTRA)
    ]
    if named := [joint for joint in below if joint.role is Role.TOE]:
        return named[0]
    if not below:
        return None

    def ahead(joint: Joint) -> float:
        return (joint.head - foot.head).dot(forward)

    tip = max(below, key=ahead)
    line = [joint for joint in tip.path_from(foot) if joint in below]
    return next((joint for joint in line if ahead(joint) > 0.3 * ahead(tip)), line[0])


def find_fingers(span: Span, twins: Iterable[Span]) -> list[list[Joint]]:
    """Each finger from its knuckle on, without palm bones and end markers.

    A control rig may hang them from the hand of a parallel chain.
    """
    hands = dict.fromkeys([span.end, *(twin.end for twin in twins)])
    below = [joint for hand in hands for joint in _own_descendants(hand, span.end)]
    if named := [joint for joint in below if joint.role is Role.FINGER]:
        real = [joint for joint in named if not joint.hint.is_tip]
        knuckles = [joint for joint in real if set(joint.ancestors()).isdisjoint(real)]
        lines = [[joint for joint in x.main_path() if joint in real] for x in knuckles]
    else:
        lines = [line for line in _unnamed_lines(span.end) if set(line) <= set(below)]
    return [_without_palm(line, span.end)[:FINGER_JOINTS] for line in lines]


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
