"""What a lock is attached to, and whether that goes by the lock itself."""

from bpy.types import Object

from ..blender.dependencies import Dependencies, Node
from ..errors import IKLockError
from .request import AttachTarget, LockRequest
from .store import stores


def attach_node(attach_to: AttachTarget | None) -> Node | None:
    if attach_to is None:
        return None
    pair = isinstance(attach_to, tuple | list) and len(attach_to) == 2
    owner, bone = attach_to if pair else (attach_to, "")  # type: ignore[misc]
    if not isinstance(owner, Object):
        raise IKLockError(
            f"Cannot attach to {attach_to!r}. Use an object, or (armature, bone name)"
        )
    if bone and not (owner.pose and isinstance(bone, str) and bone in owner.pose.bones):
        raise IKLockError(
            f"'{owner.name}' has no bone {bone!r} to attach to. Check the bone's name"
        )
    return Node(owner, bone)


def takes_turns(rig: Object, moved: list[str], target: Node, request: LockRequest) -> bool:
    """Whether the target goes by the `moved` bones, though only through locks at other times."""
    if not is_tied(rig, moved, target):
        return False
    # An anchor's activation has no end yet.
    if not request.origin and not is_tied(rig, moved, target, (request.start, request.end)):
        return True
    name = request.bone or rig.name
    raise IKLockError(
        f"'{target.bone or target.block.name}' moves with '{name}' on these frames, so holding "
        f"'{name}' to it would be a dependency cycle. Attach to something that it does not move, "
        "or first end or bake the lock, in any action, that ties the two"
    )


def is_tied(
    rig: Object, moved: list[str], target: Node, during: tuple[float, float] | None = None
) -> bool:
    """Whether the target goes by these bones, at any time or on some frames."""
    apart = set()
    if during:
        locks = (lock for each in stores() for lock in each.all if lock.strips)
        apart = {lock.empty for lock in locks if lock.end <= during[0] or lock.start >= during[1]}
    needed = Dependencies().upstream([target], apart)
    return any(Node(rig, bone) in needed for bone in moved)
