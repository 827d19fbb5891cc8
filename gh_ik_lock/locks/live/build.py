"""Bring everything that plays a rig's locks into line with their records."""

from ...blender.journal import Journal
from ..pull import live as pull
from ..store import Store
from ..touch import live as touch
from . import aim, blends, contacts, followers, limbs, limits, pivots, props, targets, tracking


def update(store: Store, journal: Journal) -> Store:
    """What is up to date is left as it is. Returns the store as it is afterwards."""
    for part in (blends, pivots, tracking):
        part.update(store, journal)
    store = contacts.update(aim.update(store, journal), journal)
    targets.update(store, journal)
    # A pull goes by the blends, and a limb's solver copies the pull.
    store = pull.update(props.update(store, journal), journal)
    store = touch.update(store, journal)
    for part in (limits, limbs, followers) if store.rig.pose else ():
        part.update(store, journal)
    return store
