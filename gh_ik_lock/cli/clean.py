"""Clean the files one after the other, and tell the user how each went."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import IKLockError
from ..formats.files import replacing
from ..workflows.cleanup.clean_file import CleanOptions, CleanResult, clean_file
from .arguments import Call, Job
from .quiet import quiet

REPORT_FORMAT = 1
BAR_WIDTH = 20


def clean_all(call: Call) -> int:
    options = CleanOptions(call.armature, call.action, call.bones, call.live, call.settings)
    entries = []
    for done, job in enumerate(call.jobs):
        _show_progress(done, len(call.jobs))
        entries.append({"input": str(job.source), **_clean_one(job, options)})
    _show_progress(len(entries), len(entries))
    failed = sum("error" in entry for entry in entries)
    if len(entries) > 1:
        print(f"Cleaned {len(entries) - failed} of {len(entries)} files")
    if call.report and (len(entries) > 1 or not failed):
        _write_report(call.report, entries)
    return 1 if failed else 0


def _show_progress(done: int, total: int) -> None:
    """On a terminal the bar stays on the last line; a log gets a line for each file."""
    if total > 1:
        bar = ("#" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, "-")
        end = "\r" if sys.stderr.isatty() and done < total else "\n"
        print(f"[{bar}] {done}/{total}", end=end, file=sys.stderr, flush=True)


def _say(job: Job, text: str, *, is_problem: bool = False) -> None:
    # Names come from files, and must not steer the terminal.
    line = "".join(each if each.isprintable() else "?" for each in f"{job.source}: {text}")
    print(line, file=sys.stderr if is_problem else sys.stdout, flush=True)


def _clean_one(job: Job, options: CleanOptions) -> dict[str, Any]:
    try:
        with quiet():
            result = clean_file(job.source, job.target, options)
        if job.plot:
            from .plot import draw

            with replacing(job.plot) as path:
                draw(result.report, job.source.name, path)
    except IKLockError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.strerror or error}: {error.filename}. Check the path and its permissions"
    except Exception as error:  # noqa: BLE001 - one file that breaks Blender must not stop the rest
        message = f"It could not be cleaned ({type(error).__name__}: {error}). Export it again"
    else:
        _say(job, result.report.summary)
        for text in (*result.notes, *result.report.warnings):
            _say(job, text, is_problem=True)
        return {"output": str(job.target), **_entry(result)}
    _say(job, message, is_problem=True)
    return {"error": message}


def _entry(result: CleanResult) -> dict[str, Any]:
    report = result.report
    return {
        "armature": result.armature,
        "action": result.action,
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
        "ground_speed": report.ground_speed,
        "floor": report.floor,
        "depth": report.depth,
        "path_change": report.path_change,
        "advice": report.advice,
        "limbs": [
            {"bone": limb.bone, "contacts": [asdict(contact) for contact in limb.contacts]}
            for limb in report.limbs
        ],
        "warnings": [*result.notes, *report.warnings],
    }


def _write_report(path: Path, entries: list[dict[str, Any]]) -> None:
    with replacing(path) as scratch:
        text = json.dumps({"format_version": REPORT_FORMAT, "files": entries}, indent=2)
        scratch.write_text(text + "\n", encoding="utf-8")
