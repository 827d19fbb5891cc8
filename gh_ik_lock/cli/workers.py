"""Several files at once. Blender holds one file, so each goes to another run of this program.

A worker reads a job as a line of JSON, and answers with another. `multiprocessing` would not do:
it cannot start Blender's executable, and the 4.x modules can hang while its children shut down.
"""

import json
import os
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

import bpy

from ..workflows.clips.clean_file import CleanOptions
from . import COMMAND, WORKER, stopping
from .destinations import Job
from .outcome import Outcome, clean_one

#: Starts an answer. Blender prints other things there too.
ANSWER = "gh-ik-lock:"


def serve() -> None:
    for line in sys.stdin:
        source, target, plot, options = json.loads(line)
        job = Job(Path(source), Path(target), plot and Path(plot))
        outcome = clean_one(job, CleanOptions(**options), shows_clips=False)
        stopping.check()
        print(f"\n{ANSWER}{json.dumps(asdict(outcome))}", flush=True)


def in_parallel(
    jobs: list[Job], options: CleanOptions, count: int
) -> Generator[Outcome, None, None]:
    """The outcomes in the order of the jobs."""
    workers, idle = list[_Worker](), SimpleQueue[_Worker]()

    def run(job: Job) -> Outcome:
        worker = idle.get()
        try:
            return worker.clean(job, options)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as pool:
        try:
            with stopping.deferred():
                for _ in range(count):
                    workers.append(_Worker())
                    idle.put(workers[-1])
                futures = [pool.submit(run, job) for job in jobs]
            yield from map(_result, futures)
        except BaseException:
            for worker in workers:
                worker.interrupt()
            raise
        finally:
            with stopping.deferred():
                pool.shutdown(cancel_futures=True)
                for worker in workers:
                    worker.finish()


def _result(future: Future[Outcome]) -> Outcome:
    """An interrupt inside a future's lock would leave it held, and its thread waiting for ever."""
    while True:
        with stopping.deferred(), suppress(TimeoutError):
            return future.result(timeout=0.1)


class _Worker:
    def __init__(self) -> None:
        # Blender leaves its temporary folder behind if it is stopped as it starts, or crashes.
        self._scratch = TemporaryDirectory(prefix="gh_ik_lock_", ignore_cleanup_errors=True)
        self._process, self._is_stopped = _start(self._scratch.name), False

    def clean(self, job: Job, options: CleanOptions) -> Outcome:
        if self._process.poll() is not None and not self._is_stopped:
            self._process.communicate()
            self._process = _start(self._scratch.name)
        process = self._process
        assert process.stdin and process.stdout
        order = [str(job.source), str(job.target), job.plot and str(job.plot), asdict(options)]
        with suppress(OSError):
            print(json.dumps(order), file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith(ANSWER):
                    return Outcome(**json.loads(line.removeprefix(ANSWER)))
        return Outcome.failure(
            job, f"Blender stopped on it, with status {process.wait()}. Try it alone"
        )

    def interrupt(self) -> None:
        self._is_stopped = True
        self._process.terminate()

    def finish(self) -> None:
        """The end of its input ends it."""
        self._process.communicate()
        self._scratch.cleanup()


def _start(scratch: str) -> "subprocess.Popen[str]":
    environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch)
    if bpy.app.binary_path:
        command = [bpy.app.binary_path, "-c", COMMAND]
    else:
        command = [sys.executable, "-m", str(__package__).rpartition(".")[0]]
        paths = (str(Path(__file__).parents[2]), environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return subprocess.Popen(
        [*command, WORKER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        text=True,
        errors="replace",
    )
