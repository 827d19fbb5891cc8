"""With the posing controls, the trunk's turns go to those, for they are what gets keyed."""

from bpy.types import Object
from mathutils import Quaternion, Vector

from ...blender import scenes
from ...blender.bones import pose_bones, rest_bones
from ...locks.pull.posing import Start
from ...posing import bends, layout
from ...posing.bends import Bend

Changes = dict[str, tuple[Quaternion, Vector | None]]


class TrunkControls:
    """Made while the rig is evaluated in the pose that the changes start from."""

    def __init__(self, rig: Object) -> None:
        added, self.rig = layout.added_bones(rig), rig
        #: By the control's present name.
        self.bends = {added[bend.control]: bend for bend in bends.read(rig)}
        self._shares = {control: added[bend.share] for control, bend in self.bends.items()}
        lowest = layout.read(rig).lowest_spine if added else None
        self._spine = {lowest: added[layout.SPINE]} if lowest and layout.SPINE in added else {}
        own = [*self._spine, *(x for bend in self.bends.values() for x in bend.bones)]
        self._shown = {bone: self._local(bone) for bone in own}
        self._axes = {bone: pose_bones(rig)[bone].matrix.to_quaternion() for bone in self._spine}

    @property
    def controls(self) -> list[str]:
        return [*self.bends, *self._spine.values()]

    def take_over(self, changes: Changes, starts: dict[str, Start]) -> None:
        """A line of bones shares one turn, so it gets the mean of theirs."""
        for control, bend in self.bends.items():
            turns = [
                self._before(x, changes.pop(x)[0], control) for x in bend.bones if x in changes
            ]
            mean = sum((each.to_exponential_map() for each in turns), Vector()) / len(bend.bones)
            changes[control] = _adding(starts[control], bend, Quaternion(mean)), None
        for bone, control in (each for each in self._spine.items() if each[0] in changes):
            turn = self._axes[bone] @ changes.pop(bone)[0] @ self._axes[bone].inverted()
            changes[control] = starts[control].on_its_axes(turn), None

    def bring_along(self, wanted: dict[str, Vector]) -> None:
        """Move these controls to points in the armature. The pose stays."""
        for control in (each for each in wanted if each in self.bends):
            bone, share = pose_bones(self.rig)[control], self._local(self._shares[control])
            Start(self.rig, bone).pose(Quaternion(), wanted[control] - bone.head)
            scenes.refresh()
            start, lost = (
                Start(self.rig, bone),
                share @ self._local(self._shares[control]).inverted(),
            )
            start.pose(_adding(start, self.bends[control], lost))
            scenes.refresh()

    def _local(self, name: str) -> Quaternion:
        """With its constraints."""
        bone = pose_bones(self.rig)[name]
        local = self.rig.convert_space(
            pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL"
        )
        return local.to_quaternion()

    def _before(self, bone: str, turn: Quaternion, control: str) -> Quaternion:
        """A turn about a bone's own axes, as one that comes before its pose, on the control's."""
        own, others = (
            rest_bones(self.rig)[x].matrix_local.to_quaternion() for x in (bone, control)
        )
        axes = others.inverted() @ own @ self._shown[bone]
        return _short(axes @ turn @ axes.inverted())


def _adding(start: Start, bend: Bend, share: Quaternion) -> Quaternion:
    """The turn of a control that adds this to each bone's share."""
    count = len(bend.bones)
    now = Quaternion(_short(start.turn).to_exponential_map() / count)
    return start.turn.inverted() @ Quaternion(_short(share @ now).to_exponential_map() * count)


def _short(turn: Quaternion) -> Quaternion:
    return turn if turn.w >= 0 else turn * -1.0
