"""Render the README's animation: a stock idle, without and with four locks."""

import bpy
from mathutils import Vector
from PIL import Image, ImageDraw, ImageFont

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from tests.support.poses import go_to
from tests.support.rigs import select_bones

from . import leaning_shot as shot
from .rendering import IMAGES, side_by_side, stage, view
from .timing import finish, fresh_file

SIZE, FIRST, STEP, COLOURS = (320, 340), 32, 2, 128
AT, WAY = Vector((0, 0.0, 0.86)), (2.5, -1.4, 0.8)


def _filmed(scene, label):
    pictures = [view(scene, frame, AT, WAY) for frame in range(FIRST, shot.LAST + 1, STEP)]
    for picture in pictures:
        ImageDraw.Draw(picture).text((10, 8), label, "black", ImageFont.load_default(16))
    return pictures


def main():
    fresh_file()
    rig, on_table, on_chair = shot.build()
    scene, skeleton, ops = bpy.context.scene, recognise(rig), bpy.ops.gh_ik_lock
    left, right = (skeleton.limb("ARM", side) for side in ("LEFT", "RIGHT"))
    select_bones(rig, left.end)
    go_to(shot.LANDS)
    ops.rest_on(surface="Table", at=on_table)
    api.release(rig, left.end, shot.LETS_GO)
    cup = bpy.data.objects["Cup"]
    api.carry(cup, (rig, right.end), shot.PICKS_UP, shot.PUTS_DOWN, grip=True)
    select_bones(rig, skeleton.hips)
    go_to(shot.SITS)
    ops.rest_on(surface="Chair", at=on_chair)
    shot.add_legs()
    stage(scene, SIZE, samples=16)
    # Denoising would take most of the time.
    scene.cycles.use_denoising, scene.cycles.max_bounces = False, 1
    scene.render.use_persistent_data = True
    locked = _filmed(scene, "With four locks")
    api.remove([*api.locks(cup), *api.locks(rig)])
    idle = _filmed(scene, "A stock idle")
    pairs = [side_by_side(each) for each in zip(idle, locked, strict=True)]
    palette = pairs[len(pairs) // 2].quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *others = (x.quantize(palette=palette, dither=Image.Dither.NONE) for x in pairs)
    lengths = [1000 * STEP / scene.render.fps] * len(others) + [1200]
    first.save(IMAGES / "shot.gif", save_all=True, append_images=others, duration=lengths, loop=0)


if __name__ == "__main__":
    main()
    finish(passed=True)
