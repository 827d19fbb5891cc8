"""What moves a clip's bones without being keyed in it: the object's place, switches, influences.

Another clip may key those, and Blender then leaves them at its values. So a lock remembers them,
for when its clip is baked while another is assigned.
"""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object
from bpy.utils import escape_identifier

from ..blender import tags
from ..blender.bones import pose_bones
from ..blender.curves import Clip, clips_for, read_keys
from ..blender.dependencies import bones_behind
from ..blender.journal import Journal
from ..blender.layers import Layer
from ..blender.paths import set_path
from ..blender.typed import named
from ..motion.channels import WIDTHS
from .record import Unkeyed


def read(rig: Object, bones: Iterable[str]) -> Unkeyed:
    found = [(name, tuple(getattr(rig, name))) for name in WIDTHS]
    for holder in (
        named(pose_bones(rig), name) or rig for name in sorted(bones_behind(rig, bones))
    ):
        path = "" if holder == rig else holder.path_from_id()
        numbers = ((key, x) for key, x in holder.items() if isinstance(x, int | float))
        found += [(f'{path}["{escape_identifier(key)}"]', (x,)) for key, x in numbers]
        own = (x for x in holder.constraints if not tags.is_ours(x))
        found += [(each.path_from_id("influence"), (each.influence,)) for each in own]
    return tuple(dict.fromkeys(found))


def as_last_seen(now: Unkeyed, before: Unkeyed, stack: list[Layer]) -> Unkeyed:
    """Just after a switch, but for what a script has already keyed in the next clip."""
    earlier = dict(before)

    def is_keyed(path: str, values: tuple[float, ...]) -> bool:
        curves = ((x.clip.find(path, at), v) for x in stack for at, v in enumerate(values))
        return any(curve and value in read_keys(curve)["co"][:, 1] for curve, value in curves)

    return tuple(
        (
            path,
            earlier[path]
            if earlier.get(path, values) != values and is_keyed(path, values)
            else values,
        )
        for path, values in now
    )


def show(rig: Object, clip: Clip, unkeyed: Unkeyed, journal: Journal) -> None:
    """Put back what other clips have changed since this one was last on show."""
    others = None
    for path, values in unkeyed:
        try:
            now = np.atleast_1d(np.array(rig.path_resolve(path)))
        except ValueError:
            continue
        if np.array_equal(now, values):
            continue
        others = others or [other for other in clips_for(rig) if other != clip]
        if any(other.find(path, index) for other in others for index in range(len(values))):
            set_path(rig, path, values if len(values) > 1 else values[0], journal)
