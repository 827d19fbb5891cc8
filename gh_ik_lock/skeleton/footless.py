"""Legs that are only a thigh and a shin, arms without a hand, and the point where they end."""

from collections.abc import Sequence
from functools import lru_cache

from mathutils import Vector

from .joints import Joint, Tree, mean, nearest_axis
from .lines import twin_of
from .naming import Role
from .segments import NOT_SEGMENTS, Span
from .skin import Skin

DOWN = Vector((0.0, 0.0, -1.0)).freeze()


def footless_spans(tree: Tree, skin: Skin, others: Sequence[Span]) -> list[Span]:
    """`others` are the limbs found so far. One that ends at a shin's head is a mistake."""
    taken = {joint for span in others for joint in span.chain[:-1]}
    ends = {span.end for span in others}
    return [
        tip_span(thigh, shin, tree, skin)
        for thigh, shin in _bare_limbs(tree)
        if shin not in taken
        and ends.isdisjoint(shin.ancestors())
        and (
            shin.role is Role.LOWER
            or (shin not in ends and thigh not in taken and _is_lowest(thigh, shin, tree, others))
        )
    ]


def tip_span(thigh: Joint, shin: Joint, tree: Tree, skin: Skin) -> Span:
    """Its end is a joint that the rig lacks, and that goes by the shin's name."""
    is_arm = shin.hint.kind == "ARM"
    down = (shin.head - thigh.head).normalized() if is_arm else _down(thigh, shin, tree)
    tip = _tip(thigh, shin, down, skin)
    return Span(thigh, shin, Joint(shin.name, shin.hint, tip, tip, shin))


@lru_cache(maxsize=16)
def _bare_limbs(tree: Tree) -> tuple[tuple[Joint, Joint], ...]:
    legs = []
    for shin in tree.joints.values():
        thigh = next((x for x in shin.ancestors() if x.role is not Role.TWIST), None)
        if thigh and _is_bare(thigh, shin) and _may_be_limb(thigh, shin, tree):
            legs.append((thigh, shin))
    return tuple(legs)


def _is_bare(thigh: Joint, shin: Joint) -> bool:
    below = (joint for joint in shin.descendants() if joint.role is not Role.TWIST)
    is_last = not any(below) and shin in thigh.main_path() and thigh.distance(shin) > 0
    return is_last and not any(x.role in (Role.END, Role.HEAD) for x in shin.ancestors())


def _may_be_limb(thigh: Joint, shin: Joint, tree: Tree) -> bool:
    names = thigh.hint, shin.hint
    if any(x.role in NOT_SEGMENTS or x.is_ik or x.is_tip or x.is_internal for x in names):
        return False
    if shin.role is Role.LOWER and shin.hint.kind == "ARM":
        return thigh.hint.kind == "ARM" and thigh.role in (Role.UPPER, Role.SEGMENT)
    if shin.role in (Role.LOWER, Role.SEGMENT) and shin.hint.kind == "LEG":
        return thigh.hint.kind == "LEG" and thigh.role is not Role.LOWER
    if shin.role is not Role.UNKNOWN or thigh.hint.kind == "ARM" or not twin_of(thigh, tree):
        return False
    # Nameless legs are a long pair that hangs down, which ears and antennae do not.
    down = _down(thigh, shin, tree)
    is_long = thigh.distance(shin) > 0.1 * max(joint.reach for joint in tree.joints.values())
    hangs = (shin.head - thigh.head).normalized().dot(down) > 0.7
    return is_long and hangs and (down == DOWN or shin.head.dot(down) < 0)


def _is_lowest(thigh: Joint, shin: Joint, tree: Tree, others: Sequence[Span]) -> bool:
    """A skirt has legs below it."""
    down = _down(thigh, shin, tree)
    is_above = any((span.end.head - shin.head).dot(down) > 0 for span in others)
    return shin.hint.kind == "LEG" or not is_above


def _down(thigh: Joint, shin: Joint, tree: Tree) -> Vector:
    """The armature's axis that a pair of thighs points along."""
    along = shin.head - thigh.head
    if (twin := twin_of(thigh, tree)) and twin.children:
        along += twin.main_path()[1].head - twin.head
    return nearest_axis(along)


def _tip(thigh: Joint, shin: Joint, down: Vector, skin: Skin) -> Vector:
    size, along = thigh.distance(shin), shin.tail - shin.head
    above = shin.parent or thigh
    is_jointed = (above.tail - shin.head).length < 0.02 * size
    # Importers give a last bone the length of its parent.
    if is_jointed and abs(along.length - above.distance(shin)) > 1e-3 * size:
        return shin.tail
    sole = _sole(skin.points(shin.name), shin, down)
    if sole and (sole - shin.head).length > 0.2 * size:
        return sole
    way = along.normalized()
    if way.dot(down) < 0.7:
        way = (shin.head - thigh.head).normalized()
    if shin.hint.kind == "ARM":
        return shin.head + way * size
    # The floor passes through the armature's origin.
    to_floor = -shin.head.dot(down) / max(way.dot(down), 1e-6)
    is_tail_near = is_jointed and 0 <= to_floor - along.length < 0.3 * size
    return shin.head + way * (to_floor if 0.3 < to_floor / size < 3 and not is_tail_near else size)


def _sole(points: list[Vector], shin: Joint, down: Vector) -> Vector | None:
    """The middle of the lowest part of the skin."""
    if not points:
        return None
    depths = [(point - shin.head).dot(down) for point in points]
    deepest = max(depths)
    low = [
        x for x, depth in zip(points, depths, strict=True) if depth >= deepest - abs(deepest) / 10
    ]
    middle = mean(low)
    return middle + down * (deepest - (middle - shin.head).dot(down))
