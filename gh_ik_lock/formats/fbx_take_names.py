"""The names of an FBX file's takes, which Blender's exporter has no option for."""

from collections.abc import Callable

from .fbx_scene import FbxScene, name_of, rename


def take_names(scene: FbxScene) -> list[str]:
    return [name_of(scene.objects[stack]) for stack in scene.all("AnimationStack")]


def rename_takes(scene: FbxScene, new_name: Callable[[str], str]) -> None:
    for number in (*scene.all("AnimationStack"), *scene.all("AnimationLayer")):
        rename(scene.objects[number], new_name(name_of(scene.objects[number])))
    for take in scene.tree.root.first("Takes").all("Take"):
        take[0] = new_name(take[0])
        for file_name in take.all("FileName"):
            file_name[0] = f"{take[0]}.tak"
