"""Seeded random sequences of all that the product does, each step checked on every frame.

A bake looks like the live locks, Unbake like before the bake, Remove like never locked, and a
reload the same with and without the extension. No other action changes.
"""

import os
import random
import re
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
from mathutils import Vector

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.blender import tags
from gh_ik_lock.blender.curves import Clip, read_keys
from gh_ik_lock.blender.keepsakes import keepsakes
from gh_ik_lock.workflows.locks import props

from .support.actions import switch
from .support.games import with_root
from .support.poses import BAKE_DEGREES, BAKE_DISTANCE, difference, go_to, save_and_reopen
from .support.rigs import add_empty, key, select_objects
from .support.walks import walking

#: The first seed, and the one after the last.
SEEDS = range(*map(int, os.environ.get("GH_IK_LOCK_SEQUENCES", "0:8").split(":")))
ONCE_FAILED = (14, 71, 114, 189, 197, 246, 332, 542)
STEPS = 10
LAST = 41
FEW = 0.0005
HANDS, FEET, KNEES = ("Hand.L", "Hand.R"), ("Foot.L", "Foot.R"), ("Shin.L", "Shin.R")
PROP = "test prop"


def rigs():
    return sorted((x for x in bpy.context.scene.objects if x.pose), key=lambda each: each.name)


def prop():
    return next(each for each in bpy.context.scene.objects if each.get(PROP))


def look():
    """World matrices by object, indexed [frame, bone]."""
    bpy.context.view_layer.update()
    found = {each.name: [] for each in (*rigs(), prop())}
    for frame in range(1, LAST + 1):
        go_to(frame)
        for name, rows in found.items():
            seen = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
            poses = [bone.matrix for bone in seen.pose.bones] if seen.pose else [np.eye(4)]
            rows.append(np.array(seen.matrix_world) @ np.array(poses))
    return {name: np.array(rows) for name, rows in found.items()}


def assert_looks(before, distance=BAKE_DISTANCE, degrees=BAKE_DEGREES):
    now = look()
    for name, rows in before.items():
        far, turned = difference(now[name], rows)
        frames = 1 + np.flatnonzero(np.abs(now[name] - rows).max(axis=(1, 2, 3)) > distance)
        assert far <= distance and turned <= degrees, f"{name}: {far} m, {turned}° on {frames}"


def keys_in(action):
    slots = getattr(action, "slots", [None])
    curves = (curve for slot in slots for curve in Clip(action, slot).curves)
    return {(x.data_path, x.array_index): read_keys(x).tobytes() for x in curves}


@contextmanager
def others_unchanged(rig):
    """Every clip but those that this rig and the prop play."""
    own = [x.animation_data.action for x in (rig, prop()) if x.animation_data]
    played = {x.animation_data.action for x in rigs() if x != rig}
    clips = (x for x in bpy.data.actions if x.use_fake_user and not tags.role_of(x))
    before = {x.name: keys_in(x) for x in clips if x not in own or x in played}
    yield
    assert {name: keys_in(bpy.data.actions[name]) for name in before} == before


def character(pick):
    rig, _ = walking(fps=20, cycles=2, travel=pick.choice([0.85, 1.0, 1.15]))
    walk = rig.animation_data.action
    other = walk.copy()
    other.name, walk.use_fake_user, other.use_fake_user = "Other", True, True
    for curve in Clip(other, next(iter(getattr(other, "slots", ())), None)).curves:
        for point in curve.keyframe_points if curve.data_path.endswith("location") else ():
            point.co.y *= 0.9
    return with_root(rig) if pick.random() < 0.5 else rig


class User:
    def __init__(self, seed, folder):
        self.pick, self.folder = random.Random(seed), folder
        rig, cup = character(self.pick), add_empty("Cup", (0.25, -0.4, 0.9))
        cup[PROP] = True
        kind = self.pick.randrange(3)
        if kind == 1:
            key(cup, "location", {5: (0.25, -0.4, 0.9), 20: (0.3, -1, 1), 38: (0.2, -2, 0.8)})
        elif kind == 2:
            cup.parent, cup.parent_type, cup.parent_bone = rig, "BONE", "Hips"
        self.name = rig.name

    @property
    def rig(self):
        return bpy.data.objects[self.name]

    def do(self, deed):
        self.name = self.pick.choice(rigs()).name
        print(deed, self.name)
        with others_unchanged(self.rig):
            getattr(self, deed)()

    def _span(self):
        first = self.pick.randint(1, LAST - 5)
        return first, first + self.pick.randint(2, 14)

    def _hold(self, bones, nudge=0.03, **options):
        bone, span = self.pick.choice(bones), self._span()
        blends = self.pick.choice([0, 2, 3]), self.pick.choice([0, 3])
        print(" ", bone, span, blends, options)
        lock = api.hold(self.rig, bone, *span, *blends, **options)
        lock.empty.location += Vector([self.pick.uniform(-nudge, nudge) for _ in range(3)])
        return lock

    def hold(self):
        return self._hold([*HANDS, *FEET, "Hips"], weight=self.pick.choice([1, 1, 0.6]))

    def pull(self):
        return self._hold(HANDS, 0.2, pull=1)

    def pivot(self):
        return self._hold(FEET, pivot=self.pick.choice(["BALL", "HEEL"]))

    def knee(self):
        return self._hold(KNEES)

    def carry(self):
        holder, (first, last) = (self.rig, self.pick.choice(HANDS)), self._span()
        print(" ", holder[1], first, last)
        return api.carry(prop(), holder, first, last, stay=self.pick.random() < 0.25)

    def pick_up(self):
        frame = self._span()[0]
        if all(lock.start != frame for lock in api.locks(prop())):
            props.pick_up(prop(), (self.rig, self.pick.choice(HANDS)), frame)

    def release(self):
        if own := [x for x in api.locks(self.rig) if x.held[1] - x.held[0] > 2 and not x.origin]:
            lock = self.pick.choice(own)
            api.release(self.rig, lock.bone, int(lock.held[0]) + 2)

    def auto_lock(self):
        api.auto_lock(self.rig)

    def loop(self):
        before = look()
        try:
            self._keeps_the_users_locks(api.close_loop)
        except api.IKLockError as error:
            # A lock without a blend makes the body jump, and two may hold a limb's ends apart.
            assert re.search("has a cut|is held by '.*' and '", str(error))
            assert_looks(before)

    def root_motion(self):
        self._keeps_the_users_locks(
            self.pick.choice([api.extract_root_motion, api.remove_root_motion])
        )

    def _keeps_the_users_locks(self, job):
        def count():
            return sum(not x.origin for x in api.locks(self.rig)), len(keepsakes(self.rig))

        print(" ", job.__name__)
        live, stored = count()
        job(self.rig)
        assert count()[0] >= live or count()[1] > stored

    def switch(self):
        switch(self.rig, self.pick.choice(["Walk", "Other"]))

    def duplicate(self):
        if len(rigs()) < 2:
            before = look()
            select_objects(self.rig)
            bpy.ops.object.duplicate()
            assert_looks(before | {bpy.context.object.name: before[self.name]})

    def append(self):
        if len(rigs()) < 2:
            before, path, known = look(), str(self.folder / "library.blend"), set(rigs())
            bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)
            bpy.ops.wm.append(directory=f"{path}/Object/", filename=self.name)
            (new,) = set(rigs()) - known
            assert_looks(before | {new.name: before[self.name]})

    def _bake(self, **options):
        """Returns how closely it must match."""
        live = [*api.locks(self.rig), *api.locks(prop())]
        if not live:
            return None
        keys = self.pick.choice(["EVERY_FRAME", "EVERY_FRAME", "FEW"])
        locks = self.pick.choice([live, [self.pick.choice(live)]])
        print(" ", keys, [lock.name for lock in locks])
        try:
            notes = api.bake(locks, keys=keys, tolerance=FEW, **options)
        except api.IKLockError as error:
            assert "bake them together" in str(error) and locks != live
            notes = api.bake(live, keys=keys, tolerance=FEW, **options)
        print(" ", notes)
        # A prop that a hand carries is further out than any joint.
        return (20 * FEW, 2.0) if keys == "FEW" else (BAKE_DISTANCE, BAKE_DEGREES)

    def bake(self):
        before = look()
        if limits := self._bake():
            assert_looks(before, *limits)

    def unbake(self):
        before, action = look(), self.rig.animation_data.action.name
        old, live = keys_in(bpy.data.actions[action]), len(api.locks(self.rig))
        stored = {each.number for each in keepsakes()}
        if limits := self._bake(reversible=True):
            assert_looks(before, *limits)
            if self.pick.random() < 0.3:
                save_and_reopen(self.folder)
            while new := [each for each in keepsakes() if each.number not in stored]:
                api.unbake(new[0].owner)
            assert_looks(before)
            assert keys_in(self.rig.animation_data.action) == old
            assert len(api.locks(self.rig)) == live

    def remove(self):
        before, names = look(), {x for x in bpy.data.objects.keys() if not x.startswith(".")}  # noqa: SIM118
        make = self.pick.choice([self.hold, self.pull, self.pivot, self.knee, self.carry])
        if make != self.carry or not any(x.record.open_span for x in api.locks(prop())):
            api.remove(make())
            assert_looks(before)
            assert {x for x in bpy.data.objects.keys() if not x.startswith(".")} == names  # noqa: SIM118

    def reload(self):
        before = look()
        select_objects()
        save_and_reopen(self.folder)
        assert_looks(before)
        gh_ik_lock.unregister()
        try:
            bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath, use_scripts=False)
            assert_looks(before)
        finally:
            gh_ik_lock.register()


DEEDS = [
    *("hold", "hold", "hold", "pull", "pivot", "knee", "carry", "pick_up", "release"),
    *("auto_lock", "loop", "root_motion", "switch", "duplicate", "append"),
    *("bake", "bake", "unbake", "unbake", "remove", "reload"),
]


@pytest.mark.parametrize("seed", sorted({*SEEDS, *ONCE_FAILED}))
def test_no_sequence_loses_anything(seed, tmp_path, capfd):
    user = User(seed, tmp_path)
    for deed in ["hold", *user.pick.choices(DEEDS, k=STEPS - 1)]:
        user.do(deed)
    printed = "".join(capfd.readouterr())
    assert "Traceback" not in printed and "ependency cycle" not in printed, printed
