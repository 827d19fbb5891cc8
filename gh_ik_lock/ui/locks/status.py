"""The foot of the main panel: what is wrong with the chosen lock, or else the most useful note."""

from collections.abc import Iterator

from bpy.types import Context, Object, UILayout

from ...blender.curves import Clip
from ...blender.typed import assign, present
from ...blender.units import in_words
from ...workflows.locks.pin import MANY_LOCKS
from ..base import Icon, counted, draw_text
from . import choice, settings, snapshot
from .snapshot import Row

LINES = 3


def problem_of(row: Row, frame: float) -> str:
    if not row.problem and (short := snapshot.shortfall(row.rig, row, frame)):
        gap = in_words((short[0] - short[1]).length, row.rig, decimals=1)
        return f"{'Gives way' if row.pull == 1 else 'Out of reach'} on this frame, by {gap}"
    return row.problem


def draw(layout: UILayout, context: Context, row: Row | None) -> None:
    problem = problem_of(row, present(context.scene).frame_current_final) if row else ""
    if not (row and problem):
        text, icon = next(_notes(context, choice.listed_rig(context)), ("", "NONE"))
        draw_text(layout, context, text, icon, lines=LINES)
        layout.row().label(text="")
        return
    # The list and the fields above already say which lock it is.
    problem = problem.replace(f"'{row.name}' is", "It is").replace(row.title, row.short_title)
    draw_text(layout, context, problem, "ERROR", lines=LINES)
    buttons = layout.row(align=True)
    assign(present(buttons.operator("gh_ik_lock.repair_lock", text=row.remedy)), key=row.key)
    pull = buttons.row(align=True)
    # A problem that no check has noted is a shortfall on this frame.
    pull.enabled = row.can_pull and row.pull < 1 and (row.falls_short or not row.problem)
    offer = pull.operator("gh_ik_lock.repair_lock", text="Pull the Body")
    assign(present(offer), key=row.key, pull=True)


def _notes(context: Context, rig: Object | None) -> Iterator[tuple[str, Icon]]:
    """The most pressing first."""
    if rig is None:
        return
    rows = snapshot.listed(rig).values()
    if troubled := sum(bool(row.problem) for row in rows):
        yield f"{counted(troubled, 'other lock')} in trouble, marked in the list", "ERROR"
    if context.mode == "POSE" and (unusual := settings.unusual(context)):
        yield f"New locks get {', '.join(unusual)}", "PREFERENCES"
    if len(rows) > MANY_LOCKS:
        yield f"Over {MANY_LOCKS} live locks slow playback. Bake some", "INFO"
    if others := snapshot.elsewhere(rig):
        each = ", ".join(f"{name} {count}" for name, count in sorted(others.items()))
        yield f"{counted(sum(others.values()), 'more lock')} in other actions: {each}", "ACTION"
    loose = sum(not row.clip for row in rows if row.bone)
    if loose and rig.pose and Clip.played_by(rig.animation_data):
        yield f"{counted(loose, 'lock')} in scene time, for every action", "TIME"
