"""Where a channel's keys must go, given the rig's active action and NLA strips."""

from dataclasses import dataclass

import numpy as np
from bpy.types import FCurve, Object

from ..blender import nla
from ..blender.curves import Clip, animation_data
from ..blender.journal import Journal
from ..blender.layers import Layer
from ..blender.versions import HAS_SLOTS, new_slot
from ..errors import IKLockError
from ..motion.arrays import ChannelValues, Frames


@dataclass(frozen=True)
class Destination:
    """The clip that takes the keys, and how it lies on the rest of the animation."""

    active: Clip | None
    blend_type: str
    influence: float
    #: The frames on which the active action plays.
    span: tuple[float, float]
    #: (path, index) of what the user's strips animate.
    in_strips: frozenset[tuple[str, int]]
    #: How many frames late the clip plays; None for the active action.
    delay: float | None = None

    @classmethod
    def of(cls, rig: Object, strip: Layer | None = None) -> "Destination":
        data = rig.animation_data
        active = Clip.played_by(data)
        span = (-np.inf, np.inf)
        if strip:
            return cls(strip.clip, "REPLACE", 1.0, span, frozenset(), strip.delay)
        if data is None or not nla.is_awake(rig):
            return cls(active, "REPLACE", 1.0, span, frozenset())
        strips = (each for each in nla.placed_strips(rig) if not each.track.mute)
        clips = {each.clip for each in strips if not each.serves_locks}
        in_strips = frozenset((c.data_path, c.array_index) for clip in clips for c in clip.curves)
        if active and data.action_extrapolation != "HOLD":
            start, end = active.span
            span = (start, end if data.action_extrapolation == "NOTHING" else np.inf)
        return cls(active, data.action_blend_type, data.action_influence, span, in_strips)

    @property
    def replaces(self) -> bool:
        return self.blend_type == "REPLACE" and self.influence == 1.0

    @property
    def takes_everything(self) -> bool:
        """Whether no channel will need a strip of its own."""
        return self.replaces and not self.in_strips and bool(np.isinf(self.span).all())

    def turns_on_top(self, path: str) -> bool:
        """Whether the active action adds a turn of its own to this quaternion.

        Blender takes that turn's angle from its cosine, in single precision, so a small one comes
        in steps of up to 0.04°. No keys in such a layer are exact.
        """
        is_combined = self.blend_type == "COMBINE" and path.endswith("rotation_quaternion")
        return bool(
            is_combined and self.active and any(self.active.find(path, part) for part in range(4))
        )

    def belongs_in_action(self, path: str, index: int, frames: Frames) -> bool:
        """True for the active action, False for a strip of the bake's own beneath it."""
        if self.active is None:
            return not self.in_strips and self.replaces
        if self.influence == 0 or frames[-1] < self.span[0] or frames[0] > self.span[1]:
            return False
        if self.turns_on_top(path):
            return False
        if not self.active.find(path, index):
            everywhere = self.replaces and np.isinf(self.span).all()
            return bool(everywhere and (path, index) not in self.in_strips)
        if frames[0] < self.span[0] or frames[-1] > self.span[1]:
            raise IKLockError(
                f"The bake crosses an end of the action '{self.active.action.name}', where it "
                "stops playing. Set its Extrapolation to Hold, or push it down to a strip"
            )
        return True

    def key_values(
        self, name: str, keyed: ChannelValues, shown: ChannelValues, wanted: ChannelValues
    ) -> ChannelValues:
        """What the active action must hold to show `wanted`, where `keyed` now shows `shown`."""
        share = self.influence
        ratio = np.divide(wanted, shown, out=np.ones_like(wanted), where=shown != 0)
        if self.blend_type == "COMBINE" and name == "scale":
            return np.asarray(keyed * np.abs(ratio) ** (1 / share))
        if self.blend_type == "MULTIPLY":
            return np.asarray(((share * keyed + 1 - share) * ratio - 1 + share) / share)
        return np.asarray(
            keyed + (wanted - shown) / (-share if self.blend_type == "SUBTRACT" else share)
        )


def writable_clip(rig: Object, journal: Journal) -> Clip:
    """The active clip, which is made if there is none."""
    data = animation_data(rig, journal)
    clip = Clip.played_by(data)
    if clip is None:
        clip = Clip.new(f"{rig.name}Action", rig.name)
        journal.created(clip.action)
        clip.assign_to(data, journal)
    require_local(clip)
    if HAS_SLOTS and clip.slot is None:
        action, slot = clip.action, new_slot(clip.action, rig.name)
        journal.on_failure(lambda: action.slots.remove(slot))
        clip = Clip(action, slot)
        clip.assign_to(data)
    return clip


def require_local(clip: Clip) -> None:
    if clip.action.library or clip.action.override_library:
        raise IKLockError(
            f"The action '{clip.action.name}' is linked, so keys in it would be lost on reload. "
            "Make it local, or assign a copy of it"
        )


def require_writable(curve: FCurve, bone: str) -> None:
    what = f"The {curve.data_path.rpartition('.')[2]} curve of '{bone}'"
    if curve.mute or (curve.group and curve.group.mute):
        raise IKLockError(f"{what} is muted, so keys in it would do nothing. Unmute or delete it")
    if curve.lock or (curve.group and curve.group.lock):
        raise IKLockError(f"{what} is protected. Open its padlock in the Graph Editor")
    if curve.sampled_points:
        raise IKLockError(f"{what} holds samples. Use Key > Samples to Keys in the Graph Editor")
