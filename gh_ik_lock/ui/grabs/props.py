"""Say what grabbing a carried prop does, since its locks decide where it is."""

from ...blender import scenes
from ..locks import snapshot
from ..overlay import notice


def explain() -> None:
    """Call it while a transform runs in Object Mode."""
    frame = scenes.current_scene().frame_current_final
    for prop in (each for each in snapshot.props() if each.select_get()):
        begun = [row for row in snapshot.rows_of(prop).values() if row.strips and row.start < frame]
        if begun and (frame <= begun[-1].end or not begun[-1].timing.blend_out):
            notice.show(
                f"'{prop.name}' goes by '{begun[-1].title}' on this frame. Moving or keying it "
                f"changes only where it lies until frame {begun[0].start:g}. Pose the hand instead",
                is_warning=True,
            )
