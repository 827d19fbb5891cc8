"""Entries in the Pose, Object and Export menus, which is also how F3 finds the operators."""

import bpy
from bpy.types import Context, Menu

from ..blender.typed import present

GROUPS = (
    ("hold", "release", "attach", "lock", "auto_lock"),
    ("retime",),
    ("rest_on", "pick_up", "put_down"),
    ("bake_bones", "bake_empties", "bake_all", "unbake", "discard_unbake"),
    ("remove_selected", "remove_all", "check_locks", "assign_locks"),
    ("clean_actions", "extract_root_motion", "remove_root_motion", "find_loop", "close_loop"),
    ("show_cleanup", "take_back_cleanup", "discard_cleanups"),
    ("retarget", "map_bone"),
    ("add_anchor", "activate_anchor", "deactivate_anchor"),
    ("reach", "pin_bones"),
    ("add_controls", "switch_limb", "snap_controls", "bake_controls"),
    ("split_poses", "export_poses"),
    ("export_fbx", "export_gltf"),
)
LIST_GROUP = (
    *(
        "move_point",
        "turn_point",
        "turn_elbow",
        "retime_lock",
        "change_lock",
        "select_lock",
        "jump_to_lock",
    ),
    *("bake_lock", "remove_lock", "repair_lock", "move_lock"),
)
SKELETON_GROUP = ("correct_hips", "correct_limb", "reset_skeleton")
ONLY_IN = {
    "hold": "POSE",
    "release": "POSE",
    "lock": "POSE",
    "pick_up": "POSE",
    "reach": "POSE",
    "pin_bones": "POSE",
    "switch_limb": "POSE",
    "bake_bones": "POSE",
    "bake_empties": "OBJECT",
    "remove_selected": "OBJECT",
}


def _draw_operators(menu: Menu, context: Context | None, operators: tuple[str, ...]) -> None:
    layout, mode = present(menu.layout), present(context).mode
    layout.operator_context = "INVOKE_REGION_WIN"
    for name in operators:
        if ONLY_IN.get(name, mode) == mode:
            layout.operator(f"gh_ik_lock.{name}")


class GHIKLOCK_MT_chosen_lock(Menu):
    bl_label = "Lock Chosen in the List"

    def draw(self, context: Context | None) -> None:
        _draw_operators(self, context, LIST_GROUP)


class GHIKLOCK_MT_skeleton(Menu):
    bl_label = "Skeleton"

    def draw(self, context: Context | None) -> None:
        _draw_operators(self, context, SKELETON_GROUP)


class GHIKLOCK_MT_main(Menu):
    bl_label = "IK Lock"

    def draw(self, context: Context | None) -> None:
        layout = present(self.layout)
        for group in GROUPS:
            _draw_operators(self, context, group)
            layout.separator()
        layout.menu("GHIKLOCK_MT_chosen_lock")
        layout.menu("GHIKLOCK_MT_skeleton")


def _draw_submenu(menu: Menu, context: Context) -> None:
    present(menu.layout).separator()
    present(menu.layout).menu("GHIKLOCK_MT_main", icon="PINNED")


def _draw_export(menu: Menu, context: Context) -> None:
    present(menu.layout).operator("gh_ik_lock.export_fbx", text="FBX with IK Locks Baked (.fbx)")
    present(menu.layout).operator("gh_ik_lock.export_gltf", text="glTF with IK Locks Baked (.glb)")


ENTRIES = (
    ("VIEW3D_MT_pose", _draw_submenu),
    ("VIEW3D_MT_object", _draw_submenu),
    ("TOPBAR_MT_file_export", _draw_export),
)


def register() -> None:
    for menu, draw in ENTRIES:
        getattr(bpy.types, menu).append(draw)


def unregister() -> None:
    for menu, draw in ENTRIES:
        getattr(bpy.types, menu).remove(draw)
