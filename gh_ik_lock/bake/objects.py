"""Visual keying of an object."""

import numpy as np
from bpy.types import FCurve, Object

from ..blender.curves import keep_keys, write_keys
from ..blender.journal import Journal
from ..blender.sampling import play_pose
from ..blender.units import in_words
from ..errors import IKLockError
from ..motion import fk, rotations
from ..motion import keys as key_tables
from ..motion.arrays import Frames, WorldMatrices
from .few import FewKeys
from .measure import ANGLE_LIMIT, DISTANCE_LIMIT, RELATIVE_NOISE
from .placement import Placement
from .thinning import thin
from .write import write


def key_object(
    owner: Object,
    frames: Frames,
    wanted: WorldMatrices,
    journal: Journal,
    *,
    stays: bool = False,
    few: FewKeys | None = None,
) -> list[str]:
    """Key an object so that it has these world matrices, and return notes for the user.

    One that `stays` does not go back to its old motion after the last frame.
    """
    now = Placement(owner, frames)
    changes = now.changes(fk.inverted(now.outside) @ wanted)
    written = write(owner, frames, changes, journal)
    require_same(owner, frames, wanted)
    notes = list(written.notes)
    if few is not None:
        notes += thin(owner, now.as_samples(wanted), written.keyed, few, journal)
    for each in written.keyed if stays else ():
        if comes_to_rest(each.curve):
            _stay_after(each.curve, frames[-1] - each.delay, journal)
    return notes


def require_same(owner: Object, frames: Frames, wanted: WorldMatrices) -> None:
    got = play_pose(owner, [], frames).rig_world
    distance = rotations.length((got - wanted)[:, :3, 3]).max()
    axes = (matrices[:, :3, :3].swapaxes(1, 2) for matrices in (got, wanted))
    angle = rotations.angle_between(*axes).max()
    limit = max(DISTANCE_LIMIT, RELATIVE_NOISE * np.abs(wanted[:, :3, 3]).max())
    if not (distance <= limit and angle <= ANGLE_LIMIT):
        raise IKLockError(
            f"The bake cannot be exact: '{owner.name}' would be "
            f"{in_words(distance, owner, unit='mm')} and "
            f"{np.degrees(angle):.2f}° off. Bake its constraints to keys first, "
            "with Object > Animation > Bake Action"
        )


def comes_to_rest(curve: FCurve) -> bool:
    """Whether it keeps the value of its last key."""
    return not curve.modifiers and curve.extrapolation == "CONSTANT"


def _stay_after(curve: FCurve, last: float, journal: Journal) -> None:
    """End the curve on the first key that has its value on this frame for good."""
    value, keys = curve.evaluate(last), keep_keys(curve, journal)
    keys = keys[key_tables.times(keys) <= last + 1e-3]
    moving = np.flatnonzero(np.abs(keys["co"][:, 1] - value) > 1e-7)
    if len(moving) and moving[-1] == len(keys) - 1:
        keys = key_tables.joined(keys, key_tables.new(np.array([last]), np.array([value])))
    write_keys(curve, keys[: moving[-1] + 2 if len(moving) else 1], settle_handles=False)
