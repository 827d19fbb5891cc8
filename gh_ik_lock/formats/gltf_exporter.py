"""Hooks into a run of Blender's own glTF exporter."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from bpy.types import Object

from ..blender import nla
from . import files

#: Where the exporter keeps its steps: from Blender 4.3 on, and before.
MODULES = ("io_scene_gltf2.blender.exp.export", "io_scene_gltf2.blender.exp.gltf2_blender_export")
DRAFT = "gh_ik_lock_draft"
#: The exporter's own. Neither this nor its other classes have types.
Settings: TypeAlias = dict[str, Any]


def guard_next_export(on_failure: Callable[[], None]) -> None:
    """The exporter has no hook for a failure, so for one run its two steps are wrapped."""
    module = next(filter(None, map(sys.modules.get, MODULES)), None)
    steps = vars(module) if module else {}
    gather, write = steps.get("__export"), steps.get("__write_file")
    if gather is None or write is None:
        return

    def guarded_gather(settings: Settings) -> object:
        steps["__export"] = gather
        with ExitStack() as if_failed:
            if_failed.callback(on_failure)
            draft = settings[DRAFT] = _Draft(settings)
            if_failed.callback(draft.discard)
            settings["gltf_user_extensions"].append(draft)
            gathered = gather(settings)
            if_failed.pop_all()
        settings.update(draft.real)
        steps["__write_file"] = whole_write
        return gathered

    def whole_write(tree: object, buffer: object, settings: Settings) -> None:
        steps["__write_file"] = write
        if (draft := settings.pop(DRAFT, None)) is None:  # the guarded run never got this far
            write(tree, buffer, settings)
            return
        try:
            write(tree, buffer, settings | draft.paths)
            draft.publish()
        finally:
            draft.discard()

    steps["__export"] = guarded_gather


class _Draft:
    """A scratch folder for all of an export's files, which replace the old ones once all exist."""

    def __init__(self, settings: Settings) -> None:
        path = Path(settings["gltf_filepath"]).absolute()
        way = os.path.relpath(settings["gltf_texturedirectory"], settings["gltf_filedirectory"])
        folder, textures = (Path(os.path.normpath(path.parent / each)) for each in (".", way))
        # The textures may lie above the file, and the way to them is written into it.
        self._top = Path(os.path.commonpath([folder, textures]))
        folder.mkdir(parents=True, exist_ok=True)
        self._scratch = TemporaryDirectory(prefix=".gh_ik_lock_", dir=folder)
        own = Path(self._scratch.name, folder.relative_to(self._top))
        own.mkdir(parents=True, exist_ok=True)
        self.paths = {
            "gltf_filepath": str(own / path.name),
            "gltf_filedirectory": f"{own}/",
            "gltf_texturedirectory": os.path.normpath(own / way),
        }
        self.real = {name: settings[name] for name in self.paths}

    def gather_gltf_hook(
        self, _scene: int, _scenes: object, _clips: object, settings: Settings
    ) -> None:
        """By now the links to original images are made, and nothing is written yet."""
        settings.update(self.paths)

    def publish(self) -> None:
        scratch = Path(self._scratch.name)
        with ExitStack() as together:
            for path in list(filter(Path.is_file, scratch.rglob("*"))):
                target = self._top / path.relative_to(scratch)
                shutil.move(path, together.enter_context(files.replacing(target)))

    def discard(self) -> None:
        self._scratch.cleanup()


class WithoutLockTracks:
    """Leaves the locks' tracks out of the NLA Tracks mode, which writes muted ones too."""

    def gather_tracks_hook(self, owner: Object, found: Any, _settings: object) -> None:
        if hasattr(found, "tracks"):
            clips = [(each.tracks, each.on_type) for each in found.tracks]
            found.tracks = [found.tracks[number] for number in self._kept(owner, clips)]
            return
        kept = self._kept(owner, list(zip(found.blender_tracks, found.track_on_type, strict=True)))
        for name in ("blender_tracks", "blender_tracks_name", "track_on_type"):
            setattr(found, name, [getattr(found, name)[number] for number in kept])

    def _kept(self, owner: Object, clips: list[tuple[list[Any], str]]) -> list[int]:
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
