"""What became of each clip."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import IKLockError
from ..cleanup.report import AutoLockReport

CLEANED, SKIPPED, FAILED = "cleaned", "skipped", "failed"


class CleanedActions(dict[str, AutoLockReport]):
    """The report of each clip that was cleaned, by its name."""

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

    def row(self, name: str) -> tuple[str, str]:
        """What became of a clip, and the figures or the reason."""
        if name in self:
            return CLEANED, self[name].summary
        return (
            (SKIPPED, self.skipped[name]) if name in self.skipped else (FAILED, self.failed[name])
        )

    @property
    def summary(self) -> str:
        counts = ((SKIPPED, len(self.skipped)), (FAILED, len(self.failed)))
        others = "".join(f"; {count} {word}" for word, count in counts if count)
        return (
            f"Cleaned {len(self)} of {len(self.names)} clip{'s' * (len(self.names) != 1)}{others}"
        )

    @property
    def table(self) -> str:
        return "\n".join(self.lines)

    @property
    def lines(self) -> list[str]:
        """A line for each clip, and under it its warnings."""
        width, lines = max(map(len, self.names), default=0), []
        for name in self.names:
            state, text = self.row(name)
            lines.append(f"{name:{width}}  {state:{len(CLEANED)}}  {text}")
            lines += [
                f"{'':{width}}  warning  {x}" for x in (self[name].warnings if name in self else ())
            ]
        return [*lines, self.summary]
