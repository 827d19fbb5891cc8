"""Keep Blender's own chatter off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet() -> Iterator[int]:
    """Hide what Blender and its add-ons print, from C as well as from Python.

    Yields the descriptor of the real standard error.
    """
    streams = sys.stdout, sys.stderr
    for stream in streams:
        stream.flush()
    saved = {number: os.dup(number) for number in (1, 2)}
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        for number in saved:
            os.dup2(sink, number)
        yield saved[2]
    finally:
        for stream in streams:
            stream.flush()
        for number, original in saved.items():
            os.dup2(original, number)
            os.close(original)
        os.close(sink)
