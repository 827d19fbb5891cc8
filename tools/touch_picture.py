"""Render the manual's picture of an arc, a hand on a table and a grip."""

import bpy
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from tests.support.poses import go_to, head
from tests.support.rigs import select_bones

from . import leaning_shot as shot
from .rendering import IMAGES, side_by_side, stage, view
from .timing import finish, fresh_file

SIDE = 280


def main():
    fresh_file()
    rig, spot, _ = shot.build()
    scene, cup = bpy.context.scene, bpy.data.objects["Cup"]
    left, right = (recognise(rig).limb("ARM", side) for side in ("LEFT", "RIGHT"))
    select_bones(rig, left.end)
    go_to(shot.LANDS)
    bpy.ops.gh_ik_lock.rest_on(surface="Table", at=spot)
    api.carry(cup, (rig, right.end), shot.PICKS_UP, shot.PUTS_DOWN, grip=True)
    stage(scene, (SIDE, SIDE))
    lifted = (shot.PICKS_UP + shot.PUTS_DOWN) // 2
    views = [
        (shot.LANDS - 6, spot + Vector((0, 0.15, 0.1)), (1.3, -0.2, 0.15)),
        (shot.LANDS, spot, (0.3, -0.3, 0.2)),
        (lifted, head(rig, right.fingers[1][0], lifted), (0.05, -0.42, 0.25)),
    ]
    side_by_side([view(scene, *each) for each in views]).save(IMAGES / "touch.png")


if __name__ == "__main__":
    main()
    finish(passed=True)
