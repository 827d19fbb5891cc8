"""Retarget: one armature's clips onto another, with their contacts."""

from .report import RetargetedActions, RetargetReport
from .run import retarget

__all__ = ["RetargetReport", "RetargetedActions", "retarget"]
