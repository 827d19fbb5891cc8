"""Open a file of any format in Blender."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bpy.types import Object

from ...blender.bones import rest_bones
from ...errors import IKLockError
from ...formats import blend, bvh, fbx_import, files, gltf_import, vrm
from ...formats.document import Document
from ...formats.engines import engine_named
from ...skeleton import Kind, Side, corrections, recognise
from ...skeleton.naming import Role, hint

LOADERS = {".blend": blend.load, ".bvh": bvh.load, ".fbx": fbx_import.load} | dict.fromkeys(
    files.GLTF_ENDINGS, gltf_import.load
)
#: As VRM names them, after the side.
LIMBS: dict[Kind, tuple[str, ...]] = {
    "LEG": ("UpperLeg", "LowerLeg", "Foot"),
    "ARM": ("UpperArm", "LowerArm", "Hand"),
}
SIDES: tuple[Side, ...] = ("LEFT", "RIGHT")


@contextmanager
def opened(path: Path, target: Path, engine: str | None = None) -> Iterator[Document]:
    """This replaces whatever file Blender has open. `target` is the file that it is to become."""
    files.require_readable(path)
    if files.ending(path) not in files.GLTF_ENDINGS:
        vrm.require_fit({}, files.ending(target))
    with tempfile.TemporaryDirectory(prefix="gh_ik_lock_") as folder:
        document = Document(path, target, Path(folder), engine_named(engine))
        LOADERS[files.ending(path)](document)
        for rig in {owner for owner, bone in document.nodes if bone}:
            _name_by_map(document, rig)
            _follow_map(rig, document.humanoid_of(rig))
        yield document


def _name_by_map(document: Document, rig: Object) -> None:
    """A neck, a clavicle and a finger are known by their names. The original keeps its own."""
    for part, bone in document.humanoid_of(rig).items() if document.original else ():
        name = part.replace("Shoulder", "Clavicle")
        is_needed = hint(name).role in (Role.HEAD, Role.GIRDLE, Role.FINGER)
        if is_needed and hint(bone).role is Role.UNKNOWN and name not in rest_bones(rig):
            rest_bones(rig)[bone].name = name
            document.nodes[rig, name] = document.nodes.pop((rig, bone))


def _follow_map(rig: Object, bones: dict[str, str]) -> None:
    """The file's word on its hips and limbs counts over what their names and shape suggest."""
    if "hips" not in bones:
        return
    wanted = [
        corrections.LimbCorrection(kind, side, joints[0], joints[1], joints[2])
        for kind, parts in LIMBS.items()
        for side in SIDES
        if all(joints := [bones.get(side.lower() + part, "") for part in parts])
    ]
    for limb in wanted:
        found = ((x.kind, x.side, *x.joints) for x in recognise(rig).limbs)
        if (limb.kind, limb.side, limb.upper, limb.lower, limb.end) not in found:
            with suppress(IKLockError):
                corrections.set_limb(rig, limb)
    # A tail, a wing or a strand of hair may look like one more.
    for other in recognise(rig).limbs if len(wanted) == 4 else ():
        if all(other.upper != each.upper for each in wanted):
            corrections.ignore_limb(rig, other.end)
    if recognise(rig).hips != bones["hips"]:
        corrections.set_hips(rig, bones["hips"])
