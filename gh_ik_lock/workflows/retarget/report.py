"""What a retarget did."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...motion import ranges
from ..cleanup.report import SUNK, AutoLockReport
from ..clips.table import CleanedActions


@dataclass(frozen=True)
class RetargetReport(AutoLockReport):
    """`before` is a plain copy of the rotations."""

    #: The plain copy's slide, where the clip was cleaned as well and its contacts were found anew.
    plain_slide: float | None = None

    @classmethod
    def of(cls, report: AutoLockReport, *notes: str) -> "RetargetReport":
        return replace(cls(**vars(report)), notes=(*notes, *report.notes))

    @property
    def slide_before(self) -> float:
        return super().slide_before if self.plain_slide is None else self.plain_slide

    @property
    def summary(self) -> str:
        count, others = len(self.contacts), (x.summary for x in (self.loop, self.root_motion) if x)
        before, after = self.in_words(self.slide_before), self.in_words(self.slide_after)
        own = f"{count} contact{'s' * (count != 1)}; slide {after}, where a plain copy has {before}"
        return ". ".join([self.no_ground or own, *others])

    @property
    def warnings(self) -> list[str]:
        found = [
            f"'{limb.bone}' is out of reach by up to {self.in_words(limb.shortfall)} on "
            f"{ranges.describe(np.array(limb.frames_out_of_reach))}"
            for limb in self.limbs
            if limb.frames_out_of_reach and limb.shortfall > SUNK * limb.length
        ]
        others = (note for each in (self.loop, self.root_motion) if each for note in each.warnings)
        return [*self.notes, *found, *others]


class RetargetedActions(CleanedActions):
    """The report of each new action, by its name. `failed` goes by the source's."""

    DONE: ClassVar[str] = "retargeted"
