"""Add clips to the original file, and leave the rest of it alone. See `graft` for the method."""

import numpy as np
from bpy.types import Object

from ..blender import scenes
from ..blender.bones import pose_bones, rest_bones, rest_matrix, with_ancestors
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.paths import split_bone
from ..blender.sampling import sample_pose
from ..motion import fk
from ..motion.arrays import Frames, Matrices, Seconds, WorldMatrices
from .document import Document
from .fbx_nodes import FbxNodes
from .gltf_nodes import GltfNodes
from .nodes import PARTS


class NewTakes:
    def __init__(self, document: Document, original: FbxNodes | GltfNodes, rig: Object) -> None:
        """Leaves the rig in a pose that the file has too, and by which the two are matched."""
        self.document, self.original, self.rig = document, original, rig
        take, seconds = None, np.zeros(1)
        # Only the importer of glTF shows the file's nodes as they are without any take.
        first = next(iter(document.takes_of(rig).values()), None)
        if first and first.timing and isinstance(original, FbxNodes):
            document.play(first, Journal())
            scenes.current_scene().frame_set(first.frames(rig)[0])
            take, seconds = first.number, first.timing.seconds[:1]
        scenes.refresh()
        self._world = np.array(rig.matrix_world)
        #: From each bone to its node.
        self._offsets: dict[str, Matrices] = {}
        for bone in (x for x in pose_bones(rig) if (rig, x.name) in document.nodes):
            node = document.nodes[rig, bone.name]
            there = self._in_world(take, node, seconds, {})[0]
            self._offsets[bone.name] = fk.inverted(self._world @ np.array(bone.matrix)) @ there

    def _in_world(
        self, take: int | None, node: int | None, seconds: Seconds, new: dict[int, WorldMatrices]
    ) -> WorldMatrices:
        original = self.original
        if node is None or node in new:
            return original.to_blender[None] if node is None else new[node]
        if take is None:
            return np.asarray(original.to_blender @ original.in_scene(node))[None]
        above = self._in_world(take, original.parent_of(node), seconds, new)
        return np.asarray(above @ original.local(take, node, seconds))

    def add(self, name: str, clip: Clip, times: Frames, fps: float) -> None:
        """The clip must be playing. In the file it starts at time zero."""
        rig, original, seconds = self.rig, self.original, (times - times[0]) / fps
        keyed: dict[str, set[str]] = {}
        for bone, prop in (split_bone(curve.data_path) for curve in clip.curves):
            keyed.setdefault(bone, set()).update({prop.partition("_")[0]} & set(PARTS))
        if "" in keyed:
            keyed |= {x.name: set(PARTS) for x in rest_bones(rig) if not x.parent}
        bones = with_ancestors(rig, filter(None, keyed))
        samples, take = sample_pose(rig, bones, times), original.add_take(name, float(seconds[-1]))
        if isinstance(original, FbxNodes) and not any(map(original.curves_in, range(take))):
            original.set_rate(fps)
        new: dict[int, WorldMatrices] = {}
        for bone in bones:
            node = self._node_of(bone)
            new[node] = samples.world(bone) @ self._offsets[bone]
            above = self._in_world(take, original.parent_of(node), seconds, new)
            local = fk.inverted(above) @ new[node]
            still = original.local(take, node, seconds[:1])[0, :3, 3]
            slides = not np.allclose(local[:, :3, 3], still, atol=1e-5 * np.abs(still).max() + 1e-6)
            parts = keyed.get(bone, set()) | ({"location"} if slides else set())
            original.put(take, node, seconds, local, parts)

    def _node_of(self, bone: str) -> int:
        """A root that was added to the rig is added to the file."""
        rig, nodes = self.rig, self.document.nodes
        if (rig, bone) not in nodes:
            children = [nodes[rig, child.name] for child in rest_bones(rig)[bone].children]
            nodes[rig, bone] = self.original.add_root(bone, children)
            there = self._in_world(None, nodes[rig, bone], np.zeros(1), {})[0]
            self._offsets[bone] = fk.inverted(self._world @ rest_matrix(rig, bone)) @ there
        return nodes[rig, bone]
