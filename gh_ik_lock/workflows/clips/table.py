"""What became of each clip."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

from ...errors import IKLockError
from ..cleanup.report import AutoLockReport

CLEANED, SKIPPED, FAILED = "cleaned", "skipped", "failed"


class Row(NamedTuple):
    """A clip in the panel's table."""

    state: str
    brief: str
    text: str
    #: One to a line.
    warnings: str = ""

    @classmethod
    def of(cls, report: AutoLockReport) -> "Row":
        brief = "no ground" if report.no_ground else report.in_words(report.largest_change)
        return cls(CLEANED, brief, report.summary, "\n".join(report.warnings))


class CleanedActions(dict[str, AutoLockReport]):
    """The report of each clip that was cleaned, by its name."""

    DONE: ClassVar[str] = CLEANED

    def __init__(self) -> None:
        super().__init__()
        #: The reason for each that had nothing to clean, and for each that was refused.
        self.skipped: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        #: All of them, in the order in which they were tried.
        self.names: list[str] = []

    def skip(self, name: str, reason: str) -> None:
        self.names.append(name)
        self.skipped[name] = reason

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """A refusal in the block is noted, and goes no further."""
        self.names.append(name)
        try:
            yield
        except IKLockError as error:
            self.failed[name] = str(error)

    def row(self, name: str) -> Row:
        """What became of a clip, and the figures or the reason."""
        if name in self:
            return Row.of(self[name])._replace(state=self.DONE)
        state, reasons = (SKIPPED, self.skipped) if name in self.skipped else (FAILED, self.failed)
        return Row(state, state, reasons[name])

    @property
    def summary(self) -> str:
        counts = ((SKIPPED, len(self.skipped)), (FAILED, len(self.failed)))
        others = "".join(f"; {count} {word}" for word, count in counts if count)
        clips = f"{len(self.names)} clip{'s' * (len(self.names) != 1)}"
        return f"{self.DONE.title()} {len(self)} of {clips}{others}"

    @property
    def table(self) -> str:
        return "\n".join(self.lines)

    @property
    def lines(self) -> list[str]:
        """A line for each clip, and under it its warnings."""
        width, lines = max(map(len, self.names), default=0), []
        for name in self.names:
            state, _, text, _ = self.row(name)
            lines.append(f"{name:{width}}  {state:{len(self.DONE)}}  {text}")
            lines += [
                f"{'':{width}}  warning  {x}" for x in (self[name].warnings if name in self else ())
            ]
        return [*lines, self.summary]
