"""The few things that are asked of Blender's context."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from math import ceil, floor
from typing import Literal, TypeAlias, TypeVar

import bpy
import numpy as np
from bpy.types import Object, Preferences, Scene, ViewLayer, WindowManager
from mathutils import Matrix

from ..errors import IKLockError
from ..motion.arrays import Array, ChannelValues
from ..motion.channels import WIDTHS
from .bones import armature_of, pose_bones, rest_bones
from .journal import Journal
from .typed import present, read_all

Step = TypeVar("Step")

#: An object's `parent_type`, `parent_bone` and `matrix_parent_inverse`.
Parenting: TypeAlias = tuple[
    Literal["OBJECT", "ARMATURE", "LATTICE", "VERTEX", "VERTEX_3", "BONE"], str, Matrix
]

STEPS_PER_PROGRESS_UPDATE = 100
_progress_shown: list[float] = []


def window_manager() -> WindowManager:
    return present(bpy.context.window_manager)


def preferences() -> Preferences:
    return present(bpy.context.preferences)


def current_layer() -> ViewLayer:
    return present(bpy.context.view_layer)


def scene_of(owner: Object) -> Scene:
    """The scene that an object is shown in; the current one if there is a choice, or none."""
    scenes = owner.users_scene
    current = current_scene()
    return current if current in scenes or not scenes else scenes[0]


def current_scene() -> Scene:
    return present(bpy.context.scene)


def view_layer_of(scene: Scene) -> ViewLayer:
    return current_layer() if scene == current_scene() else scene.view_layers[0]


def running_operators() -> list[str]:
    """Those that follow the mouse now."""
    windows = window_manager().windows
    return [each.bl_idname if each else "" for x in windows for each in x.modal_operators]


def how_shown(owner: Object) -> tuple[bool, bool, bool] | None:
    """Selected, hidden and active, in the current view layer."""
    objects = current_layer().objects
    if owner.name not in objects:
        return None
    return owner.select_get(), owner.hide_get(), objects.active == owner


def show_as(owner: Object, state: tuple[bool, bool, bool] | None) -> None:
    if state:
        owner.hide_set(state[1])
        owner.select_set(state[0])
        if state[2]:
            current_layer().objects.active = owner


def parenting(child: Object) -> Parenting:
    return child.parent_type, child.parent_bone, child.matrix_parent_inverse.copy()


def set_parent(child: Object, parent: Object, how: Parenting) -> None:
    """Assigning a parent resets the rest."""
    child.parent = parent
    child.parent_type, child.parent_bone, child.matrix_parent_inverse = how


def scratch_scene(name: str, timing: Scene, scratch: Journal) -> Scene:
    """An empty one at the same frame rate."""
    scene = scratch.created(bpy.data.scenes.new(name))
    scene.render.fps, scene.render.fps_base = timing.render.fps, timing.render.fps_base
    return scene


def is_auto_keying() -> bool:
    return bool(current_scene().tool_settings.use_keyframe_insert_auto)


def current_frame(owner: Object) -> int:
    """The playhead, in the time that keys and strips use."""
    return round(scene_of(owner).frame_current_final)


def time_stretch(scene: Scene) -> float:
    """How far keys and strips advance from one rendered frame to the next."""
    return scene.render.frame_map_old / scene.render.frame_map_new


def frame_range(scene: Scene) -> tuple[int, int]:
    """The scene's first and last frame, in the time that keys and strips use."""
    step = time_stretch(scene)
    return floor(scene.frame_start * step), ceil(scene.frame_end * step)


def frames_per_second(scene: Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def set_frames_per_second(scene: Scene, rate: float) -> None:
    scene.render.fps = max(round(rate), 1)
    scene.render.fps_base = scene.render.fps / rate


def refresh() -> None:
    """Evaluate what has changed, so that matrices are up to date."""
    current_layer().update()


def is_on_show(owner: Object) -> bool:
    """Whether the object's own matrices follow the playhead."""
    return owner.evaluated_get(bpy.context.evaluated_depsgraph_get()) != owner and (
        owner.name in current_layer().objects
        and not owner.hide_viewport
        and not any(each.hide_viewport for each in owner.users_collection)
    )


def require_armature(rig: object) -> None:
    if not isinstance(rig, Object) or rig.type != "ARMATURE":
        raise IKLockError(f"{getattr(rig, 'name', rig)!r} is not an armature. Pass an armature")


def require_object(owner: object) -> None:
    if not isinstance(owner, Object):
        raise IKLockError(f"{owner!r} is not an armature or a prop. Pass its object")


def is_editable(rig: Object) -> bool:
    return not (rig.library or (rig.override_library and rig.override_library.is_system_override))


def require_editable(rig: Object) -> None:
    require_armature(rig)
    require_changeable(rig)


def require_changeable(rig: Object) -> None:
    """Refuse a rig or a prop whose changes would not be saved."""
    require_object(rig)
    if not is_editable(rig):
        raise IKLockError(
            f"'{rig.name}' is linked, so changes would be lost on reload. "
            "Make an editable library override of it first"
        )
    if rig.mode == "EDIT" and rig.pose:
        raise IKLockError(f"'{rig.name}' is in Edit Mode. Switch to Pose Mode")


def require_posable(rig: Object) -> None:
    require_editable(rig)
    if armature_of(rig).pose_position == "REST":
        raise IKLockError(f"'{rig.name}' shows its rest position. Switch it to Pose Position")


@contextmanager
def progress(frames: int) -> Iterator[Callable[[float], None]]:
    """Shows the share that is done on the mouse cursor, for a job on many frames.

    A job inside another leaves the showing to that.
    """
    if frames <= STEPS_PER_PROGRESS_UPDATE or _progress_shown:
        yield lambda _: None
        return
    manager = window_manager()
    manager.progress_begin(0, 1)
    _progress_shown.append(0.0)

    def show(share: float) -> None:
        _progress_shown[0] = max(_progress_shown[0], share)
        manager.progress_update(_progress_shown[0])

    try:
        yield show
    finally:
        _progress_shown.clear()
        manager.progress_end()


def with_progress(steps: Collection[Step]) -> Iterator[Step]:
    with progress(len(steps)) as show:
        for done, step in enumerate(steps):
            if done % STEPS_PER_PROGRESS_UPDATE == 0:
                show(done / len(steps))
            yield step


def read_bones(rig: Object, attribute: str, width: int) -> Array:
    """One property of every pose bone, a row each."""
    return read_all(pose_bones(rig), attribute, width)


@contextmanager
def unkeyed_posing_kept(rigs: Mapping[Object, Collection[str]]) -> Iterator[None]:
    """Put back the posing that Blender drops whenever a rig's animation is edited.

    Each rig comes with the bones whose animation is meant to change; the empty name is the
    object itself. The block may add and remove bones.
    """
    refresh()
    posing = Journal()
    for rig, rekeyed in rigs.items():
        keep_pose(rig, posing, rekeyed)
    try:
        yield
    finally:
        refresh()
        posing.roll_back()
        refresh()


def keep_pose(owner: Object, journal: Journal, spared: Collection[str] = ()) -> None:
    """On a rollback, give every channel its present value: one without a curve keeps its last."""
    bones = owner.pose.bones.keys() if owner.pose else []
    posing = {name: read_bones(owner, name, WIDTHS[name]) for name in WIDTHS} if bones else {}
    placing = {name: tuple(getattr(owner, name)) for name in WIDTHS}
    journal.on_failure(lambda: _restore_pose(owner, bones, posing, placing, spared))


def _restore_pose(
    owner: Object,
    bones: list[str],
    posing: dict[str, ChannelValues],
    placing: dict[str, tuple[float, ...]],
    spared: Collection[str],
) -> None:
    rows = {bone: row for row, bone in enumerate(bones) if bone not in spared}
    now_there = pose_bones(owner).keys() if posing else []
    pairs = np.array([(now, rows[b]) for now, b in enumerate(now_there) if b in rows], int)
    for name, values in posing.items() if len(pairs) else ():
        shown = read_bones(owner, name, WIDTHS[name])
        changed = (shown[pairs[:, 0]] != values[pairs[:, 1]]).any(axis=1)
        for now, before in pairs[changed].tolist():
            setattr(pose_bones(owner)[now], name, values[before])
    for name, value in placing.items() if "" not in spared else ():
        if tuple(getattr(owner, name)) != value:
            setattr(owner, name, value)


def figure_size(rig: Object) -> float:
    """The longest side of the box around the joints at rest, in the world. Tails may be guesses."""
    bones = rest_bones(rig)
    heads = read_all(bones, "head_local", 3) @ np.array(rig.matrix_world)[:3, :3].T
    size = float(np.ptp(heads, axis=0).max())
    return size or bones[0].length * abs(rig.matrix_world.median_scale) * 2
