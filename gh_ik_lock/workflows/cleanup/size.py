"""What is too much for one clean-up."""

from bpy.types import Object

from ...bake.core import bones_to_watch
from ...cleanup.planting import plant
from ...cleanup.settings import PlantSettings
from ...errors import IKLockError
from ...locks.request import LockRequest
from ...size import Load
from ...skeleton import Skeleton
from .. import room
from .choice import HeldLimb, choose
from .reading import Motion, Poses
from .request import Cleanup

MOST_LIVE_LOCKS = 500
#: In a take of more poses than this, the contacts are counted before it is solved.
COUNTED_FIRST = 8000


def require_room(
    rig: Object, skeleton: Skeleton, cleanup: Cleanup, frames: int, *, is_whole_clip: bool
) -> None:
    # Which handles are switched on is known only by playing every frame.
    limbs = choose(rig, skeleton, cleanup.bones, range(1), cleanup.settings.hands_and_knees)
    own = (bone for each in limbs for bone in (*each.keyed_bones, each.toe))
    keyed = list(dict.fromkeys(filter(None, (skeleton.hips, *own))))
    load = Load(limbs=len(limbs), watched=len(bones_to_watch(rig, keyed)) - len(keyed))
    room.require_room(rig, frames, load, keyed, is_whole_clip=is_whole_clip)


def require_few_contacts(
    held_limbs: list[HeldLimb], motion: Motion, poses: Poses, settings: PlantSettings, *, bake: bool
) -> None:
    """Each would be a lock. They are counted from the start, so that a refusal comes quickly."""
    if bake and not any(handle.target for each in held_limbs for handle in each.handles):
        return
    count = COUNTED_FIRST
    while count < len(poses.rows):
        rows = poses.rows[:count]
        found = plant(motion.figure.at(rows), poses.rate, settings, only_find=True)
        feet = (x for x, held in zip(found.limbs, held_limbs, strict=True) if not held.is_knee)
        starts = (rows[step.span.start] for foot in feet for step in foot.steps)
        _require_few(motion.samples.frames[list(starts)].tolist(), bake=bake)
        count *= 3


def require_few_locks(requests: list[LockRequest], *, bake: bool) -> list[LockRequest]:
    _require_few([request.start for request in requests], bake=bake)
    return requests


def _require_few(starts: list[float], *, bake: bool) -> None:
    if len(starts) <= MOST_LIVE_LOCKS:
        return
    # With a tenth to spare, as hips and toes may need locks too.
    end = f"end the frame range near {sorted(starts)[MOST_LIVE_LOCKS * 9 // 10]:,.0f}"
    raise IKLockError(
        f"This rig is baked through live locks, and more than {MOST_LIVE_LOCKS} barely play. "
        f"Clean the take in parts: {end}"
        if bake
        else f"This would make more than {MOST_LIVE_LOCKS} live locks, which barely play. "
        f"Switch on Bake, or {end}"
    )
