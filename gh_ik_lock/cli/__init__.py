"""The command line: `gh-ik-lock`, `python -m gh_ik_lock` and `blender -c gh_ik_lock`."""

import importlib.util
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..errors import IKLockError
from . import arguments
from .quiet import quiet

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None, program: str = "gh-ik-lock") -> int:
    """Exit status 0 on success, 1 for input that cannot be used, 2 for a wrong call."""
    try:
        call = arguments.parse(argv, program)
        _require("bpy", "Blender's Python module", "bpy")
        if call.plot:
            _require("matplotlib", "For --plot, matplotlib", "plot")
        with quiet():
            from .clean import clean_all

        return clean_all(call)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (IKLockError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


def _require(module: str, title: str, extra: str) -> None:
    if not sys.modules.get(module) and importlib.util.find_spec(module) is None:
        raise IKLockError(
            f"{title} is not installed. On Python 3.11 or 3.13, run in the project's folder: "
            f"pip install '.[{extra}]'"
        )


def run() -> NoReturn:
    """The console script."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # the 4.x modules can crash or hang while the interpreter shuts down
