"""Drive Blender's window from inside, with real events. A script yields to let Blender work."""

import faulthandler
import os
import struct
import sys
import traceback
from itertools import count
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Euler

import gh_ik_lock
from gh_ik_lock import ui
from gh_ik_lock.ui import preferences
from gh_ik_lock.ui.base import ClosedPanel, SidebarPanel
from gh_ik_lock.ui.overlay import placing

PAUSE = 0.02
#: Seconds after which one step counts as stuck, and the run ends with its traceback.
STUCK = 60
#: Pixels between the places at which the sidebar is searched: less than a button's height.
ROW = 19
DIGITS = "ZERO ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE"
TYPED = {"-": "MINUS", ".": "PERIOD", **dict(zip("0123456789", DIGITS.split(), strict=True))}


def window():
    return bpy.context.window_manager.windows[0]


def area(kind="VIEW_3D"):
    return next(each for each in window().screen.areas if each.type == kind)


def region(kind, of="VIEW_3D"):
    return next(each for each in area(of).regions if each.type == kind)


def in_view():
    return bpy.context.temp_override(window=window(), area=area(), region=region("WINDOW"))


def clear_scene():
    with in_view():
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions, *bpy.data.collections])


def draw_plainly():
    """A virtual display has no graphics card, and drawing takes most of a test's time."""
    bpy.context.preferences.system.viewport_aa = "OFF"
    bpy.context.preferences.system.use_overlay_smooth_wire = False
    space = area().spaces.active
    space.shading.type, space.overlay.show_floor = "WIREFRAME", False
    space.overlay.show_axis_x = space.overlay.show_axis_y = False
    space.overlay.show_outline_selected = space.shading.show_xray_wireframe = False


def look_at(location, distance, rotation):
    view = area().spaces.active.region_3d
    view.view_location, view.view_distance = location, distance
    view.view_rotation = Euler(rotation).to_quaternion()


def maximise_views(timeline=45):
    """Leave the 3D view and the timeline alone in the window, the timeline this much taller."""
    for kind in ("OUTLINER", "PROPERTIES"):
        with bpy.context.temp_override(window=window(), area=area(kind)):
            bpy.ops.screen.area_close()
        yield
    yield from resize_timeline(timeline)


def resize_timeline(taller):
    edge = 400, area().y - 1
    yield from move_to(*edge)
    with bpy.context.temp_override(window=window(), area=None, region=None):
        bpy.ops.screen.area_move(x=edge[0], y=edge[1], delta=taller)
    yield


def fit_timeline():
    timeline = "DOPESHEET_EDITOR"
    with bpy.context.temp_override(
        window=window(), area=area(timeline), region=region("WINDOW", timeline)
    ):
        bpy.ops.view2d.reset()
        bpy.ops.action.view_all()
    yield


_layouts = count()


def open_panel(*sections, on_top=True):
    """Show the add-on's tab, with the panels of these titles open."""
    classes = [each for module in ui.MODULES for each in ui.classes_of(module)]
    panels = [each for each in classes if issubclass(each, SidebarPanel)]
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    # Blender remembers a panel's state by its name.
    suffix = f"_{next(_layouts)}"
    for panel in panels:
        if parent := getattr(panel, "bl_parent_id", ""):
            panel.bl_parent_id = parent.rstrip("_0123456789") + suffix
        elif issubclass(panel, ClosedPanel):
            panel.bl_options = set() if panel.bl_label in sections else {"DEFAULT_CLOSED"}
        panel.bl_idname = panel.__name__ + suffix
        panel.bl_order = int(on_top and panel.bl_label not in sections)
        bpy.utils.register_class(panel)
    area().spaces.active.show_region_ui = True
    yield
    region("UI").active_panel_category = preferences.preferences().tab_name
    area().tag_redraw()
    yield


def send(kind, value, at, **more):
    window().event_simulate(kind, value, x=round(at[0]), y=round(at[1]), **more)


def move_to(x, y):
    send("MOUSEMOVE", "NOTHING", (x, y))
    yield


def hover(at=None):
    """By default over the 3D view."""
    view = region("WINDOW")
    x, y = (view.x + view.width // 4, view.y + view.height // 2) if at is None else at
    yield from move_to(x + 1, y)
    yield from move_to(x, y)
    return x, y


def press(*keys, at=None, **modifiers):
    """Each is the name of a key or a button, or a number to type."""
    at = yield from hover(at)
    for key in keys:
        typed = [] if isinstance(key, str) else [(TYPED[x], {"unicode": x}) for x in str(key)]
        for name, text in typed or [(key, {})]:
            send(name, "PRESS", at, **modifiers, **text)
            send(name, "RELEASE", at, **modifiers)
        yield
    yield


def drag(start, end, cancel_with=None):
    yield from hover(start)
    send("LEFTMOUSE", "PRESS", start)
    yield
    for share in (0.5, 1):
        yield from move_to(*np.add(start, share * np.subtract(end, start)))
    if cancel_with:
        send(cancel_with, "PRESS", end)
        send(cancel_with, "RELEASE", end)
    send("LEFTMOUSE", "RELEASE", end)
    yield
    yield


def _under_mouse():
    """The button's Python call, or the name of its property."""
    with bpy.context.temp_override(window=window(), area=area(), region=region("UI")):
        if bpy.ops.ui.copy_python_command_button.poll():
            bpy.ops.ui.copy_python_command_button()
            return bpy.context.window_manager.clipboard.removeprefix("bpy.ops.gh_ik_lock.")
        return bpy.context.property[1] if bpy.context.property else ""


_found = {}


def find(name, across=0.3):
    """The first button, this far across the sidebar, whose call or property has this in it."""
    sidebar = region("UI")
    x = sidebar.x + round((sidebar.width - 25) * across)
    seen = _found.setdefault(across, {})
    likely = [y for y, text in seen.items() if name in text]
    for y in [*likely, *range(sidebar.y + sidebar.height - 70, sidebar.y, -ROW)]:
        seen[y] = yield from button_at(x, y)
        if name in seen[y]:
            return x, y
    raise AssertionError(f"The sidebar has no {name}, but {set(seen.values())}")


def click(name, across=0.3):
    yield from press("LEFTMOUSE", at=(yield from find(name, across)))


def button_at(x, y):
    # A button lights up only after the last one has let go.
    yield from move_to(x + 1, y)
    yield from move_to(x, y)
    return _under_mouse()


def on_screen(point):
    view = region("WINDOW")
    return np.add(location_3d_to_region_2d(view, view.data, point), (view.x, view.y))


def on_bar(bone, frame, of="VIEW_3D"):
    """The place of a frame on a bone's bar, which is in an editor of this kind."""
    shown = region("WINDOW", of)
    with bpy.context.temp_override(window=window(), area=area(of), region=shown):
        (bar,) = (x for band in placing.bands(bpy.context) for x in band.bars if x.row.bone == bone)
    return on_ruler(frame)[0], shown.y + bar.middle


def on_ruler(frame):
    timeline = region("WINDOW", "DOPESHEET_EDITOR")
    x = timeline.view2d.view_to_region(frame, 0, clip=False)[0]
    return timeline.x + x, timeline.y + timeline.height - 10


def go_to(frame):
    yield from press("LEFTMOUSE", at=on_ruler(frame))
    assert bpy.context.scene.frame_current == frame


def undo(**modifiers):
    yield from press("Z", ctrl=True, **modifiers)


def screenshot(path):
    for each in window().screen.areas:
        each.tag_redraw()
    for _ in range(5):
        yield
    # Blender's own screenshots are black on a virtual display, so its frame buffer is read.
    dump = (Path(os.environ["TMPDIR"]) / "Xvfb_screen0").read_bytes()
    width, height = struct.unpack_from(">II", dump, 16)
    pixels = np.frombuffer(dump[-width * height * 4 :], np.uint8).reshape(height, width, 4)
    image = bpy.data.images.new("Screenshot", width, height)
    image.pixels = np.dstack([pixels[::-1, :, 2::-1] / 255, np.ones((height, width))]).ravel()
    image.file_format = "PNG"
    image.save(filepath=str(path))
    bpy.data.images.remove(image)


def run(script):
    """Play the script, then quit. An exception anywhere, in a panel's draw too, fails the run."""
    failures = []
    sys.excepthook = lambda *error: (failures.append(error), traceback.print_exception(*error))
    bpy.context.preferences.view.show_splash = False
    bpy.context.preferences.view.show_tooltips = False
    gh_ik_lock.register()
    steps = script()

    def step():
        faulthandler.dump_traceback_later(STUCK, exit=True)
        try:
            with in_view():
                next(steps)
            return PAUSE
        except StopIteration:
            pass
        except BaseException:  # noqa: BLE001 - whatever it is, the run must end and fail
            sys.excepthook(*sys.exc_info())
        print(f"{int(not failures)} passed, {int(bool(failures))} failed", flush=True)
        os._exit(bool(failures))

    bpy.app.timers.register(step, first_interval=2, persistent=True)
