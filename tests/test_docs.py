"""The manual's examples run as they are printed, and its links lead somewhere."""

import re
from math import radians
from pathlib import Path

import bpy
import numpy as np
import pytest

from gh_ik_lock import api

from .support.grounds import sole, terrain
from .support.poses import curves_of, go_to, head
from .support.rigs import humanoid, key
from .support.shots import fk_shot
from .support.walks import walking

ROOT = Path(__file__).resolve().parents[1]


def run_example(heading, rig, page="anchors.md", **given):
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"# {heading}")[1]
    names = {"rig": rig, "api": api, **given}
    exec(section.split("```python")[1].split("```")[0], names)
    return names


def test_holding_a_hand():
    rig = fk_shot()
    lock = run_example("In Python", rig, "locks.md")["lock"]
    assert (head(rig, "RightHand", 60) - lock.empty.location).length < 1e-4


def test_baking_and_unbaking():
    rig = fk_shot()
    run_example("In Python", rig, "baking.md")
    gaps = [(head(rig, "RightHand", f) - head(rig, "RightHand", 20)).length for f in (50, 60)]
    assert not api.locks(rig) and gaps[0] < 5e-4 < gaps[1]


def test_retargeting(capsys):
    source, rig = walking()[0], humanoid()
    run_example("In Python", rig, "retarget.md", source=source)
    assert "contacts" in capsys.readouterr().out
    assert (head(rig, "Hips", 90) - head(rig, "Hips", 1)).length > 2


def test_the_lamp(capsys):
    lamp = run_example("A lamp", humanoid())["lamp"]
    energies = []
    for frame in (9, 10, 39, 40):
        go_to(frame)
        energies.append(lamp.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.energy)
    assert energies == [0, 100, 100, 0]
    assert capsys.readouterr().out.count("Hero reaches for the switch") == 1


def test_the_lean():
    rig = humanoid()
    key(rig, "location", {60: (0, -5, 0), 1: (0, 0, 0)})
    bob = [head(rig, "Hips", frame) for frame in (15, 30, 45)]
    run_example("A run", rig)
    spine = head(rig, "Head", 40) - head(rig, "Hips")
    assert spine.angle((0, 0, 1)) == pytest.approx(radians(15), abs=1e-3) and spine.y < 0
    assert np.allclose([head(rig, "Hips", frame) for frame in (15, 30, 45)], bob, atol=1e-5)


def test_the_reach():
    rig = humanoid()
    hand = run_example("In Python", rig, "reach.md")["hand"]
    assert (head(rig, "RightHand", 30) - hand.empty.location).length < 1e-3
    assert (head(rig, "RightArm") - head(rig, "RightArm", 1)).length > 0.2


def test_posing_the_whole_body():
    rig = humanoid()
    run_example("Pose the whole body", rig, "posing.md")
    assert head(rig, "RightHand")[:] == pytest.approx((-0.2, -0.6, 0.5), abs=1e-3)


def test_the_cup():
    rig = humanoid()
    cup = run_example("In Python", rig, "props.md")["cup"]
    assert not api.locks(cup) and curves_of(cup)


def test_the_first_script():
    rig = humanoid()
    before = head(rig, "LeftFoot", 12)
    run_example("Python API", rig, "api.md")
    assert head(rig, "LeftFoot", 20).z == pytest.approx(before.z + 0.05, abs=1e-4)


def test_the_two_anchors():
    rig = humanoid()
    names = run_example("Two anchors", rig)
    for frame, anchor in ((15, "rail"), (30, "button"), (50, "rail")):
        assert (head(rig, "RightHand", frame) - names[anchor].empty.location).length < 1e-4


def test_cleaning_all_actions():
    rig, _ = walking(travel=0, cycles=1)
    speeds = run_example("Clean All Actions", rig, "games.md")["speeds"]
    assert speeds == {"Walk": pytest.approx(1.1, abs=0.005)}


def test_cleaning_a_walk():
    rig, _ = walking(travel=1.2, cycles=1)
    report = run_example("In Python", rig, "foot-sliding.md")["report"]
    assert report.slide_after < 1e-3 < report.slide_before


def test_the_ground():
    rig, _ = walking(cycles=1)
    terrain([(-2, 0.2), (9, 0.2)], "Hill")
    run_example("In Python", rig, "ground.md")
    assert sole(rig)[..., 2].min() == pytest.approx(0.2, abs=0.012)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, heading in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not heading or heading in headings_of(target), (name, heading)


def headings_of(page):
    found = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in found]
