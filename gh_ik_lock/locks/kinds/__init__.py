"""Each kind of lock plans, builds and checks itself. A new one is a file, and an entry here."""

from ..model import KINDS
from . import bone, grip, knee, limb, offset, prop, target

#: A request goes to the first that takes it.
IN_ORDER = (
    *(prop.PropLock, grip.GripLock, offset.OffsetLock, knee.KneeLock),
    *(target.TargetLock, limb.LimbLock, bone.BoneLock),
)
KINDS.update({kind.NAME: kind for kind in IN_ORDER})
