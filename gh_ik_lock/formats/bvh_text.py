"""BVH as text: checked and tidied for Blender's importer, which trusts its input."""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .. import names
from ..errors import IKLockError
from .files import damaged, require_frame_count

CHANNELS = tuple(axis + kind for kind in ("position", "rotation") for axis in "xyz")
_MOTION = re.compile(r"^[ \t]*MOTION[ \t]*$", re.IGNORECASE | re.MULTILINE)
_TIMING = re.compile(r"\s*Frames\s*:\s*(\d{1,18})\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE)
_STATEMENT = re.compile(r"[{}]|[^{}\n]+")


@dataclass(frozen=True)
class Joint:
    """A joint, or with no name an end site."""

    name: str
    depth: int
    offset: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bvh:
    """Numbers stay as they were written, so that what is not cleaned does not change."""

    joints: list[Joint]
    frame_time: str
    rows: list[str]
    encoding: str = "utf-8"

    def with_bone_names(self) -> "Bvh":
        """The same, with names that Blender's importer takes as they are."""
        taken: set[str] = set()
        joints = []
        for joint in self.joints:
            name = joint.name and names.unique("_".join(joint.name.split()), "", taken)
            taken.add(name)
            joints.append(replace(joint, name=name))
        return replace(self, joints=joints, encoding="utf-8")

    def columns(self) -> list[tuple[str, str]]:
        """The joint and the channel of each number in a row."""
        return [(joint.name, name.lower()) for joint in self.joints for name in joint.channels]

    def encode(self) -> bytes:
        timing = ["MOTION", f"Frames: {len(self.rows)}", f"Frame Time: {self.frame_time}"]
        lines = ["HIERARCHY", *self._hierarchy(), *timing, *self.rows, ""]
        return "\n".join(lines).encode(self.encoding)

    def _hierarchy(self) -> Iterator[str]:
        next_depths = [joint.depth for joint in self.joints[1:]] + [0]
        for joint, next_depth in zip(self.joints, next_depths, strict=True):
            indent, word = "\t" * joint.depth, "JOINT" if joint.depth else "ROOT"
            yield f"{indent}{word} {joint.name}" if joint.name else f"{indent}End Site"
            yield indent + "{"
            yield f"{indent}\tOFFSET {' '.join(joint.offset)}"
            if joint.name:
                yield " ".join([f"{indent}\tCHANNELS {len(joint.channels)}", *joint.channels])
            yield from ("\t" * depth + "}" for depth in range(joint.depth, next_depth - 1, -1))


def parse(data: bytes) -> Bvh:
    text, encoding = _decode(data)
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")
    if not re.match(r"\s*HIERARCHY\b", text, re.IGNORECASE):
        raise IKLockError("This is not a BVH file: it must start with HIERARCHY. Check its type")
    motion = _MOTION.search(text)
    timing = motion and _TIMING.match(text, motion.end())
    if not motion or not timing:
        raise damaged("BVH", "no MOTION section with Frames and Frame Time")
    joints = _joints(text[: motion.start()])
    declared = int(timing[1])
    require_frame_count(declared)
    line = text.count("\n", 0, timing.end()) + 1
    (frame_time,) = _numbers(timing[2], 1, line)
    if not 1e-4 <= float(frame_time) <= 1:
        raise IKLockError(f"The Frame Time is {frame_time}. Set it to the seconds between frames")
    width = sum(len(joint.channels) for joint in joints)
    lines = enumerate(text[timing.end() :].split("\n"), line)
    filled = [(number, row) for number, row in lines if row.strip()]
    require_frame_count(len(filled))
    if len(filled) < max(declared, 1):
        raise damaged("BVH", f"it has {len(filled):,} of {declared:,} frames")
    rows = [" ".join(_numbers(row, width, number)) for number, row in filled]
    return Bvh(joints, frame_time, rows, encoding)


def _decode(data: bytes) -> tuple[str, str]:
    """The text, and the encoding in which its names are written back unchanged."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace"), "utf-8"
    try:
        return data.decode("utf-8-sig"), "utf-8"
    except UnicodeDecodeError:
        return data.decode("latin-1"), "latin-1"


def _numbers(text: str, count: int, line: int) -> tuple[str, ...]:
    # Some exporters follow the system's locale and write decimal commas.
    words = tuple(text.replace(",", ".").split())
    if len(words) != count:
        raise damaged("BVH", f"line {line} has {len(words)} numbers instead of {count}")
    try:
        if all(map(math.isfinite, map(float, words))):
            return words
    except ValueError:
        pass
    raise damaged("BVH", f"line {line} holds something that is not a number")


def _joints(text: str) -> list[Joint]:
    joints: list[Joint] = []
    depth = 0
    for line, content in enumerate(text.split("\n"), 1):
        for statement in filter(str.strip, _STATEMENT.findall(content)):
            first, *rest = statement.split()
            word = first.upper()
            if word in ("{", "}"):
                depth += 1 if word == "{" else -1
            elif word == "END" or (word in ("ROOT", "JOINT") and rest):
                joints.append(Joint("" if word == "END" else " ".join(rest), depth))
            elif word == "OFFSET" and joints:
                joints[-1] = replace(joints[-1], offset=_numbers(" ".join(rest), 3, line))
            elif word == "CHANNELS" and joints and _are_channels(rest):
                joints[-1] = replace(joints[-1], channels=tuple(rest[1:]))
            elif word != "HIERARCHY" and not word.startswith(("#", "//")):
                raise damaged("BVH", f"line {line} is not understood")
    if depth or not joints or not all(joint.offset for joint in joints):
        raise damaged("BVH", "its hierarchy is incomplete")
    return joints


def _are_channels(words: list[str]) -> bool:
    return words[:1] == [str(len(words) - 1)] and all(w.lower() in CHANNELS for w in words[1:])


def grafted(original: Bvh, cleaned: Bvh, changed: set[tuple[str, str]]) -> Bvh | None:
    """The original with the cleaned numbers for each changed (bone, 'position' or 'rotation').

    None if it has no channels for one of them.
    """
    own = {column: index for index, column in enumerate(original.with_bone_names().columns())}
    new = {column: index for index, column in enumerate(cleaned.columns())}
    wanted = [(bone, axis + kind) for bone, kind in changed for axis in "xyz"]
    if not all(column in own and column in new for column in wanted):
        return None
    places = [(own[column], new[column]) for column in wanted]
    rows = []
    for row, cleaned_row in zip(original.rows, cleaned.rows, strict=True):
        words, cleaned_words = row.split(), cleaned_row.split()
        for place, source in places:
            words[place] = cleaned_words[source]
        rows.append(" ".join(words))
    return replace(original, rows=rows)
