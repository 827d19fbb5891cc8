"""Which public clips there are, and where. `make clips` gets them."""

import os
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETTING = "GH_IK_LOCK_CLIPS"
#: Several checkouts side by side can use one copy.
COMMON = ROOT.parent / "shared" / "clips"
DEFAULT = COMMON if COMMON.is_dir() else ROOT / "clips"
CLIPS = Path(os.environ.get(SETTING) or DEFAULT).expanduser().absolute()
PINS = tomllib.loads((ROOT / "tools" / "clips.toml").read_text(encoding="utf-8"))


def absence(name):
    """What to tell someone who lacks this clip; empty if it is there."""
    if (CLIPS / name).exists():
        return ""
    return f"{name} is not in {CLIPS}. Run `make clips`, or set {SETTING}"
