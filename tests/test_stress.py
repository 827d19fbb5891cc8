"""Seeded random sequences of everything that a user can do to locks."""

import os
import random
from contextlib import suppress

import bpy
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.ui.locks import snapshot

from .support.poses import assert_same, poses, save_and_reopen
from .support.rigs import duplicate, humanoid, select_bones

SEEDS = int(os.environ.get("GH_IK_LOCK_STRESS_SEEDS", 12))
STEPS = 30
FRAMES = range(1, 62, 2)


def rigs():
    return sorted(
        (o for o in bpy.context.scene.objects if o.type == "ARMATURE"), key=lambda o: o.name
    )


class User:
    def __init__(self, seed, folder):
        self.random, self.folder = random.Random(seed), folder
        self.bones = ["Hips", "LeftFoot", "RightFoot", "RightHand"]

    def some_lock(self):
        locks = api.locks(self.random.choice(rigs()))
        return self.random.choice(locks) if locks else None

    def lock(self):
        pick = self.random
        rig = pick.choice(rigs())
        bone = pick.choice([b for b in rig.pose.bones if b.name.rstrip("'") in self.bones]).name
        api.lock(
            rig,
            bone,
            frame=pick.randint(1, 45),
            length=pick.randint(4, 15),
            weight=pick.choice([1, 1, 0.5]),
        )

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

    def rename(self):
        if lock := self.some_lock():
            constraint = lock.rig.pose.bones[lock.constraints[0][0]].constraints[
                lock.constraints[0][1]
            ]
            parts = [
                lock.rig,
                lock.empty,
                *(p for s in lock.strips for p in (s.strip, s.track, s.strip.action)),
            ]
            # Blender renames paths in the actions that a duplicate shares, which breaks the other.
            if len(rigs()) == 1:
                parts += [constraint, lock.rig.data.bones[lock.bone]]
            self.random.choice([part for part in parts if part]).name += "'"

    def duplicate(self):
        if len(rigs()) < 3:
            duplicate(self.random.choice(rigs()))

    def delete_part(self):
        if lock := self.some_lock():
            part, bones = self.random.randrange(4), lock.rig.pose.bones
            if part == 0 and lock.empty:
                bpy.data.objects.remove(lock.anchor or lock.empty)
            elif part == 1 and lock.strips:
                lock.strips[0].track.strips.remove(lock.strips[0].strip)
            elif part == 2 and lock.strips:
                lock.rig.animation_data.nla_tracks.remove(lock.strips[0].track)
            elif part == 3:
                bone, name = self.random.choice(
                    [*lock.constraints, *(lock.limb.constraints if lock.limb else ())]
                )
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
        save_and_reopen(self.folder)
        self.assert_looks(look)

    def bake(self):
        if lock := self.some_lock():
            look = self.look()
            # A refusal is allowed, and must leave the look alone too.
            with suppress(api.IKLockError):
                api.bake(self.random.choice([[lock], api.locks(lock.rig)]))
            self.assert_looks(look)

    def remove(self):
        if lock := self.some_lock():
            api.remove([lock])

    def look(self):
        bpy.context.view_layer.update()
        return [poses(rig, FRAMES) for rig in rigs()]

    def assert_looks(self, look):
        for now, before in zip(self.look(), look, strict=True):
            assert_same(now, before)


DEEDS = [
    *("lock", "lock", "lock", "anchor", "edit", "edit", "rename", "duplicate"),
    *("delete_part", "repair", "undo", "reopen", "bake", "bake", "remove"),
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_use_never_changes_the_look_and_leaves_nothing_behind(seed, tmp_path, capfd):
    humanoid()
    user = User(seed, tmp_path)
    for deed in user.random.choices(DEEDS, k=STEPS):
        print(deed)
        getattr(user, deed)()
        bpy.context.view_layer.update()
        for rig in rigs():
            assert len(snapshot.rows_of(rig)) == len(api.locks(rig))
    for rig in rigs():
        api.remove_all(rig)
    for rig in rigs():
        assert not rig.animation_data.nla_tracks and not any(b.constraints for b in rig.pose.bones)
    assert set(bpy.data.objects) == {*rigs(), *(anchor.empty for anchor in api.anchors())}
    assert not bpy.data.collections and not [a for a in bpy.data.actions if "Lock" in a.name]
    assert "Traceback" not in "".join(capfd.readouterr())
