"""A rig read as a `Build`, and what its bones have to do with that build's joints."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from bpy.types import Object

from ...blender import tags
from ...blender.bones import (
    parent_of,
    pose_bones,
    rest_bones,
    rest_head,
    rest_matrix,
    with_ancestors,
)
from ...errors import IKLockError
from ...motion.arrays import Axes
from ...motion.rotations import length
from ...posing import layout
from ...retarget.build import NONE, Build, Cloud, Member
from ...skeleton import Limb, Skeleton, recognise
from ...skeleton.levers import can_be_turned, levers_of, neck_of
from ...skeleton.naming import FINGERS, Role, finger_name, hint
from ...skeleton.root import find_root
from ...skeleton.skin import Skin
from ...skeleton.soles import rest_ankle
from ...skeleton.surface import Surface
from ...skeleton.ties import carrier_of, each_carrier
from .axes import body_axes, limb_axes
from .faces import FacedSkin

#: In leg lengths: one point of the skin is read in each cube of this size.
CELL = 0.025


class Cast:
    """A rig with this product's posing controls is read as the skeleton beneath them."""

    def __init__(self, rig: Object, also: Collection[str] = (), *, with_skin: bool = True) -> None:
        """`also` are bones that are joints in any case."""
        self.rig, self.has_controls = rig, layout.has_controls(rig)
        self.added = set(layout.added_bones(rig).values()) if self.has_controls else set()
        self.skeleton = skeleton = self._skeleton()
        self.surface = Surface(rig, skeleton)
        self.is_plain = self.has_controls or not any(
            x.enabled and not tags.is_ours(x) for bone in pose_bones(rig) for x in bone.constraints
        )
        #: The length of its legs, in the armature.
        self.size = float(np.mean([_length_of(rig, leg) for leg in skeleton.legs]))
        #: Bones that go with a joint whatever their parents are, as a control does with its foot.
        self.riders: dict[str, str] = {}
        self._joint_of: dict[str, int] = {}
        self.build = self._build(also)
        if with_skin:
            self.build = replace(self.build, skin=self._skin())

    def _skeleton(self) -> Skeleton:
        rig, skeleton = self.rig, recognise(self.rig)
        if self.has_controls:
            skeleton = replace(skeleton, hips=layout.read(rig).body)
        lacks = ["legs"] * (not skeleton.legs) + ["hips"] * (not skeleton.hips)
        if lacks:
            raise IKLockError(
                f"No {' or '.join(lacks)} were found on '{rig.name}'. "
                "Mark them in the Skeleton panel"
            )
        # A bone of that name only marks the foot's tail in an FBX file.
        limbs = (replace(x, toe=None) if x.toe == f"{x.end}_end" else x for x in skeleton.limbs)
        return replace(skeleton, limbs=tuple(limbs))

    def _build(self, also: Collection[str]) -> Build:
        rig, skeleton, hips = self.rig, self.skeleton, str(self.skeleton.hips)
        root = find_root(rig, skeleton) or ""
        root = "" if root in self.added else root
        spine = max((levers_of(rig, skeleton, x.upper)[0] for x in skeleton.limbs), key=len)
        spine = spine or [x for x in skeleton.spine if can_be_turned(rig, x)]
        neck, tail = [x for x in neck_of(rig, skeleton) if x not in self.added], _tail_of(rig)
        axes: dict[str, Axes] = {}
        ends = {limb: _end_of(limb) for limb in skeleton.limbs}
        fingers = {limb: _fingers_of(limb) for limb in skeleton.limbs}
        collars = {x: levers_of(rig, skeleton, x.upper)[1] for x in skeleton.limbs}
        own = [root, hips, *spine, *neck, *tail, *collars.values()]
        for limb in skeleton.limbs:
            axes |= limb_axes(self.surface, limb, ends[limb], fingers[limb])
            own += [*_segments_of(skeleton, limb), ends[limb], limb.toe or ""]
            own += chain(*fingers[limb].values())
        own += [x.name for x in rest_bones(rig) if x.name in also or self._is_spare(x.name)]
        parents = self._parents({"", *own})
        bones = tuple(sorted(parents, key=lambda bone: (_depth(parents, bone), bone)))
        number = {bone: at for at, bone in enumerate(bones)}

        def numbers(names: Collection[str]) -> tuple[int, ...]:
            return tuple(number[name] for name in names)

        limbs = tuple(
            Member(
                limb.kind == "LEG",
                title,
                number[collars[limb]] or NONE,
                number[limb.upper],
                number[limb.lower],
                number[ends[limb]] or NONE,
                number[limb.toe or ""] or NONE,
                numbers(_segments_of(skeleton, limb)),
                {name: numbers(finger) for name, finger in fingers[limb].items()},
            )
            for limb, title in zip(skeleton.limbs, _titles(skeleton), strict=True)
        )
        rests = np.array([rest_matrix(rig, bone) if bone else np.eye(4) for bone in bones])
        return Build(
            rig.name,
            bones,
            np.array([NONE, *(number[parents[bone]] for bone in bones[1:])]),
            rests[:, :3, 3] / self.size,
            np.array([axes.get(bone, body_axes(skeleton)) for bone in bones]),
            rests[:, :3, :3],
            number[root],
            number[hips],
            numbers(spine),
            numbers(neck),
            numbers(tail),
            limbs,
            None,
            np.eye(4),
        )

    def _is_spare(self, bone: str) -> bool:
        """Such as a twist bone, an ear or a cape."""
        if self.is_plain:
            return bone not in self.added
        is_shown = rest_bones(self.rig)[bone].use_deform and not hint(bone).is_internal
        return is_shown and can_be_turned(self.rig, bone)

    def _parents(self, joints: set[str]) -> dict[str, str]:
        rig, hips = self.rig, str(self.skeleton.hips)
        found = {
            bone: next((x for x in each_carrier(rig, bone) if x in joints), "") if bone else ""
            for bone in joints
        }
        # Hips that are connected can be moved only by the bones above them.
        mover = hips
        while rest_bones(rig)[mover].use_connect and (above := parent_of(rig, mover)):
            found[hips] = found.get(above, "")
            self.riders[mover := above] = hips
            found |= {above: hips} if above in found else {}
        for limb in self.skeleton.limbs:
            line = [bone for bone in (*limb.chain, limb.toe or "") if bone and bone in joints]
            found |= dict(zip(line[1:], line, strict=False))
            found |= {palm: limb.end for palm in limb.palms if palm in joints}
        # Whatever its parents are, the body hangs from its hips.
        for top in (*(x.upper for x in self.skeleton.limbs), *self.skeleton.spine[:1]):
            while top in found and found[top] not in ("", hips, *with_ancestors(rig, [hips])):
                top = found[top]
            found |= {top: hips} if top in found else {}
        return found

    def joint_of(self, bone: str) -> int:
        """The joint that a bone goes with."""
        if bone not in self._joint_of:
            seen, above, numbers = set(), bone, self.build.numbers
            while (above := self.riders.get(above, above)) not in numbers and above not in seen:
                seen.add(above)
                above = carrier_of(self.rig, above)
            self._joint_of[bone] = numbers.get(above, 0)
        return self._joint_of[bone]

    def ride(self, bone: str, leader: str) -> None:
        self.riders[bone] = leader
        self._joint_of.clear()

    def _skin(self) -> Cloud | None:
        rig, build = self.rig, self.build
        parts: list[set[str]] = [set() for _ in build.bones]
        for bone in rest_bones(rig):
            if build.carried[build.hips, joint := self.joint_of(bone.name)]:
                parts[joint].add(bone.name)
        trunk = set().union(*(parts[joint] for joint in (build.hips, *build.spine)))
        # Unless the body is made of rigid parts, what is parented to a limb is a sword or a shield.
        is_soft = len(Skin(rig, pose_bones(rig).keys()).points_of(trunk)) > 0
        limbs = build.carried[[limb.upper for limb in build.limbs]].any(axis=0)
        bare = set().union(*(parts[joint] for joint in np.flatnonzero(limbs))) if is_soft else ()
        points, weights = FacedSkin(rig, bare).covered(parts, CELL * self.size)
        if len(points) < 4:
            return None
        return Cloud(points / self.size, weights / weights.sum(axis=1, keepdims=True))


def _length_of(rig: Object, leg: Limb) -> float:
    hip, knee = rest_head(rig, leg.upper), rest_head(rig, leg.lower)
    return float(length(knee - hip) + length(rest_ankle(rig, leg) - knee))


def _depth(parents: dict[str, str], bone: str) -> int:
    depth = 0
    while bone and depth <= len(parents):
        bone, depth = parents[bone], depth + 1
    return depth


def _end_of(limb: Limb) -> str:
    """Of a wrist and a hand, the wrist. Empty for a limb that ends without a bone."""
    if limb.tip:
        return ""
    below = limb.chain[limb.chain.index(limb.lower) + 1 :] if limb.kind == "ARM" else ()
    wrists = (x for x in below if hint(x).role is Role.END and not hint(x).is_mechanism)
    return next(wrists, limb.end)


def _segments_of(skeleton: Skeleton, limb: Limb) -> list[str]:
    if len(skeleton.legs) <= 2:
        return [limb.upper, limb.lower]
    own = limb.chain if limb.tip else limb.chain[:-1]
    return [x for x in own if x in (limb.upper, limb.lower) or hint(x).role is not Role.TWIST]


def _fingers_of(limb: Limb) -> dict[str, tuple[str, ...]]:
    """A finger of one bone shows no direction."""
    jointed = [finger for finger in limb.fingers if len(finger) > 1]
    names = [finger_name(finger[0]) for finger in jointed]
    if None in names and len(jointed) == len(FINGERS):
        names = list(FINGERS)
    return {name: finger for name, finger in zip(names, jointed, strict=True) if name}


def _tail_of(rig: Object) -> list[str]:
    own = [x.name for x in rest_bones(rig) if "tail" in hint(x.name).words]
    own = [x for x in own if can_be_turned(rig, x) and not hint(x).is_tip]
    lines = ([x for x in with_ancestors(rig, [bone]) if x in own] for bone in own)
    return max(lines, key=len, default=[])


def _titles(skeleton: Skeleton) -> Iterator[str]:
    for limb in skeleton.limbs:
        alike = [x for x in skeleton.limbs if (x.kind, x.side) == (limb.kind, limb.side)]
        place = alike.index(limb)
        which = "front " if place == 1 and len(alike) == 2 and limb.kind == "LEG" else ""
        count = f" {place + 1}" if place and not which else ""
        yield f"{limb.side.lower()} {which}{limb.kind.lower()}{count}".strip()
