"""Retarget the inputs, and tell the user how each clip went."""

import sys
from pathlib import Path

from ..errors import IKLockError
from ..workflows.retarget.files import retarget_files
from .arguments import Call
from .clean import options_of, say, write_report
from .destinations import Job
from .outcome import Outcome, clip_row, in_plain_words, plot_clips, progress_on
from .quiet import quiet


def retarget_all(call: Call, character: Path) -> int:
    options = options_of(call)
    sources, output = [job.source for job in call.jobs], call.jobs[0].target
    try:
        with in_plain_words(), quiet() as terminal:
            progress = progress_on(terminal, len(sources) > 1 or options.names_clips, "steps")
            result = retarget_files(sources, character, output, options, call.travel, progress)
    except IKLockError as error:
        raise IKLockError(f"{character}: {error}") from error
    clips, rows = result.clips, []
    for name in clips.names:
        job = Job(result.inputs[name], output, None)
        rows.append(clip_row(job, result.armature, clips, name, result.notes))
        if name in clips:
            say(job, Outcome([f"{name}: {clips[name].summary}"], clips[name].warnings, []))
        else:
            say(job, Outcome([], [f"'{name}' was not retargeted. {clips.failed[name]}"], []))
    say(Job(character, output, None), Outcome([], result.notes, []))
    print(clips.summary, file=sys.stdout if clips else sys.stderr)
    if call.plot:
        plot_clips(character, call.plot, clips, call.overwrite)
    for row in () if clips else rows:
        del row["output"]
    if call.report and (clips or len(sources) > 1):
        write_report(call.report, rows, call.overwrite)
    return 1 if clips.failed else 0
