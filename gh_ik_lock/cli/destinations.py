"""Whether a call may write where it asks to. Each check gives the reason why not, or nothing."""

import glob
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from ..formats.files import ALL_ENDINGS, ending, listed


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    plot: Path | None


def clip_plot(plot: Path, number: int, label: str) -> Path:
    """Where one of a file's several clips is drawn."""
    return plot.with_stem(f"{plot.stem}_{number:02d}_{label}")


def forgotten_output(words: Sequence[str], job: Job) -> str:
    """A shell turns `-o takes/*.bvh` into one take as the output, and the next as the input."""
    source, target = job.source, job.target
    are_alike = source.parent == target.parent and ending(source) == ending(target)
    paths = [Path(word) for word in words]
    is_listed = (target, source) in pairwise(paths)
    if are_alike and is_listed and source != target and target.is_file():
        return (
            f"{target} exists and looks like another input. Name the output after -o. "
            f"If it is the output, put the input first: {source} -o {target} --overwrite"
        )
    return ""


def clash(jobs: list[Job], report: Path | None, *, overwrite: bool, all_actions: bool) -> str:
    written = [path for job in jobs for path in (job.target, job.plot) if path]
    if all_actions:
        written += [path for job in jobs if job.plot for path in _clip_plots(job.plot)]
    written += [report] if report else []
    if mistake := _unusable(written) or _replaced_input(jobs, written):
        return mistake
    if report and ending(report) in ALL_ENDINGS:
        return f"the report is JSON, and {report} is an animation file's name. End it in .json"
    existing = [str(path) for path in written if path.exists()]
    if existing and not overwrite:
        return (
            f"this would replace {listed(existing)}. "
            "Choose another name or folder, or add --overwrite"
        )
    return ""


def _clip_plots(plot: Path) -> list[Path]:
    """The clips' names are not known until the file is read, so any name counts."""
    own = re.compile(re.escape(plot.stem) + r"_\d{2,}_.*")
    found = plot.parent.glob(f"{glob.escape(plot.stem)}_*{plot.suffix}")
    return sorted(path for path in found if own.fullmatch(path.stem))


def _unusable(written: list[Path]) -> str:
    places = Counter(map(_place, written))
    folders = {folder for place in places for folder in place.parents}
    for path in written:
        if path.is_dir() or _place(path) in folders:
            return f"{path} is a folder, where a file is to be written. Name a file in it"
        if path.exists() and not path.is_file():
            return f"{path} is a device or a pipe. Name an ordinary file"
        if blocker := next((each for each in path.parents if each.is_file()), None):
            return f"{path} cannot be written, because {blocker} is not a folder"
        if (count := places[_place(path)]) > 1:
            return f"{count} results would be written to {path}. Give each its own name or folder"
    return ""


def _replaced_input(jobs: list[Job], written: list[Path]) -> str:
    """Only its own result may take an input's place."""
    own_output = {_identity(job.source): job.target for job in jobs if job.source.exists()}
    for path in filter(Path.exists, written):
        if own_output.get(_identity(path), path) != path:
            return f"{path} is an input, and only its own result may replace it. Use another name"
    return ""


def among_inputs(written: Iterable[Path], jobs: list[Job]) -> str:
    inputs = {_identity(job.source) for job in jobs if job.source.exists()}
    lost = (path for path in written if path.exists() and _identity(path) in inputs)
    return next((f"{path} is an input. Use another name" for path in lost), "")


def _place(path: Path) -> Path:
    """The same for every name of a file that may not exist yet."""
    real = os.path.realpath(path)
    return Path(real.casefold() if sys.platform in ("darwin", "win32") else real)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file: through links, and where case does not count."""
    status = path.stat()
    return status.st_dev, status.st_ino
