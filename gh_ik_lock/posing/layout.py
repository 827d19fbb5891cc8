"""Which of the skeleton's bones the controls move, and what each added bone is called."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from bpy.types import Constraint, Object, PoseBone
from bpy.utils import escape_identifier

from ..blender import tags
from ..blender.bones import pose_bones, rest_bones, rest_matrix, with_ancestors
from ..blender.typed import named
from ..errors import IKLockError
from ..motion.arrays import Points
from ..skeleton import Limb, Skeleton, usual_followers
from ..skeleton.controls import (
    POSING_END,
    POSING_HIPS,
    POSING_LOWER,
    POSING_PREFIX,
    POSING_UPPER,
)
from ..skeleton.ties import POSING_BEND

ROOT, HIPS, PELVIS, SPINE = "IK_ROOT", "IK_Hips", "IK_Pelvis", "IK_SPINE"
HEAD, LOOK = "IK_Head", "TARGET_Look"
# Properties of the controls, from 0 to 1: of each limb, of each hand, and of the head.
IK, FOLLOW, LOOK_AT = "ik", "follow_body", "look_at"
# Each carries the next, and the last one the foot.
ROLLS = ("Heel", "Tip", "Ball")
MECHANISM_PREFIX = "MCH-IK_"
ORIGIN = f"{MECHANISM_PREFIX}Origin"
HIPS_SOCKET = f"{MECHANISM_PREFIX}HipsSocket"
# Where the lowest spine bone would be with the pelvis unshifted, and where it is.
SPINE_HOME = f"{MECHANISM_PREFIX}SpineHome"
SPINE_NOW = f"{MECHANISM_PREFIX}SpineNow"
# The spine swings about the pivot, at the chest, toward its base on the pelvis.
SPINE_PIVOT = f"{MECHANISM_PREFIX}SpinePivot"
SPINE_BASE = f"{MECHANISM_PREFIX}SpineBase"
SPINE_SOCKET = f"{MECHANISM_PREFIX}SpineSocket"
# Constraints on the skeleton's own bones.
ON_ROOT, ON_SPINE, ON_CHEST, ON_FINGER, ON_FOLLOWER = (
    POSING_PREFIX + part for part in ("Root", "Spine", "Chest", "Finger", "Follower")
)
# One that only adds to a bone's pose is named after its control.
ON_LOOK = f"{POSING_BEND} {HEAD} Look"
# Ends the name of a second constraint, on a bone that is moved as well as turned.
PLACE = " Place"
LIMBS = {
    "HandLeft": ("ARM", "LEFT"),
    "HandRight": ("ARM", "RIGHT"),
    "FootLeft": ("LEG", "LEFT"),
    "FootRight": ("LEG", "RIGHT"),
}


@dataclass(frozen=True)
class Driven:
    """A bone of the skeleton that turns with a socket on the mechanism.

    Its twin, a sibling with the same rest pose, copies the socket, and the bone copies the twin's
    local rotation. So the bone keeps its own scale, and its pose is always one that keys can give.
    """

    bone: str
    socket: str
    constraint: str
    moves: bool = False

    @property
    def twin(self) -> str:
        return f"{self.socket}Twin"


@dataclass(frozen=True)
class LimbLayout:
    label: str
    upper: str
    lower: str
    # None on a leg without a foot bone.
    end: str | None
    # The end is not below the lower bone, so the limb has to carry it.
    is_free: bool = False
    # The bone above the ankle or wrist, where the limb has a free end or followers to carry.
    last: str | None = None
    # Other bones that go where the end goes, each with the number in its socket's name.
    followers: tuple[tuple[str, str], ...] = ()

    @property
    def control(self) -> str:
        return f"IK_{self.label}"

    @property
    def pole(self) -> str:
        return "TARGET_" + self.label.replace("Hand", "Elbow").replace("Foot", "Knee")

    @property
    def is_arm(self) -> bool:
        return LIMBS[self.label][0] == "ARM"

    @property
    def rolls(self) -> list[str]:
        names = ROLLS if self.end and not self.is_arm else ()
        return ["ROLL_" + self.label.replace("Foot", name) for name in names]

    @property
    def goal(self) -> str:
        """What the limb reaches for: its control, as the foot's roll has moved that."""
        return self.part("Rolled") if self.rolls else self.control

    def part(self, name: str) -> str:
        return f"{MECHANISM_PREFIX}{self.label}_{name}"

    @property
    def driven_followers(self) -> list[Driven]:
        return [
            Driven(bone, self.part(f"Follower{n}"), f"{ON_FOLLOWER} {self.label} {n}", moves=True)
            for n, bone in self.followers
        ]

    @property
    def driven(self) -> list[Driven]:
        on_lower = POSING_LOWER if self.end else POSING_END
        found = [
            Driven(self.upper, self.part("UpperSocket"), f"{POSING_UPPER} {self.label}"),
            Driven(self.lower, self.part("LowerSocket"), f"{on_lower} {self.label}"),
        ]
        if self.end:
            name = f"{POSING_END} {self.label}"
            found.append(Driven(self.end, self.part("EndSocket"), name, moves=self.is_free))
        return found + self.driven_followers


@dataclass(frozen=True)
class Layout:
    # The hips, or the bone above them where they are connected and cannot move by themselves.
    body: str
    lowest_spine: str | None
    # None where the spine is too short to bend between the pelvis and the chest.
    chest: str | None
    limbs: tuple[LimbLayout, ...]
    head: str | None = None

    @property
    def driven(self) -> list[Driven]:
        found = [Driven(self.body, HIPS_SOCKET, POSING_HIPS, moves=True)]
        if self.lowest_spine:
            socket = SPINE_SOCKET if self.chest else SPINE_HOME
            found.append(Driven(self.lowest_spine, socket, ON_SPINE, moves=True))
        return found + [driven for limb in self.limbs for driven in limb.driven]


def limb_of(rig: Object, skeleton: Skeleton, label: str) -> Limb:
    limb = skeleton.limb(*LIMBS[label])
    if limb is None or len(skeleton.limbs) != len(LIMBS):
        raise IKLockError(
            "Controls need a humanoid with a left and a right arm and leg, but "
            f"{len(skeleton.arms)} arms and {len(skeleton.legs)} legs were found on '{rig.name}'. "
            "If it is one, correct the limbs in the Skeleton panel"
        )
    return limb


def plan(rig: Object, skeleton: Skeleton) -> Layout:
    found = {label: limb_of(rig, skeleton, label) for label in LIMBS}
    bones = rest_bones(rig)
    body = named(bones, skeleton.hips or "")
    if body is None or any(body not in bones[x.upper].parent_recursive for x in found.values()):
        raise IKLockError(
            f"No hips bone of '{rig.name}' carries all four limbs. Set it in the Skeleton panel"
        )
    while body.use_connect and body.parent:
        body = body.parent
    above_legs = {bone.name for leg in skeleton.legs for bone in bones[leg.upper].parent_recursive}
    spine = [bones[name] for name in skeleton.spine if name not in above_legs]
    hip, _, ankle = joints_at_rest(rig, skeleton.legs[0])
    least = 0.02 * np.linalg.norm(hip - ankle)
    bends = spine and (spine[-1].head_local - spine[0].head_local).length > least
    return Layout(
        body=body.name,
        lowest_spine=spine[0].name if spine else None,
        chest=spine[-1].name if bends else None,
        limbs=tuple(_plan_limbs(rig, found)),
    )


def joints_at_rest(rig: Object, limb: Limb) -> Points:
    """Hip, knee and ankle, a row each."""
    return limb.places(lambda bone: rest_matrix(rig, bone))


def _plan_limbs(rig: Object, found: dict[str, Limb]) -> Iterator[LimbLayout]:
    # A bone that places a limb cannot also follow one.
    taken = set(with_ancestors(rig, (x.last or x.end for x in found.values())))
    taken |= {limb.end for limb in found.values()}
    for label, limb in found.items():
        if limb.tip:
            yield LimbLayout(label, limb.upper, limb.lower, None)
            continue
        movable = rest_bones(rig)[limb.end]
        while limb.is_free and movable.use_connect and movable.parent:
            movable = movable.parent
        others = dict.fromkeys((movable.name, *limb.palms, *usual_followers(rig, limb.end)))
        carried = [name for name in others if name not in taken]
        taken.update(carried)
        numbered = tuple((str(number), name) for number, name in enumerate(carried, 1))
        last = limb.chain[-2] if limb.is_free or carried else None
        yield LimbLayout(label, limb.upper, limb.lower, limb.end, limb.is_free, last, numbered)


def read(rig: Object) -> Layout:
    """The layout of controls that are already there; renaming bones does not disturb it."""
    owners = {constraint.name: bone.name for bone, constraint in skeleton_constraints(rig)}
    try:
        limbs = tuple(_read_limb(rig, label, owners) for label in LIMBS)
        spine, chest, head = map(owners.get, (ON_SPINE, ON_CHEST, ON_LOOK))
        return Layout(owners[POSING_HIPS], spine, chest, limbs, head)
    except KeyError as error:
        raise damaged(rig, f"the constraint {error}") from None


def _read_limb(rig: Object, label: str, owners: dict[str, str]) -> LimbLayout:
    end, start, added = f"{POSING_END} {label}", f"{ON_FOLLOWER} {label} ", added_bones(rig)
    limb = LimbLayout(label, owners[f"{POSING_UPPER} {label}"], owners[end], None)
    if limb.part("EndSocket") not in added and f"{POSING_LOWER} {label}" not in owners:
        return limb
    lower = owners[f"{POSING_LOWER} {label}"]
    numbered = ((name.removeprefix(start), bone) for name, bone in owners.items())
    carried = tuple((number, bone) for number, bone in numbered if number.isdigit())
    ankle = named(rest_bones(rig), added.get(limb.part("Ankle"), ""))
    last = ankle.parent.name if ankle and ankle.parent else None
    is_free = end + PLACE in owners
    if (is_free or carried) and last is None:
        raise damaged(rig, f"the bone '{limb.part('Ankle')}'")
    return LimbLayout(label, limb.upper, lower, owners[end], is_free, last, carried)


def damaged(rig: Object, missing: str) -> IKLockError:
    return IKLockError(
        f"The controls of '{rig.name}' have lost {missing}. "
        "Use Bake and Remove Controls, then add them again"
    )


def added_bones(rig: Object) -> dict[str, str]:
    """Each added bone's present name, by the name that it was given."""
    return {role: bone.name for bone in rest_bones(rig) if (role := tags.role_of(bone))}


def has_controls(rig: Object) -> bool:
    return any(tags.role_of(bone) for bone in rest_bones(rig))


def custom_path(bone: str, name: str) -> str:
    return f'pose.bones["{escape_identifier(bone)}"]["{escape_identifier(name)}"]'


def is_mechanism(role: str) -> bool:
    return role.startswith(MECHANISM_PREFIX)


def skeleton_constraints(rig: Object) -> Iterator[tuple[PoseBone, Constraint]]:
    """(bone, constraint) for everything that ties the skeleton to the controls."""
    for bone in pose_bones(rig):
        if not tags.role_of(bone.bone):
            yield from ((bone, x) for x in bone.constraints if x.name.startswith(POSING_PREFIX))


def has_switch(rig: Object, control: str, name: str) -> bool:
    """Controls of an earlier version have none."""
    return pose_bones(rig)[control].get(name) is not None


def adding_control(constraint: Constraint) -> str:
    """The control whose turn it adds to a bone. Empty for a constraint that does more."""
    is_bend = constraint.name.startswith(f"{POSING_BEND} ")
    return constraint.name.removeprefix(POSING_BEND).split()[0] if is_bend else ""


def leg_length(rig: Object, skeleton: Skeleton) -> float:
    return float(
        np.linalg.norm(np.diff(joints_at_rest(rig, skeleton.legs[0]), axis=0), axis=1).sum()
    )
