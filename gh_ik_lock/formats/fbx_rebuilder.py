"""The part of `rebuilding` that knows FBX: its header, meshes, skins and bind poses."""

from collections.abc import Collection, Mapping

import numpy as np

from ..motion import channels, fk, rotations
from ..motion.arrays import Matrices
from . import fbx_tree
from .fbx_nodes import FbxNodes
from .fbx_scene import rename
from .fbx_tree import Element

#: By the axis that is up: the header's up, front and its sign. The figure faces the front.
HEADERS = {"Y": (1, 2, 1), "Z": (2, 1, -1)}
PIVOTS = ("RotationOffset", "RotationPivot", "ScalingOffset", "ScalingPivot")
JOINT_TURNS = ("PreRotation", "PostRotation")
GEOMETRIC = ("GeometricTranslation", "GeometricRotation", "GeometricScaling")
DIRECTIONS = ("Normals", "Tangents", "Binormals")


class FbxRebuilder:
    can_remove = True

    def __init__(self, nodes: FbxNodes, up: str, centimetres: float) -> None:
        self.old = FbxNodes(fbx_tree.parse(nodes.encode(".fbx")))
        self.new, scene = nodes, nodes.scene
        self._set_header(up, centimetres)
        if rates := [each.rate for each in self.old.timings() if len(each.keys) > 1]:
            nodes.set_rate(max(rates))
        self._users = scene.owners("Geometry", "Model")
        #: Each cluster of a skin, with its joint and its mesh. A file may connect one twice.
        self._clusters = {
            (cluster, joint, users[0])
            for geometry, users in self._users.items()
            for skin, _ in (scene.inputs(geometry, "Deformer") if users else ())
            for cluster, _ in scene.inputs(skin, "Deformer")
            for joint, _ in scene.inputs(cluster, "Model")
        }
        self.weighted = {
            joint
            for cluster, joint, _ in self._clusters
            if any(each[0].any() for each in scene.objects[cluster].all("Weights"))
        }
        self.skinned = {mesh for _, _, mesh in self._clusters}
        self.filled = {x for x in nodes.models if scene.objects[x][2] not in ("Null", "Root")}
        self.filled -= {x for x in nodes.models if scene.objects[x][2].startswith("Limb")}
        self.rigid = {
            node
            for geometry, users in self._users.items()
            for node in users
            if len(users) > 1 or scene.objects[geometry][2] != "Mesh"
        }
        for node in nodes.models:
            nodes.clear_settings(node, PIVOTS)

    def _set_header(self, up: str, centimetres: float) -> None:
        header, (up_axis, front, sign) = (
            self.new.scene.tree.root.first("GlobalSettings"),
            HEADERS[up],
        )
        axes = {
            "Up": (up_axis, 1),
            "Front": (front, sign),
            "Coord": (0, 1),
            "OriginalUp": (up_axis, 1),
        }
        for name, values in axes.items():
            for ending, value in zip(("Axis", "AxisSign"), values, strict=True):
                header.set(name + ending, ("int", "Integer", ""), "I", value)
        for name in ("UnitScaleFactor", "OriginalUnitScaleFactor"):
            header.set(name, ("double", "Number", ""), "D", centimetres)

    def make_root(self, node: int, name: str, joints: Collection[int]) -> None:
        rename(self.new.scene.objects[node], name)
        self.new.clear_settings(node, JOINT_TURNS)
        for joint in (node, *joints):
            if self.new.scene.objects[joint][2] in ("Null", "Root"):
                self.new.make_joint(joint)

    def rebind(self, change: Matrices, spaces: Mapping[int, Matrices]) -> None:
        scene = self.new.scene
        for geometry, users in self._users.items():
            for node in (x for x in users if x in spaces and x not in self.rigid):
                self._reshape(geometry, fk.inverted(spaces[node]) @ self._geometric(node))
                self.new.clear_settings(node, GEOMETRIC)
        for cluster, joint, mesh in (x for x in self._clusters if x[1] in spaces):
            entry = scene.objects[cluster]
            _change(entry, "TransformLink", change, spaces[joint])
            _change(entry, "Transform", fk.inverted(spaces[joint]), spaces[mesh])
            entry.children = [x for x in entry.children if x.name != "TransformAssociateModel"]
        for pose in (scene.objects[each] for each in scene.all("Pose")):
            kept = (
                x for x in pose.children if x.name != "PoseNode" or x.first("Node")[0] in spaces
            )
            pose.children = list(kept)
            for entry in pose.all("PoseNode"):
                _change(entry, "Matrix", change, spaces[entry.first("Node")[0]])
            for count in pose.all("NbPoseNodes"):
                count[0] = len(list(pose.all("PoseNode")))

    def _geometric(self, node: int) -> Matrices:
        """Where a mesh is within its node."""
        settings = self.old.scene.settings_of(node)
        place, angles, scale = (
            np.array(settings.get(name, (name.endswith("Scaling"),) * 3), float)
            for name in GEOMETRIC
        )
        return rotations.compose(place, channels.to_quaternions(np.radians(angles), "XYZ"), scale)

    def _reshape(self, geometry: int, matrix: Matrices) -> None:
        if np.allclose(matrix, np.eye(4), rtol=0, atol=1e-6):
            return
        scene, axes = self.new.scene, matrix[:3, :3]
        across = rotations.undone(axes).T * np.cbrt(abs(np.linalg.det(axes)))
        shapes = {
            scene.objects[shape]
            for deformer, _ in scene.inputs(geometry, "Deformer")
            for channel, _ in scene.inputs(deformer, "Deformer")
            for shape, _ in scene.inputs(channel, "Geometry")
        }
        for entry in (mesh := scene.objects[geometry], *shapes):
            # A shape has differences, which a move does not change.
            shift = matrix[:3, 3] * (entry is mesh)
            for part in (x for layer in (entry, *entry.children) for x in layer.children):
                if part.name == "Vertices":
                    part[0] = (part[0].reshape(-1, 3) @ axes.T + shift).ravel()
                elif part.name in DIRECTIONS:
                    part[0] = (part[0].reshape(-1, 3) @ across.T).ravel()

    def remove(self, nodes: Collection[int]) -> None:
        scene, still = self.new.scene, {*nodes, *self.skinned}
        holders = [
            holder
            for node in still
            for holder, prop in scene.inputs(node, "AnimationCurveNode")
            if node in nodes or prop.startswith("Lcl ")
        ]
        self.new.remove_holders(holders)
        users = scene.owners("NodeAttribute", "Model")
        parts = [x for x, own in users.items() if own and all(node in nodes for node in own)]
        scene.remove({*nodes, *parts, *(x for x, joint, _ in self._clusters if joint in nodes)})


def _change(holder: Element, name: str, before: Matrices, after: Matrices) -> None:
    for entry in holder.all(name):
        entry[0] = (before @ entry[0].reshape(4, 4).T @ after).T.ravel()
