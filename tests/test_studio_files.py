"""Files as studios have them: ASCII, old and layered FBX, cubic curves, pointers and VRM."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from gh_ik_lock.blender.versions import READS_OLD_FBX
from gh_ik_lock.cli import main
from gh_ik_lock.formats import fbx_curves, fbx_tree, gltf_data, vrm
from gh_ik_lock.formats.fbx_curves import Keys
from gh_ik_lock.formats.fbx_nodes import AXES, FbxNodes, FbxTake
from gh_ik_lock.formats.gltf_nodes import sampled
from gh_ik_lock.skeleton import recognise
from tools import walker

from .support import humanoids
from .support.fbx_text import as_old_text, as_text
from .support.readers import in_three, in_ufbx
from .support.walks import heads, open_file, save_as, spread, walking
from .test_cli_bad_input import refusal
from .test_fbx_files import change_curves, clean, edited, set_range, slide
from .test_gltf_files import walk_file

pytestmark = pytest.mark.slow


def node_of(nodes, name):
    return next(x for x in nodes.models if nodes.name_of(x) == name)


def assert_read_as_ufbx_plays(source, bones=("Hips", "Hand.L"), whole=False):
    """Bones that a clean-up hardly moves, in Blender and in the file that is given back."""
    (before,) = in_ufbx(source, whole=whole).played.values()
    still = "--floor", "none", "--ground", "never"
    rig = open_file(clean(source, *still, name="read.blend"))
    frames = range(1, len(before["Hips"]) + 1)
    shown = heads(rig, bones, frames)[..., [0, 2, 1]] * (1, 1, -1)
    assert np.abs(shown - np.stack([before[x] for x in bones], axis=1)).max() < 1e-3
    return before


def test_ascii_fbx_is_cleaned_and_keeps_its_nodes(tmp_path):
    _, walk = walking(travel=1.2, cycles=1)
    source = as_text(save_as(tmp_path / "walk.fbx"))
    before, after = in_ufbx(source), in_ufbx(target := clean(source))
    assert (after.parents, after.ranges) == (before.parents, before.ranges)
    assert slide(after.played["Walker|Walk"], walk) < 0.001 and open_file(target)
    text = source.read_text()
    for number, (start, encoding) in enumerate([("\ufeff", "utf-8"), ("", "utf-16")]):
        source.write_bytes((start + text.replace("\n", "\r\n")).encode(encoding))
        assert clean(source, name=f"{number}.fbx").read_bytes() == target.read_bytes()


def test_damaged_ascii_fbx_is_told_where(tmp_path, capsys):
    walking(cycles=1)
    text = (source := as_text(save_as(tmp_path / "walk.fbx"))).read_text()
    for broken, cause in (
        (text[: text.index("KeyTime")], "breaks off in"),
        (text.replace("KeyTime: *", "KeyTime: *1", 1), "line"),
        (text.replace('"A",', '"A", one,', 1), "cut off or damaged"),
    ):
        source.write_text(broken)
        assert cause in refusal(source, capsys)


def test_old_fbx_goes_through_the_newer_importer(tmp_path, capsys):
    _, walk = walking(travel=1.2, cycles=1)
    source = as_old_text(save_as(tmp_path / "walk.fbx"))
    if READS_OLD_FBX:
        assert slide(in_ufbx(clean(source)).played["Walk"], walk) < 0.001
        source.write_text(source.read_text()[:2000])
    assert ("damaged" if READS_OLD_FBX else "Blender 4.5") in refusal(source, capsys)


def add_layer(nodes, changes, **settings):
    scene, base = nodes.scene, nodes.takes[0]
    layer = scene.add("AnimationLayer", "Fix", "AnimLayer")
    scene.connect(layer, base.stack)
    for name, value in settings.items():
        kind = (("Number", "", "A"), "D") if name == "Weight" else (("enum", "", ""), "I")
        scene.objects[layer].set(name, *kind, value)
    nodes.takes[0] = FbxTake(base.stack, layer, [], {})
    for (bone, prop), ends in changes.items():
        for axis in range(len(AXES)):
            keys = Keys.new(np.array([0.0, 1.0]), np.array(ends, float)[:, axis])
            nodes.set_keys(0, node_of(nodes, bone), prop, axis, keys)


@pytest.mark.parametrize(
    "settings",
    [
        {"BlendMode": 0},
        {"BlendMode": 0, "Weight": 50, "RotationAccumulationMode": 1},
        {"BlendMode": 1},
        {"BlendMode": 2, "Weight": 40},
    ],
)
def test_a_takes_layers_are_read_as_they_play(settings, tmp_path, capsys):
    _, walk = walking(travel=1.2, cycles=1)
    changes = {("Spine", "Lcl Rotation"): [(0, 0, 0), (20, 30, 10)]}
    if not settings["BlendMode"]:
        changes["Hips", "Lcl Translation"] = [(0, 0, 0), (0.05, 0, 0)]
    source = edited(save_as(tmp_path / "walk.fbx"), lambda x: add_layer(x, changes, **settings))
    before = assert_read_as_ufbx_plays(source)
    (after,) = in_ufbx(clean(source)).played.values()
    assert slide(after, walk) < 0.001 and "merged" in capsys.readouterr().err
    assert (
        np.abs((after["Hand.L"] - after["Hips"]) - (before["Hand.L"] - before["Hips"])).max() < 1e-3
    )


def test_a_layers_weight_may_be_keyed(tmp_path):
    def fade_in(nodes):
        scene = nodes.scene
        add_layer(nodes, {("Spine", "Lcl Rotation"): [(40, 0, 20)] * 2}, Weight=0)
        holder = scene.add("AnimationCurveNode", "Weight", "AnimCurveNode")
        scene.objects[holder].set("d|Weight", ("Number", "", "A"), "D", 0)
        curve = scene.add("AnimationCurve", "", "AnimCurve")
        nodes.write_keys(curve, Keys.new(np.array([0.0, 1.0]), np.array([0.0, 100.0])))
        scene.connect(curve, holder, "d|Weight")
        for prop in ("", "Weight"):
            scene.connect(holder, nodes.takes[0].layer, prop)

    walking(travel=0, cycles=1)
    hand = assert_read_as_ufbx_plays(edited(save_as(tmp_path / "walk.fbx"), fade_in))["Hand.L"]
    assert np.linalg.norm(hand[-1] - hand[0]) > 0.05


def test_a_muted_layer_does_not_play(tmp_path):
    walking(travel=1.2, cycles=1)
    source = save_as(tmp_path / "walk.fbx")
    plain = heads(open_file(clean(source, name="plain.blend")), ["Hand.L"])
    edited(source, lambda x: add_layer(x, {("Spine", "Lcl Rotation"): [(40, 0, 0)] * 2}, Mute=1))
    assert np.allclose(heads(open_file(clean(source, name="muted.blend")), ["Hand.L"]), plain)


@pytest.mark.parametrize(("kind", "laps"), [("R", -1), ("A", -1), ("M", -1), ("K", -1), ("A", 1)])
def test_curves_go_on_outside_their_keys_as_in_ufbx(kind, laps, tmp_path):
    def go_on(nodes):
        change_curves(nodes, lambda keys: replace(keys, times=keys.times + 1.5))
        set_range(nodes, 0, 4)
        for curve in nodes.curves_in(0):
            for name in fbx_curves.ENDS:
                entry = nodes.scene.objects[curve].add(name)
                entry.add("Type", "C", ord(kind))
                entry.add("Repetition", "I", laps)

    walking(cycles=1)
    source = edited(save_as(tmp_path / "walk.fbx"), go_on)
    nodes, (take,) = (
        FbxNodes(fbx_tree.parse(source.read_bytes())),
        in_ufbx(source, 7).takes.values(),
    )
    own = nodes.local(0, node_of(nodes, "Hips"), np.arange(29) / 7)[:, :3, 3]
    assert np.abs(own - np.array(take["Hips"])[:, :3]).max() < 1e-4
    assert len(nodes.timings()[0].seconds) == 121


def test_a_cycle_that_repeats_over_its_take_is_cleaned_on_every_lap(tmp_path):
    def repeat(nodes):
        set_range(nodes, 0, 3)
        for curve in nodes.curves_in(0):
            nodes.scene.objects[curve].add("Post-Extrapolation").add("Type", "C", ord("A"))

    _, walk = walking(travel=1.2, cycles=1)
    (played,) = in_ufbx(clean(edited(save_as(tmp_path / "walk.fbx"), repeat))).played.values()
    assert slide(played, replace(walk, cycles=3)) < 0.001


@pytest.mark.parametrize("inherits", [0, 2])
def test_scale_is_inherited_as_in_ufbx(inherits, tmp_path):
    def scale(nodes):
        for node in filter(nodes.parent_of, nodes.models):
            if nodes.name_of(node) != "Hips":
                nodes.scene.objects[node].set("InheritType", ("enum", "", ""), "I", inherits)
        for axis, size in enumerate((1.1, 1.1, 1.1) if inherits else (1.3, 1, 1)):
            keys = Keys.new(np.array([0.0, 1.0]), np.array([size, size]))
            nodes.set_keys(0, node_of(nodes, "Hips"), "Lcl Scaling", axis, keys)

    _, walk = walking(travel=1.2, cycles=1)
    source = edited(save_as(tmp_path / "walk.fbx"), scale)
    assert_read_as_ufbx_plays(source, ("Hips", "Toe.L"), whole=True)
    (played,) = in_ufbx(clean(source), whole=True).played.values()
    assert slide(played, walk) < 0.001


def test_cubic_keys_on_every_third_frame_are_clean_between_them(tmp_path):
    def thin(gltf):
        for sampler in gltf.animations[0]["samplers"]:
            times = np.arange(0, 61, 3) / 30
            before, own, after = (sampled(gltf, sampler, times + x / 30) for x in (-1, 0, 1))
            slopes = (after - before) * 15
            rows = np.stack([slopes, own, slopes], axis=1).reshape(-1, own.shape[1])
            sampler |= {"input": gltf.add_floats(times[:, None]), "output": gltf.add_floats(rows)}
            sampler["interpolation"] = "CUBICSPLINE"

    source, walk = walk_file(tmp_path / "a.glb", thin, cycles=2)
    read = in_three(target := clean(source, name="b.glb"), "Walk", fps=120)
    fine = replace(walk, fps=120)
    assert not read.errors and slide(read.played["Walk"], fine, 0.15, 0.5) < 0.003
    assert {x["interpolation"] for x in gltf_data.read(target).animations[0]["samplers"]} == {
        "CUBICSPLINE"
    }


@pytest.mark.parametrize("name", ["b.glb", "b.fbx"])
def test_pointers_to_joints_are_cleaned_and_one_to_a_texture_stays(name, tmp_path):
    def point(gltf):
        animation, tree = gltf.animations[0], gltf.tree
        pointers = ["/nodes/{node}/{path}".format(**x["target"]) for x in animation["channels"]]
        keys = {"input": gltf.add_floats(np.eye(2)[:, 1:]), "output": gltf.add_floats(np.eye(2))}
        animation["channels"].append({"sampler": len(animation["samplers"])})
        animation["samplers"].append(keys)
        for channel, pointer in zip(animation["channels"], [*pointers, texture], strict=True):
            channel["target"] = {
                "path": "pointer",
                "extensions": {gltf_data.POINTER: {"pointer": pointer}},
            }
        moved = {"index": 0, "extensions": {"KHR_texture_transform": {}}}
        tree |= {"materials": [{"emissiveTexture": moved}], "textures": [{}]}
        tree["extensionsUsed"] = [gltf_data.POINTER, "KHR_texture_transform"]
        tree["meshes"][0]["primitives"][0]["material"] = 0

    texture = "/materials/0/emissiveTexture/extensions/KHR_texture_transform/offset"
    source, walk = walk_file(tmp_path / "a.glb", point)
    target = clean(source, name=name)
    read = in_ufbx(target) if name == "b.fbx" else in_three(target, "Walk")
    assert slide(read.played["Walk"], walk) < 0.001
    assert name == "b.fbx" or texture.encode() in target.read_bytes()


def as_vrm(path, kind, parts, renamed):
    """`parts` has the bone for each of VRM's joints. `renamed` gives the nodes other names."""
    gltf = gltf_data.read(save_as(path.with_suffix(".glb")))
    nodes = {node["name"]: number for number, node in enumerate(gltf.tree["nodes"])}
    bones = {part: {"node": nodes[bone]} for part, bone in parts.items()}
    listed = [x | {"bone": part} for part, x in bones.items()]
    own = {"humanoid": {"humanBones": listed if kind == vrm.OLD_AVATAR else bones}, "mine": 1}
    gltf.tree |= {"extensions": {kind: own}, "extensionsUsed": [kind]}
    for number, node in enumerate(gltf.tree["nodes"] if renamed else ()):
        node["name"] = f"j{number}"
    if kind == vrm.ANIMATION:
        del gltf.tree["skins"]
    path.write_bytes(gltf.encode(binary=True))
    return path


def parts_of(rig):
    skeleton, names = (
        recognise(rig),
        {"LEG": "UpperLeg LowerLeg Foot", "ARM": "UpperArm LowerArm Hand"},
    )
    limbs = {
        x.side.lower() + part: bone
        for x in skeleton.limbs
        for part, bone in zip(names[x.kind].split(), x.joints, strict=True)
    }
    return {"hips": skeleton.hips, "head": "Head", **limbs}


@pytest.mark.parametrize(("ending", "kind"), [(".vrma", vrm.ANIMATION), (".vrm", vrm.OLD_AVATAR)])
def test_a_vrm_is_cleaned_and_keeps_its_extension(ending, kind, tmp_path):
    rig, walk = walking(travel=1.2, cycles=1)
    source = as_vrm(tmp_path / f"walk{ending}", kind, parts_of(rig), renamed=False)
    target = clean(source, name=f"clean{ending}")
    assert target.read_bytes().startswith(b"glTF")
    assert gltf_data.read(target).tree["extensions"] == gltf_data.read(source).tree["extensions"]
    assert (
        slide({x: y[1:] for x, y in in_three(target, "Walk").played["Walk"].items()}, walk) < 0.001
    )


def test_the_humanoid_map_counts_over_the_names(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    parts = {
        x.replace("left", "_").replace("right", "left").replace("_", "right"): y
        for x, y in parts_of(rig).items()
    }
    source = as_vrm(tmp_path / "walk.vrm", vrm.AVATAR, parts, renamed=False)
    assert recognise(open_file(clean(source, name="a.blend"))).limb("LEG", "LEFT").end == "Foot.R"


@pytest.mark.parametrize("ending", [".vrm", ".vrma"])
def test_a_clip_goes_onto_an_avatar_whose_names_say_nothing(ending, tmp_path):
    _, walk = walking(cycles=2)
    source = save_as(tmp_path / "walk.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    parts = parts_of(humanoids.humanoid())
    avatar = as_vrm(tmp_path / "hero.vrm", vrm.AVATAR, parts, renamed=True)
    target = tmp_path / f"walk{ending}"
    assert main(["retarget", str(source), "--onto", str(avatar), "-o", str(target)]) == 0
    gltf, read = gltf_data.read(target), in_three(target, "walk")
    joints, moved = vrm.humanoid(gltf.tree), [x["target"] for x in gltf.animations[0]["channels"]]
    assert not read.errors and {"node": joints["head"], "path": "rotation"} in moved
    for side, name in zip(walker.SIDES, ("leftFoot", "rightFoot"), strict=True):
        ankle = read.played["walk"][f"j{joints[name]}"]
        assert max(spread(ankle[np.array(x) - 1]) for x in walk.stances(side, 0.12, 0.3)) < 0.005
    if ending == ".vrma":
        assert [x["node"] for x in moved if x["path"] != "rotation"] == [joints["hips"]]


def test_only_a_vrm_becomes_one(tmp_path, capsys):
    walking(cycles=1)
    for source in (save_as(tmp_path / "walk.glb"), save_as(tmp_path / "walk.blend")):
        for ending in (".vrm", ".vrma"):
            assert main(["clean", str(source), "-o", str(tmp_path / f"out{ending}")]) == 1
            assert "VRM" in capsys.readouterr().err and not list(tmp_path.glob("out*"))
