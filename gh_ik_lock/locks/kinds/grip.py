"""The fingers of a hand that carries a prop. It is on one of them, and goes by the prop's lock."""

from ..request import LockRequest
from ..store import Store
from .base import Kind, Plan


class GripLock(Kind):
    NAME = "grip"
    PLACES = TURNS = CAN_PULL = IS_IN_CLIP = False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        return Plan(cls, request) if request.grips else None
