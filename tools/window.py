"""Drive Blender's window from inside, with real events. A script is a generator of pauses."""

import os
import struct
import sys
import traceback
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler

import gh_ik_lock
from gh_ik_lock import ui
from gh_ik_lock.ui import preferences
from gh_ik_lock.ui.base import SubPanel

PAUSE = 0.4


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


def look_at(location, distance, rotation):
    view = area().spaces.active.region_3d
    view.view_location, view.view_distance = location, distance
    view.view_rotation = Euler(rotation).to_quaternion()


def maximise_views():
    """Leave the 3D view and the timeline alone in the window."""
    for kind in ("OUTLINER", "PROPERTIES"):
        with bpy.context.temp_override(window=window(), area=area(kind)):
            bpy.ops.screen.area_close()
        yield
    edge = 400, area().y - 1
    yield from move_to(*edge)
    with bpy.context.temp_override(window=window(), area=None, region=None):
        bpy.ops.screen.area_move(x=edge[0], y=edge[1], delta=45)
    yield


def fit_timeline():
    timeline = "DOPESHEET_EDITOR"
    with bpy.context.temp_override(
        window=window(), area=area(timeline), region=region("WINDOW", timeline)
    ):
        bpy.ops.view2d.reset()
        bpy.ops.action.view_all()
    yield


def open_panel(*sections):
    """Show the add-on's tab, with the sub-panels of these titles open."""
    classes = (each for module in ui.MODULES for each in module.CLASSES)
    for panel in (each for each in classes if issubclass(each, SubPanel)):
        panel.bl_options = set() if panel.bl_label in sections else {"DEFAULT_CLOSED"}
        # Blender remembers a panel's state by its name.
        bpy.utils.unregister_class(panel)
        panel.bl_idname = f"{panel.__name__}_{int(panel.bl_label in sections)}"
        bpy.utils.register_class(panel)
    area().spaces.active.show_region_ui = True
    yield
    region("UI").active_panel_category = preferences.preferences().tab_name
    area().tag_redraw()
    yield


def move_to(x, y):
    window().event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
    yield


def press(key, at=None, **modifiers):
    view = region("WINDOW")
    x, y = at or (view.x + view.width // 3, view.y + view.height // 2)
    yield from move_to(x + 1, y)
    yield from move_to(x, y)
    for value in ("PRESS", "RELEASE"):
        window().event_simulate(key, value, x=x, y=y, **modifiers)
    yield
    yield


def click_panel(below_top, across=0.5):
    """Click in the sidebar, so many pixels below its top."""
    sidebar = region("UI")
    x = sidebar.x + round((sidebar.width - 25) * across)
    yield from press("LEFTMOUSE", (x, sidebar.y + sidebar.height - below_top))


def screenshot(path):
    for each in window().screen.areas:
        each.tag_redraw()
    yield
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
        try:
            with in_view():
                next(steps)
            return PAUSE
        except StopIteration:
            pass
        except Exception:  # noqa: BLE001 - whatever it is, the run must end and fail
            sys.excepthook(*sys.exc_info())
        print(f"{int(not failures)} passed, {int(bool(failures))} failed", flush=True)
        os._exit(bool(failures))

    bpy.app.timers.register(step, first_interval=2, persistent=True)
