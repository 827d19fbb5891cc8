"""The steps that put one continuous stretch of motion on the ground."""

from dataclasses import replace

import numpy as np

from ..errors import IKLockError
from ..motion.rotations import IDENTITY, Array, eased, inverse, multiply, power
from ..motion.signals import frames_from, frames_in, running_max, smooth_cover
from .contacts import Contacts, Finder
from .dead_reckoning import reckoned, what_is_missing
from .feet import toe_bend
from .floor import Floor, Footing, find_floor, footing_on, given_floor, only_on_floor
from .hips import Room
from .legs import RELEASE_SECONDS, Aim
from .path import height_from_feet, slides_together, travel_from_feet
from .settings import PlantSettings, Progress, Terrain
from .solve import NEGLIGIBLE, solve
from .steadying import without_jitter, without_swivel
from .support import ROUGH
from .terrain import drape
from .tracks import LEVEL, UP, Figure, LimbTrack, body_size, legs_of

#: A planted foot that is further than this from its spot is out of reach, in leg lengths.
OUT_OF_REACH = 0.002
#: With the path kept, the floor may move the hips this many times as far as a leg may lower them.
FLOOR_LIFT = 1.2
#: For `find_floor`. Whoever asks for the path from the feet distrusts the clip's heights.
DOUBT = {"KEEP": 2.5, "FEET": 6.0}
#: In leg lengths: a rise to a given floor that is too much to ease in at the end of a range.
FAR_RISE = 0.1


class Grounding:
    """Holds the figure as each step leaves it."""

    def __init__(
        self,
        figure: Figure,
        fps: float,
        settings: PlantSettings,
        joined: tuple[bool, bool],
        done: Progress,
    ) -> None:
        """`joined` says whether uncorrected motion goes on before and after these frames."""
        self.figure, self.fps, self.settings = figure, fps, settings
        count, self.done = len(figure.hips), done
        self.size = body_size(figure.limbs)
        self.untouched = np.zeros(count, dtype=bool)
        # A body that takes another way cannot also end where it did.
        takes_own_way = settings.rebuilds_path or callable(settings.floor)
        self.untouched[[0, -1]] = joined[0], joined[1] and not takes_own_way
        #: The move of the whole figure, which is part of the hips' move.
        self.travel = np.zeros((count, 3))
        self.contacts: list[Contacts] = []
        self.footings: list[Footing] = []
        self.floor: Floor | None = None
        self.roughness = 0.0
        self.drag = np.zeros((count, 3))
        self.shortfalls = [np.zeros(count) for _ in figure.limbs]
        self.off_terrain = np.zeros(count, dtype=bool)

    @property
    def tracks(self) -> list[LimbTrack]:
        return self.figure.limbs

    def calm(self) -> None:
        calmed = without_jitter(self.figure, self.settings.smooth, self.fps)
        before, share = self.figure, self._freedom(self.untouched)
        moves = share * self.settings.moves_hips * self._freedom(self._locked_by_hand())
        turn = power(multiply(calmed.rotation, inverse(before.rotation)), moves)
        body = before.with_hips((calmed.hips - before.hips) * moves[:, None], turn)
        limbs = []
        for track, calm in zip(body.limbs, calmed.limbs, strict=True):
            own = share * track.is_chosen
            own = own if track.reserved is None else own * self._freedom(track.reserved)
            turn = power(multiply(calm.rotation, inverse(track.rotation)), own)
            limbs.append(
                track.with_foot(track.ball + (calm.ball - track.ball) * own[:, None], turn)
            )
        self.figure = replace(body, limbs=limbs)

    def find_contacts(self, belt: Array) -> None:
        finder = Finder(self.tracks, self.fps, self.settings, belt)
        self.roughness, self.drag = finder.roughness, finder.drag
        self.take(finder.contacts())

    def path_is_off(self) -> bool:
        """Whether the feet slide because of the way that the body takes."""
        if what_is_missing(legs_of(self.tracks), self.fps):
            return True
        return slides_together(self.tracks, self.contacts, self._travel_from_feet())

    def rebuild_path(self, belt: Array, start: int) -> None:
        """The body stays where it is on the frame `start`."""
        if belt.any():
            self.find_contacts(belt)
            self._rebuild_height()
            return
        if missing := what_is_missing(legs_of(self.tracks), self.fps):
            self.move(reckoned(legs_of(self.tracks), missing, self.fps))
        self.find_contacts(belt)
        roughness = max(self.roughness, ROUGH)
        # The contacts show the path, and on a better path more of them show.
        for _ in range(3 if self.roughness else 1):
            if not missing.travel:
                self.move(self._travel_from_feet())
            self._rebuild_height()
            finder = Finder(self.tracks, self.fps, self.settings, belt)
            self.drag = finder.drag
            self.take(finder.contacts(roughness))
        self.move(-self.travel[start] * LEVEL)

    def _travel_from_feet(self) -> Array:
        return travel_from_feet(self.tracks, self.contacts, self.drag, self.fps, self.roughness)

    def _rebuild_height(self) -> None:
        rise = height_from_feet(
            self.tracks, self.contacts, self.footings, self.fps, keeps_path=False
        )
        self.move(UP * (rise - rise[0] * self.untouched[0])[:, None])
        self.take(self.contacts)

    def move(self, offsets: Array) -> None:
        self.figure, self.travel = self.figure.moved(offsets), self.travel + offsets

    def take(self, contacts: list[Contacts]) -> None:
        """These contacts, and the floor that they show."""
        doubt = DOUBT[self.settings.path] if not self.roughness else np.inf
        floor = find_floor(self.tracks, contacts, doubt=doubt)
        self.contacts = [
            only_on_floor(floor, track, found, self.size) if track.needs_floor else found
            for track, found in zip(self.tracks, contacts, strict=True)
        ]
        self._take_floor(None if self.settings.floor == "NONE" else floor)

    def _take_floor(self, floor: Floor | None) -> None:
        self.floor = floor
        pairs = enumerate(zip(self.tracks, self.contacts, strict=True))
        self.footings = [footing_on(floor, number, *pair) for number, pair in pairs]

    def hold(self, belt: Array) -> None:
        """Put the feet on the ground, and hold them. `belt` is the path of a treadmill."""
        if not (isinstance(self.settings.floor, str) or callable(self.settings.floor)):
            floor, rise = given_floor(self.settings.floor, self.floor, self.tracks, self.settings)
            self.untouched &= abs(rise) < FAR_RISE * self.size
            self.move(UP * rise * self._freedom(self.untouched)[:, None])
            self._take_floor(floor)
        before = self.figure
        self._hold_on_the_flat()
        too_far = [short > OUT_OF_REACH * self.size for short in self.shortfalls]
        if belt.any() and np.any(too_far):
            # A treadmill's wide tolerance can take in frames after the foot has left.
            pairs = zip(self.contacts, too_far, strict=True)
            self.figure, self.contacts = before, [found.trimmed(far) for found, far in pairs]
            self._hold_on_the_flat()
        if callable(self.settings.floor):
            self._hold_on(self.settings.floor)
        self.move(belt)

    def _hold_on_the_flat(self) -> None:
        source, most = self.figure, self.settings.max_hip_drop * self.settings.moves_hips
        share = self._freedom(self.untouched | self._locked_by_hand())
        rise: Array = np.zeros(len(share))
        if self.floor and most and not self.settings.rebuilds_path:
            rise = height_from_feet(
                self.tracks, self.contacts, self.footings, self.fps, keeps_path=True
            )
            rise = share * np.clip(rise / self.size, -FLOOR_LIFT * most, FLOOR_LIFT * most)
            rise *= np.abs(rise).max() > NEGLIGIBLE
        self.figure = source.with_hips(UP * self.size * rise[:, None], IDENTITY)
        if self.settings.stop_swivel:
            pairs = zip(self.tracks, self.contacts, strict=True)
            limbs = [without_swivel(x, found, self.untouched, self.fps) for x, found in pairs]
            self.figure = replace(self.figure, limbs=limbs)
        may_rise = rise.any() or self.settings.rebuilds_path
        down = np.clip(most + rise, most / 2, most) * share
        self._solve(source, down, most * share, bool(may_rise), keeps_course=False)

    def _hold_on(self, terrain: Terrain) -> None:
        if self.floor is None:
            raise IKLockError(
                "No contacts were found, so there is nothing to put on the terrain. "
                "Raise the sensitivity, or check the frame range"
            )
        flat, self.untouched[0] = self.figure, False
        draped = drape(flat, self.contacts, self.footings, self.floor, terrain, self.fps)
        self.figure, self.footings, self.floor = draped.figure, draped.footings, None
        self.travel, self.off_terrain = self.travel + draped.travel, draped.off_terrain
        steps = smooth_cover(draped.unevenness / self.size, frames_in(self.settings.fade, self.fps))
        room = (self.settings.max_hip_drop + steps) * self.settings.moves_hips
        shortfalls = self.shortfalls
        self._solve(flat, room, room, True, keeps_course=True)
        self.shortfalls = list(np.maximum(shortfalls, self.shortfalls))

    def _solve(
        self, source: Figure, down: Array, up: Array, in_use: bool, *, keeps_course: bool
    ) -> None:
        parts = zip(source.limbs, self.tracks, self.contacts, self.footings, strict=True)
        aims = [Aim(*each, keeps_course) for each in parts]
        # Only the hips can bring a knee back to its spot.
        kneels = np.zeros(len(up), dtype=bool)
        for aim in (each for each in aims if each.start.knee_of is not None):
            kneels |= running_max(aim.contacts.planted, frames_in(self.settings.fade, self.fps))
        room = Room(down, up, kneels & (down > 0), kneels | in_use)
        solved = solve(aims, room, self.untouched, self.fps, self.settings, self.done)
        self.figure = Figure(
            solved.limbs, self.figure.hips + solved.hips_shift, self.figure.rotation
        )
        self.shortfalls = solved.shortfalls

    def toe_bends(self) -> list[Array]:
        bends = []
        for track, found, footing in zip(self.tracks, self.contacts, self.footings, strict=True):
            share = self._freedom(self.untouched | found.left_alone) * track.is_chosen
            bends.append(power(toe_bend(track, found.heel, footing.lowest_tip, self.fps), share))
        return bends

    def _locked_by_hand(self) -> Array:
        masks = [found.left_alone for found in self.contacts]
        masks += [track.reserved for track in self.tracks if track.reserved is not None]
        return np.asarray(np.any([np.zeros_like(self.untouched), *masks], axis=0))

    def _freedom(self, fixed: Array) -> Array:
        """From 0 on those frames to 1 a little way off."""
        return eased(frames_from(fixed) / (2 * frames_in(RELEASE_SECONDS, self.fps) + 1))
