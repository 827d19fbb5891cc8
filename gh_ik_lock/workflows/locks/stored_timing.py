"""Have what a reversible bake has stored follow a retime, so that Unbake still fits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple

from bpy.types import Object

from ... import names
from ...blender import warping
from ...blender.journal import Journal
from ...blender.keepsakes import Keepsake, keepsakes
from ...blender.packing import pack_keys, unpack_keys
from ...blender.paths import bone_path
from ...locks import edit, store
from ...locks.baked import Kept
from ...locks.record import from_text
from ...motion.warp import Warp
from .shot_keys import Retimed
from .timing import with_the_keys


def _carrier(lock: Kept, keepsake: Keepsake) -> Object | None:
    record, ride = from_text(lock["record"]), lock.get("ride")
    return keepsake.target(ride["holder"]) if ride and record and not record.bone else None


def baked_props(rig: Object) -> list[Object]:
    """Those that it was the first to carry."""
    stored = ((x, x.read()["locks"]) for x in keepsakes() if x.refers_to(rig))
    return [
        keepsake.owner
        for keepsake, locks in stored
        if keepsake.owner and not keepsake.owner.pose and locks
        if _carrier(min(locks, key=lambda x: names.frame_in(x["name"], 0)), keepsake) == rig
    ]


def follow(
    owners: Sequence[Object], done: Mapping[Object, Retimed], warp: Warp, journal: Journal
) -> None:
    """The old keys move now. The locks note the change, and make it once they are live again."""
    clips = {clip: own for each in done.values() for clip, own in each.clips.items()}
    for keepsake in (x for x in keepsakes() if any(map(x.refers_to, done))):
        kept = keepsake.read()
        for each in kept["keys"]["curves"]:
            clip, (name, index) = keepsake.kept_clip(each["clip"]), each["channel"]
            path = bone_path(keepsake.bone(each["bone"]), name)
            if clip and clip in clips and (curve := clip.find(path, index)):
                for when in ("before", "after"):
                    keys = warping.as_warped(curve, unpack_keys(each[when]), clips[clip])
                    each[when] = pack_keys(keys)
        for lock in kept["locks"]:
            clip = keepsake.kept_clip(lock["owner"])
            is_ours = keepsake.owner in owners or _carrier(lock, keepsake) in owners
            # The lock of a clip whose strip was moved whole finds that by itself.
            if is_ours and (clip is None or clip in clips):
                lock["retimed"] = [*lock.get("retimed", ()), astuple(warp)]
        journal.tag(keepsake.holder, names.RECORD_TAG, json.dumps(kept))


def catch_up(rig: Object, kept: Sequence[Kept], journal: Journal) -> None:
    """For locks that have just been brought back."""
    changes = {each["key"]: _warps(each) for each in kept}
    for turn in range(max(map(len, changes.values()), default=0)):
        users = edit.empty_users()
        for lock in store.Store(rig).all:
            for warp in changes.get(lock.key, [])[turn : turn + 1]:
                with_the_keys(lock, warp, journal, users)


def frame_now(kept: Kept, frame: float) -> float:
    """Where one of a stored lock's frames is by now."""
    for warp in _warps(kept):
        frame = warp(frame)
    return frame


def _warps(kept: Kept) -> list[Warp]:
    return [Warp(tuple(old), tuple(new), scale) for old, new, scale in kept.get("retimed", ())]
