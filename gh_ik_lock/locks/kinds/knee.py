"""A knee or an elbow, which only the body and the limb can bring to the empty."""

from dataclasses import replace

from ...skeleton import driving_control, recognise
from ...skeleton.knees import limb_bending_at
from ..request import LockRequest
from ..store import Store
from .base import Kind, Plan


class KneeLock(Kind):
    NAME, LEAST_PULL = "knee", 1.0
    PLACES = TURNS = CAN_PULL = False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        if request.mode != "AUTO" or not request.position or request.turns or request.target:
            return None
        bent = limb_bending_at(store.rig, recognise(store.rig), request.bone)
        control = bent and driving_control(store.rig, request.bone)
        # A plain lock on a bone that IK moves is mostly meant for the control, so that is offered.
        is_meant = request.is_eased or request.pull > 0 or not request.rotation
        if bent is None or (control and not (is_meant and bent.control in (None, control))):
            return None
        return Plan(cls, replace(request, rotation=False))
