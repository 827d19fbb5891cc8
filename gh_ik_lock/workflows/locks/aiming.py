"""Turn a held limb's elbow or knee about the line from its top to its end."""

from functools import partial

from ... import names
from ...blender import scenes
from ...blender.curves import Clip, keep_keys, write_keys
from ...blender.journal import Journal, transaction
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import edit, store
from ...locks.live import aim, build
from ...locks.model import Lock
from ...locks.sharing import own_clip
from ...motion import keys as key_tables
from ...skeleton import recognise
from ...skeleton.model import Jointed
from .. import upkeep
from .attach import whole
from .path_keys import PathKeys, keyed_frame


def aimed_limb(lock: Lock) -> Jointed | None:
    """None unless the lock has an elbow or a knee that it can turn."""
    if lock.is_contact or not (lock.record.location and lock.bone):
        return None
    if lock.limb or not aim.chains_of(lock):
        return lock.limb
    return next((x for x in recognise(lock.rig).limbs if x.control == lock.bone), None)


class Aim:
    """A lock's aim as it was when it was picked up. An activation's is its anchor's Aim Angle."""

    def __init__(self, lock: Lock, journal: Journal, *, sets_keys: bool = False) -> None:
        if aimed_limb(lock) is None:
            raise IKLockError(
                f"'{lock.name}' has no elbow or knee of its own to turn. Hold the position of a "
                "hand, a foot or its IK control by hand"
            )
        self.holder = holder = present(lock.anchor or edit.own_empty(lock, journal))
        scenes.require_changeable(holder)
        self.name, self.index = ("aim_angle", 0) if lock.anchor else (names.AIM_PROPERTY, aim.ANGLE)
        if holder.get(self.name) is None:
            journal.tag(holder, self.name, 0.0 if lock.anchor else [0.0] * (aim.ANGLE + 1))
        self.before = holder[self.name] if lock.anchor else holder[self.name][self.index]
        self.is_anchor, self.path = bool(lock.anchor), f'["{self.name}"]'
        journal.on_failure(partial(self._set, self.before))
        build.update(store.Store(lock.rig), journal)

        frame = keyed_frame(lock) if sets_keys else None
        self.keys = None if frame is None else PathKeys(lock, holder, frame, journal)
        clip = Clip.played_by(holder.animation_data)
        self.keyed = None
        if clip and clip.find(self.path, self.index) and not self.keys:
            own = present(own_clip(holder, clip, journal, []))
            curve = present(own.find(self.path, self.index))
            self.keyed = curve, keep_keys(curve, journal)

    def turn(self, angle: float) -> None:
        """From where it was picked up. Unless it sets keys, those that it has all change alike."""
        self._set(self.before + angle)
        if self.keys:
            self.keys.put(self.path, self.index, self.before, self.before + angle)
        elif self.keyed:
            curve, keys = self.keyed
            write_keys(curve, key_tables.moved(keys, (1, 1), (0, angle)), settle_handles=False)

    def _set(self, angle: float) -> None:
        if self.is_anchor:
            self.holder[self.name] = angle
        else:
            self.holder[self.name][self.index] = angle
        self.holder.update_tag()


def turn_elbow(lock: Lock, angle: float, *, sets_keys: bool = False) -> None:
    lock = whole(lock)
    with scenes.unkeyed_posing_kept({lock.rig: ()}):
        with transaction() as journal:
            Aim(lock, journal, sets_keys=sets_keys).turn(angle)
        upkeep.settle()
