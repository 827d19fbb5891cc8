"""All-or-nothing changes to the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import bpy

Block = TypeVar("Block")


class Journal:
    """Remembers how to take each step back. Steps that cannot be taken back wait for success."""

    def __init__(self) -> None:
        self._undo_steps: list[Callable[[], object]] = []
        self._final_steps: list[Callable[[], object]] = []

    def on_failure(self, step: Callable[[], object]) -> None:
        self._undo_steps.append(step)

    def on_success(self, step: Callable[[], object]) -> None:
        self._final_steps.append(step)

    def set(self, owner: Any, attribute: str, value: object) -> None:
        """Assign a plain value or a pointer; vectors and matrices must be copied by the caller."""
        before = getattr(owner, attribute)
        setattr(owner, attribute, value)
        self.on_failure(lambda: setattr(owner, attribute, before))

    def created(self, block: Block) -> Block:
        """Delete this new data-block on failure."""
        blocks: list[Any] = [block]
        self.on_failure(lambda: bpy.data.batch_remove(blocks))
        return block

    def adopt(self, other: "Journal") -> None:
        self._undo_steps += other._undo_steps
        self._final_steps += other._final_steps

    def roll_back(self) -> None:
        self._final_steps.clear()
        while self._undo_steps:
            self._undo_steps.pop()()

    def commit(self) -> None:
        self._undo_steps.clear()
        while self._final_steps:
            self._final_steps.pop(0)()


@contextmanager
def transaction() -> Iterator[Journal]:
    """Keep the changes, unless the block raises."""
    journal = Journal()
    try:
        yield journal
    except BaseException:
        journal.roll_back()
        raise
    journal.commit()


@contextmanager
def temporarily() -> Iterator[Journal]:
    """Take the changes back when the block ends."""
    journal = Journal()
    try:
        yield journal
    finally:
        journal.roll_back()
