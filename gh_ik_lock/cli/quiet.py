"""Keep Blender's own chatter off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet() -> Iterator[None]:
    """Hide what Blender and its add-ons print, from C as well as from Python."""
    streams = sys.stdout, sys.stderr
    for stream in streams:
        stream.flush()
    saved = {number: os.dup(number) for number in (1, 2)}
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        for number in saved:
            os.dup2(sink, number)
        yield
    finally:
        for stream in streams:
            stream.flush()
        for number, original in saved.items():
            os.dup2(original, number)
            os.close(original)
        os.close(sink)
