"""A grip keeps to the frames of the lock that carries its prop, and goes with that."""

from ...blender.journal import Journal
from .. import edit
from ..remove import remove_locks
from ..store import Store
from .touched import carries_by

SAME_FRAME = 0.01


def follow(store: Store, journal: Journal) -> bool:
    """True if any changed."""
    own = [x for x in store.locks if x.record.grips and not (x.is_from_library or x.is_leaving)]
    carries, changed = carries_by(store.rig) if own else {}, False
    for grip in own:
        carry = carries.get(grip.record.grips)
        if not (carry and carry.strips and grip.strips):
            remove_locks(store.rig, [grip], journal)
            changed = True
            continue
        early, late = (a - b for a, b in zip(carry.held, grip.held, strict=True))
        if max(abs(early), abs(late)) > SAME_FRAME:
            edit.set_timing(grip, journal, start=grip.start + early, end=grip.end + late)
            changed = True
        if edit.is_muted(grip) != edit.is_muted(carry):
            edit.set_muted(grip, edit.is_muted(carry))
            changed = True
    return changed
