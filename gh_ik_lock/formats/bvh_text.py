"""BVH as text: checked and tidied for Blender's importer, which trusts its input."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from charset_normalizer import from_bytes

from .. import names
from ..errors import IKLockError
from .files import damaged, malformed
from .size import require_take

CHANNELS = tuple(axis + kind for kind in ("position", "rotation") for axis in "xyz")
PIECE = 1 << 20
LARGEST = 1e15
#: A number costs as much as this many keys: Blender's importer does not give its memory back.
IMPORT_COST = 1.3
ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]
_MOTION = re.compile(r"^[ \t]*MOTION[ \t]*$", re.IGNORECASE | re.MULTILINE)
_TIMING = re.compile(
    r"\s*Frames\s*:\s*(\d{1,18})(?:\.0*)?\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE
)
_HIERARCHY = re.compile(r"^[ \t]*HIERARCHY\b", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(#|//|;).*", re.MULTILINE)
# Where an Asian name was read as a Western one, the second byte of a letter may be a brace.
_STATEMENT = re.compile(r"[{}]|(?:[\x80-\u2122][{}]|[^{}\n])+")
_WORD = re.compile(r"[^ \t]+")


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

    def for_blender(self) -> "Bvh":
        """With names that its importer takes as they are, and three channels of a kind or none."""
        taken: set[str] = set()
        joints = []
        for joint in self.joints:
            name = joint.name and names.unique("_".join(joint.name.split()), "", taken)
            taken.add(name)
            channels = joint.channels
            for kind in ("position", "rotation"):
                is_used = any(each.lower().endswith(kind) for each in channels)
                channels = completed(channels, kind) if is_used else channels
            joints.append(replace(joint, name=name, channels=channels))
        tidy = replace(self, joints=joints, encoding="utf-8")
        if tidy._columns() == self._columns():
            return tidy
        wanted = tidy._columns()
        still = {
            (node, channel): joints[node].offset["xyz".index(channel[0])]
            if "pos" in channel
            else "0"
            for node, channel in wanted
        }
        own = self._columns()
        rows = (still | dict(zip(own, row.split(), strict=True)) for row in self.rows)
        return replace(tidy, rows=[" ".join(row[column] for column in wanted) for row in rows])

    def _columns(self) -> list[tuple[int, str]]:
        """The joint's number and the channel of each number in a row."""
        return [(node, x.lower()) for node, joint in enumerate(self.joints) for x in joint.channels]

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


def completed(channels: tuple[str, ...], kind: str) -> tuple[str, ...]:
    """With all three of 'position' or 'rotation'. A hinge stays the outermost turn."""
    axes = "XYZ" if kind == "position" else "ZYX"
    missing = tuple(x + kind for x in axes if x.lower() + kind not in map(str.lower, channels))
    return (*missing, *channels) if kind == "position" else (*channels, *missing)


def parse(data: bytes) -> Bvh:
    decoded = from_bytes(data, cp_isolation=ENCODINGS).best()
    if decoded is None:
        raise IKLockError(
            "This is not a text file in UTF-8, UTF-16, Shift-JIS or Windows-1252. "
            "Check its type, or save it as UTF-8"
        )
    text = str(decoded).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")
    start = _HIERARCHY.search(text)
    if not start:
        raise IKLockError("This is not a BVH file: it has no HIERARCHY. Check its type")
    # Comments are blanked, so that the lines keep their numbers.
    text = "\n" * text.count("\n", 0, start.start()) + _COMMENT.sub("", text[start.start() :])
    motion = _MOTION.search(text)
    timing = motion and _TIMING.match(text, motion.end())
    if not motion or not timing:
        raise damaged("BVH", "no MOTION section with Frames and Frame Time")
    joints = _joints(text[: motion.start()])
    declared = int(timing[1])
    line = text.count("\n", 0, timing.end()) + 1
    (frame_time,) = _numbers(timing[2], 1, line)
    if not 1e-4 <= float(frame_time) <= 1:
        raise IKLockError(f"The Frame Time is {frame_time}. Set it to the seconds between frames")
    width = sum(len(joint.channels) for joint in joints)
    require_take(declared, IMPORT_COST * width)
    # The count of frames that a file states may be too low.
    numbers = _count_words(text, timing.end())
    require_take(numbers // max(width, 1), IMPORT_COST * width)
    lines = enumerate(text[timing.end() :].split("\n"), line)
    filled = _unwrapped([(number, row) for number, row in lines if row.strip()], width)
    if len(filled) < max(declared, 1):
        raise damaged("BVH", f"it has {len(filled):,} of {declared:,} frames")
    rows = [" ".join(_numbers(row, width, number)) for number, row in filled]
    # Few programs read a BVH in UTF-16.
    return Bvh(joints, frame_time, rows, decoded.encoding.replace("utf_16", "utf_8"))


def _count_words(text: str, start: int) -> int:
    """A piece at a time, because a list of them all may not fit in memory."""
    count = 0
    for at in range(start, len(text), PIECE):
        is_cut = not (text[at - 1].isspace() or text[at].isspace())
        count += len(text[at : at + PIECE].split()) - is_cut
    return count


def _unwrapped(lines: list[tuple[int, str]], width: int) -> list[tuple[int, str]]:
    """A line for each frame, where an exporter has broken long rows or has run them together."""
    if not lines or not width or len(lines[0][1].split()) == width:
        return lines
    words = [(number, word) for number, line in lines for word in line.split()]
    rows = [words[start : start + width] for start in range(0, len(words), width)]
    # Rows that are all too short or too long are not wrapped: they do not fit the hierarchy.
    starts = range(width, len(words), width)
    if len(lines) > 1 and any(words[at][0] == words[at - 1][0] for at in starts):
        return lines
    return [(row[0][0], " ".join(word for _, word in row)) for row in rows]


def _numbers(text: str, count: int, line: int) -> tuple[str, ...]:
    # Some exporters follow the system's locale and write decimal commas.
    words = tuple(text.replace(",", ".").split())
    if len(words) != count:
        raise damaged("BVH", f"line {line} has {len(words)} numbers instead of {count}")
    try:
        # Python also reads 1_000, and the digits of other scripts.
        is_plain = "_" not in text and "".join(words).isascii()
        if is_plain and all(abs(float(word)) < LARGEST for word in words):
            return words
    except ValueError:
        pass
    raise damaged("BVH", f"line {line} holds something that is not a number")


def _joints(text: str) -> list[Joint]:
    joints: list[Joint] = []
    depth = 0
    for line, content in enumerate(text.split("\n"), 1):
        for statement in filter(str.strip, _STATEMENT.findall(content)):
            first, *rest = _WORD.findall(statement)
            word = first.upper()
            if word in ("{", "}"):
                depth += 1 if word == "{" else -1
            elif word == "END" or (word in ("ROOT", "JOINT") and rest):
                above = joints[-1].depth + bool(joints[-1].name) if joints else 0
                if not 0 <= depth <= above:
                    raise malformed("BVH", f"the joint on line {line} has no joint as its parent")
                joints.append(Joint("" if word == "END" else " ".join(rest), depth))
            elif word == "OFFSET" and joints:
                joints[-1] = replace(joints[-1], offset=_numbers(" ".join(rest), 3, line))
            elif word == "CHANNELS" and joints and (joints[-1].name or rest == ["0"]):
                _require_channels(rest, line)
                joints[-1] = replace(joints[-1], channels=tuple(rest[1:]))
            elif word != "HIERARCHY" and not _COMMENT.match(word):
                raise damaged("BVH", f"line {line}, '{statement.strip()[:40]}', is not understood")
    if depth or not joints or not all(joint.offset for joint in joints):
        raise damaged("BVH", "its hierarchy is incomplete")
    return joints


def _require_channels(words: list[str], line: int) -> None:
    if words[:1] != [str(len(words) - 1)]:
        raise malformed("BVH", f"the count on line {line} is not that of its channels")
    named = [word.lower() for word in words[1:]]
    for word in words[1:]:
        if word.lower() not in CHANNELS:
            raise malformed("BVH", f"'{word[:40]}' on line {line} is no position or rotation")
        if named.count(word.lower()) > 1:
            raise malformed("BVH", f"line {line} has '{word}' twice")
