"""The operators, and what enabling and disabling the add-on does."""

import bpy
import pytest

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.blender import versions
from gh_ik_lock.ui import menus, preferences

from .support.poses import file_state, go_to, look_unchanged
from .support.rigs import control_rig, duplicate, humanoid, select_bones, select_objects

ops = bpy.ops.gh_ik_lock
FRAMES = range(5, 40, 2)


def selection():
    rig = bpy.data.objects["Hero"]
    bones = [bone.name for bone in rig.pose.bones if versions.is_selected(bone)]
    return bpy.context.mode, bpy.context.scene.frame_current, bones, rig.select_get()


@pytest.fixture
def rig():
    rig = humanoid()
    select_bones(rig, "LeftFoot", "Hips")
    go_to(10)
    return rig


def test_lock_and_bake_act_on_the_selected_bones_and_keep_the_selection(rig):
    before = selection()
    api.lock(rig, "RightHand", frame=12)
    assert ops.lock(length=14, blend_in=2, shape="CUBE", size=0.3) == {"FINISHED"}
    made = [lock for lock in api.locks(rig) if lock.start == 10]
    assert {(lock.name, lock.end) for lock in made} == {
        ("Hips_Lock_0010", 24),
        ("LeftFoot_Lock_0010", 24),
    }
    assert {lock.empty.empty_display_type for lock in made} == {"CUBE"}
    with look_unchanged(rig, FRAMES):
        ops.bake_bones()
    assert [lock.bone for lock in api.locks(rig)] == ["RightHand"] and selection() == before
    ops.lock()
    assert api.locks(rig)[0].end == 20
    with look_unchanged(rig, FRAMES):
        ops.bake_all()
    assert not api.locks(rig) and selection() == before


def test_an_empty_is_baked_or_removed_on_its_own_armature_alone():
    rig = control_rig()
    lock, other = api.lock(rig, "Hand", frame=10), api.lock(rig, "Hand", frame=30)
    copy = duplicate(rig)
    select_objects(lock.empty)
    with look_unchanged(rig, FRAMES), look_unchanged(copy, FRAMES):
        ops.bake_empties()
    assert api.locks(rig) == [other]
    select_objects(other.empty)
    with look_unchanged(copy, FRAMES):
        ops.remove_selected()
    assert not api.locks(rig) and len(api.locks(copy)) == 2


def test_a_driven_bone_is_refused_with_its_control_on_offer():
    rig = control_rig()
    select_bones(rig, "Torso", "Forearm")
    before = file_state()
    with pytest.raises(RuntimeError, match="control 'Hand'"):
        ops.lock()
    assert file_state() == before
    ops.lock(use_controls=True)
    assert {lock.bone for lock in api.locks(rig)} == {"Torso", "Hand"}


def test_every_operator_has_a_tooltip_and_a_menu_entry():
    in_menus = {*sum(menus.GROUPS, ()), *menus.LIST_GROUP, *menus.SKELETON_GROUP, "export_fbx"}
    assert set(dir(ops)) - in_menus == {"ignore_limb", "set_ground"}  # each for a panel's row
    assert all(len(getattr(ops, name).get_rna_type().description) > 20 for name in dir(ops))


def test_the_preferences_set_the_defaults_and_the_tab():
    chosen = preferences.preferences()
    try:
        chosen.length, chosen.tab_name = 25, "Locks"
        assert bpy.context.window_manager.gh_ik_lock.length == 25
        assert bpy.types.GHIKLOCK_PT_main.bl_category == "Locks"
        assert bpy.types.GHIKLOCK_PT_clips.is_registered
    finally:
        chosen.length, chosen.tab_name = 10, "Animation Tools"


def traces():
    lists = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    handlers = [h for each in lists if isinstance(each, list) for h in each]
    keymaps = bpy.context.window_manager.keyconfigs.addon.keymaps
    owners = (bpy.types.WindowManager, bpy.types.Action, bpy.types.Scene, bpy.types.Object)
    found = [
        *(handler.__module__ for handler in handlers),
        *(item.idname for keymap in keymaps for item in keymap.keymap_items),
        *(prop.identifier for owner in owners for prop in owner.bl_rna.properties),
        *bpy.context.preferences.addons.keys(),
        *dir(bpy.types),
    ]
    return [name for name in found if name.lower().replace("_", "").startswith("ghiklock")]


def test_disabling_leaves_nothing_behind_and_locks_still_play(rig):
    ops.lock()
    assert traces()
    try:
        with look_unchanged(rig, FRAMES):
            gh_ik_lock.unregister()
        assert traces() == []
    finally:
        gh_ik_lock.register()


def test_the_context_does_not_keep_a_freed_scene():
    assert bpy.context.tool_settings
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    assert bpy.context.id_data in (None, bpy.context.scene)
