"""Find the kind of lock that each request needs, before anything is changed."""

from dataclasses import replace

from bpy.types import Object

from ..errors import IKLockError
from .arguments import check_request, require_pullable, require_recordable
from .attaching import attach_node, takes_turns
from .kinds import IN_ORDER
from .kinds.base import Plan
from .request import LockRequest
from .store import Store


def make_plans(store: Store, requests: list[LockRequest]) -> list[Plan]:
    rig, plans = store.rig, []
    known: dict[object, Plan] = {}
    solved = {bone: x.limb.end for x in store.locks if x.limb for bone in x.limb.bones}
    for request in requests:
        check_request(rig, request)
        asked = request.bone, request.mode, request.position, request.rotation, request.target
        if (key := (*asked, request.is_eased, request.pull > 0, request.grips)) not in known:
            known[key] = next(filter(None, (kind.plan(store, request) for kind in IN_ORDER)))
        plan, limb, held = known[key], known[key].limb, known[key].request
        for bone in limb.joints if limb else ():
            if limb and solved.setdefault(bone, limb.end) != limb.end:
                raise IKLockError(
                    f"Holding '{request.bone}' of '{rig.name}' would turn '{bone}', which the "
                    f"locks on '{solved[bone]}' turn too. Bake those first"
                )
        if parent := attach_node(request.attach_to):
            moved = [request.bone, *((limb.upper, limb.end) if limb else ())]
            moved += [bone for bone, _ in plan.followers]
            plan = replace(plan, is_tracked=takes_turns(rig, moved, parent, request))
        length = request.end - request.start
        require_recordable(request.bone, length * plan.is_tracked)
        require_pullable(request.bone, length, request.pull or plan.kind.LEAST_PULL)
        held = replace(request, position=held.position, rotation=held.rotation, target=held.target)
        plan = replace(plan, request=held, attached_to=parent)
        plans.append(plan if request.pivot is None else _about_a_pivot(rig, plan))
    return plans


def _about_a_pivot(rig: Object, plan: Plan) -> Plan:
    request = plan.request
    if not (request.position and (pivot := plan.kind.pivot_for(rig, plan))):
        raise IKLockError(
            f"'{request.bone}' of '{rig.name}' cannot turn about a pivot. Hold the position of a "
            "hand, a foot or a control bone, or leave the pivot out"
        )
    return replace(plan, request=replace(request, rotation=False), pivot=pivot)
