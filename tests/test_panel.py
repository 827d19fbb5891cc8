"""What the panel shows and offers. `tools/window_panel.py` checks its layout."""

import bpy
import pytest

from gh_ik_lock import api
from gh_ik_lock.ui import pickers
from gh_ik_lock.ui.clips.table import shared_start
from gh_ik_lock.ui.locks import details, lock_list, snapshot

from .support.reaching import figure
from .support.rigs import add_empty, select_bones
from .support.shots import fk_shot
from .support.walks import walking
from .test_props import cup


def test_rows_can_be_told_apart_on_a_rig_with_a_namespace():
    rig = figure("mixamo").rig
    api.hold(rig, "mixamorig:LeftFoot", 5, 20)
    api.hold(rig, "mixamorig:RightFoot", 6, 20, attach_to=(rig, "mixamorig:LeftFoot"))
    api.carry(cup(), (rig, "mixamorig:LeftHand"), 10, 30)
    rows = snapshot.listed(rig).values()
    assert [*map(lock_list.title_of, rows)] == ["LeftFoot", "RightFoot", "Cup in LeftHand"]
    assert [row.attached_to for row in rows] == ["", "LeftFoot", "LeftHand"]


def test_clips_lose_only_the_words_that_all_of_them_start_with():
    assert shared_start(["Rig|Rig|walk_a", "Rig|Rig|wave"]) == "Rig|Rig|"
    assert shared_start(["Walk", "Walk Back"]) == shared_start(["Rig|Walk"]) == ""


def test_no_picker_offers_a_helper():
    rig, _ = walking(travel=1.2, cycles=1)
    api.auto_lock(rig)
    api.bake(api.hold(rig, "Hand.L", 5, 9), reversible=True)
    api.hold(rig, "Hand.R", 5, 20, pull=1.0)
    rig.pose.bones["Head"].custom_shape = add_empty("Widget")
    anchor = api.create_anchor("LEFT_HAND").empty
    bpy.ops.mesh.primitive_plane_add()
    select_bones(rig, "Hand.R")
    assert len(bpy.data.objects) > 10
    assert {*pickers.targets(None, bpy.context, "")} == {rig.name, anchor.name, "Plane"}
    assert pickers.props(None, bpy.context, "") == ["Plane"]
    assert pickers.terrains(None, bpy.context, "") == ["Plane"]


@pytest.mark.parametrize("bone", ["mixamorig:LeftFoot", "mixamorig:RightHand"])
def test_a_pivot_is_shown_by_its_name(bone):
    rig = figure("mixamo").rig
    shown = []
    for pivot in (None, "HEEL", "BALL", "TIP", (0.3, 0.2, 0.1)):
        lock = api.hold(rig, bone, 5, 20, pivot=pivot)
        shown.append(details.pivot_name(snapshot.listed(rig)[lock.key]))
        api.remove(lock)
    assert shown == ["None", "Heel", "Ball", "Tip", "Point"]


def test_softness_is_shown_in_per_cent():
    rig = fk_shot()
    fields = bpy.data.actions[api.hold(rig, "RightHand", 5, 20).name]
    select_bones(rig, "RightHand")
    fields.gh_ik_lock_softness = 2
    assert api.locks(rig)[0].record.softness == pytest.approx(0.02)
    assert fields.gh_ik_lock_softness == pytest.approx(2)
