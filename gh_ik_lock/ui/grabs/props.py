"""Say what grabbing a carried prop does, since its locks decide where it is."""

from ...blender import layers, scenes
from ..locks import snapshot
from ..overlay import notice


def explain() -> None:
    """Call it while a transform runs in Object Mode."""
    frame = scenes.current_scene().frame_current_final
    for prop in (each for each in snapshot.props() if each.select_get()):
        begun = [row for row in snapshot.rows_of(prop).values() if row.strips and row.start < frame]
        if not begun:
            continue
        last = begun[-1]
        if frame <= last.end or (last.stay and not last.timing.blend_out):
            notice.show(
                f"'{prop.name}' goes by '{last.title}' on this frame. Moving or keying it "
                f"changes only where it lies until frame {begun[0].start:g}. Pose the hand instead",
                is_warning=True,
            )
        elif not (last.timing.blend_out or layers.playing(prop)):
            notice.show(
                f"'{prop.name}' goes on from where it was put down. To move it on from there, "
                f"first key it on frame {last.end:g}",
                is_warning=True,
            )
