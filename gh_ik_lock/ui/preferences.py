"""The add-on's preferences: defaults for new locks, the tab's name, the overlay and shortcuts."""

from typing import TYPE_CHECKING, cast

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import AddonPreferences, Context

from ..blender import scenes
from ..blender.typed import named
from . import keymap
from .base import DEFAULT_TAB, SidebarPanel, redraw
from .locks import settings

PACKAGE = __name__.rsplit(".", 2)[0]

_listed_ourselves = False


def preferences() -> "GHIKLOCK_AP_preferences | None":
    entry = named(scenes.preferences().addons, PACKAGE)
    return cast("GHIKLOCK_AP_preferences", entry.preferences) if entry else None


def ensure_listed() -> None:
    """Imported as a plain package, we are not in Blender's list of add-ons.

    Preferences are stored there, and it is where the glTF exporter looks for hooks.
    """
    global _listed_ourselves
    addons = scenes.preferences().addons
    if PACKAGE not in addons:
        addons.new().module = PACKAGE
        _listed_ourselves = True


def apply_defaults(*_: object) -> None:
    chosen = preferences()
    for manager in getattr(bpy.data, "window_managers", ()) if chosen else ():
        for name in settings.DEFAULTS:
            setattr(manager.gh_ik_lock, name, getattr(chosen, name))


def _panels(base: type[SidebarPanel] = SidebarPanel) -> list[type[SidebarPanel]]:
    below = [panel for child in base.__subclasses__() for panel in _panels(child)]
    return [base, *below] if base.is_registered else below


def apply_tab_name(*_: object) -> None:
    """A panel's tab is read when it is registered."""
    chosen = preferences()
    name = (chosen.tab_name.strip() if chosen else "") or DEFAULT_TAB
    if name == SidebarPanel.bl_category:
        return
    SidebarPanel.bl_category = name
    panels = sorted(_panels(), key=lambda panel: hasattr(panel, "bl_parent_id"))
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        bpy.utils.register_class(panel)


class GHIKLOCK_AP_preferences(AddonPreferences):
    bl_idname = PACKAGE

    if TYPE_CHECKING:
        tab_name: str
        show_overlay: bool
    __annotations__ = {
        **settings.properties(*settings.DEFAULTS, update=lambda _, __: apply_defaults()),
        "tab_name": StringProperty(
            name="Sidebar Tab",
            description="The tab of the 3D view's sidebar that holds the panel",
            default=DEFAULT_TAB,
            update=lambda _, __: apply_tab_name(),
        ),
        "show_overlay": BoolProperty(
            name="Overlay",
            description="Show locks in the 3D view, with a gizmo, and as bars in the timeline",
            default=True,
            update=lambda _, context: redraw(context),
        ),
    }

    def draw(self, context: Context) -> None:
        layout = self.layout
        halves = layout.split()
        left, right = halves.column(), halves.column()
        left.label(text="New Locks")
        settings.draw_blends(left, self)
        settings.draw_length(left, self)
        settings.draw_look(left, self)
        right.label(text="Interface")
        right.prop(self, "tab_name")
        right.prop(self, "show_overlay")
        layout.label(text="Shortcuts")
        keymap.draw(layout.column())


def register() -> None:
    ensure_listed()
    apply_defaults()
    # While Blender starts, its data is not there yet.
    bpy.app.timers.register(apply_defaults)


def unregister() -> None:
    global _listed_ourselves
    if bpy.app.timers.is_registered(apply_defaults):
        bpy.app.timers.unregister(apply_defaults)
    addons = scenes.preferences().addons
    if _listed_ourselves and PACKAGE in addons:
        addons.remove(addons[PACKAGE])
    _listed_ourselves = False
