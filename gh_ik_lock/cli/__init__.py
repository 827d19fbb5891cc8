"""The command line: `gh-ik-lock`, `python -m gh_ik_lock` and `blender -c gh_ik_lock`."""

import importlib.util
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..errors import IKLockError
from . import arguments, stopping
from .quiet import quiet

#: Its name after `blender -c`.
COMMAND = "gh_ik_lock"
#: The whole call of a process that cleans files for another. See `workers`.
WORKER = "worker"


def main(argv: Sequence[str] | None = None, program: str = "gh-ik-lock") -> int:
    """Exit status 0 on success, 1 for input that cannot be used, 2 for a wrong call."""
    try:
        if list(sys.argv[1:] if argv is None else argv) == [WORKER]:
            return _work()
        call = arguments.parse(argv, program)
        _require("bpy", "Blender's Python module", "bpy")
        if call.plot:
            _require("matplotlib", "For --plot, matplotlib", "plot")
        with stopping.on_signals(), stopping.tidy_scratch():
            with stopping.deferred(), quiet():
                from .clean import clean_all
                from .retarget import retarget_all

            return retarget_all(call, call.onto) if call.onto else clean_all(call)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (IKLockError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return stopping.exit_status()


def _work() -> int:
    with stopping.on_signals():
        with stopping.deferred(), quiet():
            from .workers import serve

        serve()
    return 0


def _require(module: str, title: str, extra: str) -> None:
    if not sys.modules.get(module) and importlib.util.find_spec(module) is None:
        raise IKLockError(
            f"{title} is not installed. On Python 3.11 or 3.13, run in the project's folder: "
            f"pip install '.[{extra}]'"
        )


def _remove_blenders_folder() -> None:
    """Blender does this itself only when it is shut down in full."""
    folder = Path(getattr(getattr(sys.modules.get("bpy"), "app", None), "tempdir", ""))
    if folder.name.startswith("blender_"):
        shutil.rmtree(folder, ignore_errors=True)


def run() -> NoReturn:
    """The console script."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    # A signal that comes once the work is over must not cut short the tidying up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    _remove_blenders_folder()
    os._exit(status)  # the 4.x modules can crash or hang while the interpreter shuts down
