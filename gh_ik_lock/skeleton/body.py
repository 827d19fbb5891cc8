"""From bare limbs to a body: which are legs, which way it faces, and where its trunk is."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, radians

from mathutils import Vector

from .joints import Joint, Tree, across, common_ancestor, cross, mean, nearest_axis
from .model import Kind, Side
from .naming import Role
from .segments import Span

UP = Vector((0.0, 0.0, 1.0)).freeze()
FORWARD = Vector((0.0, -1.0, 0.0)).freeze()
# A rest pose that leans less than this was meant to stand along an axis.
SNAP_ANGLE = radians(15)


@dataclass(frozen=True)
class Body:
    tree: Tree
    hind: Sequence[Span]
    # Arms, or the front legs of a quadruped.
    fore: Sequence[Span]
    on_all_fours: bool
    up: Vector
    forward: Vector

    def kind(self, span: Span) -> Kind:
        return "LEG" if self.on_all_fours or span in self.hind else "ARM"

    def side(self, span: Span) -> Side:
        if named := span.end.hint.side or span.upper.hint.side:
            return named
        group = self.hind if span in self.hind else self.fore
        centre = mean(other.lower.head for other in group)
        offset = (span.lower.head - centre).dot(cross(self.up, self.forward))
        return "" if abs(offset) < 0.01 * span.length else "LEFT" if offset > 0 else "RIGHT"

    def bend(self, span: Span) -> Vector:
        """Knees point forward and elbows back, unless the rest pose clearly says otherwise."""
        natural = across(self.forward if span in self.hind else -self.forward, span.axis)
        if natural.length < 0.3:
            natural = across(self.up if span in self.hind else -self.up, span.axis)
        natural.normalize()
        offset = span.knee_offset.normalized()
        is_alone = len(self.hind) + len(self.fore) < 2
        agrees = is_alone or offset.dot(natural) > 0.7
        # An animal's joints bend either way, and a rig made for IK rests bent the right way.
        if (self.on_all_fours or span.last) and span.angle > radians(3):
            agrees = agrees or offset.dot(natural) < -0.7
        if offset.length and span.angle > radians(1 if agrees else 20):
            return offset
        return natural if natural.length else self.forward


def read_body(tree: Tree, spans: Sequence[Span], kinds: dict[Span, Kind]) -> Body:
    """`kinds` holds what the user said; names and then shape decide the rest."""
    hind, fore = _hind_and_fore(spans, kinds)
    up = _up(hind, fore)
    floor = _floor_normal(hind, fore)
    on_all_fours = floor is not None or _is_quadruped(hind, fore, up)
    if on_all_fours:
        up = floor or _snapped(-mean(span.axis for span in spans))
    return Body(tree, hind, fore, on_all_fours, up, _forward(hind, fore, up, on_all_fours))


def find_hips(body: Body) -> Joint | None:
    uppers = [span.upper for span in body.hind]
    if not uppers:
        line = list(body.fore[0].upper.ancestors()) if body.fore else []
        return next((joint for joint in line if joint.role is Role.HIPS), None)
    hips = common_ancestor([*uppers, *(span.upper for span in body.fore)])
    hips = hips or common_ancestor(uppers)
    if hips and hips.role is not Role.HIPS:
        # Some rigs hang the thighs from the first spine bone.
        return next((x for x in list(hips.ancestors())[:2] if x.role is Role.HIPS), hips)
    return hips


def find_spine(body: Body, hips: Joint | None) -> list[Joint]:
    """From just above the hips to the bone that carries the arms."""
    if hips is None:
        return []
    chest = common_ancestor([span.upper for span in body.fore])
    if chest is None:
        first = next((child for child in hips.children if child.role is Role.SPINE), None)
        return [x for x in (first.main_path() if first else []) if x.role is Role.SPINE]
    skipped = (Role.HEAD, Role.TWIST, Role.HIPS, Role.GIRDLE, Role.SEGMENT)
    line = chest.path_from(hips)[1:]
    return [joint for joint in line if joint.role not in skipped and not joint.hint.is_mechanism]


def _hind_and_fore(spans: Sequence[Span], kinds: dict[Span, Kind]) -> tuple[list[Span], list[Span]]:
    def said(span: Span) -> Kind | None:
        is_front = not span.upper.hint.words.isdisjoint(("front", "fore"))
        return kinds.get(span) or ("ARM" if is_front else span.named_kind)

    hind = [span for span in spans if said(span) == "LEG"]
    unknown = [span for span in spans if said(span) is None]
    if unknown and not hind:
        first = max(unknown, key=_leg_likeness)
        hub = _hub(first, spans)
        hind = [x for x in unknown if _hub(x, spans) is hub and _leg_likeness(x)[0]]
    return hind, [span for span in spans if span not in hind]


def _hub(span: Span, spans: Sequence[Span]) -> Joint | None:
    """Where this limb meets the nearest other one."""
    shared = {joint for other in spans if other != span for joint in other.upper.ancestors()}
    return next((joint for joint in span.upper.ancestors() if joint in shared), None)


def _leg_likeness(span: Span) -> tuple[bool, bool, int, float]:
    """Legs have no fingers, are more often free, and leave the trunk nearer to the root."""
    fingers = [child for child in span.end.children if child.children]
    forks = sum(len(joint.children) > 1 for joint in span.upper.ancestors())
    return (
        len(fingers) < 3 or span.axis.normalized().z < -0.95,
        bool(span.last),
        -forks,
        span.length,
    )


def _up(hind: Sequence[Span], fore: Sequence[Span]) -> Vector:
    if len(hind) > 1 or (hind and fore):
        # Free feet rest flat on the floor, even where the legs rest crouched.
        limit = 2 * SNAP_ANGLE if all(span.last for span in hind) else SNAP_ANGLE
        return _snapped(-mean(span.axis for span in hind), limit)
    # One leg may be bent any way, so only its nearest axis is trusted.
    return _snapped(-hind[0].axis, radians(90)) if hind else UP


def _floor_normal(hind: Sequence[Span], fore: Sequence[Span]) -> Vector | None:
    """Up, for a creature whose feet all rest on one level, however its legs sprawl."""
    if len(hind) < 2 or len(fore) < 2 or not all(x.last or x.named_kind == "LEG" for x in fore):
        return None
    spans = [*hind, *fore]
    feet = mean(span.end.head for span in spans)
    stride = mean(x.end.head for x in fore) - mean(x.end.head for x in hind)
    normals = (cross(stride, fore[0].end.head - other.end.head) for other in fore)
    normal = max(normals, key=lambda each: each.length)
    up = _snapped(normal)
    if not normal.length or max(abs(up.x), abs(up.y), abs(up.z)) < 1:
        return None
    trunk = common_ancestor([span.upper for span in spans])
    height = (mean(span.upper.head for span in spans) - feet).dot(up)
    if abs(height) < 0.1 * hind[0].length:
        # Legs that rest straight out to the sides leave only the trunk above the floor.
        height = (trunk.head - feet).dot(up) if trunk else 0.0
        is_insect = len(spans) > 4 and mean(x.axis.normalized() for x in hind).length < 0.5
        return (up if height > 0 else -up) if is_insect and height else None
    up = up if height > 0 else -up
    return up if all(span.axis.normalized().dot(up) < -0.15 for span in spans) else None


def _is_quadruped(hind: Sequence[Span], fore: Sequence[Span], up: Vector) -> bool:
    if len(hind) < 2 or len(fore) < 2:
        return False
    trunk = mean(x.upper.head for x in fore) - mean(x.upper.head for x in hind)
    stride = mean(x.end.head for x in fore) - mean(x.end.head for x in hind)
    hangs = mean(span.axis.normalized() for span in fore).dot(up) < -0.5
    is_level = trunk.normalized().dot(up) < 0.75
    return hangs and is_level and stride.normalized().dot(up) < 0.5


def _forward(hind: Sequence[Span], fore: Sequence[Span], up: Vector, on_all_fours: bool) -> Vector:
    """Every clue votes; the line from one limb to its twin then squares the result."""
    votes = 0.05 * across(FORWARD, up) + 0.01 * across(UP, up)
    for span in hind:
        toe = span.end.main_path()[-1]
        foot = (span.end.tail if toe is span.end else toe.head) - span.end.head
        votes += across(foot.normalized(), up) * (0.7 if toe is span.end and not span.last else 2.0)
        votes += span.knee_offset.normalized() * min(span.angle / radians(15), 1.0)
    for group in (hind, fore):
        left, right = ([x for x in group if x.end.hint.side == s] for s in ("LEFT", "RIGHT"))
        if left and right:
            votes += 1.5 * cross((left[0].upper.head - right[0].upper.head).normalized(), up)
    if on_all_fours:
        trunk = mean(x.upper.head for x in fore) - mean(x.upper.head for x in hind)
        votes += 10 * trunk.normalized()
    forward = across(votes, up)
    pair = hind if len(hind) == 2 else fore
    if len(pair) == 2:
        square = cross(pair[0].upper.head - pair[1].upper.head, up)
        if square.length > 0.02 * pair[0].length:
            forward = square if square.dot(forward) > 0 else -square
    return across(_snapped(forward if forward.length else up.orthogonal()), up).normalized()


def _snapped(vector: Vector, limit: float = SNAP_ANGLE) -> Vector:
    direction = vector.normalized() if vector.length else UP
    return direction if max(map(abs, direction[:])) < cos(limit) else nearest_axis(direction)
