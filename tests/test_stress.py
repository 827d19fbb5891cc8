"""Seeded random sequences of everything that a user can do to locks and clips.

A control rig gets the same edits to its animation, and never a lock. Wherever no lock is or was,
the two must look the same.
"""

import os
import random
from collections import defaultdict

import bpy
import pytest
from mathutils import Vector

from gh_ik_lock import api, names
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.ui.locks import snapshot

from .support.actions import add_sway, press_push_down
from .support.poses import assert_same, file_state, poses, save_and_reopen
from .support.rigs import duplicate, humanoid, key, select_bones, select_objects
from .test_bake import overridden

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("GH_IK_LOCK_STRESS_SEEDS", 12))
STEPS = 30
FRAMES = range(1, 80, 3)
BONES = ("Hips", "LeftFoot", "RightFoot", "RightHand")
CLIP, CONTROL = "test clip", "test control"


def rigs():
    found = (each for each in bpy.context.scene.objects if each.pose and not each.library)
    return sorted((each for each in found if not each.get(CONTROL)), key=lambda each: each.name)


def control():
    return next(each for each in bpy.context.scene.objects if each.get(CONTROL))


def character(name):
    """Three clips that key the same channels. The third repeats with Cycles."""
    rig = humanoid(name)
    actions = [rig.animation_data.action]
    actions.append(add_sway(rig, f"{name} Kick", (-0.04, 0.05, -0.06)))
    actions.append(add_sway(rig, f"{name} Idle", (0.02, 0.02, -0.05)))
    for number, action in enumerate(actions):
        rig.animation_data.action, action[CLIP] = action, number
        for bone in rig.pose.bones:
            key(bone, "rotation_quaternion", {1: (1, 0, 0, 0), 60: (1, 0.01 * number, 0, 0)})
    for curve in Clip.played_by(rig.animation_data).curves:
        curve.modifiers.new("CYCLES").mode_after = "MIRROR"
    actions[-1].update_tag()
    rig.animation_data.action = actions[0]
    return rig


class User:
    def __init__(self, seed, folder):
        self.random, self.folder = random.Random(seed), folder
        self.is_override = seed % 4 == 3
        self.breaks_things = seed % 2 == 0
        #: By clip, or None for all: the frames that a lock has touched.
        self.touched = defaultdict(set)
        self.refusals, self.bakes, self.next_clip = [], 0, 3
        if self.is_override:
            overridden(lambda: character("Hero"), folder)
            self.copy_action(first=True)
        else:
            character("Hero")
        character("Control")[CONTROL] = True
        for action in bpy.data.actions:
            if action.name.startswith("Control"):
                action[CONTROL] = True

    def some_lock(self):
        locks = api.locks(self.random.choice(rigs()))
        return self.random.choice(locks) if locks else None

    def lock(self):
        pick = self.random
        rig = pick.choice(rigs())
        bone = pick.choice([b for b in rig.pose.bones if b.name.rstrip("'") in BONES]).name
        frame, length = pick.randint(1, 60), pick.randint(4, 15)
        api.lock(rig, bone, frame=frame, length=length, weight=pick.choice([1, 1, 0.5]))

    def anchor(self):
        anchor, frame = api.create_anchor("RIGHT_HAND"), self.random.randint(1, 40)
        anchor.empty.location = (-0.4, -0.25, self.random.uniform(1.2, 1.5))
        anchor.activate(self.random.choice(rigs()), frame=frame)
        anchor.deactivate(frame=frame + 9)

    def edit(self):
        if (lock := self.some_lock()) and lock.strips and lock.empty:
            strip = lock.strips[0].strip
            strip.frame_start_ui += self.random.randint(-4, 4)
            strip.frame_end_ui += self.random.randint(-2, 4)
            strip.blend_in, strip.mute = self.random.randint(0, 2), self.random.random() < 0.2
            lock.empty.location += Vector((0.01, 0.01, 0.02))

    def switch(self):
        own = [each for each in bpy.data.actions if CONTROL in each]
        number = self.random.choice(own)[CLIP]
        fitting = [a for a in bpy.data.actions if a.get(CLIP) == number and not a.library]
        if len(fitting) > 1:
            for rig in (*rigs(), control()):
                action = next(a for a in fitting if (CONTROL in a) == (CONTROL in rig))
                Clip(action, next(iter(getattr(action, "slots", ())), None)).assign_to(
                    rig.animation_data
                )

    def copy_action(self, first=False):
        if first:
            data = rigs()[0].animation_data
            data.action = data.action.copy()
            data.action.use_fake_user = True
        elif all(rig.animation_data.action for rig in (*rigs(), control())):
            look, copies = self.look(), {}
            self.touched[self.next_clip] = set(self.touched[control().animation_data.action[CLIP]])
            for rig in (*rigs(), control()):
                action = rig.animation_data.action
                copy = copies[action] = copies.get(action) or action.copy()
                copy[CLIP], copy.use_fake_user = self.next_clip, True
                rig.animation_data.action = copy
            self.next_clip += 1
            self.assert_looks(look)

    def push_down(self):
        if all(rig.animation_data.action for rig in (*rigs(), control())):
            look = self.look()
            # A strip plays its action's own frames alone, and no cycle beyond them.
            if not Clip.played_by(control().animation_data).curves[0].modifiers:
                self.touched[None] |= self.touched[control().animation_data.action[CLIP]]
                self.touched[None] |= set(range(60, 80)) if 60 in self.touched[None] else set()
                for rig in (*rigs(), control()):
                    press_push_down(rig)
                self.assert_looks(look, frames=20)

    def rename(self):
        if (lock := self.some_lock()) and not self.is_override:
            bone, name = lock.constraints[0]
            parts = [lock.rig, lock.empty, lock.action]
            parts += [p for s in lock.strips for p in (s.strip, s.track, s.strip.action)]
            # Blender renames paths in the actions that a duplicate shares, which breaks the other.
            if len(rigs()) == 1:
                parts.append(lock.rig.pose.bones[bone].constraints[name])
            look = self.look()
            self.random.choice([part for part in parts if part]).name += "'"
            self.assert_looks(look)

    def duplicate(self):
        if len(rigs()) < 3 and self.breaks_things:
            duplicate(self.random.choice(rigs()))

    def delete_part(self):
        if self.breaks_things and (lock := self.some_lock()):
            part, bones = self.random.randrange(4), lock.rig.pose.bones
            if part == 0 and lock.empty:
                bpy.data.objects.remove(lock.anchor or lock.empty)
            elif part == 1 and lock.strips:
                lock.strips[0].track.strips.remove(lock.strips[0].strip)
            elif part == 2 and lock.strips and len(lock.strips[0].track.strips) == 1:
                lock.rig.animation_data.nla_tracks.remove(lock.strips[0].track)
            elif part == 3:
                shared = lock.limb.constraints if lock.limb else ()
                bone, name = self.random.choice([*lock.constraints, *shared])
                bones[bone].constraints.remove(bones[bone].constraints[name])

    def repair(self):
        if lock := self.some_lock():
            select_bones(lock.rig)
            try:
                bpy.ops.gh_ik_lock.repair_lock(key=lock.key)
            except RuntimeError as error:
                assert "Traceback" not in str(error)

    def undo(self):
        bpy.ops.ed.undo_push()
        look = self.look()
        self.lock()
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
        self.assert_looks(look)

    def reopen(self):
        look = self.look()
        select_objects()
        save_and_reopen(self.folder)
        self.assert_looks(look)

    def bake(self):
        everything = api.locks(self.random.choice(rigs()), all_actions=True)
        if not everything:
            return
        one = self.random.choice(everything)
        locks = self.random.choice([[one], everything, api.locks(one.rig) or [one]])
        look, before = self.look(), file_state()
        self.bakes += 1
        try:
            api.bake(locks)
        except api.IKLockError as error:
            assert file_state() == before
            if not self.must_be_refused(locks, everything, str(error)):
                self.refusals.append(str(error))
        self.assert_looks(look)

    def must_be_refused(self, locks, everything, message):
        """A lock with a part deleted, or one that lies on top of a lock that stays live."""
        if "was deleted" in message:
            return any(lock.has_lost_its_limb for lock in locks)
        beneath = [(a, b) for b in locks for a in everything if a not in locks]
        return "bake them together" in message and any(
            set(a.moved_bones) & set(b.moved_bones) and a.start < b.end + 1 and b.start < a.end + 1
            for a, b in beneath
        )

    def remove(self):
        if lock := self.some_lock():
            api.remove([lock])

    def look(self):
        bpy.context.view_layer.update()
        return [poses(rig, FRAMES) for rig in rigs()]

    def assert_looks(self, look, frames=None):
        for now, before in zip(self.look(), look, strict=True):
            assert_same(now[:frames], before[:frames])

    def assert_like_the_control(self):
        for lock in (lock for rig in rigs() for lock in api.locks(rig)):
            frames = range(int(lock.start) - 1, int(lock.end) + 2)
            self.touched[lock.action[CLIP] if lock.action else None].update(frames)
            if not control().animation_data.action:
                self.touched[None].update(frames)
        playing = control().animation_data.action
        touched = self.touched[None] | (self.touched[playing[CLIP]] if playing else set())
        if free := [frame for frame in FRAMES if frame not in touched]:
            expected = poses(control(), free)
            for rig in rigs():
                assert_same(poses(rig, free), expected)


DEEDS = [
    *("lock", "lock", "lock", "lock", "anchor", "edit", "edit", "rename", "duplicate"),
    *("switch", "switch", "switch", "copy_action", "push_down"),
    *("delete_part", "repair", "undo", "reopen", "bake", "bake", "bake", "remove"),
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_use_never_changes_the_look_and_leaves_nothing_behind(seed, tmp_path, capfd):
    user = User(seed, tmp_path)
    for deed in user.random.choices(DEEDS, k=STEPS):
        print(deed)
        getattr(user, deed)()
        bpy.context.view_layer.update()
        for rig in rigs():
            assert len(snapshot.rows_of(rig)) == len(api.locks(rig))
        user.assert_like_the_control()
    assert user.refusals == [], f"{len(user.refusals)} of {user.bakes} bakes were refused"
    for rig in rigs():
        api.remove_all(rig)
    for rig in rigs():
        assert not [track for track in rig.animation_data.nla_tracks if "Lock" in track.name]
        assert not any(bone.constraints for bone in rig.pose.bones)
    local = {each for each in bpy.data.objects if not each.library}
    assert local == {*rigs(), control(), *(anchor.empty for anchor in api.anchors())}
    assert not [each for each in (*bpy.data.collections, *bpy.data.actions) if "Lock" in each.name]
    tags = {name for action in bpy.data.actions for name in action.keys() if "gh_ik" in name}  # noqa: SIM118
    assert tags <= {names.LENGTH_TAG}
    printed = "".join(capfd.readouterr())
    assert "Traceback" not in printed, printed[printed.find("Traceback") :]
