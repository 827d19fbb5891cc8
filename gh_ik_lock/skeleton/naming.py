"""What a bone's name suggests. These are hints: the hierarchy and the shape have the last word."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from .model import Kind, Side


class Role(Enum):
    UNKNOWN = auto()
    UPPER = auto()
    LOWER = auto()
    END = auto()
    # "Leg" is a shin on one rig and a thigh on the next; "shoulder" and "hip" are as vague.
    SEGMENT = auto()
    TWIST = auto()
    TOE = auto()
    HEEL = auto()
    PALM = auto()
    FINGER = auto()
    GIRDLE = auto()
    HIPS = auto()
    SPINE = auto()
    HEAD = auto()
    ROOT = auto()
    EXTRA = auto()


TRUNK = frozenset({Role.GIRDLE, Role.HIPS, Role.SPINE, Role.HEAD, Role.ROOT})
FINGERS = ("thumb", "index", "middle", "ring", "pinky")

# The first match wins. Patterns see lower-case words with one space between them.
_ROLES: tuple[tuple[str, Role, Kind | None], ...] = (
    (r"twist|\broll\b|tweak|捩", Role.TWIST, None),
    # Joints that only shape the skin count as twist bones, whatever part they are named after.
    (r"\b(mscl|muscle|share|helper|corrective|bulge)\b", Role.TWIST, None),
    (
        r"\b(hair|skirt|cape|cloth|coat|ear|breast|weapon|prop|socket)\b|髪|スカート",
        Role.EXTRA,
        None,
    ),
    (r"\b(tail|ponytail|antenna|tongue|jaw|eye|ribbon|sleeve)\b", Role.EXTRA, None),
    (r"toe|\bball\b|つま先|足先", Role.TOE, "LEG"),
    (r"\bheel", Role.HEEL, "LEG"),
    (r"palm|carpal|\bin hand\b|finger base", Role.PALM, "ARM"),
    (r"thumb|index|pinky|finger|指", Role.FINGER, "ARM"),
    (r"^(?!.*\b(leg|foot)\b).*\b(middle|ring|little)\b", Role.FINGER, "ARM"),
    (r"foot|ankle|\b(feet|paw|hoof)\b|足首", Role.END, "LEG"),
    (r"hand\b|wrist|\bfist\b|手首", Role.END, "ARM"),
    (r"thigh|femur|up(per)? ?leg|leg ?up", Role.UPPER, "LEG"),
    (r"shin\b|calf|knee|tibia|(lo|low|lower|down) ?leg|leg ?low|ひざ|膝", Role.LOWER, "LEG"),
    (r"(fore|lo|low|lower) ?arm|arm ?low|elbow|radius|ひじ|肘", Role.LOWER, "ARM"),
    (r"up(per)? ?arm|arm ?up|shldr|humerus|bicep", Role.UPPER, "ARM"),
    (r"clavicle|collar|scapula|hip ?joint|肩", Role.GIRDLE, None),
    (r"leg\b|足", Role.SEGMENT, "LEG"),
    (r"\barm\b|shoulder|腕", Role.SEGMENT, "ARM"),
    (r"\bhips?\b|pelvis|\bcog\b|下半身|腰|センター", Role.HIPS, None),
    (
        r"spine|chest|torso|abdomen|waist|thorax|(lower|upper) ?back|\bbody\b|上半身",
        Role.SPINE,
        None,
    ),
    (r"neck|\b(head|face)\b|首|頭", Role.HEAD, None),
    (r"(^|\bbase )mid$", Role.FINGER, "ARM"),
    (r"root|\b(master|main|armature|origin|world|global|base)\b|全ての親", Role.ROOT, None),
)
_PATTERNS = tuple((re.compile(pattern), role, kind) for pattern, role, kind in _ROLES)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")
_GLUED_SIDE = re.compile(
    r"(left|right|l|r)(femur|tibia|foot|toes?|humerus|radius|wrist|hand|thumb|fingers?|clavicle"
    r"|hipjoint|thigh|shin|calf|knee|ankle|elbow|shoulder|(?:up|upper|lower|fore)?(?:leg|arm))"
)
_SIDES: dict[str, Side] = {
    **dict.fromkeys(("l", "left", "lf", "lt", "lft"), "LEFT"),
    **dict.fromkeys(("r", "right", "rt", "rgt"), "RIGHT"),
}


@dataclass(frozen=True)
class Hint:
    role: Role
    kind: Kind | None
    side: Side
    words: frozenset[str]

    @property
    def is_mechanism(self) -> bool:
        return not self.words.isdisjoint(("mch", "vis"))

    @property
    def is_internal(self) -> bool:
        """A bone of a control rig that the animator is not meant to touch."""
        return self.is_mechanism or not self.words.isdisjoint(("org", "def"))

    @property
    def is_ik(self) -> bool:
        return not self.words.isdisjoint(("ik", "pole", "target"))

    @property
    def is_pole(self) -> bool:
        """What a knee or an elbow points at."""
        is_at_joint = self.is_ik and not self.words.isdisjoint(("knee", "elbow"))
        return is_at_joint or not self.words.isdisjoint(("pole", "pt", "pv"))

    @property
    def is_tip(self) -> bool:
        """A marker that exporters add after the last real bone."""
        return not self.words.isdisjoint(("end", "nub", "tip", "null"))


@lru_cache(maxsize=8192)
def hint(name: str) -> Hint:
    words = _words(name)
    side = _side(name, words)
    text = " ".join(word for word in words if word not in _SIDES)
    role, kind = next(
        ((role, kind) for pattern, role, kind in _PATTERNS if pattern.search(text)),
        (Role.UNKNOWN, None),
    )
    if role is Role.HIPS and side:
        role, kind = (Role.SEGMENT, "LEG") if "hip" in words else (Role.GIRDLE, None)
    return Hint(role, kind, side, frozenset(words))


def finger_name(name: str) -> str | None:
    """One of FINGERS, where the name says which."""
    others = ("親指", "人指|人差", r"\bmid\b|中指", "薬指", "little|small|小指")
    text = " ".join(_words(name))
    for finger, other in zip(FINGERS, others, strict=True):
        if re.search(f"{finger}|{other}", text):
            return finger
    return None


def _words(name: str) -> list[str]:
    # What comes before a colon is a namespace, such as the character's name.
    own = unicodedata.normalize("NFKC", name).rpartition(":")[2]
    words: list[str] = []
    for word in _WORD.findall(own):
        glued = _GLUED_SIDE.fullmatch(word.lower())
        words.extend(glued.groups() if glued else [word.lower()])
    return words


def _side(name: str, words: list[str]) -> Side:
    if "左" in name or "右" in name:
        return "LEFT" if "左" in name else "RIGHT"
    # The last one counts: in "r_toe.L" the first letter means "rear".
    return next((_SIDES[word] for word in reversed(words) if word in _SIDES), "")
