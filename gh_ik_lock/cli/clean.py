"""Go through the files, and tell the user how each went."""

import json
import sys
from contextlib import closing
from pathlib import Path

from ..errors import IKLockError
from ..formats.files import replacing
from ..workflows.clips.clean_file import CleanOptions
from ..workflows.clips.file_choice import unused
from . import stopping, workers
from .arguments import Call
from .destinations import Job
from .outcome import Outcome, bar, clean_one

REPORT_FORMAT = 1


def options_of(call: Call) -> CleanOptions:
    return CleanOptions(
        call.armature,
        call.actions,
        call.skips,
        call.all_actions,
        call.settings,
        call.overwrite,
        call.engine,
        is_one_of_many=len(call.jobs) > 1,
    )


def clean_all(call: Call) -> int:
    options = options_of(call)
    total, outcomes = len(call.jobs), list[Outcome]()
    if call.processes > 1:
        results = workers.in_parallel(call.jobs, options, call.processes)
    else:
        results = (clean_one(job, options, shows_clips=total == 1) for job in call.jobs)
    _show_progress(0, total)
    with closing(results):
        for job, outcome in zip(call.jobs, results, strict=True):
            say(job, outcome)
            outcomes.append(outcome)
            stopping.check()
            _show_progress(len(outcomes), total)
    written, rows = sum(x.is_written for x in outcomes), [row for x in outcomes for row in x.rows]
    if total > 1:
        print(f"Cleaned {written} of {total} files")
    if call.report and (total > 1 or written):
        write_report(call.report, rows, call.overwrite)
    read = [each for each in outcomes if each.is_written]
    patterns = [x for x in (*call.actions, *call.skips) if all(x in y.unmatched for y in read)]
    if read and patterns:
        raise IKLockError(unused(patterns))
    return 1 if any("error" in row for row in rows) else 0


def _show_progress(done: int, total: int) -> None:
    """On a terminal the bar stays on the last line; a log gets a line for each file."""
    if total > 1:
        end = "\r" if sys.stderr.isatty() and done < total else "\n"
        print(bar(done, total), end=end, file=sys.stderr, flush=True)


def say(job: Job, outcome: Outcome) -> None:
    for lines, stream in ((outcome.lines, sys.stdout), (outcome.problems, sys.stderr)):
        for text in lines:
            # Names come from files, and must not steer the terminal.
            line = "".join(each if each.isprintable() else "?" for each in f"{job.source}: {text}")
            print(line, file=stream, flush=True)


def write_report(path: Path, rows: list[dict[str, object]], overwrite: bool) -> None:
    with replacing(path, overwrite=overwrite) as scratch:
        text = json.dumps({"format_version": REPORT_FORMAT, "files": rows}, indent=2)
        scratch.write_text(text + "\n", encoding="utf-8")
