"""Which clip a lock belongs to, and keeping it in step with what the rig plays.

A lock whose clip does not play is parked: its strips are muted. One whose clip plays in an NLA
strip moves with that strip.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from bpy.types import NlaStrip, NlaTrack, Object

from .. import names
from ..blender import layers, nla
from ..blender.curves import Clip
from ..blender.dependencies import bones_behind
from ..blender.journal import Journal
from ..blender.layers import Layer
from ..motion.warp import Warp
from . import edit, shifting, standing, unkeyed
from .live import build
from .model import Lock
from .record import Place, Placement, Unkeyed
from .saving import save
from .store import Store

#: In frames: how long before the next lap a lock has let go.
SEAM = 0.01


def clip_for_new_locks(rig: Object, bones: Collection[str]) -> Clip | None:
    """The active action, unless NLA strips have a part in how these bones move."""
    stack = layers.playing(rig)
    if not stack or stack[-1].placed:
        return None
    is_alone = len(stack) == 1 or stack[-1].hides(stack[:-1], bones_behind(rig, bones))
    return stack[-1].clip if is_alone else None


def follow(store: Store, journal: Journal) -> bool:
    """Park, wake and move the locks to suit what the rig plays. True if any changed."""
    stack = layers.playing(store.rig) if store.all else []
    placements = {lock: _placement(lock, stack) for lock in store.all}
    leaving = [lock for lock in store.locks if placements[lock] is None]
    bones = {bone for lock in leaving for bone in (lock.bone, *lock.moved_bones)}
    changed, shown = False, unkeyed.read(store.rig, bones) if leaving else ()
    places = standing.places_of(leaving)
    standing.catch_up([x for x in store.all if x.is_parked and placements[x]], journal)
    for lock, placement in placements.items():
        if placement is None and not lock.is_parked:
            last_seen = unkeyed.as_last_seen(shown, lock.record.unkeyed, stack)
            _park(lock, last_seen, places[lock.clip], journal)
        elif placement and lock.record.is_spare and not lock.is_parked:
            _place(save(lock, journal, is_spare=False), placement, journal)
        elif placement and (lock.is_parked or placement != lock.record.placement):
            _place(_wake(lock, journal) if lock.is_parked else lock, placement, journal)
        else:
            continue
        changed = True
    return changed


def leave_shared_tracks(store: Store) -> bool:
    """Push Down puts its strip on the top track if that has room. The lock then moves out."""
    rig, moved = store.rig, False
    stripless = {lock.name for lock in store.all if not lock.strips}
    emptied = [track for track in nla.tracks(rig) if track.name in stripless] if stripless else []
    for track in dict.fromkeys([*(placed.track for placed in store.lock_strips), *emptied]):
        strips = list(nla.strips_on(track))
        ours = [placed for placed in strips if placed.serves_locks]
        users = [placed for placed in strips if not placed.serves_locks]
        if users and not (
            any(placed.metas for placed in strips) or nla.is_from_library(rig, track)
        ):
            name, taken = track.name, nla.tracks(rig)
            track.name = names.unique(users[0].action.name, "", [each.name for each in taken])
            if ours:
                own = nla.add_track(rig, name, Journal(), above=track)
                own.mute = track.mute
                nla.move_strips(ours, own)
            track.mute, moved = False, True
    return moved


@contextmanager
def on_show(rig: Object, clip: Clip) -> Iterator[Journal]:
    """For the length of the block, the rig plays this clip with its locks and nothing else."""
    is_assigned = clip == Clip.played_by(rig.animation_data)
    parked = [lock for lock in Store(rig).all if lock.clip == clip and lock.is_parked]
    with layers.playing_alone(rig, clip) as alone:
        unkeyed.show(rig, clip, parked[0].record.unkeyed if parked else (), alone)
        follow(Store(rig), alone)
        for lock in () if is_assigned else Store(rig).locks:
            if lock.clip is None:
                _park(lock, (), (), alone)
        build.update(Store(rig), alone)
        yield alone


def _placement(lock: Lock, stack: list[Layer]) -> Placement | None:
    """Where the lock's clip plays; None if it does not, or is hidden under another."""
    if lock.clip is None:
        return None if lock.record.action else Placement()
    own = [(level, layer) for level, layer in enumerate(stack) if layer.clip == lock.clip]
    if lock.record.echo_of:
        return lock.record.placement if own and own[-1][1].placed else None
    if own and own[-1][1].placed is None:
        return Placement()
    found = [x for level, layer in own if (x := _in_strip(lock, layer, stack[level + 1 :]))]
    # Of several strips, it stays with the one that it is in.
    return min(found, key=lambda x: abs(x.offset - lock.record.placement.offset), default=None)


def _in_strip(lock: Lock, layer: Layer, above: list[Layer]) -> Placement | None:
    assert layer.placed is not None
    strip, was = layer.placed.strip, lock.record.placement
    if strip.use_reverse or strip.use_animated_time:
        return None
    now = _timing_of(layer)
    start, end = (
        now.offset + now.scale * (x - was.offset) / was.scale for x in (lock.start, lock.end)
    )
    first, last = layer.clip.span
    if strip.action_frame_start > first + 0.5 and end <= strip.frame_start:
        return None
    ends = [layer.span[1]]
    if strip.repeat > 1 or strip.action_frame_end < last - 0.5:
        seam = SEAM if lock.record.has_echo and strip.repeat > 1 else 0.0
        ends.append(now.offset + now.scale * strip.action_frame_end - seam)
    later = [other for other in above if other.replaces and other.span[1] > start]
    ends += [other.span[0] for other in later if takes_over(other, layer, lock)]
    if min(ends) <= start:
        return None
    return now if min(ends) == float("inf") else replace(now, until=round(min(ends), 3))


def _timing_of(layer: Layer) -> Placement:
    if layer.placed is None:
        return Placement()
    strip = layer.placed.strip
    offset = strip.frame_start - strip.scale * strip.action_frame_start
    return Placement(round(offset, 3), round(strip.scale, 6))


def takes_over(upper: Layer, lower: Layer, lock: Lock) -> bool:
    """Whether the upper layer is another motion for the lock's bones, not an addition to it."""
    own = [lock.bone, *(lock.limb.bones if lock.limb else ())]
    if upper.channels(own):
        return True
    behind = bones_behind(lock.rig, own)
    return bool(lower.channels(behind)) and upper.hides([lower], behind)


def _park(lock: Lock, last_seen: Unkeyed, place: Place, journal: Journal) -> None:
    # Exporters mute and unmute strips as they go, so it is the track that is switched.
    switches = [_switch_of(placed) for placed in lock.strips]
    was_muted = tuple(x.mute for x in switches)
    save(lock, journal, parked=was_muted, unkeyed=last_seen, stood=place)
    for placed, switch in zip(lock.strips, switches, strict=True):
        journal.set(switch, "mute", True)
        if switch == placed.track:
            # The padlock keeps Push Down from putting the user's strip on a muted track.
            journal.set(switch, "lock", True)


def _switch_of(placed: nla.Placed) -> NlaTrack | NlaStrip:
    is_alone = all(each.serves_locks for each in nla.strips_on(placed.track))
    return placed.track if is_alone else placed.strip


def _wake(lock: Lock, journal: Journal) -> Lock:
    before = [*(lock.record.parked or ()), *[False] * len(lock.strips)]
    for placed, was_muted in zip(lock.strips, before, strict=False):
        journal.set(placed.track, "lock", False)
        journal.set(_switch_of(placed), "mute", was_muted)
    return save(lock, journal, parked=None, is_spare=False, has_echo=True)


def _place(lock: Lock, placement: Placement, journal: Journal) -> None:
    was, uncut = lock.record.placement, None
    if placement == was:
        return
    if lock.record.uncut and lock.strips and abs(lock.end - (was.until or 0)) < SEAM / 2:
        end, blend_out = lock.record.uncut
        nla.key_influence(lock.strips[-1].strip, None, journal)
        lock = replace(lock, record=replace(lock.record, uncut=None))
        edit.set_timing(lock, journal, end=end, blend_out=blend_out)
    scale = placement.scale / was.scale
    offset = placement.offset - scale * was.offset
    if (scale, offset) != (1, 0):
        shifting.shift(lock, Warp.even(scale, offset), journal)
    if placement.until is not None and lock.strips and lock.end > placement.until:
        uncut = lock.end, lock.strips[-1].strip.blend_out
        still_blending = max(0.0, placement.until - (uncut[0] - uncut[1]))
        edit.set_timing(lock, journal, end=placement.until, blend_out=still_blending)
    save(lock, journal, placement=placement, uncut=uncut, has_echo=True)


def assign(lock: Lock, clip: Clip | None, journal: Journal) -> None:
    """Hand a lock to a clip, or to scene time. It stays on the frames where it is."""
    playing = [layer for layer in layers.playing(lock.rig) if layer.clip == clip]
    placement = _timing_of(playing[-1]) if playing else Placement()
    save(replace(lock, clip=clip), journal, placement=placement, uncut=None, copied_from="")
