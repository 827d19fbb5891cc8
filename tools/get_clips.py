"""Download the public clips that are missing, and check every one against its checksum.

Usage: python -m tools.get_clips

GH_IK_LOCK_CLIPS_MIRROR replaces GitHub with a URL that has OWNER/REPOSITORY/COMMIT/PATH below it.
"""

import os
import sys
from hashlib import sha256
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from .clips import CLIPS, PINS

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30


def get(path, pin, source):
    """What is wrong with this clip; empty if it is in place."""
    if path.exists():
        # It may be the user's own file, so it is not replaced.
        is_pinned = sha256(path.read_bytes()).hexdigest() == pin["sha256"]
        return "" if is_pinned else f"{path} is not the pinned file. Move it away, and try again"
    url = "/".join([source, pin["repository"], pin["commit"], quote(pin["path"])])
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            data = response.read()
    except HTTPError as error:
        return f"{url} answers {error.code} {error.reason}"
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, FileNotFoundError):
            return f"{url} does not exist"
        raise ConnectionError(f"No network, or {source} cannot be reached: {reason}") from error
    if sha256(data).hexdigest() != pin["sha256"]:
        return f"{url} has the wrong checksum, and was not saved"
    # An interrupted run must not leave half a clip under its name.
    partial = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(data)
    partial.replace(path)
    print(f"Got {path.name}", flush=True)
    return ""


def get_all(pins, folder, source):
    """The exit status: 0 if every clip is in place."""
    faults = []
    try:
        for name, pin in pins.items():
            if fault := get(folder / name, pin, source.rstrip("/")):
                faults.append(f"{name}: {fault}")
    except OSError as error:  # the network or the disk, which the next clip needs too
        faults.append(str(error))
    if faults:
        print(*faults, "Tests whose clip is missing will be skipped.", sep="\n", file=sys.stderr)
        return 1
    print(f"All {len(pins)} clips are in {folder}. docs/figures.md has their credits and licences.")
    return 0


if __name__ == "__main__":
    sys.exit(get_all(PINS, CLIPS, os.environ.get("GH_IK_LOCK_CLIPS_MIRROR") or GITHUB))
