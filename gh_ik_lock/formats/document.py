"""A file that is open in Blender, and the clips in it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from bpy.types import Action, Key, Object

from .. import names
from ..blender import layers, scenes
from ..blender.bones import pose_bones
from ..blender.curves import Clip, animation_data, clips_for
from ..blender.journal import Journal
from .engines import Engine
from .files import ending, is_same_format
from .nodes import NODE_TAG, NodeFile
from .timing import Timing


@dataclass
class Take:
    """One named clip of a file."""

    #: What each object plays in it.
    clips: dict[Object, Clip]
    #: Its place among the file's takes, and its times there. A .blend has neither.
    number: int = 0
    timing: Timing | None = None
    #: What the user should know if it is cleaned.
    notes: list[str] = field(default_factory=list)
    #: The objects that only stand still in it.
    idle: frozenset[Object] = frozenset()
    #: All that an importer made of it, those of shape keys included.
    actions: list[Action] = field(default_factory=list)
    #: What the shape keys of each mesh play in it.
    shapes: dict[Key, Clip] = field(default_factory=dict)
    #: Why it cannot be cleaned, if it is too large. Only its first frames are then imported.
    refusal: str = ""

    def play_shapes(self, journal: Journal) -> None:
        for shapes, clip in self.shapes.items():
            for shape in shapes.key_blocks:
                journal.set(shape, "value", shape.value)
            clip.assign_to(animation_data(shapes, journal), journal)

    def frames(self, owner: Object) -> tuple[int, int]:
        if self.timing is None:
            return self.clips[owner].frames
        return int(self.timing.whole_frames[0]), int(self.timing.whole_frames[-1])


@dataclass
class Document:
    path: Path
    #: The file that it is to become.
    target: Path
    #: A temporary folder that lasts until the document is saved.
    scratch: Path
    #: The game engine that the target is for.
    engine: Engine | None = None
    takes: dict[str, Take] = field(default_factory=dict)
    #: The file as it was read, if the cleaned curves are to go back into it.
    original: NodeFile | None = None
    #: By object and bone, or an empty name for the object itself: its node in the file.
    nodes: dict[tuple[Object, str], int] = field(default_factory=dict)
    #: The file's own names for those nodes.
    spellings: dict[int, str] = field(default_factory=dict)
    #: By VRM's name for a joint: its node, if the file says which is which.
    humanoid: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def is_blend(self) -> bool:
        return ending(self.path) == ".blend"

    @property
    def stays_blend(self) -> bool:
        return self.is_blend and self.keeps_format

    @property
    def keeps_format(self) -> bool:
        return is_same_format(self.path, self.target)

    def takes_of(self, rig: Object) -> dict[str, Take]:
        if self.is_blend:
            return {clip.action.name: Take({rig: clip}) for clip in clips_for(rig)}
        return {name: x for name, x in self.takes.items() if rig in x.clips and rig not in x.idle}

    def plays_as_saved(self, rig: Object, take: Take | None) -> bool:
        """Without a take, whatever moves the rig does."""
        return take is None or (
            self.is_blend and take.clips[rig] == Clip.played_by(rig.animation_data)
        )

    def add_take(self, name: str, timing: Timing, refusal: str) -> str:
        """The file's next take. Returns its name, which has a number if another has the same."""
        name = names.numbered(name, self.takes)
        self.takes[name] = Take({}, len(self.takes), timing, refusal=refusal)
        return name

    def bone_called(self, rig: Object, name: str) -> str:
        """An importer may have changed the name that the file has."""
        own = ((bone, node) for (owner, bone), node in self.nodes.items() if owner == rig and bone)
        spelt = (bone for bone, node in own if self.spellings.get(node) == name)
        return name if name in pose_bones(rig) else next(spelt, name)

    def cut(self, take: Take, first: int, last: int) -> None:
        """Keep only these frames of a take. In a .blend, an action's own range does that."""
        if take.timing is None:
            return
        start = int(take.timing.whole_frames[0])
        seconds = take.timing.seconds[first - start : last - start + 1]
        take.timing = replace(take.timing, keys=seconds)
        if self.original:
            self.original.trim(take.number, seconds)
        for clip in (*take.clips.values(), *take.shapes.values()):
            clip.fix_span(first, last, Journal())

    def humanoid_of(self, rig: Object) -> dict[str, str]:
        """By VRM's name for a joint: its bone."""
        bones = {node: bone for (owner, bone), node in self.nodes.items() if owner == rig and bone}
        return {name: bones[node] for name, node in self.humanoid.items() if node in bones}

    def find_nodes(self) -> None:
        """Read the tags that a file's nodes were given for the import, and take them off."""
        for owner in scenes.current_scene().objects:
            bones = owner.pose.bones if owner.pose else ()
            for name, holder in (("", owner), *((x.name, y) for x in bones for y in (x, x.bone))):
                if (node := holder.pop(NODE_TAG, None)) is not None:
                    self.nodes[owner, name] = int(node)

    def play(self, take: Take, journal: Journal) -> None:
        """What an imported take does not key stays as the file has it, which may not be at rest."""
        for owner, clip in take.clips.items():
            if self.is_blend:
                layers.play_alone(owner, clip, journal)
            else:
                scenes.keep_pose(owner, journal)
                clip.assign_to(animation_data(owner, journal), journal)
        take.play_shapes(journal)
        if take.timing:
            scenes.set_frames_per_second(scenes.current_scene(), take.timing.rate)


def needs_whole_scene(rig: Object) -> bool:
    """Whether strips or a moving parent take part, so that no one action holds the motion."""
    parent = rig.parent
    while parent and not Clip.played_by(parent.animation_data):
        parent = parent.parent
    return parent is not None or any(layer.placed for layer in layers.playing(rig))
