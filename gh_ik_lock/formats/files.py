"""Which files are accepted, and how they are written safely. Needs no Blender."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from math import ceil
from pathlib import Path

from ..errors import IKLockError

#: Any file can be written as any of these. Only a VRM file can be written as VRM.
ENDINGS, VRM_ENDINGS = (".blend", ".bvh", ".fbx", ".glb", ".gltf"), (".vrm", ".vrma")
ALL_ENDINGS, GLTF_ENDINGS = (*ENDINGS, *VRM_ENDINGS), (".glb", ".gltf", *VRM_ENDINGS)
# Any file but a .blend is held several times over while it is imported.
MOST_BYTES, MOST_BLEND_BYTES = 512 << 20, 1024 << 20
MOST_NAMES_LISTED = 20
LONGEST_LFS_POINTER = 1024

_drafts = count()


def ending(path: Path) -> str:
    return path.suffix.lower()


def is_same_format(first: Path, second: Path) -> bool:
    endings = {ending(first), ending(second)}
    return len(endings) == 1 or endings <= set(GLTF_ENDINGS)


def require_readable(path: Path) -> None:
    if not path.is_file():
        raise IKLockError("There is no such file. Check the path")
    if ending(path) not in ALL_ENDINGS:
        raise IKLockError(f"This file type is not supported. Use one of {', '.join(ALL_ENDINGS)}")
    size = path.stat().st_size
    if size == 0:
        raise IKLockError("The file is empty. Export it again")
    if size < LONGEST_LFS_POINTER and path.read_bytes().startswith(b"version https://git-lfs"):
        raise IKLockError("This is only Git LFS's pointer to the file. Run git lfs pull")
    require_size(size, MOST_BLEND_BYTES if ending(path) == ".blend" else MOST_BYTES)


def require_size(size: int, limit: int = MOST_BYTES) -> None:
    if size > limit:
        raise IKLockError(
            f"The file is too large: {ceil(size / (1 << 20)):,} MiB, and the limit is "
            f"{limit >> 20:,} MiB. Split the take, or export it without meshes"
        )


def damaged(kind: str, cause: object) -> IKLockError:
    return IKLockError(f"The {kind} file is cut off or damaged ({cause}). Export it again")


def malformed(kind: str, cause: str) -> IKLockError:
    return IKLockError(f"The {kind} file is not valid: {cause}. Correct that, or export it again")


def listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    shown = ", ".join(f"'{name}'" for name in names[:MOST_NAMES_LISTED])
    return f"{shown} and {more} more" if more > 0 else shown or "none"


@contextmanager
def replacing(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A scratch file that takes the path's place only once it is complete."""
    # Through a link, it is the file behind it that is replaced.
    target = path.resolve() if path.is_symlink() else path.absolute()
    # In the same folder, so that a .blend's relative paths are right and the move is atomic.
    scratch = target.with_name(f".gh_ik_lock_{os.getpid()}_{next(_drafts)}{ending(path)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if target.is_file():
            if not overwrite:
                raise IKLockError(
                    f"'{path}' has appeared since the start, and was left as it is. "
                    "Choose another name, or add --overwrite"
                )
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
