"""The steps that put one continuous stretch of motion on the ground."""

import itertools
from dataclasses import replace

import numpy as np

from ..errors import IKLockError
from ..motion.ranges import true_runs
from ..motion.rotations import IDENTITY, Array, eased, inverse, multiply, power
from ..motion.signals import frames_from, frames_in, path_of, running_max, smooth_cover
from .contacts import Contacts
from .dead_reckoning import reckoned, what_is_missing
from .ends import DEEPEST, settled
from .feet import toe_bend
from .floor import Floor, Footing, footing_on, given_floor
from .hips import Room
from .leeway import RELEASE_SECONDS, Aim
from .path import belt_of, has_one_speed, height_from_feet, slides_together, travel_from_feet
from .settings import PlantSettings, Progress, Terrain
from .soles import TIP
from .solve import NEGLIGIBLE, solve
from .steadying import without_jitter, without_swivel
from .survey import ROUGH, Survey, survey
from .terrain import drape
from .tracks import LEVEL, UP, Figure, LimbTrack, bearers_of, body_size
from .verdict import harms

#: A planted foot that is further than this from its spot is out of reach, in leg lengths.
OUT_OF_REACH = 0.002
#: With the path kept, the floor may move the hips this many times as far as a leg may lower them.
FLOOR_LIFT = 1.2
#: In leg lengths: a rise to a given floor that is too much to ease in at the end of a range.
FAR_RISE = 0.1
#: In leg lengths: the hips are free once nothing else of the body is this near the floor.
CLEAR = 0.06
#: So often, the frames that came out worse are left as they are. After that, their whole limb is.
RETRIES = 2
#: In leg lengths a second: as much noise as capture has.
BUSY, LIVELY_SECONDS = 0.1, 1.5


class Grounding:
    """Holds the figure as each step leaves it."""

    def __init__(
        self,
        figure: Figure,
        fps: float,
        settings: PlantSettings,
        joined: tuple[bool, bool],
        done: Progress,
        lap: range | None,
    ) -> None:
        """`joined` says whether uncorrected motion goes on before and after these frames.

        For a loop, the figure has several laps, and `lap` is the one that counts.
        """
        self.lap = lap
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
        self.seen: Survey
        self.shortfalls = [np.zeros(count) for _ in figure.limbs]
        self.off_terrain = np.zeros(count, dtype=bool)
        #: For each limb: the frames that were left as they are, by what would have got worse.
        self.spared: list[dict[str, Array]] = [{} for _ in figure.limbs]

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

    def look(self, *, climbs: bool = False, least_noise: float = 0.0) -> None:
        self.seen = survey(
            self.figure, self.fps, self.settings, climbs=climbs, least_noise=least_noise
        )
        self.figure, self.contacts = self.seen.figure, list(map(self._looped, self.seen.contacts))
        self._take_floor(None if self.settings.floor == "NONE" else self.seen.floor)

    def _looped(self, contacts: Contacts) -> Contacts:
        return contacts.tiled(self.lap.start, len(self.lap)) if self.lap else contacts

    def leave_belt(self, start: int) -> Array:
        """Have a clip on the spot walk off from the frame `start`. Returns the belt's velocity."""
        belt = belt_of(self.tracks, self.contacts, self.seen.ground, self.fps, self.lap)
        way = path_of(belt[1:] / self.fps)
        self.move(way[start] - way)
        self.seen = replace(
            self.seen, ground=replace(self.seen.ground, drag=self.seen.ground.drag - belt)
        )
        return belt

    def path_is_off(self) -> bool:
        """Whether the feet slide because of the way that the body takes."""
        if what_is_missing(bearers_of(self.tracks), self.fps):
            return True
        return slides_together(self.tracks, self.contacts, self._travel_from_feet())

    def rebuild_path(self, start: int) -> None:
        """The body stays where it is on the frame `start`."""
        missing, ground = what_is_missing(bearers_of(self.tracks), self.fps), self.seen.ground
        is_reckoned = bool(missing)
        if ground.is_treadmill and (self.lap or not missing.height):
            self.leave_belt(start)
            is_reckoned = False
            if self.lap and has_one_speed(ground, self.lap, self.fps):
                self.rebuild_height()
                return
        elif missing:
            self.move(reckoned(bearers_of(self.tracks), missing, self.fps))
        noise = self.seen.noise * (not missing)
        if missing:
            self.look(least_noise=ROUGH / 2)
        # The contacts show the path, and on a better path more of them show.
        for _ in range(3 if self.seen.noise > ROUGH or ground.is_treadmill else 1):
            if not (is_reckoned and missing.travel):
                self.move(self._travel_from_feet())
            self.rebuild_height()
            self.look(least_noise=max(noise, ROUGH / 2))
        self.move(-self.travel[start] * LEVEL)

    def _travel_from_feet(self) -> Array:
        drag = np.cumsum(self.seen.ground.drag, axis=0) / self.fps
        return travel_from_feet(self.tracks, self.contacts, drag, self.fps, self.seen.noise)

    def rebuild_height(self) -> None:
        rise = height_from_feet(
            self.tracks, self.contacts, self.footings, self.fps, keeps_path=False
        )
        self.move(UP * (rise - rise[0] * self.untouched[0])[:, None])
        self._take_floor(self.floor)

    def move(self, offsets: Array) -> None:
        self.figure, self.travel = self.figure.moved(offsets), self.travel + offsets

    def _take_floor(self, floor: Floor | None) -> None:
        self.floor = floor
        pairs = zip(self.tracks, self.contacts, strict=True)
        self.footings = [self._past_falls(footing_on(floor, *pair), pair[0]) for pair in pairs]

    def _past_falls(self, footing: Footing, track: LimbTrack) -> Footing:
        """A game lifts a jumping character itself, so its clip may dangle through the floor."""
        is_solid, gaps = footing.is_solid.copy(), footing.gaps(track).min(axis=1)
        flies = ~np.any([x.planted | x.left_alone for x in self.contacts], axis=0)
        for run in true_runs(flies & (self.seen.ground.walks < 0.5) & track.sole.is_known):
            is_solid[run] &= gaps[run].min() > -DEEPEST * self.size
        return replace(footing, is_solid=is_solid)

    def share_poses(self, rows: list[int]) -> None:
        """The poses of these rows are also in other clips or laps."""
        count, fixed = len(self.untouched), [x.left_alone for x in self.contacts]
        is_shared = self.floor is not None and self.floor.height == self.figure.floor
        # All of a loop's rows have one pose.
        for same in [rows] if self.lap and rows else [[row] for row in rows]:
            is_same = np.isin(range(count), same)
            others = np.isin(range(count), rows) & ~is_same
            share, row = (1 - self._freedom(is_same)) * self._freedom(others), same[0]
            if is_shared and self.settings.floor == "AUTO":
                self.figure = settled(self.figure, row, share, [x[[row]] for x in fixed], self.fps)
        self.untouched[rows] = True

    def hold(self, source: Figure) -> None:
        """Hold the feet on the ground. What comes out worse is left as in `source`."""
        if not (isinstance(self.settings.floor, str) or callable(self.settings.floor)):
            floor, rise = given_floor(self.settings.floor, self.floor, self.figure, self.settings)
            self.untouched &= abs(rise) < FAR_RISE * self.size
            lift = UP * rise * self._freedom(self.untouched)[:, None]
            self.move(lift)
            self._take_floor(floor)
            source = source.moved(lift)
        start = self.figure
        for attempt in itertools.count():
            self._hold_on_the_flat()
            if (
                attempt == 0
                and self.seen.ground.is_treadmill
                and np.any(too_far := self._too_far())
            ):
                # A treadmill's wide tolerance can take in frames after the foot has left.
                self.figure, self.contacts = (
                    start,
                    [
                        self._looped(x.loosened(y))
                        for x, y in zip(self.contacts, too_far, strict=True)
                    ],
                )
                self._hold_on_the_flat()
            if not self._spare(source, attempt):
                break
            limbs = zip(source.limbs, start.limbs, self.contacts, strict=True)
            self.figure = replace(
                start, limbs=[x if own.left_alone.all() else y for x, y, own in limbs]
            )
        if callable(self.settings.floor):
            self._hold_on(self.settings.floor)

    def _too_far(self) -> list[Array]:
        return [short > OUT_OF_REACH * self.size for short in self.shortfalls]

    def _spare(self, source: Figure, attempt: int) -> bool:
        """Leave alone what came out worse. False if nothing did."""
        seconds, is_worse = len(self.lap or self.untouched) / self.fps, False
        walks = self.seen.ground.walks * self.seen.ground.in_steps
        # Feet that never rest show noise only in a long clip. A short one may just be lively.
        is_rough = eased(np.array(seconds / LIVELY_SECONDS - 1)) * min(self.seen.noise / BUSY, 1)
        busy = np.maximum(walks, 1.0 if self.settings.rebuilds_path else is_rough)
        for number, parts in enumerate(
            zip(source.limbs, self.tracks, self.contacts, self.footings, strict=True)
        ):
            own, spared = parts[2], self.spared[number]
            if own.left_alone.all() or not parts[0].is_chosen or parts[0].knee_of is not None:
                continue
            for harm, frames in harms(*parts, busy, self.fps).items():
                if self.lap:
                    frames = frames[
                        self.lap.start + (np.arange(len(busy)) - self.lap.start) % len(self.lap)
                    ]
                if attempt == 0 and (frames & own.planted & (walks > 0.5)).any():
                    # A step that cannot be held can still come out of the floor.
                    steps = [x for x in self.contacts[number].spans if not frames[x].any()]
                    self.contacts[number], is_worse = self.contacts[number].only(steps), True
                    self._take_floor(self.floor)
                elif frames.any():
                    frames = running_max(frames, frames_in(self.settings.fade, self.fps))
                    frames |= attempt >= RETRIES
                    self.contacts[number] = self.contacts[number].leaving(frames)
                    left = self.contacts[number].left_alone & ~own.left_alone
                    spared[harm], is_worse = spared.get(harm, False) | left, True
        return is_worse

    def _hold_on_the_flat(self) -> None:
        source, most = self.figure, self.settings.max_hip_drop * self.settings.moves_hips
        share = self._freedom(self.untouched | self._locked_by_hand())
        if self.floor:
            clear = (source.lowest - self.floor.height) / self.size
            radius = frames_in(self.settings.fade, self.fps)
            share = share * -smooth_cover(-eased(clear / CLEAR), radius)
        rise: Array = np.zeros(len(share))
        if self.floor and most and not self.settings.rebuilds_path:
            rise = height_from_feet(
                self.tracks, self.contacts, self.footings, self.fps, keeps_path=True
            )
            rise = share * np.clip(rise / self.size, -FLOOR_LIFT * most, FLOOR_LIFT * most)
            rise *= np.abs(rise).max() > NEGLIGIBLE
        self.figure = source.with_hips(UP * self.size * rise[:, None], IDENTITY)
        limbs = self.tracks
        if self.settings.stop_swivel:
            pairs = zip(limbs, self.contacts, strict=True)
            limbs = [without_swivel(x, found, self.untouched, self.fps) for x, found in pairs]
        self.figure = replace(self.figure, limbs=self._with_toes_bent(limbs))
        may_rise = rise.any() or self.settings.rebuilds_path
        down = np.clip(most + rise, most / 2, most) * share
        self._solve(source, down, most * share, bool(may_rise), keeps_course=False)

    def _with_toes_bent(self, limbs: list[LimbTrack]) -> list[LimbTrack]:
        bent = []
        for track, found, footing in zip(limbs, self.contacts, self.footings, strict=True):
            gaps = footing.gaps(track)
            # The rest of the sole is going to be lifted out of the ground, or put down on it.
            rest = gaps[:, :TIP].min(axis=1)
            is_put_down = found.firm & (found.parts != TIP) & footing.on_floor
            tips = np.where(
                footing.is_solid,
                gaps[:, TIP] - np.where(is_put_down, rest, rest.clip(max=0)),
                np.inf,
            )
            share = self._freedom(self.untouched | found.left_alone) * track.is_chosen
            bent.append(
                track.with_toes(power(toe_bend(track, tips.clip(max=self.size), self.fps), share))
            )
        return bent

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
        self.figure = replace(self.figure, limbs=self._with_toes_bent(self.tracks))
        steps = smooth_cover(draped.unevenness / self.size, frames_in(self.settings.fade, self.fps))
        # The body is already most of the way down to the lower foot.
        down, up = (
            (self.settings.max_hip_drop + x) * self.settings.moves_hips for x in (steps / 4, steps)
        )
        shortfalls = self.shortfalls
        self._solve(flat, down, up, True, keeps_course=True)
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
        hips = self.figure.hips + solved.hips_shift
        self.figure = replace(self.figure, limbs=solved.limbs, hips=hips)
        self.shortfalls = solved.shortfalls

    def _locked_by_hand(self) -> Array:
        masks = [found.left_alone for found in self.contacts]
        masks += [track.reserved for track in self.tracks if track.reserved is not None]
        return np.asarray(np.any([np.zeros_like(self.untouched), *masks], axis=0))

    def _freedom(self, fixed: Array) -> Array:
        """From 0 on those frames to 1 a little way off."""
        return eased(frames_from(fixed) / (2 * frames_in(RELEASE_SECONDS, self.fps) + 1))
