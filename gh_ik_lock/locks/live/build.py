"""Bring everything that plays a rig's locks into line with their records."""

from ...blender.journal import Journal
from ..pull import live as pull
from ..store import Store
from . import blends, followers, limbs, pivots, targets


def update(store: Store, journal: Journal) -> Store:
    """What is up to date is left as it is. Returns the store as it is afterwards."""
    for part in (targets, blends, pivots):
        part.update(store, journal)
    # A pull goes by the blends, and a limb's solver copies the pull.
    store = pull.update(store, journal)
    for part in (limbs, followers):
        part.update(store, journal)
    return store
