"""The NLA Tracks mode of Blender's glTF exporter, which writes muted tracks too."""

from typing import Any

from bpy.types import Object

from ..blender import nla


def leave_out_lock_tracks(owner: Object, found: Any) -> None:
    """`found` is what the exporter hands its `gather_tracks_hook`, which differs before 4.4."""
    if hasattr(found, "tracks"):
        clips = [(each.tracks, each.on_type) for each in found.tracks]
        found.tracks = [found.tracks[number] for number in _kept(owner, clips)]
        return
    kept = _kept(owner, list(zip(found.blender_tracks, found.track_on_type, strict=True)))
    for name in ("blender_tracks", "blender_tracks_name", "track_on_type"):
        setattr(found, name, [getattr(found, name)[number] for number in kept])


def _kept(owner: Object, clips: list[tuple[list[Any], str]]) -> list[int]:
    """Each clip is a track and the additive ones on top of it, which move down a clip."""
    tracks = nla.tracks(owner)
    kept: list[int] = []
    for number, (members, kind) in enumerate(clips):
        strips = list(nla.strips_on(tracks[members[0].idx])) if kind == "OBJECT" else []
        if strips and all(placed.serves_locks for placed in strips):
            del members[0]
            if kept:
                clips[kept[-1]][0].extend(members)
            if kept or not members:
                continue
        kept.append(number)
    return kept
