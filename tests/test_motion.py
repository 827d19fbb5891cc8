"""The rotation maths, against Blender's own."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from mathutils import Euler

from gh_ik_lock.motion import channels, ranges, rotations

orders = st.sampled_from(["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"])
angles = st.tuples(
    *[st.one_of(st.floats(-7, 7), st.sampled_from([0, np.pi / 2, -np.pi / 2, np.pi]))] * 3
)


@given(angles, orders)
def test_euler_angles_mean_what_they_do_in_blender(values, order):
    quaternion = channels.to_quaternions(np.array(values), order)
    assert np.allclose(rotations.to_matrix(quaternion), Euler(values, order).to_matrix(), atol=1e-5)
    assert np.isclose(abs(rotations.from_matrix(rotations.to_matrix(quaternion)) @ quaternion), 1)


@given(angles, angles, orders)
def test_followed_angles_give_the_same_rotations_even_through_gimbal_lock(start, end, order):
    quaternions = channels.to_quaternions(np.linspace(start, end, 200), order)
    followed = channels.follow(quaternions, order, np.zeros((200, 3)))
    assert channels.angles_apart(quaternions, followed, order).max() < 1e-5
    assert np.abs(np.diff(followed, axis=0)).max() <= np.pi + 1e-9


def test_frames_are_described_as_people_write_them():
    assert ranges.describe(ranges.whole_frames([(2.5, 6.2), (12, 12)])) == "frames 2–7, 12"
