"""Retime a character's shape keys, so that its face stays in step with its body."""

from collections.abc import Collection

import bpy
from bpy.types import Key, Object

from ...blender import layers, nla
from ...blender.curves import Clip
from ...blender.journal import Journal, temporarily
from ...errors import IKLockError
from ...motion.warp import Warp
from .shot_keys import retime_keys


def retime_shapes(
    owners: Collection[Object], warp: Warp, journal: Journal, notes: list[str]
) -> None:
    """Those that cannot be retimed get a note, and do not hold up the body."""
    own, others, moved = dict[Key, Object](), dict[Clip, Object](), set[Clip]()
    for each in (x for x in bpy.data.objects if x.users):
        shapes = getattr(each.data, "shape_keys", None)
        if shapes and (playing := layers.playing(shapes)):
            if any(x in owners for x in (each, each.find_armature() or each.parent)):
                own[shapes] = each
            else:
                others |= {layer.clip: each for layer in playing}
    for shapes, mesh in own.items():
        try:
            _require_own(shapes, others)
            with temporarily() as step:
                moved.update(retime_keys(shapes, warp, step, notes, moved).clips)
                journal.adopt(step)
        except IKLockError as error:
            notes.append(f"The shape keys of '{mesh.name}' keep their timing. {error}")


def _require_own(shapes: Key, others: dict[Clip, Object]) -> None:
    nla.require_not_tweaking(shapes)
    for clip in (x.clip for x in layers.playing(shapes) if x.clip in others):
        raise IKLockError(
            f"'{others[clip].name}' also plays '{clip.action.name}'. Give each its own mesh and "
            "action, or retime both together"
        )
