"""A temporary folder that is also Blender's profile, to spare the user's. Import it before bpy."""

import os
import tempfile
from pathlib import Path

_made = tempfile.TemporaryDirectory(prefix="gh_ik_lock_", ignore_cleanup_errors=True)
FOLDER = Path(_made.name)
# An inherited one is the user's, or that of the process which started this test worker.
os.environ["BLENDER_USER_RESOURCES"] = _made.name


def delete():
    """For programs that leave by os._exit, which tidies nothing."""
    _made.cleanup()
