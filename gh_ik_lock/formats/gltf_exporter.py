"""Hooks into a run of Blender's own glTF exporter."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..blender import nla
from . import files

#: Where the exporter keeps its steps: from Blender 4.3 on, and before.
MODULES = ("io_scene_gltf2.blender.exp.export", "io_scene_gltf2.blender.exp.gltf2_blender_export")


def guard_next_export(on_failure: Callable[[], None]) -> None:
    """The exporter has no hook for a failure, so for one run its two steps are wrapped."""
    module = next(filter(None, map(sys.modules.get, MODULES)), None)
    steps = vars(module) if module else {}
    gather, write = steps.get("__export"), steps.get("__write_file")
    if gather is None or write is None:
        return

    def guarded_gather(*arguments: Any) -> Any:
        steps["__export"] = gather
        try:
            gathered = gather(*arguments)
        except BaseException:
            on_failure()
            raise
        steps["__write_file"] = whole_write
        return gathered

    def whole_write(tree: Any, buffer: Any, settings: dict[str, Any]) -> Any:
        steps["__write_file"] = write
        with _written_whole(settings):
            return write(tree, buffer, settings)

    steps["__export"] = guarded_gather


@contextmanager
def _written_whole(settings: dict[str, Any]) -> Iterator[None]:
    path = settings["gltf_filepath"]
    if settings.get("gltf_use_gltfpack"):  # it names its own output after the file
        yield
        return
    with files.replacing(Path(path)) as draft:
        settings["gltf_filepath"] = str(draft)
        try:
            yield
        finally:
            settings["gltf_filepath"] = path


class WithoutLockTracks:
    """Leaves the locks' tracks out of the NLA Tracks mode, which writes muted ones too."""

    def gather_tracks_hook(self, owner: Any, found: Any, _settings: Any) -> None:
        if hasattr(found, "tracks"):
            clips = [(each.tracks, each.on_type) for each in found.tracks]
            found.tracks = [found.tracks[number] for number in self._kept(owner, clips)]
            return
        kept = self._kept(owner, list(zip(found.blender_tracks, found.track_on_type, strict=True)))
        for name in ("blender_tracks", "blender_tracks_name", "track_on_type"):
            setattr(found, name, [getattr(found, name)[number] for number in kept])

    def _kept(self, owner: Any, clips: list[tuple[list[Any], str]]) -> list[int]:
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
