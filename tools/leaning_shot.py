"""A skinned character walks up to a table, where a cup stands and a chair waits behind."""

from itertools import product

import bpy
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.curves import clips_for
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.skeleton import recognise
from tests.support.bodies import character
from tests.support.poses import go_to, head
from tests.support.rigs import key
from tests.support.touching import box, cup_in, palm_at, right_arm

LAST, LANDS, LETS_GO, PICKS_UP, PUTS_DOWN, SITS = 130, 50, 85, 60, 80, 120
TOP, SEAT = 0.92, 0.47


def _walk_up(rig):
    """The walk blends into the idle, and the object has the travel."""
    clips = {
        name: min((x for x in clips_for(rig) if name in x.action.name), key=_length)
        for name in ("Walk_Loop", "Idle_Loop")
    }
    rig.animation_data_clear()
    rig.animation_data_create()
    for (name, clip), start in zip(clips.items(), (1, 20), strict=True):
        strip = nla.add_strip(
            nla.add_track(rig, name, Journal()),
            name,
            clip,
            start,
            start + clip.span[1],
            "HOLD_FORWARD",
        )
        strip.blend_in = 12 * (start > 1)
    kept = {clip.action for clip in clips.values()}
    bpy.data.batch_remove([each for each in bpy.data.actions if each not in kept])
    key(rig, "location", {1: (0, 0.8, 0), 32: (0, 0, 0)})


def _length(clip):
    return len(clip.action.name)


def _reach_for_a_cup(rig):
    """The right hand goes to where the cup is going to be, thumb up, and lifts it."""
    arm = right_arm(rig)
    lock = api.hold(rig, arm.end, PICKS_UP, PUTS_DOWN, 14, 14, pull=1)
    wrist, middle, across = palm_at(rig, arm, PICKS_UP)
    ahead = (middle - wrist).rotation_difference((0, -1, 0))
    side = ahead @ across
    upright = Vector((side.x, 0, side.z)).rotation_difference((0, 0, 1))
    lock.empty.rotation_euler.rotate(upright @ ahead)
    place = Vector((-0.25, -0.3, TOP + 0.075))
    middle = (PICKS_UP + PUTS_DOWN) // 2
    key(
        lock.empty,
        "location",
        {PICKS_UP: place, middle: place + Vector((0, 0.05, 0.15)), PUTS_DOWN: place},
    )
    cup = cup_in(rig, arm, PICKS_UP)
    cup.rotation_euler, cup.location.z = (0, 0, 0), TOP + cup.dimensions.z / 2


def build():
    """Returns the rig, and the spots on the table and the chair."""
    rig = character("m2m_base_clips.glb")
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, LAST
    _walk_up(rig)
    _reach_for_a_cup(rig)
    box("Table", (-0.7, -1.0, TOP - 0.04), (0.7, -0.3, TOP))
    hips = head(rig, recognise(rig).hips, SITS)
    box("Chair", (-0.25, hips.y + 0.28, SEAT - 0.05), (0.25, hips.y + 0.7, SEAT))
    go_to(1)
    return rig, Vector((0.28, -0.42, TOP)), Vector((0, hips.y + 0.38, SEAT))


def add_legs():
    """For a picture: the table and the chair stand on the floor."""
    for name in ("Table", "Chair"):
        top = bpy.data.objects[name]
        for way in product((-0.45, 0.45), repeat=2):
            x, y, z = top.matrix_world @ Vector((*way, 0))
            box(name, (x - 0.02, y - 0.02, 0), (x + 0.02, y + 0.02, z))
