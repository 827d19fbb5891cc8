"""What has been edited, as Blender reports it, and whether that can reach an object.

No setting is named here: an edit counts if it is to any data-block that the object refers to,
however indirectly.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import bpy
from bpy.types import ID, Action, Depsgraph, Object, Scene

from . import scenes, tags
from .dependencies import driver_inputs, drivers_of, variables_of
from .typed import present

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IdTypeItems

#: The graph has no copies of these, so its list would point at one that was just deleted.
UNCOPIED_TYPES: tuple["IdTypeItems", ...] = ("IMAGE", "FONT")


#: A block's type and name. The graph lists its own copies, whose originals may be gone.
Name: TypeAlias = tuple[str, str]


def name_of(block: ID) -> Name:
    return block.id_type, block.name


@dataclass(frozen=True)
class Sources:
    """Every data-block that some objects refer to."""

    types: frozenset["IdTypeItems"]
    #: All the other blocks. So one that is new, renamed or deleted counts as a source.
    others: frozenset[Name]
    #: Blender lists no edit to an object that is disabled or excluded, only its type.
    has_unlisted: bool


def graph_of(scene: Scene) -> Depsgraph | None:
    """None until the scene is first evaluated."""
    return scenes.view_layer_of(scene).depsgraph


def listed(graph: Depsgraph) -> set[Name] | None:
    """The blocks that were edited since the graph was evaluated; None if it cannot say."""
    if any(map(graph.id_type_updated, UNCOPIED_TYPES)):
        return None
    blocks = (present(each.id) for each in graph.updates)
    return {name_of(block) for block in blocks if not block.is_embedded_data}


def sources_of(names: Collection[Name], scene: Scene) -> Sources:
    uses: dict[ID, set[ID]] = defaultdict(set)
    everything = bpy.data.user_map()
    for block, users in everything.items():
        for user in users:
            uses[user].add(block)
    found = {block for block in everything if name_of(block) in names}
    waiting = list(found)
    while waiting:
        fresh = _inputs(waiting.pop(), uses, scene) - found
        found |= fresh
        waiting += fresh
    return Sources(
        frozenset(block.id_type for block in found),
        frozenset(map(name_of, everything)).difference(map(name_of, found)),
        any(_is_unlisted(block, scene) for block in found if isinstance(block, Object)),
    )


def _inputs(block: ID, uses: dict[ID, set[ID]], scene: Scene) -> set[ID]:
    if isinstance(block, Scene):
        # It refers to every object in it, and none of those can change its properties.
        actions = {each for each in uses[block] if isinstance(each, Action)}
        return actions | {node.block for node in driver_inputs(drivers_of(block))}
    reads_context = any(x.type == "CONTEXT_PROP" for x in variables_of(block))
    return (uses[block] - _shapes(block)) | ({scene} if reads_context else set())


def _shapes(block: ID) -> set[ID]:
    """The meshes that draw a rig's bones. They are always hidden, and move nothing."""
    pose = block.pose if isinstance(block, Object) else None
    return {bone.custom_shape for bone in pose.bones if bone.custom_shape} if pose else set()


def _is_unlisted(owner: Object, scene: Scene) -> bool:
    if owner.library or tags.is_hidden_part(owner):
        return False
    layer = scenes.view_layer_of(scene)
    is_in_layer = owner.name in layer.objects
    is_enabled = is_in_layer and not owner.hide_viewport
    return not (
        is_enabled and (owner.visible_get(view_layer=layer) or owner.hide_get(view_layer=layer))
    )
