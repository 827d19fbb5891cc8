import os
import sys

from tools import scratch

# isort: split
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


def pytest_report_header():
    return f"Blender {bpy.app.version_string}"


def pytest_collection_modifyitems(items):
    share, shares = map(int, os.environ.get("GH_IK_LOCK_TEST_SHARE", "1/1").split("/"))
    items[:] = items[share - 1 :: shares]


@pytest.fixture(scope="session", autouse=True)
def add_on():
    gh_ik_lock.register()
    yield
    gh_ik_lock.unregister()


@pytest.fixture(autouse=True)
def empty_file(add_on):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[EXIT_STATUS] = int(exitstatus)


def pytest_unconfigure(config):
    # The 4.x modules can crash or hang while the interpreter shuts down.
    if EXIT_STATUS in config.stash:
        scratch.delete()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(config.stash[EXIT_STATUS])
