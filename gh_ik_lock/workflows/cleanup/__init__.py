"""Auto Lock Contacts: find when each foot is planted, and hold it there."""

from .choice import limb_ends_among
from .overruling import set_ground
from .report import AutoLockReport, Contact, LimbReport
from .run import auto_lock

__all__ = ["AutoLockReport", "Contact", "LimbReport", "auto_lock", "limb_ends_among", "set_ground"]
