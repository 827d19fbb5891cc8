"""The order of locks' constraints on a bone or an object."""

from ...blender.journal import Journal
from ...blender.typed import Constraints
from ..model import Lock


def reorder(stack: Constraints, bone: str, locks: list[Lock], journal: Journal) -> None:
    """The locks' constraints change places among themselves; all others stay where they are."""
    before = stack.keys()
    moving = [name for lock in locks for owner, name in lock.constraints if owner == bone]
    queue = iter(moving)

    def arrange(order: list[str]) -> None:
        for position, name in enumerate(order):
            if stack.find(name) != position:
                stack.move(stack.find(name), position)

    arrange([next(queue) if name in moving else name for name in before])
    journal.on_failure(lambda: arrange(before))
