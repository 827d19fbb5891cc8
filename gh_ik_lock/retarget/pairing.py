"""Which of the source's joints each of the target's takes its turn from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import IKLockError
from .build import NONE, Build, Member


class Link(NamedTuple):
    """A turn between those of two joints, for lines of bones that differ in number."""

    first: int
    second: int
    share: float = 0.0

    @property
    def nearest(self) -> int:
        return self.second if self.share >= 0.5 else self.first


def paired_limbs(source: Build, target: Build) -> list[tuple[Member, Member]]:
    """The source's and the target's. Arms may be left over, as wings are."""
    own, its = ({limb.title: limb for limb in x.limbs} for x in (source, target))
    lacks = []
    for build, has, other in ((source, own, its), (target, its, own)):
        missing = [title for title in other if title not in has]
        if missing:
            lacks.append(f"'{build.name}' has no {', '.join(missing)}")
    if {x.title for x in source.legs} != {x.title for x in target.legs}:
        raise IKLockError(
            f"The skeletons do not fit each other: {'; '.join(lacks)}. "
            "Choose another source, or mark the missing limbs in the Skeleton panel"
        )
    return [(own[title], limb) for title, limb in its.items() if title in own]


def links(source: Build, target: Build, bones: Mapping[str, str | None]) -> dict[int, Link]:
    """By the target's joint. `bones` overrule what was found; an empty source unlinks a bone."""
    is_twin = target.has_bones_of(source)
    found = {
        number: Link(twin, twin)
        for number, bone in enumerate(target.bones)
        if (twin := source.numbers.get(bone, NONE)) != NONE
        and number not in target.named
        and twin not in source.named
        and (is_twin or target.carried[target.hips, number])
    }
    found |= _along([source.root], [target.root])
    found |= _along([source.hips], [target.hips])
    found |= _along(source.spine, target.spine, source.hips)
    found |= _along(source.neck, target.neck, source.chest)
    found |= _along(source.tail, target.tail, source.hips) if source.tail else {}
    for own, its in paired_limbs(source, target):
        found |= dict(_limb_links(own, its))
    for bone, other in bones.items():
        if bone not in target.numbers or (other and other not in source.numbers):
            build, name = (source, other) if bone in target.numbers else (target, bone)
            raise IKLockError(f"'{build.name}' has no bone {name!r}. Correct the map of the bones")
        found.pop(target.numbers[bone], None)
        if other:
            found[target.numbers[bone]] = Link(source.numbers[other], source.numbers[other])
    found.pop(0, None)
    return found


def _limb_links(own: Member, its: Member) -> Iterator[tuple[int, Link]]:
    for role in ("clavicle", "upper", "end", "toe"):
        yield from _along([getattr(own, role)], [getattr(its, role)]).items()
    yield from _along(own.segments[1:], its.segments[1:], own.upper).items()
    for name, finger in its.fingers.items():
        yield from _along(own.fingers.get(name, ())[: len(finger)], finger).items()


def _along(source: Sequence[int], target: Sequence[int], base: int = NONE) -> dict[int, Link]:
    """The last goes with the last. The others are spread evenly, from the `base` on if any."""
    if NONE in (*source, *target) or not source:
        return {}
    if base == NONE:
        return {its: Link(own, own) for own, its in zip(source, target, strict=False)}
    line, found = [base, *source, source[-1]], {}
    for number, joint in enumerate(target, 1):
        whole, part = divmod(number * len(source), len(target))
        found[joint] = Link(line[whole], line[whole + 1], part / len(target))
    return found
