import ctypes
import os
import sys

from tools import scratch

# NumPy's idle threads spin, on the cores that the other test processes need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import bpy
import pytest
from hypothesis import HealthCheck, settings

import gh_ik_lock

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

EXIT_STATUS = pytest.StashKey[int]()
#: 2/5 is every fifth test, from the second on.
SHARE = os.environ.get("GH_IK_LOCK_TEST_SHARE") or "1/1"


def pytest_terminal_summary(terminalreporter):
    terminalreporter.line(f"Blender {bpy.app.version_string}, GH_IK_LOCK_TEST_SHARE={SHARE}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in (each for each in items if "rigify" in each.name):
        item.add_marker("slow")
    share, shares = map(int, SHARE.split("/"))
    items[:] = [
        item
        for index, item in enumerate(items)
        if index % shares == share - 1 or item.get_closest_marker("every_share")
    ]


@pytest.fixture(scope="session", autouse=True)
def add_on():
    gh_ik_lock.register()
    yield
    gh_ik_lock.unregister()


@pytest.fixture(autouse=True)
def empty_file(add_on):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    yield
    # What Blender prints from C would otherwise turn up in a later test's output.
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[EXIT_STATUS] = int(exitstatus)


def pytest_unconfigure(config):
    # The 4.x modules can crash or hang while the interpreter shuts down.
    if EXIT_STATUS in config.stash:
        scratch.delete()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(config.stash[EXIT_STATUS])
