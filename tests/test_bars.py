"""The timeline's bars: their lanes and shapes, what a click hits, and what a drag does."""

from itertools import combinations

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.ui.locks import snapshot
from gh_ik_lock.ui.locks.retiming import dragged
from gh_ik_lock.ui.overlay import bars, placing
from gh_ik_lock.workflows.locks.timing import Timing

from .support.poses import assert_same, file_state, go_to, head, poses
from .support.rigs import add_empty, humanoid, key, select_bones
from .test_operators import selection

ops = bpy.ops.gh_ik_lock
RULER = bars.Ruler(zero=0, per_frame=10)


@pytest.fixture
def rig():
    rig = humanoid()
    select_bones(rig)
    return rig


def laid_out(rig, most=9):
    return bars.laid_out(snapshot.listed(rig), placing.lanes_of(rig, most), RULER, 0, 20, 2)


@pytest.mark.parametrize(("most", "lanes"), [(9, 4), (3, 2)])
def test_bars_never_cover_each_other(rig, most, lanes):
    for bone, frame in (("LeftFoot", 5), ("LeftFoot", 10), ("Hips", 30), ("Head", 45)):
        api.lock(rig, bone, frame=frame)
    shown = laid_out(rig, most)
    assert len({bar.bottom for bar in shown}) == lanes
    for a, b in combinations(shown, 2):
        assert a.bottom != b.bottom or a.row.end <= b.row.start or b.row.end <= a.row.start


@pytest.mark.parametrize("most", [9, 2])
def test_bars_keep_their_lanes_and_the_shorter_of_two_can_be_hit(rig, most):
    long, short = api.hold(rig, "LeftFoot", 10, 40), api.hold(rig, "LeftFoot", 50, 55)
    api.hold(rig, "Head", 45, 60)
    api.carry(cup := add_empty("Cup"), (rig, "LeftHand"), 70, 80)

    def feet(shown):
        return {bar.row.name: bar.bottom for bar in laid_out(shown, most)}

    before = feet(rig)
    assert len(before) == 4 and feet(cup) == before
    api.move(short, -30)
    api.move(api.locks(cup), -60)
    go_to(30)
    assert feet(rig) == before and before[long.name] == before[short.name]
    for frame, lock in ((22, short), (35, long)):
        spot = RULER.x(frame), before[long.name] + 9
        assert bars.hit(laid_out(rig, most), *spot, 1)[0].row.key == lock.key


@pytest.mark.parametrize("is_eased", [False, True])
def test_a_bar_is_as_high_as_its_lock_is_strong(rig, is_eased):
    lock = api.lock(rig, "Hips", frame=10, length=20, blend_in=8, blend_out=4)
    bpy.data.actions[lock.name].gh_ik_lock_eased = is_eased
    (outline,) = laid_out(rig)[0].outlines()
    for frame in range(10, 31):
        go_to(frame)
        height = np.interp(RULER.x(frame), *np.transpose(outline)) / 18
        assert height == pytest.approx(lock.constraint("COPY_LOCATION").influence, abs=1e-4)


def test_each_part_of_a_bar_can_be_hit(rig):
    api.hold(rig, "Hips", 20, 40, blend_in=5, blend_out=0)
    spots = {
        (150, 9): "blend_in",
        (198, 9): "first",
        (300, 9): "move",
        (401, 14): "last",
        (401, 2): "blend_out",
        (140, 9): None,
        (300, 25): None,
    }
    hits = {spot: bars.hit(laid_out(rig), *spot, 1) for spot in spots}
    assert {spot: found and found[1] for spot, found in hits.items()} == spots


def test_a_long_name_keeps_both_its_ends():
    assert bars.shortened("hand_ik.L", lambda text: len(text) <= 6) == "ha…k.L"
    assert bars.shortened("hand_ik.L", lambda text: len(text) <= 2) == ""


@pytest.mark.parametrize(
    ("part", "frames", "wanted"),
    [
        ("move", -30, (-10, 10, 3, 2.5)),
        ("first", 5, (25, 40, 3, 2.5)),
        ("first", 50, (40, 40, 3, 2.5)),
        ("last", -50, (20, 20, 3, 2.5)),
        ("blend_in", -4, (20, 40, 7, 2.5)),
        ("blend_in", 9, (20, 40, 0, 2.5)),
        ("blend_out", 1, (20, 40, 3, 4)),
    ],
)
def test_a_drag_changes_one_part_and_stops_at_the_next(part, frames, wanted):
    assert dragged(Timing(20, 40, 3, 2.5), part, frames) == Timing(*wanted)


def test_retiming_is_one_undo_step_and_checks_the_reach(rig):
    key(rig, "location", {45: (0, 0, 0), 60: (0, -0.8, 0)})
    place = api.hold(rig, "LeftFoot", 10, 20).empty.location.copy()
    before, look, selected = file_state(), poses(rig, range(1, 40)), selection()
    ops.retime_lock()
    assert file_state() == before
    bpy.ops.ed.undo_push()
    ops.retime_lock("EXEC_DEFAULT", True, first=25, last=60)
    (row,) = snapshot.rows_of(rig).values()
    assert (row.start, row.end) == (22, 63) and "out of reach" in row.problem
    assert selection() == selected and (head(rig, "LeftFoot", 25) - place).length < 1e-5
    bpy.ops.ed.undo()
    assert_same(poses(bpy.data.objects["Hero"], range(1, 40)), look)
    with pytest.raises(RuntimeError, match="later last frame"):
        ops.retime_lock(last=5)
    assert file_state() == before


def test_the_pieces_of_a_split_strip_move_together(rig):
    placed = api.lock(rig, "Hips", frame=10).strips[0]
    nla.set_blends(nla.add_strip(placed.track, "Piece", placed.clip, 24, 30), 1, 2)
    ops.retime_lock(first=33, last=48)
    assert [nla.timing(each) for each in placed.track.strips] == [(30, 40, 3, 3), (44, 50, 1, 2)]
