"""Which bones form which limb, and which controls move them."""

from .controls import driving_control, driving_object
from .following import followers, usual_followers
from .handles import limb_handles, setting_for
from .model import IKSwitch, Kind, Limb, Side, Skeleton
from .recognition import limb_ending_at, recognise

__all__ = [
    "IKSwitch",
    "Kind",
    "Limb",
    "Side",
    "Skeleton",
    "driving_control",
    "driving_object",
    "followers",
    "limb_ending_at",
    "limb_handles",
    "recognise",
    "setting_for",
    "usual_followers",
]
