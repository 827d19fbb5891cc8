"""The user's word on whether a clip has any ground, kept with its action."""

from bpy.types import Action

from ... import names
from ...cleanup.settings import PlantSettings
from ...errors import IKLockError


def set_ground(action: Action, ground: str) -> None:
    """Overrule for this action whether anything bears its feet: "ALWAYS", "NEVER" or "AUTO"."""
    ground = PlantSettings.taken_from({"ground": ground}).ground
    if not isinstance(action, Action) or action.library:
        raise IKLockError("That is no action of this file. Give one, or make it local first")
    if ground == "AUTO":
        action.pop(names.GROUND_TAG, None)
    else:
        action[names.GROUND_TAG], action[names.VERSION_TAG] = ground, names.FORMAT_VERSION


def ground_of(action: Action) -> str:
    told = action.get(names.GROUND_TAG)
    return told if told in ("ALWAYS", "NEVER") else "AUTO"
