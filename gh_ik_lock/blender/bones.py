"""The bones of an object that is known to be an armature."""

from typing import Any


def pose_bones(rig: Any) -> Any:
    return rig.pose.bones


def rest_bones(rig: Any) -> Any:
    return rig.data.bones
