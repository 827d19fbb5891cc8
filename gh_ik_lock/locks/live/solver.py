"""An exact two-bone solve, written as drivers so that it plays without the extension.

Blender's own IK iterates, aims at tails, bends the knee about any axis and snaps straight. This
turns the lower bone about the hinge until hip and ankle are as far apart as hip and goal, then
swings the limb onto the goal by the smallest turn. Everything is in armature space.

Names in the formulas: H, K, E and T are the hip, knee, ankle and goal; t and v the thigh and shin;
h the hinge; e the limb once bent; g the way from hip to goal.
"""

from collections.abc import Sequence
from math import pi

from bpy.types import CopyRotationConstraint, Object

from ... import names
from ...blender.bones import bones_between, constraints_of, rest_bones
from ...blender.drivers import Distance, Sheet, Value, cross, dot, drive, each_axis
from ...blender.journal import Journal
from ...blender.typed import as_copy, present
from ...motion.two_bone import (
    BARELY_BACKWARD,
    DEAD_ZONE,
    EASE,
    FIRM_BIAS,
    FORWARD,
    HINGE_BIAS,
    KEPT,
    NEARLY_STRAIGHT,
)
from ...skeleton.limits import bend_range
from ..model import SOFTNESS_SETTING, Lock
from ..record import LiveLimb
from ..store import Store
from . import pivots
from .helpers import follow, new_helper, point_on, share_influence
from .unlocked import unlocked_chain, unlocked_pair

#: An aim offset this long, as a share of the limb, turns the knee by 45°.
AIM_LEVER = 0.3


def build(
    store: Store, limb: LiveLimb, locks: Sequence[Lock], journal: Journal
) -> tuple[Object, Object, Object]:
    """Empties whose rotations are what the upper, lower and end bone need besides their own."""
    rig = store.rig
    hip, knee, ankle = _joints(store, limb, journal)
    origin = new_helper(f"{limb.end} solver", journal)
    goals = [_ankle_goal(store, lock, locks, journal) for lock in locks]
    goal = _blend(ankle, locks, goals, journal)
    for each in finishes(rig, limb):
        step = follow(goal, "COPY_LOCATION", present(each.target), use_offset=True)
        share_influence(step, rig, each.path_from_id("influence"))

    natural = new_helper(f"{limb.end} hinge", journal, hip)
    natural.location = locks[0].record.hinge

    sheet = Sheet(origin)
    for name, block in {"H": hip, "K": knee, "E": ankle, "T": goal, "N": natural}.items():
        sheet.point(name, block)
    sheet.sources |= {
        "a": Distance(hip, knee),
        "b": Distance(knee, ankle),
        "HE": Distance(hip, ankle),
        "HT": Distance(hip, goal),
        "HN": Distance(hip, natural),
        "on": Value(rig, limb.path("influence")),
        "soft": Value(rig, limb.path(SOFTNESS_SETTING)),
    }
    _hinge_formulas(sheet, locks[0].record.backward)
    _bend_formulas(sheet, *allowed_bend(limb, locks))

    swing = new_helper(f"{limb.end} swing", journal)
    swing.rotation_mode = "QUATERNION"
    # Does nothing but record whose solver this is.
    follow(swing, "COPY_LOCATION", rig, influence=0.0)
    half_way = f"sqrt({dot('e', 'e')})*HT+{dot('e', 'g')}"
    sheet.output(swing, "rotation_quaternion", [half_way, *each_axis(cross("e", "g"))])
    upper = swing
    if any(is_aimed(lock) for lock in locks):
        _aim_formulas(sheet, locks, goals, ankle, journal)
        upper = turn(sheet, "swivel", "e", swing, journal)
    bent = turn(sheet, "bend", "h", upper, journal)

    lower, end = bent, origin
    if rest_bones(rig)[limb.lower].use_inherit_rotation:
        lower = new_helper(f"{limb.end} lower", journal, bent)
        follow(lower, "COPY_TRANSFORMS", origin, upper, mix_mode="AFTER_FULL")
    if limb.tip:
        return upper, lower, lower
    if limb.last:
        return upper, lower, _carried(store, limb, sheet, upper, journal)
    # The end keeps the rotation that the animation gives it.
    if rest_bones(rig)[limb.end].use_inherit_rotation:
        end = new_helper(f"{limb.end} end", journal)
        follow(end, "COPY_TRANSFORMS", origin, bent)
    return upper, lower, end


def finishes(rig: Object, limb: LiveLimb) -> list[CopyRotationConstraint]:
    """A pull's last constraints on the limb's end. Their helpers' places are added to its goal."""
    own = (x for x in constraints_of(rig, limb.end) if x.name.startswith(names.FINISH_CONSTRAINT))
    return [each for each in map(as_copy, own) if each.target]


def _joints(store: Store, limb: LiveLimb, journal: Journal) -> tuple[Object, Object, Object]:
    """Markers at the hip, the knee and the ankle."""
    chain = bones_between(store.rig, limb.upper, limb.last or limb.end)
    markers = unlocked_chain(store, chain, journal, to_a_point=not (limb.last or limb.tip))
    ankle = markers[chain[-1]]
    if limb.tip:
        ankle = point_on(ankle, limb.tip, f"{limb.end} tip", journal)
    elif limb.last:
        # It is where its keys have it on the leg, also while another lock moves the hips.
        foot, last = unlocked_pair(store, limb.end, limb.last, journal)
        ankle = new_helper(limb.end, journal, ankle)
        follow(ankle, "COPY_LOCATION", foot, last, owner_space="LOCAL")
    return markers[limb.upper], markers[limb.lower], ankle


def _carried(store: Store, limb: LiveLimb, sheet: Sheet, upper: Object, journal: Journal) -> Object:
    """A helper whose location takes a free foot from its own place to the end of the solved leg."""
    reached = new_helper(f"{limb.end} reached", journal, upper)
    sheet.output(reached, "location", each_axis("e@"))
    sheet.point("R", reached)
    sheet.point("F", unlocked_chain(store, [limb.end], journal, to_a_point=True)[limb.end])
    end = new_helper(f"{limb.end} end", journal)
    sheet.output(end, "location", each_axis("H@+R@-F@"))
    return end


def turn(sheet: Sheet, angle: str, axis: str, parent: Object, journal: Journal) -> Object:
    helper = new_helper(angle, journal, parent)
    helper.rotation_mode = "AXIS_ANGLE"
    sheet.output(helper, "rotation_axis_angle", [angle, *each_axis(f"{axis}@")])
    return helper


Goal = tuple[Object | None, Object | None]


def pulls(lock: Lock) -> bool:
    """Whether the lock has what it takes to move the limb's end."""
    location = lock.constraint("COPY_LOCATION")
    return bool(lock.guide and lock.weighted and location and location.enabled)


def _blend(start: Object, locks: Sequence[Lock], goals: Sequence[Goal], journal: Journal) -> Object:
    """A point that each lock in turn pulls toward its (target, space), by its own influence."""
    point = new_helper("blend", journal)
    follow(point, "COPY_LOCATION", start)
    for lock, (target, space) in zip(locks, goals, strict=True):
        if target is not None and pulls(lock):
            follow(point, "COPY_LOCATION", target, space, influence=0.0)
            curve = share_influence(point.constraints[-1], lock.rig, lock.weighted[0])
            # Blender resolves the path on every frame, and finds an index faster than a name.
            curve.data_path = f"constraints[{len(point.constraints) - 1}].influence"
    return point


def _ankle_goal(store: Store, lock: Lock, locks: Sequence[Lock], journal: Journal) -> Goal:
    """Where a lock wants the limb's end: at its empty, or for a toe or a pivot, that far behind."""
    limb, pivot = lock.limb, lock.record.pivot
    if lock.guide is None or limb is None or (lock.bone == limb.end and not pivot):
        return lock.guide, lock.rig
    if pivot:
        end, held = pivots.markers(store, lock, locks, journal)
    else:
        toe = unlocked_chain(store, bones_between(lock.rig, limb.top, lock.bone), journal)
        end, held = toe[limb.end], toe[lock.bone]
    if limb.tip:
        end = point_on(end, limb.tip, f"{limb.end} tip", journal)
    goal = new_helper(f"{lock.bone} goal", journal)
    follow(goal, "COPY_LOCATION", lock.guide, lock.rig)
    follow(goal, "COPY_LOCATION", end, use_offset=True)
    inverted = {f"invert_{axis}": True for axis in "xyz"}
    follow(goal, "COPY_LOCATION", held, None, use_offset=True, **inverted)
    return goal, None


def _hinge_formulas(sheet: Sheet, backward: str) -> None:
    sheet.vector("t", "K@-H@")
    sheet.vector("v", "E@-K@")
    sheet.vector("n", f"{cross('t', 'v')}/max(a*b,1e-20)")
    straightness = (
        f"({dot('t', 'v')}/max(a*b,1e-20)-{NEARLY_STRAIGHT:.6f})/{1 - NEARLY_STRAIGHT:.6f}"
    )
    strength = HINGE_BIAS * (FIRM_BIAS if backward == FORWARD else 1)
    bias = f"{strength}*clamp({straightness})/max(HN,1e-20)"
    if backward == KEPT:
        along = "+".join(each_axis("n@*(N@-H@)"))
        sheet.number("side", f"-1 if {along}<-{BARELY_BACKWARD}*HN else 1")
    sheet.number("bias", f"side*{bias}" if backward == KEPT else bias)
    squares = "+".join(each_axis("pow(n@+bias*(N@-H@),2)"))
    sheet.number("size", f"max(sqrt({squares}),1e-20)")
    sheet.vector("h", "(n@+bias*(N@-H@))/size")


def allowed_bend(limb: LiveLimb, locks: Sequence[Lock]) -> tuple[float, float]:
    """A lock that was made without its bones' limits keeps its look."""
    is_limited = any(lock.record.limits for lock in locks)
    return bend_range(locks[0].rig, limb, locks[0].record.hinge) if is_limited else (0.0, pi)


def _bend_formulas(sheet: Sheet, least: float, most: float) -> None:
    """Only the parts of t and v square to the hinge turn; `fold` is 1 - cos of their angle."""
    sheet.number("vh", dot("v", "h"))
    sheet.number("sine", f"{dot('n', 'h')}*a*b")
    sheet.number("cosine", f"{dot('t', 'v')}-{dot('t', 'h')}*vh")
    sheet.number("area", "max(sqrt(sine*sine+cosine*cosine),1e-20)")
    sheet.number("angle", "atan2(sine,cosine)")
    closer = "(HE-HT)*(HE+HT)/(2*area)"
    now = "2*pow(sin(angle/2),2)"
    sheet.number("fold", f"{now}+{closer}-clamp({closer},-{DEAD_ZONE},{DEAD_ZONE})")
    # The ease never starts short of the animation's own reach, unless the lock asks for more.
    per_length = "(a+b)*(a+b)/area"
    sheet.number("ease", f"max(soft*{per_length},min({now},{EASE}*{per_length}),1e-14)")
    # The angle goes with the root of the fold, so it is the root that is kept from diving.
    eased = "sqrt(ease)/2*(1+fold/ease if fold>0 else exp(max(fold/ease,-30)))"
    root = f"(sqrt(fold) if fold>ease else {eased})"
    wanted = f"2*asin(min({root}/sqrt(2),1))"
    if least > 0 or most < pi:
        sheet.number("free", wanted)
        wanted = f"clamp(free,min({least:.7f},abs(angle)),max({most:.7f},abs(angle)))"
    sheet.number("bend", f"{wanted}-lerp(abs(angle),angle,on)")
    sheet.vector("e", f"t@+v@*cos(bend)+{cross('h', 'v')}*sin(bend)+h@*vh*(1-cos(bend))")
    sheet.vector("g", "T@-H@")


def is_aimed(lock: Lock) -> bool:
    return lock.guide is not None and lock.guide.get(names.AIM_PROPERTY) is not None


def _aim_formulas(
    sheet: Sheet, locks: Sequence[Lock], goals: Sequence[Goal], ankle: Object, journal: Journal
) -> None:
    """`swivel`: the turn about g that the locks' aim offsets and aim angles ask for."""
    offsets, angles = [], []
    for lock, goal in zip(locks, goals, strict=True):
        aimed = is_aimed(lock)
        has_offset = aimed and lock.origin
        offsets.append((aim_reader(lock, (0, 1, 2), journal), lock.rig) if has_offset else goal)
        angles.append((aim_reader(lock, (3,), journal) if aimed else sheet.holder, None))
    sheet.point("B", _blend(sheet.holder, locks, angles, journal))
    if offsets == list(goals):  # only an anchor has an offset
        sheet.number("swivel", "Bx")
        return
    sheet.point("A", _blend(ankle, locks, offsets, journal))
    sheet.vector("o", "A@-T@")
    sheet.vector("u", "g@/max(HT,1e-20)")
    sheet.vector("s", f"u@+e@/max(sqrt({dot('e', 'e')}),1e-20)")
    # The hinge after the swing; the knee points along u × j, and a swivel carries it toward -j.
    sheet.vector("j", f"h@-2*s@*{dot('h', 's')}/max({dot('s', 's')},1e-20)")
    sheet.vector("k", cross("u", "j"))
    sheet.number("swivel", swivel_formula("Bx", "(a+b)"))


def swivel_formula(angle: str, limb_length: str) -> str:
    """The angle, plus the turn that tips the knee's direction k by the offset o."""
    return f"{angle}+atan2(-{dot('o', 'j')},{dot('o', 'k')}+{AIM_LEVER}*{limb_length})"


def aim_reader(lock: Lock, parts: tuple[int, ...], journal: Journal) -> Object:
    """A helper placed by the empty's aim property: around the empty, or for the angle, on X."""
    assert lock.empty is not None
    reader = new_helper(f"{lock.bone} aim", journal)
    if len(parts) > 1:
        # Not by parenting: exporters write an object's children, in the scene or not.
        follow(reader, "COPY_TRANSFORMS", lock.empty, mix_mode="BEFORE_FULL")
    for index, part in enumerate(parts):
        source = Value(lock.empty, f'["{names.AIM_PROPERTY}"][{part}]')
        drive(reader, "location", index, "aim", {"aim": source})
    return reader
