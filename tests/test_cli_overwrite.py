"""The command line replaces no file unasked, and says so before it starts."""

import os
import shutil
from pathlib import Path

import pytest

from gh_ik_lock.cli import main
from gh_ik_lock.errors import IKLockError
from gh_ik_lock.workflows.clips.clean_file import CleanOptions, clean_file

from .support.games import add_clip
from .support.walks import save_as, walking


def clean(words):
    return main(["clean", *words.split()])


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch, empty_file):
    monkeypatch.chdir(tmp_path)
    for folder in ("takes", "out"):
        Path(folder).mkdir()
    walking(travel=1.2, cycles=1)
    shutil.copy(save_as(tmp_path / "takes/a.bvh"), "takes/b.bvh")


@pytest.mark.parametrize(
    ("words", "existing"),
    [
        ("takes/a.bvh -o o.glb", ["o.glb"]),
        ("takes/a.bvh -o out", ["out/a.bvh"]),
        ("takes -o out", ["out/b.bvh"]),
        ("takes -o out --format gltf --report r.json", ["out/a.gltf", "out/b.gltf", "r.json"]),
        ("takes/a.bvh -o o.bvh --plot p.svg", ["p.svg"]),
        ("takes -o out --plot p.svg", ["p_b.bvh.svg"]),
    ],
)
def test_what_exists_is_named_at_once_and_replaced_only_when_asked(words, existing, capsys):
    if "--plot" in words:
        pytest.importorskip("matplotlib")
    for name in existing:
        Path(name).write_text("mine")
    before = contents()
    assert clean(words) == 2 and contents() == before
    message = capsys.readouterr().err.splitlines()[-1]
    assert all(str(Path(name)) in message for name in existing) and "--overwrite" in message
    assert clean(f"{words} --overwrite") == 0
    assert all(Path(name).read_bytes() != b"mine" for name in existing)


def test_the_plots_of_all_clips_count_too(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    add_clip(walking(travel=1.2, cycles=1)[0], "Stroll", cycles=1)
    save_as(tmp_path / "a.blend")
    words = "a.blend --armature Walker.001 --all-actions --plot p[1].svg -o"
    Path("p[1]_notes.svg").write_text("no plot of a clip")
    assert clean(f"{words} b.blend") == 0
    before = contents()
    assert clean(f"{words} c.blend") == 2 and contents() == before
    assert "_Stroll.svg" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["", "--overwrite"])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o takes/a.bvh takes/b.bvh", "looks like another input"),
        ("-o takes/a.bvh takes/b.bvh takes/c.bvh", "must name a folder"),
        ("takes/a.bvh takes/c.bvh -o takes/b.bvh", "must name a folder"),
        ("takes/a.bvh -o o.bvh --report takes/b.bvh", "End it in .json"),
        ("takes/a.bvh -o o.bvh --report takes/a.bvh", "is an input"),
        ("takes/a.bvh -o o.bvh --report out/../o.bvh", "2 results"),
        ("takes/a.bvh -o o.bvh --report p.png --plot p.png", "2 results"),
        ("takes -o new --report new", "is a folder"),
        ("takes/a.bvh out/a.fbx -o new --format glb", "2 results"),
    ],
)
def test_a_slip_is_refused_even_with_overwrite(words, cause, flag, capsys):
    before = contents()
    assert clean(f"{flag} {words}") == 2 and contents() == before
    assert cause in capsys.readouterr().err


def test_links_and_pipes_are_seen_through():
    Path("r.json").symlink_to("takes/a.bvh")
    Path("out/a.bvh").symlink_to("../takes/b.bvh")
    os.mkfifo("pipe")
    before = contents()
    for words in (
        "takes/a.bvh -o o.bvh --report r.json",
        "takes -o out",
        "takes -o x --report pipe",
    ):
        assert clean(f"{words} --overwrite") == 2
    assert contents() == before


def test_an_input_is_cleaned_in_place_only_when_asked():
    before = contents()
    assert clean("takes/a.bvh -o takes/a.bvh") == clean("takes -o takes") == 2
    assert contents() == before
    assert (
        clean("takes -o takes --overwrite") == clean("takes/b.bvh -o takes/a.bvh --overwrite") == 0
    )
    after = contents()
    assert after.keys() == before.keys() and all(after[x] != before[x] for x in before)


def test_a_gltf_leaves_the_data_file_beside_it_alone():
    Path("o.bin").write_text("another asset's")
    before = contents()
    assert clean("takes/a.bvh -o o.gltf") == 0
    assert contents() == before | {"o.gltf": Path("o.gltf").read_bytes()}


def test_a_file_that_appears_during_the_work_stays():
    target = Path("o.bvh")
    with pytest.raises(IKLockError, match="has appeared"):
        options = CleanOptions(all_actions=True)
        clean_file(Path("takes/a.bvh"), target, options, lambda *_: target.write_text("mine"))
    assert target.read_text() == "mine" and len(contents()) == 3
