"""Clean one file, and put how it went into plain data: lines to print, and rows of the report."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from math import degrees
from pathlib import Path

import bpy

from ..errors import IKLockError
from ..formats.files import replacing
from ..workflows.cleanup import AutoLockReport
from ..workflows.clips.clean_file import CleanOptions, CleanResult, clean_file
from ..workflows.clips.table import CleanedActions
from . import stopping
from .destinations import Job, clip_plot
from .quiet import quiet

BAR_WIDTH = 20


@dataclass(frozen=True)
class Outcome:
    #: For standard output, and for standard error.
    lines: list[str]
    problems: list[str]
    rows: list[dict[str, object]]
    #: The patterns that fit no clip of this file.
    unmatched: Sequence[str] = ()

    @classmethod
    def failure(cls, job: Job, message: str) -> "Outcome":
        return cls([], [message], [{"input": str(job.source), "error": message}])

    @property
    def is_written(self) -> bool:
        return any("output" in row for row in self.rows)


def bar(done: int, total: int) -> str:
    return f"[{('#' * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, '-')}] {done}/{total}"


@contextmanager
def in_plain_words() -> Iterator[None]:
    """Whatever goes wrong in the block becomes a refusal."""
    try:
        yield
    except OSError as error:
        place = error.filename or f"the temporary folder {tempfile.gettempdir()}"
        raise IKLockError(
            f"{error.strerror or error}: {place}. Check its permissions and the free space"
        ) from error
    except MemoryError as error:
        raise IKLockError(
            "There is not enough memory for it. Clean it in parts, or with fewer --jobs"
        ) from error
    except Exception as error:  # one file that breaks Blender must not stop the rest
        if sys.flags.dev_mode or isinstance(error, IKLockError):
            raise
        raise IKLockError(
            "It could not be cleaned. Export it again, or in another format"
        ) from error


def clean_one(job: Job, options: CleanOptions, *, shows_clips: bool) -> Outcome:
    try:
        with in_plain_words():
            with quiet() as terminal:
                progress = progress_on(terminal, shows_clips)
                result = clean_file(job.source, job.target, options, progress)
            if job.plot:
                plot_clips(job.source, job.plot, result.clips, options.overwrite)
    except IKLockError as error:
        stopping.check()
        return Outcome.failure(job, str(error))
    return _success(job, result)


def progress_on(terminal: int, is_shown: bool, unit: str = "clips") -> Callable[[int, int], None]:
    """On a terminal the bar stays on the last line; a log gets a line for every tenth."""

    def show(done: int, total: int) -> None:
        stopping.check()
        stays = os.isatty(terminal) and done < total
        if is_shown and total > 1 and (stays or 10 * done // total != 10 * (done - 1) // total):
            os.write(terminal, f"{bar(done, total)} {unit}".encode() + (b"\r" if stays else b"\n"))

    return show


def plot_clips(source: Path, path: Path, clips: CleanedActions, overwrite: bool) -> None:
    from .plot import draw

    for number, (name, report) in enumerate(clips.items(), 1):
        is_one = len(clips.names) == 1
        own = clip_plot(path, number, bpy.path.clean_name(name)[:60])
        with replacing(path if is_one else own, overwrite=overwrite) as scratch:
            draw(report, source.name if is_one else f"{source.name}: {name}", scratch)


def clip_row(
    job: Job, armature: str, clips: CleanedActions, name: str, notes: list[str]
) -> dict[str, object]:
    row: dict[str, object] = {
        "input": str(job.source),
        "output": str(job.target),
        "armature": armature,
        "action": name,
    }
    if name in clips:
        return row | _figures(clips[name]) | {"warnings": [*notes, *clips[name].warnings]}
    row["largest_change"] = 0.0
    is_skipped = name in clips.skipped
    return row | ({"skipped": clips.skipped[name]} if is_skipped else {"error": clips.failed[name]})


def _success(job: Job, result: CleanResult) -> Outcome:
    clips = result.clips
    rows = [clip_row(job, result.armature, clips, name, result.notes) for name in clips.names]
    if result.is_table:
        failures = [f"'{name}' was not cleaned. {reason}" for name, reason in clips.failed.items()]
        return Outcome(clips.lines, [*result.notes, *failures], rows, result.unmatched)
    (report,) = clips.values()
    return Outcome([report.summary], [*result.notes, *report.warnings], rows, result.unmatched)


def _figures(report: AutoLockReport) -> dict[str, object]:
    root, loop = report.root_motion, report.loop
    ground = root or report
    return {
        "first_frame": report.frames[0],
        "last_frame": report.frames[-1],
        "fps": report.fps,
        "leg_length": report.leg_length,
        "contacts": len(report.contacts),
        "slide_before": report.slide_before,
        "slide_after": report.slide_after,
        "unheld_share": report.unheld_share,
        "frames_out_of_reach": report.frames_out_of_reach,
        "hip_drop": report.hip_drop,
        "ground_speed": ground.ground_speed,
        "ground_direction": list(ground.ground_direction),
        "bearing": ground.bearing,
        "floor": report.floor,
        "depth": report.depth,
        "largest_change": report.largest_change,
        "no_ground": report.no_ground,
        "path_change": report.path_change,
        "advice": report.advice,
        "root_motion": root
        and {
            "job": root.job.lower(),
            "root": root.root,
            "turn": degrees(root.turn),
        },
        "loop": loop
        and {
            name: x
            for name, x in asdict(loop).items()
            if name.startswith(("gap", "kink", "is_left"))
        },
        "limbs": [
            {"bone": limb.bone, "contacts": [asdict(contact) for contact in limb.contacts]}
            for limb in report.limbs
        ],
    }
