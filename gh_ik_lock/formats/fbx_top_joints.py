"""Blender's importer turns a skeleton's topmost joint into the armature object, if it can.

A game still counts it as a joint. So the copy that is imported gets a node above it to be that.
"""

import numpy as np

from .fbx_nodes import JOINTS, FbxNodes

#: As a share of a skeleton's height: a node that is this far above its lowest joint is in the body.
IN_THE_BODY = 0.25


def keep_as_bones(tidy: FbxNodes, moved: set[int]) -> None:
    """`moved` has the nodes that any take animates."""
    scene = tidy.scene
    for node in [each for each in tidy.models if _is_top_joint(tidy, each, each in moved)]:
        parent, holder = tidy.parent_of(node) or 0, scene.add_model("Armature", "Null")
        scene.connect(holder, parent)
        scene.redirect(node, parent, node, holder)
        scene.objects[node][2] = JOINTS[0]


def _is_top_joint(nodes: FbxNodes, node: int, is_moved: bool) -> bool:
    """A joint of the kind 'Root', or an empty that is the body's centre, as a Biped's is."""
    kind = nodes.scene.objects[node][2]
    if kind not in ("Root", "Null") or not _joints_under(nodes, node):
        return False
    above = nodes.parent_of(node)
    while above and nodes.scene.objects[above][2] not in (*JOINTS, "Root"):
        above = nodes.parent_of(above)
    # A bone's rest pose holds no scale.
    scale = nodes.values(None, node, "Lcl Scaling", np.zeros(1))
    if above or not np.allclose(scale, 1, atol=1e-3):
        return False
    return kind == "Root" or (is_moved and _is_in_the_body(nodes, node))


def _joints_under(nodes: FbxNodes, node: int) -> list[int]:
    children = (child for child, _ in nodes.scene.inputs(node, "Model"))
    return [child for child in children if nodes.scene.objects[child][2] in JOINTS]


def _is_in_the_body(nodes: FbxNodes, node: int) -> bool:
    world = {node: nodes.to_blender @ nodes.in_scene(node)}
    for joint in (found := [node]):
        for child in (x for x in _joints_under(nodes, joint) if x not in world):
            world[child] = world[joint] @ nodes.local(None, child, np.zeros(1))[0]
            found.append(child)
    heights = np.array([each[2, 3] for each in world.values()])
    return bool(heights[0] - heights.min() > IN_THE_BODY * np.ptp(heights))
