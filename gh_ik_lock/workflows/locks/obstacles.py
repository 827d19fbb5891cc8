"""What stands in the way of a bake, found before anything changes."""

from ...blender import layers, nla, scenes
from ...blender.curves import Clip
from ...blender.paths import split_constraint
from ...errors import IKLockError
from ...locks.live import base_track
from ...locks.model import Lock
from ...locks.store import Store


def _holds_on(placed: nla.Placed) -> bool:
    """A strip that is set to hold keeps the influence at its ends, which a blend makes 0."""
    strip, outer = placed.strip, (*placed.metas, placed.strip)[0]
    after = outer.extrapolation != "NOTHING" and strip.frame_end >= outer.frame_end
    before = outer.extrapolation == "HOLD" and strip.frame_start <= outer.frame_start
    return (after and not strip.blend_out) or (before and not strip.blend_in)


def require_bakeable(store: Store, locks: list[Lock]) -> None:
    """Refuse where the locks act outside their strips, or the rig would change without them."""
    rig = store.rig
    (scenes.require_changeable if all(x.is_carry for x in locks) else scenes.require_posable)(rig)
    nla.require_playing(rig)
    data = rig.animation_data
    if any(lock.spans for lock in locks) and not base_track.is_sound(store):
        raise IKLockError(
            f"The NLA track under the locks of '{rig.name}' was muted, moved or deleted, so they "
            "do not keep to their strips. Press Repair in the lock list"
        )
    active = Clip.played_by(data)
    keyed = (
        {split_constraint(c.data_path) for c in active.curves if not c.mute} if active else set()
    )
    for lock in locks:
        if lock.spans and lock.has_lost_its_limb:
            raise IKLockError(
                f"A constraint of '{lock.name}' was deleted. Repair it in the lock list"
            )
        if keyed.intersection(lock.constraints):
            raise IKLockError(
                f"The influence of '{lock.name}' is keyed in the rig's action, which overrides its "
                "strip on every frame. Delete those keys"
            )
        is_meant_to = lock.AFTER != "NOTHING" or lock.record.echo_of
        if not is_meant_to and any(_holds_on(x) for x in lock.strips if not x.muted):
            raise IKLockError(
                f"The strip of '{lock.name}' holds beyond its ends. Set its Extrapolation to "
                "Nothing, and make it as long as the lock should last"
            )
    layered = active and any(getattr(data, s) != value for s, value in layers.NEUTRAL.items())
    strips = (placed for placed in nla.placed_strips(rig) if not placed.track.mute)
    if layered and all(placed.serves_locks for placed in strips):
        raise IKLockError(
            f"The action of '{rig.name}' is blended in the NLA, which stops once no strip is left. "
            "Set it to Replace, Hold and influence 1, or push it down to a strip"
        )
