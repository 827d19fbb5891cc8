"""Bring everything that plays a rig's locks into line with their records."""

from ...blender.journal import Journal
from ..store import Store
from . import blends, followers, limbs, targets


def update(store: Store, journal: Journal) -> None:
    """What is up to date is left as it is."""
    for part in (limbs, followers, targets, blends):
        part.update(store, journal)
