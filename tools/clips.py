"""Where the public clips are. docs/figures.md says how to get them."""

import os
from pathlib import Path

SETTING = "GH_IK_LOCK_CLIPS"
BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "clips"
CLIPS = Path(os.environ.get(SETTING) or BESIDE_CHECKOUT).expanduser().absolute()


def absence(name):
    """What to tell someone who lacks this clip; empty if it is there."""
    if (CLIPS / name).exists():
        return ""
    return f"{name} is not in {CLIPS}. Get it as docs/figures.md says, or set {SETTING}"
