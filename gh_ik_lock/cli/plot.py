"""Footprints from above, foot height and the contact timeline, before and after."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..motion.rotations import Array
from ..workflows.cleanup import AutoLockReport, LimbReport

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
FASTEST_SHOWN = 1.5  # leg lengths a second


def draw(report: AutoLockReport, title: str, path: Path) -> None:
    # A dollar sign in a name is not maths, and a letter that the font lacks is no reason to fuss.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(12, 9.5), layout="constrained")
        heading = f"{title.encode(errors='replace').decode()}\n{report.summary}"
        figure.suptitle(heading, wrap=True)
        grid = figure.subplots(3, 2, height_ratios=(3, 2, 2))
        grid[1, 1].sharey(grid[1, 0])
        for (above, side, timeline), when in zip(grid.T, ("Before", "After"), strict=True):
            for row, limb in enumerate(report.limbs):
                points = limb.path_before if when == "Before" else limb.path_after
                colour = COLOURS[row % len(COLOURS)]
                _footprints(above, report, limb, _laid_flat(points, report), colour)
                _heights(side, report, limb, points, colour)
                _timeline(timeline, report, limb, points, row, colour)
            above.set(title=f"{when}: from above", xlabel="leg lengths")
            above.set_aspect("equal", adjustable="datalim")
            side.set(title=f"{when}: foot height, and the ground", ylabel="leg lengths")
            side.sharex(timeline)
            timeline.set(title=f"{when}: contacts, and the foot's speed", xlabel="frame")
            rows = np.arange(len(report.limbs))
            timeline.set_yticks(rows + 0.4, [limb.bone for limb in report.limbs])
        figure.savefig(path, dpi=110)


def _laid_flat(points: Array, report: AutoLockReport) -> Array:
    """In leg lengths, and turned so that the longer side of the walk runs across the page."""
    extent = np.ptp(report.limbs[0].path_before, axis=0)
    flat = points[:, :2] if extent[0] >= extent[1] else points[:, 1::-1] * (1, -1)
    return np.asarray(flat / report.leg_length)


def _footprints(
    axes: Axes, report: AutoLockReport, limb: LimbReport, points: Array, colour: str
) -> None:
    # The first frame is often a calibration pose, far from the rest.
    axes.plot(*points[1:].T, color=colour, alpha=0.25, linewidth=0.7)
    for contact in limb.contacts:
        rows = slice(contact.first - report.frames[0], contact.last - report.frames[0] + 1)
        axes.plot(*points[rows].T, color=colour, marker="o", markersize=4, linewidth=3)


def _heights(
    axes: Axes, report: AutoLockReport, limb: LimbReport, points: Array, colour: str
) -> None:
    ground = np.where(np.isfinite(limb.ground), limb.ground, np.nan)
    zero = limb.path_after[1:, 2].min()
    for heights, shade, style in ((points[:, 2], colour, "-"), (ground, "grey", ":")):
        above = (heights[1:] - zero) / report.leg_length
        axes.plot(report.frames[1:], above, color=shade, ls=style, lw=0.9)


def _timeline(
    axes: Axes, report: AutoLockReport, limb: LimbReport, points: Array, row: int, colour: str
) -> None:
    bars = [(contact.first, contact.last - contact.first) for contact in limb.contacts]
    axes.broken_barh(bars, (row, 0.8), color=colour, alpha=0.25, linewidth=0)
    speed = np.hypot(*np.diff(points[:, :2], axis=0).T) * report.fps / limb.length
    height = row + 0.8 * np.minimum(speed / FASTEST_SHOWN, 1)
    axes.plot(np.array(report.frames[1:]) - 0.5, height, color=colour, linewidth=0.8)
    missed = limb.frames_out_of_reach
    axes.plot(missed, np.full(len(missed), row + 0.87), "k|", markersize=4)
