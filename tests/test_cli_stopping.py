"""Several processes, and Ctrl-C."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from gh_ik_lock.cli import main

from .support.walks import save_as, walking
from .test_cli import ROOT, needs_module

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    walking(travel=1.2, cycles=2)
    return save_as(tmp_path / "in" / "0.fbx").parent


@needs_module
def test_several_processes_give_the_same_files_and_report(folder, tmp_path):
    shutil.copy(folder / "0.fbx", folder / "2.fbx")
    (folder / "1.bvh").write_text("HIERARCHY")
    results = []
    for count in ("1", "2"):
        out, report = tmp_path / "out", tmp_path / "r.json"
        assert (
            main(["clean", str(folder), "-o", str(out), "--jobs", count, "--report", str(report)])
            == 1
        )
        results.append(
            (json.loads(report.read_text()), [x.read_bytes() for x in sorted(out.iterdir())])
        )
        shutil.rmtree(out)
        report.unlink()
    assert results[0] == results[1] and len(results[0][1]) == 2


@needs_module
@pytest.mark.parametrize(("number", "processes"), [(signal.SIGINT, "1"), (signal.SIGTERM, "2")])
def test_a_signal_stops_the_batch_and_leaves_no_scratch_file(number, processes, folder, tmp_path):
    for index in range(1, 30):
        shutil.copy(folder / "0.fbx", folder / f"{index}.fbx")
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    run = subprocess.Popen(
        [sys.executable, "-m", "gh_ik_lock", "clean", folder, "-o", out, "--jobs", processes],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "contacts" in run.stdout.readline()
    run.send_signal(number)
    _, errors = run.communicate()
    assert run.returncode == 128 + number and "fbx" not in errors and "Traceback" not in errors
    assert (
        not list(scratch.iterdir()) and not list(out.glob(".*")) and len(list(out.iterdir())) < 20
    )


def test_an_interrupt_inside_an_importer_is_not_blamed_on_the_file(
    folder, tmp_path, capsys, monkeypatch
):
    from io_scene_fbx import import_fbx

    shutil.copy(folder / "0.fbx", folder / "1.fbx")
    monkeypatch.setattr(import_fbx, "load", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    assert main(["clean", str(folder), "-o", str(tmp_path / "out")]) == 130
    assert "0.fbx:" not in capsys.readouterr().err and not (tmp_path / "out").exists()


@needs_module
def test_more_signals_to_every_process_do_not_cut_the_tidying_short(folder, tmp_path):
    """A job runner signals the whole group, so a worker gets one more from the program."""
    shutil.copy(folder / "0.fbx", folder / "1.fbx")
    (scratch := tmp_path / "scratch").mkdir()
    run = subprocess.Popen(
        [sys.executable, "-m", "gh_ik_lock", "clean", folder, "-o", tmp_path / "out", "-j", "2"],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    while len([*scratch.glob("blender_*"), *scratch.glob("*/*/blender_*")]) < 3:
        assert run.poll() is None
        time.sleep(0.002)
    while run.poll() is None:
        os.killpg(run.pid, signal.SIGTERM)
        time.sleep(0.0002)
    assert run.returncode == 128 + signal.SIGTERM and not list(scratch.iterdir())
