"""Play a bone's contacts through the constraints that they share, at the cost of one lock.

Their strips key those constraints' influence. The constraints aim at one helper, the guide, on
which the contacts' goals are recorded, mixed as the strips mix.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from bpy.types import ChildOfConstraint, Object
from mathutils import Matrix

from ...blender import freshness, keyed, nla, recordings
from ...blender.bones import rest_matrix
from ...blender.curves import evaluate
from ...blender.dependencies import drivers_of
from ...blender.edits import name_of
from ...blender.journal import Journal
from ...blender.sampling import sample_object
from ...blender.typed import present
from ...motion import fk, ranges, rotations
from ...motion import keys as key_tables
from ...motion.arrays import Frames, Matrices, PerFrame, WorldMatrices
from ...motion.channels import DEFAULTS
from ..model import Lock
from ..saving import save
from ..store import PINNING_TYPES, Store, titles_of
from . import paths, stage
from .helpers import follow, is_helper, own_target

#: A strip counts this much at least, so that there is a goal where its blend starts.
FAINT = 1e-6


def grouped(locks: Iterable[Lock]) -> list[list[Lock]]:
    """The locks that play through the same constraints. Any but a contact is alone."""
    groups: dict[object, list[Lock]] = defaultdict(list)
    for lock in locks:
        pin = lock.record.location or lock.record.rotation
        groups[(lock.bone, pin) if lock.is_contact else lock].append(lock)
    return list(groups.values())


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    rig, own = store.rig, [lock for lock in store.locks if lock.is_contact]
    # Its strip would go on pulling the bone toward the goals of the others.
    for placed in (x for lock in own if not lock.empty for x in lock.strips if not x.muted):
        journal.set(placed.strip, "mute", True)
    _follow_renames(own, journal)
    stage.follow(own, journal)
    groups = grouped(own)
    guides = [_guide(group[0], journal) for group in groups]
    settings = [(x.key, x.spans, x.held) for x in own], [x.session_uid for x in guides]
    if own and freshness.edits_since(key := (rig.session_uid, "contacts"), settings):
        with freshness.working_out(key, rig, [lock.empty for lock in own], settings, journal):
            for guide, group in zip(guides, groups, strict=True):
                _record(guide, group, journal)
    is_same = all(guide == group[0].guide for guide, group in zip(guides, groups, strict=True))
    return store if is_same else Store(rig)


def _follow_renames(contacts: list[Lock], journal: Journal) -> None:
    """A strip that was known only by its frames may be dragged off them next."""
    for lock in (x for x in contacts if x.empty and x.strips and x.shares_its_action):
        if not (
            lock.is_from_library or any(lock.record.title in titles_of(x) for x in lock.strips)
        ):
            save(lock, journal, title=lock.strips[0].strip.name)


def record_again(locks: Iterable[Lock], journal: Journal) -> None:
    """Just what these contacts play through, after they were muted or moved."""
    guides = {lock.guide: lock.rig for lock in locks if lock.is_contact and is_helper(lock.guide)}
    for rig in set(guides.values()):
        for group in grouped(x for x in Store(rig).locks if x.guide in guides):
            _record(present(group[0].guide), group, journal)


def follow_drag(rig: Object) -> None:
    """The foot keeps up with its empty, while all else waits for a pause."""
    edited = freshness.edits_since((rig.session_uid, "contacts"), None)
    if edited - {freshness.UNKNOWN, name_of(rig)}:
        record_again(
            (x for x in Store(rig).locks if x.empty and name_of(x.empty) in edited), Journal()
        )


def _guide(lock: Lock, journal: Journal) -> Object:
    first, *others = filter(None, map(lock.constraint, PINNING_TYPES))
    guide = own_target(first, f"{lock.bone} contacts", journal, lock.rig.name)
    for constraint in (each for each in others if each.target != guide):
        journal.set(constraint, "target", guide)
    if not (lock.is_offset or guide.constraints):
        # It goes along with the rig at once, and also without the extension.
        follow(guide, "CHILD_OF", lock.rig, set_inverse_pending=False)
    return guide


def blends(group: list[Lock], frames: Frames) -> Iterator[tuple[Lock, slice, PerFrame]]:
    """Each strip that plays on these frames, lowest first: its rows, and how far it is on."""
    for lock in group:
        for strip in (placed.strip for placed in lock.strips if not placed.muted):
            first, stop = np.searchsorted(frames, (strip.frame_start, strip.frame_end + 1e-9))
            if first < stop:
                yield lock, slice(first, stop), nla.influence(strip, frames[first:stop])


def _record(guide: Object, group: list[Lock], journal: Journal) -> None:
    group = [lock for lock in group if lock.empty and lock.spans]
    if not group:
        return
    rig, spans = group[0].rig, [span for lock in group for span in lock.spans]
    keyed_on = np.concatenate([paths.read(present(lock.empty))[0] for lock in group])
    frames = np.unique(np.r_[ranges.whole_frames(spans), np.ravel(spans), keyed_on])
    spaces, moves = {rig: sample_object(rig, frames)}, stage.moves_left(group)
    goals, total = np.zeros((len(frames), 4, 4)), np.zeros((len(frames), 1, 1))
    for lock, rows, ramp in blends(group, frames):
        weight, share = max(lock.weight, FAINT), ramp.clip(FAINT)[:, None, None]
        goal = moves.get(lock, np.eye(4)) @ _goal(lock, frames, rows, spaces)
        goals[rows] += (weight * goal - goals[rows]) * share
        total[rows] += (weight - total[rows]) * share
    if not (is_on := total.ravel() > 0).any():
        return
    goals = fk.inverted(spaces[rig][is_on]) @ goals[is_on] / total[is_on]
    if group[0].is_offset:
        rest = rest_matrix(rig, group[0].bone)
        goals[:, :3, :3] = rest[:3, :3].T @ goals[:, :3, :3]
        goals[:, :3, 3] -= rest[:3, 3]
    else:
        goals = spaces[rig][0] @ goals
        _stand_at(guide, spaces[rig][0], journal)
    location, turn, scale = rotations.decompose(goals)
    values = {"location": location, "rotation_quaternion": rotations.same_sign(turn)}
    if (scale < 0).any() or guide.scale.x < 0:
        values["scale"] = np.sign(scale)
    is_stepped = any(lock.record.is_stepped for lock in group)
    between = key_tables.CONSTANT if is_stepped else key_tables.LINEAR
    recordings.record(guide, frames[is_on], values, journal, between)


def _goal(
    lock: Lock, frames: Frames, rows: slice, spaces: dict[Object, WorldMatrices]
) -> WorldMatrices:
    """`spaces` has the parents that were sampled so far. That is too slow to do for each empty."""
    empty, override = present(lock.empty), lock.rig.override_library
    path = paths.at(empty, frames[rows], is_stepped=lock.record.is_stepped)
    own = keyed.own_matrices(empty, frames[rows])
    if own is None or (empty.parent and not keyed.has_plain_parent(empty)):
        return np.asarray(sample_object(empty, frames[rows]) @ path)
    if (parent := empty.parent) is None:
        return np.asarray(own @ path)
    parent = lock.rig if override and override.reference == parent else parent
    if parent not in spaces:
        spaces[parent] = sample_object(parent, frames)
    return np.asarray(spaces[parent][rows] @ np.array(empty.matrix_parent_inverse) @ own @ path)


def _stand_at(guide: Object, rig_world: WorldMatrices, journal: Journal) -> None:
    """The recording is in the world for a rig that stands here."""
    child_of, inverse = guide.constraints[0], Matrix(fk.inverted(rig_world).tolist())
    if isinstance(child_of, ChildOfConstraint) and child_of.inverse_matrix != inverse:
        before = child_of.inverse_matrix.copy()
        journal.on_failure(partial(setattr, child_of, "inverse_matrix", before))
        child_of.inverse_matrix = inverse


def recorded(guide: Object, frames: Frames) -> Matrices:
    """As Blender plays it: an offset, or a goal in armature space."""
    played = {(x.data_path, x.array_index): evaluate(x, frames) for x in drivers_of(guide)}
    parts = (
        np.column_stack(
            [played.get((path, at), 0 * frames + x) for at, x in enumerate(DEFAULTS[path])]
        )
        for path in ("location", "rotation_quaternion", "scale")
    )
    matrices = rotations.compose(*parts)
    spaces = (x.inverse_matrix for x in guide.constraints if isinstance(x, ChildOfConstraint))
    return np.asarray(np.array(next(spaces, Matrix())) @ matrices)
