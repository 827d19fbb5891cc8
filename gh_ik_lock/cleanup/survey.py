"""What a stretch of motion stands on: how its ground moves, its contacts, and its floor."""

from dataclasses import dataclass, replace

import numpy as np

from .calibration import calibrated
from .contacts import Contacts, find_contacts
from .evidence import Evidence
from .floor import Floor, find_floor, is_borne, is_on_shared_floor, own_level
from .ground_motion import GroundMotion, ground_motion
from .settings import PlantSettings
from .tracks import Figure, legs_of

#: For `find_floor`. Whoever asks for the path from the feet distrusts the clip's heights.
DOUBT = {"KEEP": 2.5, "FEET": 6.0}
#: In leg lengths a second: with this much noise, no height is trusted to within a stair.
ROUGH = 0.17


@dataclass(frozen=True)
class Survey:
    #: With soles for a skeleton that had none.
    figure: Figure
    ground: GroundMotion
    contacts: list[Contacts]
    floor: Floor | None
    #: In leg lengths a second.
    noise: float
    #: False for a swim, a flight, a fall or a hang.
    has_ground: bool


def survey(
    figure: Figure,
    fps: float,
    settings: PlantSettings,
    *,
    climbs: bool = False,
    least_noise: float = 0.0,
) -> Survey:
    """A loop that `climbs` has no floor. `least_noise` is for a path that has been mended."""
    ground = ground_motion(figure, fps)
    figure = replace(figure, limbs=calibrated(figure, np.cumsum(ground.drag, 0) / fps, fps))
    has_legs, shared, level = bool(legs_of(figure.limbs)), None, None
    is_told = settings.ground == "ALWAYS" or least_noise > 0
    if has_legs and not climbs:
        if is_on_shared_floor(figure, fps, takes_steps=ground.is_treadmill):
            shared = figure.floor
        if shared is not None or figure.floor is None or is_told:
            level = max(own_level(figure), -np.inf if shared is None else shared)
    evidence = Evidence(figure.limbs, ground, level, fps, settings, least_noise)
    contacts = find_contacts(evidence, settings)
    is_sure = shared is not None or settings.ground == "ALWAYS" or not has_legs
    has_ground = settings.ground != "NEVER" and (is_sure or is_borne(figure, contacts, fps))
    # What the user has chosen is held on whatever it rests on.
    contacts = [
        own if has_ground or not (track.is_leg or track.needs_floor) else own.only([])
        for track, own in zip(figure.limbs, contacts, strict=True)
    ]
    doubt = DOUBT[settings.path] / max(1 - evidence.noise / ROUGH, 1e-6)
    floor = find_floor(figure, contacts, shared, doubt) if has_ground and not climbs else None
    return Survey(figure, ground, contacts, floor, evidence.noise, has_ground)
