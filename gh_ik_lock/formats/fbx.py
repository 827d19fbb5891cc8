"""FBX files."""

import importlib
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from .. import names
from ..blender import nla, scenes
from ..blender.curves import Clip, animation_data
from ..blender.journal import Journal
from ..blender.versions import HAS_SLOTS
from ..errors import IKLockError
from . import operators
from .document import Cleaned, Document, Take, frame_range, needs_whole_scene
from .files import damaged, ending

ADD_ON = "io_scene_fbx"
MAGIC = b"Kaydara FBX Binary"


@dataclass(frozen=True)
class Header:
    """What the importer converts away, and the exporter must be told again."""

    up: str = "Y"
    forward: str = "-Z"
    centimetres: float = 100.0
    takes: tuple[str, ...] = ()


def load(document: Document, target: Path) -> None:
    operators.start_empty(ADD_ON)
    header = document.original = read_header(document.path)
    operators.run(
        bpy.ops.import_scene.fbx,
        "Blender could not read this FBX file. Export it again as binary FBX 2013 or later",
        filepath=str(document.path.absolute()),
        # Time zero is frame 1 to an animator, and frame 0 to the exporters.
        anim_offset=float(ending(target) == ".blend"),
    )
    for name in header.takes:
        document.takes[name] = _take_named(name, header.takes)


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        start = file.read(1024)
    if not start.startswith(MAGIC):
        if b"FBX" in start:
            raise IKLockError("Blender does not read ASCII FBX. Export it as binary FBX")
        raise IKLockError("This is not an FBX file. Check its type")
    try:
        root, _ = importlib.import_module(f"{ADD_ON}.parse_fbx").parse(str(path))
        parts = {part.id: part.elems for part in root.elems}
        (table,) = (part for part in parts[b"GlobalSettings"] if part.id == b"Properties70")
        settings = {row.props[0].decode(): row.props[-1] for row in table.elems}
        stacks = [part.props[1] for part in parts[b"Objects"] if part.id == b"AnimationStack"]
    except (OSError, ValueError, LookupError, AssertionError, struct.error, zlib.error) as error:
        raise damaged("FBX", "its contents are incomplete") from error
    axes = tuple(
        (settings.get(f"{name}Axis", default), settings.get(f"{name}AxisSign", 1))
        for name, default in (("Up", 2), ("Front", 1), ("Coord", 0))
    )
    known = importlib.import_module(f"{ADD_ON}.fbx_utils").RIGHT_HAND_AXES
    up, forward = next((pair for pair, each in known.items() if each == axes), ("Z", "Y"))
    takes = tuple(stack.partition(b"\0")[0].decode(errors="replace") for stack in stacks)
    return Header(up, forward, settings.get("UnitScaleFactor", 1.0), takes)


def _take_named(name: str, takes: tuple[str, ...]) -> Take:
    """The importer calls its actions 'object|take' or 'object|take|layer', cut to fit."""
    take: Take = {}
    for owner in scenes.current_scene().objects:
        stem = f"{owner.name}|{name}"
        others = {f"{owner.name}|{other}" for other in takes if other != name}
        for action in bpy.data.actions:
            is_cut = action.name.startswith(names.fit(stem)) and names.fit(stem) != stem
            if action.name not in others and (is_cut or f"{action.name}|".startswith(f"{stem}|")):
                take.setdefault(owner, Clip(action, action.slots[0] if HAS_SLOTS else None))
    return take


def save(document: Document, cleaned: Cleaned, path: Path) -> None:
    operators.require_add_on(ADD_ON)
    scene = scenes.current_scene()
    units: dict[str, object] = {}
    if isinstance(header := document.original, Header):
        scene.unit_settings.scale_length = header.centimetres / 100
        units = {"global_scale": 100 / header.centimetres, "apply_scale_options": "FBX_SCALE_UNITS"}
        units |= {"axis_up": header.up, "axis_forward": header.forward, "use_custom_props": True}
    takes = document.takes
    if document.is_blend:
        # An importer plays the first take.
        own = document.takes_of(cleaned.rig)
        takes = {name: own[name] for name in sorted(own, key=lambda name: name != cleaned.take)}
    several = sum(map(bool, takes.values())) > 1 and not needs_whole_scene(cleaned.rig)
    if several:
        _lay_out_as_strips(takes, cleaned)
    else:
        # The whole scene is then the one take, and gives it its name.
        scene.name = cleaned.take or scene.name
    with _resting_between_takes(scene):
        operators.run(
            bpy.ops.export_scene.fbx,
            "Blender could not write the FBX file. Try another format",
            filepath=str(path),
            add_leaf_bones=False,
            use_mesh_modifiers=document.is_blend,
            path_mode="COPY",
            embed_textures=True,
            bake_anim_simplify_factor=0.0,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=several,
            **units,
        )


def _lay_out_as_strips(takes: dict[str, Take], cleaned: Cleaned) -> None:
    """The exporter writes one take for each strip, under the strip's name."""
    for owner in scenes.current_scene().objects:
        for track in nla.tracks(owner):
            if track.mute:  # its strips would hold on to their names
                animation_data(owner, Journal()).nla_tracks.remove(track)
    for name, take in takes.items():
        for owner, clip in take.items():
            label = name if owner == cleaned.rig or len(take) == 1 else f"{owner.name}|{name}"
            track = nla.add_track(owner, label, Journal())
            nla.add_strip(track, label, clip, *frame_range({owner: clip}))
            animation_data(owner, Journal()).action = None


@contextmanager
def _resting_between_takes(scene: Any) -> Iterator[None]:
    """The exporter stores the current pose as the skeleton, so park on a frame that is at rest."""
    parked = min([scene.frame_start, *(int(each.frame_range[0]) for each in bpy.data.actions)]) - 2

    def rest_when_parked(*_: object) -> None:
        for armature in bpy.data.armatures:
            armature.pose_position = "REST" if scene.frame_current == parked else "POSE"

    handlers: Any = bpy.app.handlers.frame_change_pre
    handlers.append(rest_when_parked)
    try:
        scene.frame_set(parked)
        yield
    finally:
        handlers.remove(rest_when_parked)
