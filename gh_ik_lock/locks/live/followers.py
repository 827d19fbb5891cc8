"""A bone that follows a hand or a foot by its keys goes along when locks move that hand or foot."""

from collections import defaultdict

from bpy.types import CopyRotationConstraint, Object

from ... import names
from ...blender.bones import pose_bones, with_ancestors
from ...blender.journal import Journal
from ...skeleton import Skeleton
from ...skeleton.following import followers_by_bone
from ..store import Store
from .helpers import delete_unused_helpers, digest, follow, new_helper
from .limbs import add_constraint
from .unlocked import blueprint, unlocked_pair


def followers_of(rig: Object, skeleton: Skeleton, *tops: str) -> tuple[tuple[str, str], ...]:
    """`tops` are the highest bones that locks move. What hangs from one goes along already."""
    moved_by = [
        (limb, {limb.control, *with_ancestors(rig, [limb.end, *limb.chain])}.intersection(tops))
        for limb in skeleton.limbs
    ]
    following = followers_by_bone(rig, [limb.end for limb, above in moved_by if above])
    found = {}
    for limb, above in moved_by:
        for bone in following.get(limb.end, ()) if above else ():
            if not above.issubset(with_ancestors(rig, [bone])):
                found[bone] = limb.end
        # They hang from the forearm, and so lack the turn of the one that stands for the hand.
        if not {limb.upper, limb.end}.isdisjoint(tops):
            found |= dict.fromkeys(limb.palms, limb.end)
    # One limb's follower may carry another's, which has to stay with its own hand.
    others = [limb.end for limb, above in moved_by if not above]
    if any(pose_bones(rig)[bone].children for bone in found):
        for end, own in followers_by_bone(rig, others).items():
            carried = (x for x in own if not found.keys().isdisjoint(with_ancestors(rig, [x])))
            found = found | dict.fromkeys((x for x in carried if x not in found), end)
    return tuple(found.items())


def add(rig: Object, bone: str, name: str, leader: str, journal: Journal) -> None:
    """It sets the bone's place on its leader, so those of overlapping locks do not add up."""
    constraint = add_constraint(rig, bone, "COPY_TRANSFORMS", name, journal)
    constraint.owner_space = "CUSTOM"
    constraint.space_object, constraint.space_subtarget = rig, leader


def update(store: Store, journal: Journal) -> None:
    """Point the constraints at a helper that has the follower's keyed place on its leader."""
    rig, bones = store.rig, pose_bones(store.rig)
    pairs: dict[tuple[str, str], list[CopyRotationConstraint]] = defaultdict(list)
    for bone, name, _ in (each for lock in store.locks for each in lock.record.followers):
        if bone in bones and (constraint := bones[bone].constraints.get(name)):
            pairs[bone, constraint.space_subtarget].append(constraint)
    for (bone, leader), constraints in pairs.items():
        if leader not in bones:
            continue
        wanted = digest(rig.name, blueprint(rig, with_ancestors(rig, [bone, leader])))
        targets = (each.target for each in constraints if each.target)
        helper = next((x for x in targets if x.get(names.BLUEPRINT_TAG) == wanted), None)
        if helper is None:
            helper = new_helper(f"{bone} on {leader}", journal)
            follow(helper, "COPY_TRANSFORMS", *unlocked_pair(store, bone, leader, journal))
            helper[names.BLUEPRINT_TAG] = wanted
            journal.on_success(delete_unused_helpers)
        for constraint in (each for each in constraints if each.target != helper):
            journal.set(constraint, "target", helper)
