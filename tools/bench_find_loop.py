"""Time Find Loop on a long take."""

import bpy

from gh_ik_lock import api

from .long_takes import FPS, long_walk
from .timing import best_seconds, check, finish, fresh_file

FRAMES, BONES, MOST_SECONDS = 10_000, 65, 2.0


def main():
    print(f"Blender {bpy.app.version_string}, {FRAMES:,} frames, {BONES} bones")
    fresh_file()
    rig = long_walk(FRAMES, BONES)
    first, last = api.find_loop(rig)
    assert last - first == FPS
    seconds = best_seconds(lambda: api.find_loop(rig), runs=3)
    return check("seconds for Find Loop", seconds, at_most=MOST_SECONDS)


if __name__ == "__main__":
    finish(main())
