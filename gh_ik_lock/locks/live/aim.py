"""Aim the knee or elbow of a limb that the rig's own IK solves.

The pole target, or where there is none the chain's first bone, turns about the line from hip to
goal. A lock on an FK limb needs none of this: its solver reads the aim itself.
"""

from collections.abc import Sequence

from bpy.types import Object
from mathutils import Vector

from ... import names
from ...blender.bones import pose_bones, rest_bones
from ...blender.drivers import Distance, Sheet, Value, cross, dot, each_axis
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.typed import assign
from ...skeleton import recognise
from ...skeleton.controls import IKChain, ik_chains
from .. import edit
from ..model import Lock
from ..saving import save
from ..store import Store
from . import base_track
from .helpers import follow, new_helper
from .limbs import add_constraint
from .naming import Names
from .solver import aim_reader, swivel_formula, turn
from .unlocked import unlocked_chain

MOST_LOCKS_ABOVE = 8


def connect(lock: Lock, above: Sequence[Lock], journal: Journal) -> None:
    """Follow the aim on the lock's empty, except as far as the locks `above` take over."""
    rig, store = lock.rig, Store(lock.rig)
    chains = [chain for chain in ik_chains(rig) if chain.control == lock.bone and chain.target]
    if not chains:
        return
    active = next((chain for chain in chains if chain.is_active), chains[0])
    pivot = _pivot(store, lock, active, above[:MOST_LOCKS_ABOVE], journal)
    present = {
        bone: name
        for bone, name in lock.record.extras
        if bone != lock.bone and (bone, name) in lock.constraints
    }
    name = Names(rig).for_constraint(names.AIM_CONSTRAINT)
    for bone in {chain.pole or chain.bones[0] for chain in chains}:
        if bone in present:
            journal.set(pose_bones(rig)[bone].constraints[present[bone]], "target", pivot)
            continue
        constraint = add_constraint(rig, bone, "COPY_TRANSFORMS", name, journal)
        assign(constraint, target=pivot, mix_mode="BEFORE_FULL")
        edit.set_keyed(lock, {constraint_path(bone, name): 1.0}, journal)
        lock = save(lock, journal, extras=(*lock.record.extras, (bone, name)))
    base_track.update(rig, journal)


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
    sheet.sources["extra"] = Value(lock.empty, f'["{names.AIM_PROPERTY}"][3]')
    share = "1"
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
