"""Measure whether locks really hold: out of reach, switched off, or held by stretching."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Object

from ..blender.sampling import play_pose
from ..motion import ranges
from ..motion.arrays import Frames
from ..skeleton import Skeleton, recognise, setting_for
from ..skeleton.handles import skin_behind
from . import edit
from .arguments import LONGEST_PULL
from .kinds.base import Kind
from .kinds.misses import Trouble, strays
from .live.helpers import digest
from .model import Lock
from .store import Store, locks_of

MOST_FRAMES_CHECKED = 2000
TROUBLE_TAG = "gh_ik_lock_trouble"


def troubles(rig: Object, locks: Sequence[Lock]) -> list[Trouble]:
    """What keeps each lock from holding, on the frames where it alone has the bone."""
    stack, own = locks_of(rig), [lock for lock in locks if isinstance(lock, Kind)]
    bones = {lock.bone for lock in own if lock.bone}
    skeleton = recognise(rig) if bones else Skeleton()
    switches = {bone: x for bone in bones if (x := setting_for(rig, skeleton.limbs, bone))}
    skins = {bone: y for bone in bones if (y := skin_behind(rig, skeleton.limbs, bone))}
    effects = {(x.lock, x.message): x for lock in own for x in lock.side_effects(stack, skeleton)}
    besides = [*effects.values(), *(_too_long(lock) for lock in own if lock.is_too_long_to_pull)]
    held = {
        lock: frames
        for lock in own
        if lock.empty and (lock.goal or lock.led_limb(skeleton) or lock.bone in {*switches, *skins})
        if len(frames := _held_frames(lock, stack))
    }
    if not held:
        return besides
    bones = {bone for lock in held for bone in (*lock.moved_bones, lock.bone, lock.point_bone)}
    bones |= {bone for x in held if (limb := x.led_limb(skeleton)) for bone in limb.chain}
    bones |= {bone for pair in skins.values() for bone in pair}
    goals, paths = [x.goal for x in held if x.goal], [x.path for x in switches.values()]
    frames = np.unique(np.concatenate(list(held.values())))
    samples, found = play_pose(rig, bones, frames, objects=goals, paths=paths), []
    for lock, frames in held.items():
        played = samples.at(np.searchsorted(samples.frames, frames))
        if switch := switches.get(lock.bone):
            wanted = 1 - switch.value if lock.OPPOSES_SWITCH else switch.value
            if len(off := frames[np.abs(played.values[switch.path] - wanted) > 0.01]):
                when, advice = ranges.describe(off), f"Set {switch.label} to {wanted:g}"
                text = f"'{lock.bone}' is switched off on {when}, so the lock is inactive. {advice}"
                found.append(Trouble(lock, "OFF", off, text))
                continue
        missed = list(lock.misses(played, skeleton))
        if not missed and lock.bone in skins and lock.record.location:
            missed += strays(lock, *skins[lock.bone], played)
        found += missed
    return [*found, *besides]


def _too_long(lock: Lock) -> Trouble:
    text = f"'{lock.name}' lasts over {LONGEST_PULL:,} frames, so it moves no body. Shorten it"
    return Trouble(lock, "OFF", np.array([lock.start, lock.end]), text)


def _circumstances(lock: Lock) -> str:
    place = lock.empty.location.to_tuple(5) if lock.empty else None
    return digest(lock.rig.name, lock.spans, place, *[lock.pull] * bool(lock.pull))


def note_troubles(rig: Object, checked: Sequence[Lock], found: Sequence[Trouble]) -> None:
    """Keep the findings on the empties, for the lock list, which cannot play the animation."""
    messages = {trouble.lock: trouble.message for trouble in found}
    short = {trouble.lock for trouble in found if trouble.kind != "OFF"}
    for lock in Store(rig).all:
        if lock.empty and lock in messages:
            lock.empty[TROUBLE_TAG] = {
                "message": messages[lock],
                "short": lock in short,
                "of": _circumstances(lock),
            }
        elif lock.empty and lock in checked and lock.empty.get(TROUBLE_TAG):
            del lock.empty[TROUBLE_TAG]


def noted_trouble(lock: Lock) -> tuple[str, bool]:
    """What the last check found, and whether its limb was too short, unless it was edited since."""
    note = lock.empty.get(TROUBLE_TAG) if lock.empty else None
    if note and note["of"] == _circumstances(lock):
        return str(note["message"]), bool(note.get("short"))
    return "", False


def _held_frames(lock: Lock, stack: list[Lock]) -> Frames:
    frames = ranges.whole_frames(lock.spans)
    frames = frames[:: len(frames) // MOST_FRAMES_CHECKED + 1]
    alone = edit.strength(lock, frames) == 1
    rivals = [x for x in stack[stack.index(lock) + 1 :] if x.bone == lock.bone]
    rivals += [x for x in stack if x.record.toes[0] == lock.point_bone and x != lock]
    for rival in (x for x in rivals if x.start <= lock.end and x.end >= lock.start):
        alone &= edit.strength(rival, frames) == 0
    return np.asarray(frames[alone])
