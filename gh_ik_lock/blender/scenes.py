"""The few things that are asked of Blender's context."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from math import ceil, floor
from typing import Any, TypeVar

import bpy
import numpy as np
from bpy.types import Object, Scene

from ..errors import IKLockError
from ..motion.channels import WIDTHS
from ..motion.rotations import Array
from .bones import pose_bones
from .journal import Journal

Step = TypeVar("Step")

STEPS_PER_PROGRESS_UPDATE = 100
_progress_shown: list[float] = []


def context() -> Any:
    return bpy.context


def scene_of(owner: Object) -> Scene:
    """The scene that an object is shown in; the current one if there is a choice, or none."""
    scenes = owner.users_scene
    current = current_scene()
    return current if current in scenes or not scenes else scenes[0]


def current_scene() -> Scene:
    scene: Scene = context().scene
    return scene


def view_layer_of(scene: Scene) -> Any:
    return context().view_layer if scene == current_scene() else scene.view_layers[0]


def running_operators() -> list[str]:
    """Those that follow the mouse now."""
    windows = context().window_manager.windows
    return [each.bl_idname if each else "" for x in windows for each in x.modal_operators]


def how_shown(owner: Object) -> tuple[bool, bool, bool] | None:
    """Selected, hidden and active, in the current view layer."""
    objects = context().view_layer.objects
    if owner.name not in objects:
        return None
    return owner.select_get(), owner.hide_get(), objects.active == owner


def show_as(owner: Object, state: tuple[bool, bool, bool] | None) -> None:
    if state:
        owner.hide_set(state[1])
        owner.select_set(state[0])
        if state[2]:
            context().view_layer.objects.active = owner


def parenting(child: Object) -> tuple[Any, str, Any]:
    return child.parent_type, child.parent_bone, child.matrix_parent_inverse.copy()


def set_parent(child: Any, parent: Object, how: tuple[Any, str, Any]) -> None:
    """Assigning a parent resets the rest."""
    child.parent = parent
    child.parent_type, child.parent_bone, child.matrix_parent_inverse = how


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
    context().view_layer.update()


def is_on_show(owner: Object) -> bool:
    """Whether the object's own matrices follow the playhead."""
    return owner.evaluated_get(context().evaluated_depsgraph_get()) != owner and (
        owner.name in context().view_layer.objects
        and not owner.hide_viewport
        and not any(each.hide_viewport for each in owner.users_collection)
    )


def require_armature(rig: Any) -> None:
    if not isinstance(rig, Object) or rig.type != "ARMATURE":
        raise IKLockError(f"{getattr(rig, 'name', rig)!r} is not an armature. Pass an armature")


def require_object(owner: Any) -> None:
    if not isinstance(owner, Object):
        raise IKLockError(f"{owner!r} is not an armature or a prop. Pass its object")


def is_editable(rig: Any) -> bool:
    return not (rig.library or (rig.override_library and rig.override_library.is_system_override))


def require_editable(rig: Any) -> None:
    require_armature(rig)
    require_changeable(rig)


def require_changeable(rig: Any) -> None:
    """Refuse a rig or a prop whose changes would not be saved."""
    require_object(rig)
    if not is_editable(rig):
        raise IKLockError(
            f"'{rig.name}' is linked, so changes would be lost on reload. "
            "Make an editable library override of it first"
        )
    if rig.mode == "EDIT" and rig.pose:
        raise IKLockError(f"'{rig.name}' is in Edit Mode. Switch to Pose Mode")


def require_posable(rig: Any) -> None:
    require_editable(rig)
    if rig.data.pose_position == "REST":
        raise IKLockError(f"'{rig.name}' shows its rest position. Switch it to Pose Position")


@contextmanager
def progress(frames: int) -> Iterator[Callable[[float], None]]:
    """Shows the share that is done on the mouse cursor, for a job on many frames.

    A job inside another leaves the showing to that.
    """
    if frames <= STEPS_PER_PROGRESS_UPDATE or _progress_shown:
        yield lambda _: None
        return
    manager = context().window_manager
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
    values = np.empty(len(pose_bones(rig)) * width, np.float32)
    pose_bones(rig).foreach_get(attribute, values)
    return values.reshape(-1, width)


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


def keep_pose(owner: Any, journal: Journal, spared: Collection[str] = ()) -> None:
    """On a rollback, give every channel its present value: one without a curve keeps its last."""
    bones = owner.pose.bones.keys() if owner.pose else []
    posing = {name: read_bones(owner, name, WIDTHS[name]) for name in WIDTHS} if bones else {}
    placing = {name: tuple(getattr(owner, name)) for name in WIDTHS}
    journal.on_failure(lambda: _restore_pose(owner, bones, posing, placing, spared))


def _restore_pose(
    owner: Any,
    bones: list[str],
    posing: dict[str, Array],
    placing: dict[str, tuple[float, ...]],
    spared: Collection[str],
) -> None:
    rows = {bone: row for row, bone in enumerate(bones) if bone not in spared}
    present = owner.pose.bones.keys() if posing else []
    pairs = np.array([(now, rows[b]) for now, b in enumerate(present) if b in rows], int)
    for name, values in posing.items() if len(pairs) else ():
        shown = read_bones(owner, name, WIDTHS[name])
        changed = (shown[pairs[:, 0]] != values[pairs[:, 1]]).any(axis=1)
        for now, before in pairs[changed].tolist():
            setattr(owner.pose.bones[now], name, values[before])
    for name, value in placing.items() if "" not in spared else ():
        if tuple(getattr(owner, name)) != value:
            setattr(owner, name, value)


def figure_size(rig: Any) -> float:
    """The longest side of the box around the joints at rest, in the world. Tails may be guesses."""
    heads = np.empty(len(rig.data.bones) * 3, np.float32)
    rig.data.bones.foreach_get("head_local", heads)
    size = np.ptp(heads.reshape(-1, 3) @ np.array(rig.matrix_world)[:3, :3].T, axis=0).max()
    return float(size) or float(rig.data.bones[0].length * abs(rig.matrix_world.median_scale) * 2)
