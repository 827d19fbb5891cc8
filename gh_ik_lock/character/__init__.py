"""A body, its motion and what it touches, as the solver knows them. None of it needs a rig.

Lengths are in leg lengths. At rest, X is the body's left, Y its back and Z its top. In motion, Z
is up in the world.
"""

from . import anatomy
from .contact import Contact
from .model import Ball, Character, Joint, Limb, Range, Role
from .motion import Motion

__all__ = ["Ball", "Character", "Contact", "Joint", "Limb", "Motion", "Range", "Role", "anatomy"]
