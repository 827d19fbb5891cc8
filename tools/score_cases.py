"""What the two scorers try on which clip, and how they go through it."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .clips import CLIPS, absence


def _legs(*joints: str, sides: tuple[str, str] = ("Left", "Right")) -> list[list[str]]:
    return [[side + joint for joint in joints] for side in sides]


# Hip, knee, ankle and toe. Only the scorers are told these; the product finds the legs itself.
BY_BONE = _legs("UpLeg", "Leg", "Foot", "ToeBase")
BY_JOINT = _legs("Hip", "Knee", "Ankle", "Toe")
TOELESS = _legs("Thigh", "Shin", "Foot", sides=("l", "r"))


@dataclass(frozen=True)
class Clip:
    name: str
    legs: list[list[str]]
    #: Its cases in each scorer.
    slide: tuple[str, ...] = ()
    ground: tuple[str, ...] = ()
    #: The same motion as its authors fixed it.
    peer: str = ""

    @property
    def path(self) -> Path:
        return CLIPS / self.name


SCORED = (
    Clip("generated_walk.bvh", BY_BONE, (), ("generated",), "generated_walk_published_fix.bvh"),
    Clip("generated_jump.bvh", BY_BONE, (), ("generated",), "generated_jump_published_fix.bvh"),
    Clip("cmu_07_01_walk.fbx", BY_BONE, slide=("none", "long", "short", "drift")),
    Clip("cmu_09_11_run.fbx", BY_BONE, slide=("none", "long", "short")),
    Clip(
        "cmu_131_01_start_walk_stop.bvh",
        BY_JOINT,
        slide=("none", "long", "drift"),
        ground=("clean", "long", "bob", "pinned"),
    ),
    Clip("cmu_01_01_jump_turn.bvh", BY_BONE, slide=("none", "drift"), ground=("clean", "drift")),
    Clip("cmu_01_03_ladder.bvh", BY_BONE, slide=("drift",)),
    Clip("cmu_05_06_dance.bvh", BY_BONE, ground=("clean",)),
    Clip("cmu_143_04_run_no_toes.bvh", TOELESS, ground=("clean",)),
)


def score_all(
    cases: list[tuple[Clip, str]],
    score: Callable[[Clip, str, str, Path], bool],
    command: str,
    about: str,
) -> None:
    """Score the cases that the command line asks for, and exit. A missing clip is a miss."""
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("--only", default="", help="cases whose 'FILE CASE' holds this text")
    parser.add_argument("--command", default=command, help="with {input} and {output}")
    args = parser.parse_args()

    results = []
    for clip, case in cases:
        if args.only not in f"{clip.name} {case}":
            continue
        if reason := absence(clip.name) or (clip.peer and absence(clip.peer)):
            print(f"MISS {reason}")
            results.append(False)
            continue
        with tempfile.TemporaryDirectory() as folder:
            results.append(score(clip, case, args.command, Path(folder)))
    print(f"{sum(results)} of {len(results)} cases within every limit")
    sys.stdout.flush()
    # The 4.x modules can crash while the interpreter shuts down.
    os._exit(0 if results and all(results) else 1)
