"""Which files are accepted, and how they are written safely. Needs no Blender."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import IKLockError

ENDINGS = (".blend", ".bvh", ".fbx", ".glb", ".gltf")
GLTF_ENDINGS = (".glb", ".gltf")
MOST_BYTES = 1 << 30
MOST_FRAMES = 250_000


def ending(path: Path) -> str:
    return path.suffix.lower()


def is_same_format(first: Path, second: Path) -> bool:
    endings = {ending(first), ending(second)}
    return len(endings) == 1 or endings == set(GLTF_ENDINGS)


def require_readable(path: Path) -> None:
    if not path.is_file():
        raise IKLockError("There is no such file. Check the path")
    if ending(path) not in ENDINGS:
        raise IKLockError(f"This file type is not supported. Use one of {', '.join(ENDINGS)}")
    size = path.stat().st_size
    if size == 0:
        raise IKLockError("The file is empty. Export it again")
    if size > MOST_BYTES:
        raise IKLockError(
            f"The file is too large: {size / (1 << 30):.2f} GiB, and the limit is "
            f"{MOST_BYTES >> 30} GiB. Split the take, or export it without meshes"
        )


def require_frame_count(count: float) -> None:
    if count > MOST_FRAMES:
        raise IKLockError(
            f"The clip is too long: {count:,.0f} frames, and the limit is {MOST_FRAMES:,}. "
            "Clean it in parts"
        )


def damaged(kind: str, cause: object) -> IKLockError:
    return IKLockError(f"The {kind} file is cut off or damaged ({cause}). Export it again")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the path's place only once it is complete."""
    # Through a link, it is the file behind it that is replaced.
    target = path.resolve() if path.is_symlink() else path
    # In the same folder, so that a .blend's relative paths are right and the move is atomic.
    scratch = target.with_name(f".gh_ik_lock_{os.getpid()}{ending(path)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise IKLockError(
            f"'{path}' was not written: {error.strerror or error}. "
            "Check the folder, its permissions and the free space"
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()
