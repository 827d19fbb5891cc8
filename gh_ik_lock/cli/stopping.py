"""Ctrl-C and SIGTERM.

Blender turns an interrupt inside an importer or exporter into an ordinary error, and swallows one
inside a handler. So the signal is also remembered, and looked for before any work goes on.
"""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_received: list[int] = []
_deferring: list[bool] = []


@contextmanager
def on_signals() -> Iterator[None]:
    _received.clear()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, _stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        check()


@contextmanager
def deferred() -> Iterator[None]:
    """For a block that cannot tidy up after itself, as Blender cannot while it starts."""
    _deferring.append(True)
    try:
        yield
    finally:
        _deferring.pop()
    check()


@contextmanager
def tidy_scratch() -> Iterator[None]:
    """One folder for all temporary files, as a signal may come while one is made or removed."""
    before, folder = tempfile.tempdir, ""
    try:
        with deferred():
            folder = tempfile.tempdir = tempfile.mkdtemp(prefix="gh_ik_lock_")
        yield
    finally:
        with deferred():
            tempfile.tempdir = before
            shutil.rmtree(folder, ignore_errors=True)


def _stop(number: int, _frame: object) -> None:
    _received.append(number)
    # A second one must not break into the tidying up after the first.
    if len(_received) == 1 and not _deferring:
        raise KeyboardInterrupt


def check() -> None:
    if _received:
        raise KeyboardInterrupt


def exit_status() -> int:
    """As a shell gives it: 130 for Ctrl-C, and 143 for SIGTERM."""
    return 128 + (_received[0] if _received else signal.SIGINT)
