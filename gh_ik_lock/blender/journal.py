"""All-or-nothing changes to the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import bpy
from bpy.types import ID, PoseBone

from ..errors import IKLockError
from . import rendering

Block = TypeVar("Block", bound=ID)


class Journal:
    """Remembers how to take each step back. Steps that cannot be taken back wait for success."""

    def __init__(self) -> None:
        self._undo_steps: list[Callable[[], object]] = []
        self._final_steps: list[Callable[[], object]] = []
        #: What steps say that they have done, for a later step to read.
        self.log: list[object] = []

    def on_failure(self, step: Callable[[], object]) -> None:
        self._undo_steps.append(step)

    def on_success(self, step: Callable[[], object]) -> None:
        self._final_steps.append(step)

    def set(self, owner: object, attribute: str, value: object) -> None:
        """Assign a plain value or a pointer; vectors and matrices must be copied by the caller."""
        before = getattr(owner, attribute)
        setattr(owner, attribute, value)
        self.on_failure(lambda: setattr(owner, attribute, before))

    def tag(self, block: ID | PoseBone, name: str, value: object) -> None:
        """Set a custom property to a text, a number or a data-block. None deletes it."""
        before = block.get(name)
        if before != value:
            _set_tag(block, name, value)
            self.on_failure(lambda: _set_tag(block, name, before))

    def created(self, block: Block) -> Block:
        """Delete this new data-block on failure."""
        self.on_failure(lambda: bpy.data.batch_remove([block]))
        return block

    def adopt(self, other: "Journal") -> None:
        """Take over another journal's steps, and leave it empty."""
        self._undo_steps += other._undo_steps
        self._final_steps += other._final_steps
        self.log += other.log
        other._undo_steps, other._final_steps, other.log = [], [], []

    def roll_back(self) -> None:
        self.log.clear()
        self._final_steps.clear()
        while self._undo_steps:
            self._undo_steps.pop()()

    def commit(self) -> None:
        self._undo_steps.clear()
        while self._final_steps:
            self._final_steps.pop(0)()


def _set_tag(block: ID | PoseBone, name: str, value: object) -> None:
    block.pop(name, None)
    if value is not None:
        block[name] = value


_open_journals: list[Journal] = []
_commits = [0]


def commit_count() -> int:
    """It grows with every change that the extension keeps."""
    return _commits[0]


def is_mid_change() -> bool:
    """Whether the file is between two sound states, so that handlers must leave it alone."""
    return bool(_open_journals)


@contextmanager
def temporarily() -> Iterator[Journal]:
    """Take the changes back when the block ends."""
    if rendering.is_rendering():
        raise IKLockError(rendering.REFUSAL)
    journal = Journal()
    _open_journals.append(journal)
    try:
        yield journal
    finally:
        try:
            journal.roll_back()
        finally:
            _open_journals.remove(journal)


@contextmanager
def transaction() -> Iterator[Journal]:
    """Keep the changes, unless the block raises."""
    with temporarily() as journal:
        yield journal
        _commits[0] += 1
        journal.commit()
