"""Files saved by each released format open whole.

Each holds a rig with a limb lock, a direct lock and an anchor, and in the scene's property `look`
the bones' world matrices on FRAMES, as they were when it was saved in Blender 4.2.
"""

from pathlib import Path

import bpy
import numpy as np
import pytest

from gh_ik_lock import api, names

from .support.poses import assert_bake_is_exact, assert_same, poses

FRAMES = range(1, 50, 4)


@pytest.mark.parametrize("version", range(1, names.FORMAT_VERSION + 1))
def test_it_opens_with_its_locks_live_and_bakes(version):
    path = Path(__file__).parent / "files" / f"format_{version}.blend"
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    rig = bpy.data.objects["Hero"]
    look = poses(rig, FRAMES)
    assert_same(look, np.reshape(list(bpy.context.scene["look"]), look.shape), 1e-5)
    assert [lock.bone for lock in api.locks(rig)] == ["LeftFoot", "Hips", "RightHand"]
    (anchor,) = api.anchors()
    assert (anchor.anchor_type, anchor.weight, len(anchor.locks)) == ("RIGHT_HAND", 0.75, 1)
    assert_bake_is_exact(api.locks(rig))
    assert set(bpy.data.objects) == {rig, anchor.empty}
