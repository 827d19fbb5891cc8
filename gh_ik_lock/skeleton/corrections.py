"""What the user has put right, stored on the armature object."""

import json
from dataclasses import asdict, dataclass, replace

import bpy
from bpy.types import Object

from .. import names
from ..errors import IKLockError
from .footless import tip_span
from .joints import Joint, Tree, read_tree
from .loose import last_bone
from .model import Kind, Side
from .search import find_spans
from .segments import Span
from .skin import Skin

# A registered property: unlike a custom one, it survives on a library override.
PROPERTY = "gh_ik_lock_skeleton"


@dataclass(frozen=True)
class LimbCorrection:
    kind: Kind
    side: Side
    upper: str
    lower: str
    end: str
    flip_bend: bool = False

    def span(self, tree: Tree, skin: Skin) -> Span | None:
        """None unless the bones still exist, and can form a limb."""
        upper, lower, end = (tree.joints.get(x) for x in (self.upper, self.lower, self.end))
        if not (upper and lower and end and upper in lower.ancestors()):
            return None
        if end is lower:
            return tip_span(upper, lower, tree, skin)
        if lower in end.ancestors():
            return Span(upper, lower, end)
        is_attached = any(end in span.chain for span in find_spans(tree))
        if is_attached or end in lower.ancestors() or upper in end.ancestors():
            return None
        return Span(upper, lower, end, last_bone(lower, end))


@dataclass(frozen=True)
class Corrections:
    hips: str = ""
    limbs: tuple[LimbCorrection, ...] = ()
    # The end bones of limbs that were found by mistake.
    ignored: tuple[str, ...] = ()


def register() -> None:
    stored = bpy.props.StringProperty(
        name="Skeleton Corrections",
        description="What was corrected in the skeleton that GH IK Lock found",
        options={"HIDDEN"},
        override={"LIBRARY_OVERRIDABLE"},
    )
    setattr(Object, PROPERTY, stored)


def unregister() -> None:
    delattr(Object, PROPERTY)


def is_corrected(rig: Object) -> bool:
    return bool(getattr(rig, PROPERTY, ""))


def read(rig: Object) -> Corrections:
    """Text that this version cannot read counts as no corrections."""
    try:
        stored = json.loads(getattr(rig, PROPERTY, ""))
        if stored["version"] > names.FORMAT_VERSION:
            return Corrections()
        limbs = tuple(LimbCorrection(**limb) for limb in stored["limbs"])
        found = Corrections(stored["hips"], limbs, tuple(stored["ignored"]))
        hash(found)  # Raises where a list stands in place of a name.
        return _renamed(found, dict(stored.get("places", {})), read_tree(rig))
    except (ValueError, KeyError, TypeError):
        return Corrections()


def _renamed(old: Corrections, places: dict[str, list[float]], tree: Tree) -> Corrections:
    """Blender does not follow a rename into text, so a bone is also known by where it rests."""

    def now(name: str) -> str:
        if name in tree.joints or name not in places:
            return name
        there = [x.name for x in tree.joints.values() if _place(x) == places[name]]
        return there[0] if len(there) == 1 else name

    limbs = (replace(x, upper=now(x.upper), lower=now(x.lower), end=now(x.end)) for x in old.limbs)
    return Corrections(now(old.hips), tuple(limbs), tuple(map(now, old.ignored)))


def _place(joint: Joint) -> list[float]:
    """With its depth, which tells it from the twins in a control rig's other chains."""
    return [*(round(x, 4) for x in (*joint.head[:], *joint.tail[:])), len([*joint.ancestors()])]


def set_hips(rig: Object, bone: str) -> None:
    if bone not in read_tree(rig).joints:
        raise IKLockError(f"'{rig.name}' has no bone '{bone}'. Choose one of its bones as the hips")
    _write(rig, replace(read(rig), hips=bone))


def set_limb(rig: Object, limb: LimbCorrection, replaces: str = "") -> None:
    """Add a limb, in place of the one that ends at the bone `replaces`."""
    span = limb.span(read_tree(rig), Skin(rig))
    if span is None:
        raise IKLockError(
            f"'{limb.upper}', '{limb.lower}' and '{limb.end}' do not form a limb. "
            "Choose a lower bone below the upper one, and an end that is below that or in no limb"
        )
    if span.balance == 0:
        raise IKLockError("Two of these bones start at the same point. Choose one for each joint")
    now = _without(_without(read(rig), replaces), limb.end)
    ignored = tuple(end for end in now.ignored if end != limb.end)
    _write(rig, replace(now, limbs=(*now.limbs, limb), ignored=ignored))


def ignore_limb(rig: Object, end: str) -> None:
    if end not in read_tree(rig).joints:
        raise IKLockError(f"'{rig.name}' has no bone '{end}'. Name the last bone of a limb")
    _write(rig, _without(read(rig), end))


def reset(rig: Object) -> None:
    _require_editable(rig)
    setattr(rig, PROPERTY, "")


def _without(now: Corrections, end: str) -> Corrections:
    limbs = tuple(limb for limb in now.limbs if limb.end != end)
    return replace(now, limbs=limbs, ignored=tuple(sorted({*now.ignored, end} - {""})))


def _write(rig: Object, corrections: Corrections) -> None:
    _require_editable(rig)
    joints = read_tree(rig).joints
    in_limbs = (name for limb in corrections.limbs for name in (limb.upper, limb.lower, limb.end))
    used = (corrections.hips, *corrections.ignored, *in_limbs)
    places = {name: _place(joints[name]) for name in used if name in joints}
    stored = {"version": names.FORMAT_VERSION, **asdict(corrections), "places": places}
    setattr(rig, PROPERTY, json.dumps(stored))


def _require_editable(rig: Object) -> None:
    if rig.library:
        raise IKLockError(f"'{rig.name}' is linked. Make a library override of it first")
    if rig.override_library:
        # Blender discards the edits of an override that it regards as its own.
        rig.override_library.is_system_override = False
