"""Measure whether locks really hold: out of reach, switched off, or held by stretching."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from bpy.types import Object

from ..blender.sampling import play_pose
from ..motion import ranges
from ..motion.rotations import Array
from ..skeleton import Limb, Skeleton, recognise, setting_for
from . import edit, misses
from .arguments import LONGEST_PULL
from .live.helpers import digest
from .live.props import holder_of
from .live.put_down import stays
from .live.targets import target_of
from .misses import Trouble
from .model import Lock
from .side_effects import side_effects
from .store import Store, locks_of

MOST_FRAMES_CHECKED = 2000
TROUBLE_TAG = "gh_ik_lock_trouble"


def troubles(rig: Object, locks: Sequence[Lock]) -> list[Trouble]:
    """What keeps each lock from holding, on the frames where it alone has the bone."""
    stack = locks_of(rig)
    dropped = [*_dropped(stack)] if any(lock.is_carry for lock in locks) else []
    dropped += [_not_carried(x) for x in locks if x.is_carry and x.spans and not holder_of(x)]
    locks = [lock for lock in locks if not lock.is_carry]
    if not locks:
        return dropped
    direct = {lock.bone for lock in locks if not lock.limb}
    skeleton = recognise(rig)
    led = {limb.control: limb for limb in skeleton.limbs}
    bones = {lock.bone for lock in locks}
    switches = {bone: setting_for(rig, skeleton.limbs, bone) for bone in bones}
    held = {
        lock: frames
        for lock in locks
        if lock.empty
        and (
            _is_solved(lock) or lock.record.holds_target or lock.bone in led or switches[lock.bone]
        )
        if len(frames := _held_frames(lock, stack))
    }
    besides = [Trouble(x, "OFF", *each) for x in locks for each in side_effects(x, skeleton)]
    besides += dropped
    besides += [_too_long(lock) for lock in locks if lock.is_too_long_to_pull]
    if not held:
        return besides
    paths = {bone: switch.path for bone, switch in switches.items() if switch}
    bones = {bone for lock in held for bone in (*lock.moved_bones, lock.bone, lock.point_bone)}
    bones |= {bone for control in direct & led.keys() for bone in led[control].chain}
    aimed = {lock: limb for lock in held if (limb := _aimed_limb(lock, skeleton))}
    bones |= {bone for limb in aimed.values() for bone in limb.chain}
    samples = play_pose(
        rig,
        bones,
        np.unique(np.concatenate(list(held.values()))),
        objects=[
            *(lock.empty for lock in held if lock.empty and _is_solved(lock)),
            *filter(None, map(target_of, aimed)),
        ],
        paths=list(paths.values()),
    )
    found = []
    for lock, frames in held.items():
        rows = np.searchsorted(samples.frames, frames)
        if switch := switches[lock.bone]:
            # A lock that holds an IK target wants the opposite of one on the FK bone.
            wanted = 1 - switch.value if lock.record.holds_target else switch.value
            off = np.abs(samples.values[switch.path][rows] - wanted) > 0.01
            if off.any():
                advice = f"Set {switch.label} to {wanted:g}"
                when = ranges.describe(frames[off])
                text = f"'{lock.bone}' is switched off on {when}, so the lock is inactive. {advice}"
                found.append(Trouble(lock, "OFF", frames[off], text))
                continue
        found += misses.of_solved_limb(lock, samples, rows)
        if lock in aimed:
            found += misses.of_ik_target(lock, aimed[lock], samples, rows)
        if _is_solved(lock) and not lock.limb:
            found += misses.of_pulled_bone(lock, samples, rows)
        if not lock.limb and lock.bone in led:
            found += misses.of_ik_control(lock, led[lock.bone], samples, rows)
    return [*found, *besides]


def _dropped(stack: list[Lock]) -> Iterator[Trouble]:
    """A prop that is to stay where it is put down does so while an earlier lock still runs."""
    carries = sorted((x for x in stack if x.is_carry and x.spans), key=lambda lock: lock.start)
    for lock, later in pairwise(carries):
        if later.end < lock.end and stays(later):
            text = (
                f"'{later.name}' puts the prop down on frame {later.end:g}, so '{lock.name}' does "
                "not carry it on. Pick it up again there"
            )
            yield Trouble(lock, "OFF", ranges.whole_frames([(later.end, lock.end)]), text)


def _not_carried(lock: Lock) -> Trouble:
    text = f"What carried '{lock.rig.name}' was deleted, so it lies still. Remove '{lock.name}'"
    return Trouble(lock, "OFF", np.array([lock.start, lock.end]), text)


def _too_long(lock: Lock) -> Trouble:
    text = f"'{lock.name}' lasts over {LONGEST_PULL:,} frames, so it moves no body. Shorten it"
    return Trouble(lock, "OFF", np.array([lock.start, lock.end]), text)


def _is_solved(lock: Lock) -> bool:
    """Whether its bone may be anywhere but at its empty."""
    return bool(lock.limb or (lock.pull and lock.record.location and not lock.record.holds_target))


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


def _held_frames(lock: Lock, stack: list[Lock]) -> Array:
    frames = ranges.whole_frames(lock.spans)
    frames = frames[:: len(frames) // MOST_FRAMES_CHECKED + 1]
    alone = edit.strength(lock, frames) == 1
    for above in stack[stack.index(lock) + 1 :]:
        if above.bone == lock.bone and above.start <= lock.end and above.end >= lock.start:
            alone &= edit.strength(above, frames) == 0
    return np.asarray(frames[alone])


def _aimed_limb(lock: Lock, skeleton: Skeleton) -> Limb | None:
    limbs = skeleton.limbs if lock.record.holds_target else ()
    return next((limb for limb in limbs if lock.bone in (*limb.chain, limb.toe)), None)
