"""What a file loses when it is exported anew instead of having its curves replaced."""

from .document import Document
from .files import GLTF_ENDINGS, ending

#: What Blender does not read, and what a format does not hold.
NOT_READ = {
    ".fbx": (
        "pre-rotations and pivots",
        "the takes' keys outside their ranges",
        "all but simple materials",
    ),
    ".bvh": ("the order of the channels",),
    **dict.fromkeys(
        GLTF_ENDINGS,
        ("the order of the nodes", "compression", "extensions that Blender does not know"),
    ),
}
RIGGING = "constraints, drivers and curve handles, which become keys"
NOT_HELD = {
    ".fbx": ("all but simple materials",),
    ".bvh": ("meshes and other objects", "scale keys"),
    **dict.fromkeys(GLTF_ENDINGS, ("procedural materials",)),
}


def losses(document: Document, clips: int) -> list[str]:
    """`clips` is how many the rig has."""
    source, target = ending(document.path), ending(document.target)
    if document.original or document.stays_blend:
        return []
    lost = [*NOT_READ.get(source, (RIGGING,))]
    if source != ".bvh" and (document.is_blend or target not in GLTF_ENDINGS):
        lost += NOT_HELD.get(target, ())
    lost += ["the other clips"] * (target == ".bvh" and clips > 1)
    return [f"The file was exported anew. That loses {'; '.join(dict.fromkeys(lost))}"]
