"""`make clips`, against a server of the test's own."""

import re
import socket
from fnmatch import fnmatch
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from tools.clips import PINS, ROOT
from tools.get_clips import get_all
from tools.score_cases import SCORED

TAKES = {"walk.bvh": b"a walk", "run.bvh": b"a run"}
OWN_PINS = {
    name: {
        "repository": "owner/takes",
        "commit": "c0ffee",
        "path": f"day 1/{name}",
        "sha256": sha256(data).hexdigest(),
    }
    for name, data in TAKES.items()
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def served(tmp_path):
    folder = tmp_path / "mirror/owner/takes/c0ffee/day 1"
    folder.mkdir(parents=True)
    for name, data in TAKES.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(params=["server", "folder"])
def mirror(request, served, tmp_path):
    if request.param == "folder":
        yield (tmp_path / "mirror").as_uri()
        return
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def test_clips_are_fetched_once(mirror, served, tmp_path):
    assert get_all(OWN_PINS, tmp_path / "clips", mirror) == 0
    (served / "walk.bvh").unlink()
    assert get_all(OWN_PINS, tmp_path / "clips", mirror) == 0
    assert contents(tmp_path / "clips") == TAKES


def test_a_changed_clip_is_not_saved(mirror, served, tmp_path, capsys):
    (served / "walk.bvh").write_bytes(b"another walk")
    assert get_all(OWN_PINS, tmp_path / "clips", mirror) == 1
    assert re.search("walk.bvh: .* wrong checksum", capsys.readouterr().err)
    assert contents(tmp_path / "clips") == {"run.bvh": b"a run"}


def test_a_clip_that_is_gone_does_not_stop_the_others(mirror, served, tmp_path, capsys):
    (served / "walk.bvh").unlink()
    assert get_all(OWN_PINS, tmp_path / "clips", mirror) == 1
    assert re.search("walk.bvh: .* (answers 404|does not exist)", capsys.readouterr().err)
    assert contents(tmp_path / "clips") == {"run.bvh": b"a run"}


def test_another_file_of_that_name_is_kept(mirror, tmp_path, capsys):
    (tmp_path / "walk.bvh").write_bytes(b"my walk")
    assert get_all(OWN_PINS, tmp_path, mirror) == 1
    assert "is not the pinned file" in capsys.readouterr().err
    assert (tmp_path / "walk.bvh").read_bytes() == b"my walk"


def test_no_network_is_said_once(tmp_path, capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert get_all(OWN_PINS, tmp_path / "clips", address) == 1
    assert capsys.readouterr().err.count("No network") == 1
    assert not (tmp_path / "clips").exists()


def test_every_clip_is_pinned_and_credited():
    credits = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `(\S+)` \| (.*)", credits, re.MULTILINE))
    for name, pin in PINS.items():
        assert re.fullmatch("[0-9a-f]{40}", pin["commit"])
        assert any(fnmatch(name, files) and pin["repository"] in rows[files] for files in rows)
    assert {name for clip in SCORED for name in (clip.name, clip.peer) if name} <= PINS.keys()
