"""Aim the knee or elbow of a limb that the rig's own IK solves.

The pole target, or where there is none the chain's first bone, turns about the line from hip to
goal. A lock on an FK limb needs none of this: its solver reads the aim itself.
"""

from collections.abc import Sequence

import numpy as np
from bpy.types import Object
from mathutils import Vector

from ... import names
from ...blender.bones import pose_bones, rest_bones
from ...blender.curves import Clip, evaluate
from ...blender.drivers import Distance, Sheet, Value, cross, dot, each_axis
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.typed import as_copy, assign, present
from ...motion.arrays import ChannelValues, Frames
from ...skeleton import recognise
from ...skeleton.controls import IKChain, ik_chains
from .. import edit
from ..model import Lock
from ..saving import save
from ..store import Store
from . import base_track
from .helpers import delete_unused_helpers, digest, follow, new_helper
from .limbs import add_constraint
from .naming import Names
from .solver import aim_reader, is_aimed, swivel_formula, turn
from .unlocked import blueprint, unlocked_chain

MOST_LOCKS_ABOVE = 8
#: Where the aim property has its angle, after the offset that only an anchor sets.
ANGLE = 3
AIM_PATH = f'["{names.AIM_PROPERTY}"]'


def chains_of(lock: Lock) -> list[IKChain]:
    return [chain for chain in ik_chains(lock.rig) if chain.control == lock.bone and chain.target]


def update(store: Store, journal: Journal) -> Store:
    """For locks whose elbow or knee was turned by hand. Returns the store as it is afterwards."""
    own = (x for x in store.locks if not (x.record.limb or x.origin) and is_aimed(x))
    rig, has_changed = store.rig, False
    for lock in (each for each in own if each.empty and each.strips and not each.is_leaving):
        later = store.locks[store.locks.index(lock) + 1 :]
        above = [x for x in later if x.bone == lock.bone and x.weighted and _overlap(x, lock)]
        read = [bone for x in chains_of(lock) for bone in (x.bones[0], x.pole) if bone]
        facts = blueprint(rig, read), [x.weighted[0] for x in above], lock.weight
        wanted = digest(rig.name, lock.name, *facts)
        aims = (x for x in lock.record.extras if x[0] != lock.bone and x in lock.constraints)
        pivots = [as_copy(store.constraints[each]).target for each in aims]
        if read and not (
            pivots and all(x and x.get(names.BLUEPRINT_TAG) == wanted for x in pivots)
        ):
            present(connect(lock, above, journal))[names.BLUEPRINT_TAG] = wanted
            journal.on_success(delete_unused_helpers)
            has_changed = True
    return Store(rig) if has_changed else store


def _overlap(one: Lock, other: Lock) -> bool:
    return one.start < other.end and other.start < one.end


def by_hand(lock: Lock, frames: Frames) -> ChannelValues | None:
    """The aim property on these frames, if it was turned by hand."""
    if lock.origin or not (lock.empty and is_aimed(lock)):
        return None
    rows = np.tile(lock.empty[names.AIM_PROPERTY][:], (len(frames), 1))
    clip = Clip.played_by(lock.empty.animation_data)
    if clip and (curve := clip.find(AIM_PATH, ANGLE)):
        rows[:, ANGLE] = evaluate(curve, frames)
    return rows


def connect(lock: Lock, above: Sequence[Lock], journal: Journal) -> Object | None:
    """Follow the aim on the lock's empty, except as far as the locks `above` take over.

    Returns the helper that turns the pole.
    """
    rig, store = lock.rig, Store(lock.rig)
    if not (chains := chains_of(lock)):
        return None
    active = next((chain for chain in chains if chain.is_active), chains[0])
    pivot = _pivot(store, lock, active, above[:MOST_LOCKS_ABOVE], journal)
    made = {
        bone: name
        for bone, name in lock.record.extras
        if bone != lock.bone and (bone, name) in lock.constraints
    }
    name = Names(rig).for_constraint(names.AIM_CONSTRAINT)
    for bone in {chain.pole or chain.bones[0] for chain in chains}:
        if bone in made:
            journal.set(pose_bones(rig)[bone].constraints[made[bone]], "target", pivot)
            continue
        constraint = add_constraint(rig, bone, "COPY_TRANSFORMS", name, journal)
        assign(constraint, target=pivot, mix_mode="BEFORE_FULL")
        edit.set_keyed(lock, {constraint_path(bone, name): 1.0}, journal)
        lock = save(lock, journal, extras=(*lock.record.extras, (bone, name)))
    base_track.update(rig, journal)
    return pivot


def _pivot(
    store: Store, lock: Lock, chain: IKChain, above: Sequence[Lock], journal: Journal
) -> Object:
    rig, root = store.rig, chain.bones[0]
    assert lock.empty is not None
    # Its own constraints may follow the pole, which is about to follow this.
    hip = unlocked_chain(store, [root], journal, in_world=True, bare=True)[root]
    goal = new_helper(f"{root} goal", journal)
    follow(goal, "COPY_LOCATION", rig, subtarget=chain.target)
    sheet = Sheet(new_helper(f"{root} aim", journal))
    points = {"H": hip, "T": goal, "P": _knee_side(store, lock, chain, hip, journal)}
    points |= {"C": lock.empty, "A": aim_reader(lock, (0, 1, 2), journal)}
    for name, block in points.items():
        sheet.point(name, block)
    sheet.sources["HT"] = Distance(hip, goal)
    sheet.sources["extra"] = Value(lock.empty, f"{AIM_PATH}[{ANGLE}]")
    # An anchor's weight is in its aim already.
    share = "1" if lock.origin else f"{min(lock.weight, 1.0):.6f}"
    for number, other in enumerate(above):
        path = other.weighted[0]
        sheet.sources[f"w{number}"] = Value(rig, path)
        share += f"*(1-w{number})"

    sheet.vector("o", "A@-C@")
    sheet.vector("u", "(T@-H@)/max(HT,1e-20)")
    sheet.vector("p", "P@-H@")
    sheet.vector("n", cross("p", "u"))
    sheet.vector("j", f"n@/max(sqrt({dot('n', 'n')}),1e-20)")
    sheet.vector("k", cross("u", "j"))
    sheet.number("swivel", f"({swivel_formula('extra', 'HT')})*{share}")
    at_hip = new_helper(f"{root} pivot", journal)
    follow(at_hip, "COPY_LOCATION", hip)
    pivot = new_helper(f"{root} pivot", journal, turn(sheet, "swivel", "u", at_hip, journal))
    sheet.output(pivot, "location", each_axis("-H@"))
    return pivot


def _knee_side(store: Store, lock: Lock, chain: IKChain, hip: Object, journal: Journal) -> Object:
    """A point on the side that the limb bends to."""
    rig = store.rig
    if chain.pole:
        return unlocked_chain(store, [chain.pole], journal, in_world=True)[chain.pole]
    bends = (limb.bend for limb in recognise(rig).limbs if limb.control == lock.bone)
    root = rest_bones(rig)[chain.bones[0]]
    side = new_helper(f"{root.name} side", journal, hip)
    side.location = Vector(next(bends, (0, -1, 0))) @ root.matrix_local.to_3x3() * root.length
    return side
