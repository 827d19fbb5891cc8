"""Let exporters see live locks as plain keys, and none of the parts that make them work.

Exporters turn every lock action into a clip of its own, and switch the NLA off while they sample.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object, Scene

from ...blender import nla, scenes, tags, versions
from ...blender.curves import Clip, read_keys, write_keys
from ...blender.journal import Journal, temporarily
from ...errors import IKLockError
from ...formats import operators
from ...locks import find
from ...locks.remove import switch_off
from ...motion import keys as key_tables
from ..locks.finalize import bake_within

FBX_OPTIONS = {
    "add_leaf_bones": False,
    # The default simplification moves a planted foot by up to a centimetre.
    "bake_anim_simplify_factor": 0.0,
}


@contextmanager
def locks_as_keys(scene: Scene, *, per_action: bool) -> Iterator[list[str]]:
    """Bake the scene's locks for the length of the block. Yields what could not be baked.

    `per_action` is for an export that writes each action alone, not the scene as it plays.
    """
    warnings: list[str] = []
    rigs = [rig for rig in find.rigs_with_locks() if rig.name in scene.objects]
    with temporarily() as scratch:
        for rig in rigs:
            known = set(bpy.data.actions)
            try:
                _bake(rig, scratch)
            except IKLockError as error:
                warnings.append(f"The locks of '{rig.name}' are not in the export. {error}")
                switch_off(rig, find.locks_of(rig), scratch)
            new = set(bpy.data.actions) - known
            layers = [p for p in nla.placed_strips(rig) if p.action in new and not p.muted]
            layers = [placed for placed in layers if not tags.role_of(placed.action)]
            if layers and per_action:
                warnings.append(
                    f"The locks of '{rig.name}' lie over NLA strips that blend, repeat or "
                    "stretch, so no one action has them. Export the scene's animation instead"
                )
            survey = find.Survey(rig)
            for placed in (*survey.base, *survey.lock_strips, *(layers if per_action else ())):
                scratch.set(placed.strip, "mute", True)
                scratch.set(placed.track, "mute", True)
                _hide_action(placed.action, scratch)
        for empty in find.lock_empties() if rigs else ():
            _hide_empty(empty, scratch)
        yield warnings


def _bake(rig: Object, scratch: Journal) -> None:
    attempt = Journal()
    scratch.on_failure(attempt.roll_back)
    delay = _lift_lone_strip(rig, attempt)
    clip = Clip.played_by(rig.animation_data)
    if clip and (clip.action.library or clip.action.override_library):
        linked, clip = clip, clip.copy()
        attempt.created(clip.action)
        clip.assign_to(rig.animation_data, attempt)
        _hide_action(linked.action, attempt)
    for curve in clip.curves if clip else ():
        for protected in (each for each in (curve, curve.group) if each and each.lock):
            attempt.set(protected, "lock", False)
    if clip and not clip.action.use_frame_range and any(curve.modifiers for curve in clip.curves):
        # Writing out a cycle would make the clip longer.
        clip.fix_span(*clip.span, attempt)
    try:
        _shift(clip, delay, attempt)
        bake_within({rig: find.locks_of(rig)}, attempt)
        _shift(Clip.played_by(rig.animation_data), -delay, attempt)
    except IKLockError:
        attempt.roll_back()
        raise


def _lift_lone_strip(rig: Any, scratch: Journal) -> float:
    """An action that one strip plays once takes the keys itself, so that its clip has them.

    Returns how many frames later than in the action the strip plays it.
    """
    playing = [p for p in nla.placed_strips(rig) if not p.muted and not tags.role_of(p.action)]
    data = rig.animation_data
    if not data or data.action or data.use_tweak_mode or len(playing) != 1:
        return 0.0
    strip = playing[0].strip
    if not (np.allclose((strip.scale, strip.repeat), 1) and strip.blend_type == "REPLACE"):
        return 0.0
    scratch.set(strip, "mute", True)
    playing[0].clip.assign_to(data, scratch)
    return strip.frame_start - strip.action_frame_start


def _shift(clip: Clip | None, frames: float, scratch: Journal) -> None:
    for curve in clip.curves if clip and frames else ():
        before = read_keys(curve)
        scratch.on_failure(partial(write_keys, curve, before, settle_handles=False))
        write_keys(curve, key_tables.moved(before, (1, 1), (frames, 0)), settle_handles=False)


def _hide_action(action: Action, scratch: Journal) -> None:
    """Exporters pick up any action whose curves name a bone, used or not."""
    for slot in versions.slots_of(action):
        for curve in Clip(action, slot).curves:
            if curve.data_path.startswith("pose."):
                scratch.set(curve, "data_path", f"hidden{curve.data_path[4:].replace('.', '_')}")


def _hide_empty(empty: Object, scratch: Journal) -> None:
    if not empty.children:
        scratch.on_failure(partial(scenes.show_as, empty, scenes.how_shown(empty)))
        if empty.parent:
            # Exporters write an object's children, in the scene or not.
            how = scenes.parenting(empty)
            scratch.on_failure(partial(scenes.set_parent, empty, empty.parent, how))
            empty.parent = None
        for collection in empty.users_collection:
            collection.objects.unlink(empty)
            scratch.on_failure(partial(collection.objects.link, empty))


def export_fbx(scene: Scene, path: Path, *, selected_only: bool, all_actions: bool) -> list[str]:
    """Write the scene as it looks, and leave its locks live."""
    if path.suffix.lower() != ".fbx":
        raise IKLockError(f"'{path.name}' does not end in .fbx. Choose a name that does")
    if not path.parent.is_dir():
        raise IKLockError(f"The folder '{path.parent}' does not exist. Choose one that does")
    rigs = [rig for rig in find.rigs_with_locks() if rig.name in scene.objects]
    with (
        scenes.unkeyed_posing_kept(dict.fromkeys(rigs, ())),
        locks_as_keys(scene, per_action=all_actions) as warnings,
    ):
        operators.write_fbx(
            path,
            use_selection=selected_only,
            bake_anim_use_all_actions=all_actions,
            bake_anim_use_nla_strips=False,
            **FBX_OPTIONS,
        )
    return warnings
