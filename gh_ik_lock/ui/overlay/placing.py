"""Where the bars go: under a timeline's keys if there is room, else just above that timeline.

Blender's default timeline is lower than its own keys, so there they lie in the 3D view.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import cast

from bpy.types import Area, Object, Region, SpaceDopeSheetEditor, SpaceView3D

from ...blender import nla, scenes, versions
from ...blender.curves import Clip
from ...blender.paths import split_bone
from ...blender.typed import EditorContext, named, present
from ..base import active_object
from ..locks import choice, snapshot
from . import bars, paint
from .bars import Bar, Lanes, Ruler

#: In pixels: Blender's own, and the height that the closed redo panel takes.
SCROLL_BAR, MARKERS, RULER, KEY_ROW, REDO_PANEL = 16, 43, 24, 18, 40
TALLEST_LANE, LOWEST_LANE, LEAST_ROOM = 19, 14, 6
MOST_LANES_ABOVE = 6
#: Areas whose edges are nearer than this many pixels are neighbours.
BORDER = 12
MOST_REMEMBERED = 32

_lanes: deque[Lanes] = deque(maxlen=MOST_REMEMBERED)
#: By 3D view: how high its redo panel last reached.
_panel_tops: dict[int, float] = {}


@dataclass(frozen=True)
class Band:
    """The bars of one timeline, in the pixels of the region that shows them."""

    bars: list[Bar]
    left: float
    right: float


def bands(context: EditorContext) -> list[Band]:
    """Those of the context's region."""
    rig = choice.listed_rig(context) if paint.is_on() else None
    if rig is None or not snapshot.listed(rig) or context.region.type != "WINDOW":
        return []
    area = context.area
    if area.type == "DOPESHEET_EDITOR":
        return [] if views_in_place_of(context, area) else [_inside(context, rig)]
    timelines = (each for each in context.screen.areas if each.type == "DOPESHEET_EDITOR")
    return [
        _above(context, rig, each)
        for each in timelines
        if _is_above(area, each) and area in views_in_place_of(context, each)
    ]


def hit(context: EditorContext, x: float, y: float) -> tuple[Bar, str] | None:
    shown = [bar for band in bands(context) if band.left <= x <= band.right for bar in band.bars]
    return bars.hit(shown, x, y, paint.ui_scale())


def views_in_place_of(context: EditorContext, timeline: Area) -> list[Area]:
    """The 3D views that show this timeline's bars, because it has no room for them."""
    rig = choice.listed_rig(context)
    views = [each for each in context.screen.areas if _is_above(each, timeline)]
    # Of two views side by side, one is often a camera's, without overlays.
    if rig is None or not any(_view(each).overlay.show_overlays for each in views):
        return []
    bottom, top = _room(context, timeline)
    lane = LOWEST_LANE * paint.ui_scale()
    return views if top - bottom < lane * _count(lanes_of(rig, int((top - bottom) // lane))) else []


def ruler_of(timeline: Area, region: Region) -> Ruler:
    """The timeline's frames, in the pixels of this region."""
    own = main_region(timeline)
    left, right = (_in_view(own, x, 0)[0] for x in (0, 1000))
    per_frame = 1000 / max(right - left, 1e-6)
    return Ruler(own.x - region.x - left * per_frame, per_frame)


def main_region(area: Area) -> Region:
    return next(each for each in area.regions if each.type == "WINDOW")


def _in_view(region: Region, x: float, y: float) -> tuple[float, float]:
    return cast("tuple[float, float]", region.view2d.region_to_view(x, y))


def _view(area: Area) -> SpaceView3D:
    return cast("SpaceView3D", area.spaces.active)


def _is_above(view: Area, timeline: Area) -> bool:
    shared = min(view.x + view.width, timeline.x + timeline.width) - max(view.x, timeline.x)
    gap = view.y - timeline.y - timeline.height
    is_one_view = view.type == "VIEW_3D" and not _view(view).region_quadviews
    return bool(is_one_view and shared > 0 and abs(gap) < BORDER * paint.ui_scale())


def lanes_of(rig: Object, most: int) -> dict[str, int]:
    def find() -> Lanes:
        rows = snapshot.listed(rig).values()
        # A prop shows its character's bars, so they are known by their locks.
        known = next((each for each in _lanes if each.are_for(rows)), None)
        if known is None:
            _lanes.append(known := Lanes(rows))
        return known

    return snapshot.remembered(("lanes", rig.session_uid), find).within(most)


def _count(lanes: dict[str, int]) -> int:
    return max(lanes.values(), default=0) + 1


def _laid_out(rig: Object, ruler: Ruler, bottom: float, room: float) -> list[Bar]:
    scale = paint.ui_scale()
    lanes = lanes_of(rig, int(room // (LOWEST_LANE * scale)))
    lane = min(TALLEST_LANE * scale, room / _count(lanes))
    gap = min(bars.GAP * scale, lane / 4)
    return bars.laid_out(snapshot.listed(rig), lanes, ruler, bottom, lane, gap)


def _inside(context: EditorContext, rig: Object) -> Band:
    bottom, top = _room(context, context.area)
    scale, ruler = paint.ui_scale(), ruler_of(context.area, context.region)
    room = max(top - bottom, LEAST_ROOM * scale)
    needed = TALLEST_LANE * scale * _count(lanes_of(rig, int(room // (LOWEST_LANE * scale))))
    # Clear of the redo panel, which appears as soon as keys are moved.
    bottom = max(bottom, min((REDO_PANEL + 4) * scale, top - needed))
    return Band(_laid_out(rig, ruler, bottom, room), 0, _clear_width(context))


def _above(context: EditorContext, rig: Object, timeline: Area) -> Band:
    region, own, scale = context.region, main_region(timeline), paint.ui_scale()
    below = [x for x in context.area.regions if x.type == "HUD" or x.alignment == "BOTTOM"]
    # A drag closes the redo panel, and the bars must not then drop from under the mouse.
    if tops := [x.y + x.height + 4 - region.y for x in below if x.height > 1]:
        _panel_tops[region.as_pointer()] = max(tops)
    bottom = max(REDO_PANEL * scale, _panel_tops.get(region.as_pointer(), 0))
    shown = _laid_out(
        rig, ruler_of(timeline, region), bottom, MOST_LANES_ABOVE * LOWEST_LANE * scale
    )
    right = min(_clear_width(context), own.x + own.width - region.x)
    return Band(shown, max(0, own.x - region.x), right)


def _clear_width(context: EditorContext) -> float:
    """Up to the sidebar, which lies over the region."""
    region, beside = context.region, (x for x in context.area.regions if x.alignment == "RIGHT")
    return min([region.width, *(x.x - region.x for x in beside if x.width > 1)])


def _room(context: EditorContext, timeline: Area) -> tuple[float, float]:
    """From above the scroll bar and the markers to below the last row of keys."""
    space = cast("SpaceDopeSheetEditor", timeline.spaces.active)
    region, scale = main_region(timeline), paint.ui_scale()
    action = getattr(active_object(context).animation_data, "action", None)
    markers = context.scene.timeline_markers or (action and action.pose_markers)
    bottom = (MARKERS if markers and space.show_markers else SCROLL_BAR) * scale
    row = KEY_ROW * scale * scenes.preferences().themes[0].dopesheet_editor.keyframe_scale_factor
    scrolled = -min(0.0, _in_view(region, 0, region.height)[1])
    most = int((region.height + scrolled) / row) + 1
    rows = sum(islice(_key_rows(context, space), most))
    return bottom, region.height - RULER * scale - max(0.0, rows * row - scrolled) - 2 * scale


def _key_rows(context: EditorContext, space: SpaceDopeSheetEditor) -> Iterator[int]:
    """Python is not told which channels are listed, so they are counted from the actions."""
    sheet = present(space.dopesheet)
    yield 1
    if sheet.show_summary and not sheet.show_expanded_summary:
        return
    if space.mode == "TIMELINE" and not versions.TIMELINE_LISTS_CHANNELS:
        return
    everything = context.selected_objects if sheet.show_only_selected else context.visible_objects
    for owner in [active_object(context)] if space.mode == "ACTION" else everything:
        keyed = sum(placed.strip.use_animated_influence for placed in nla.placed_strips(owner))
        clip = Clip.played_by(owner.animation_data)
        yield 2 * bool(clip or keyed) + keyed + bool(keyed)
        groups = set()
        for curve in clip.curves if clip else ():
            bone = named(owner.pose.bones, split_bone(curve.data_path)[0]) if owner.pose else None
            if bone is None or not sheet.show_only_selected or versions.is_selected(bone):
                group = curve.group
                if rows := (group not in groups) + (group is None or group.show_expanded):
                    yield rows
                groups.add(group)


def forget() -> None:
    _lanes.clear()
    _panel_tops.clear()
