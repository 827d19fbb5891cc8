"""Whether what was worked out from the animation still stands.

A result stands until Blender reports an edit to anything that it may have come from, and is then
worked out again from the evaluated pose. Nothing of this is saved, so a file that is opened, or an
undo, starts with every result in doubt.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Object, Scene

from . import edits, scenes
from .edits import Name, name_of
from .journal import Journal

#: Stands for an edit to a block that is not known.
UNKNOWN = "", ""


@dataclass
class Result:
    scene: int
    #: The object that it is for, and those others that it was read from.
    owner: Name
    read: set[Name]
    settings: object
    edited: set[Name] = field(default_factory=set)
    #: Those of them that the frame on show does not follow yet.
    unshown: set[Name] = field(default_factory=set)
    is_wanted: bool = True
    _sources: edits.Sources | None = None

    def sources(self, scene: Scene) -> edits.Sources:
        self._sources = self._sources or edits.sources_of(self.read, scene)
        return self._sources

    def note(self, names: set[Name], scene: Scene) -> None:
        # Finding the sources reads the whole file, which a drag is spared.
        self.outdate(names if names <= self.read else names - self.sources(scene).others)

    def outdate(self, names: set[Name]) -> None:
        self.edited |= names
        self.unshown |= names


_results: dict[Hashable, Result] = {}
_ignoring: list[bool] = []


def notice(scene: Scene) -> None:
    """Call this before the scene is evaluated, which clears Blender's list of edits."""
    own = [] if _ignoring else [x for x in _results.values() if x.scene == scene.session_uid]
    if not own or (graph := edits.graph_of(scene)) is None:
        return
    listed = edits.listed(graph)
    for result in own:
        result.note(listed or set(), scene)
        if listed is None or (not result.edited and result.sources(scene).has_unlisted):
            types = result.sources(scene).types.difference(edits.UNCOPIED_TYPES)
            result.outdate({UNKNOWN} if any(map(graph.id_type_updated, types)) else set())


@contextmanager
def ignoring_edits() -> Iterator[None]:
    _ignoring.append(True)
    try:
        yield
    finally:
        _ignoring.pop()


def _scenes() -> dict[int, Scene]:
    used = {result.scene for result in _results.values()}
    return {scene.session_uid: scene for scene in bpy.data.scenes if scene.session_uid in used}


def _notice_all() -> None:
    for scene in _scenes().values():
        notice(scene)


def edits_since(key: Hashable, settings: object) -> set[Name]:
    """The blocks whose edits outdate a result. Empty while it stands."""
    _notice_all()
    result = _results.get(key)
    if result is None:
        return {UNKNOWN}
    result.is_wanted = True
    return result.edited | (set() if result.settings == settings else {UNKNOWN})


@contextmanager
def working_out(
    key: Hashable, owner: Object, others: Iterable[Any], settings: object, journal: Journal
) -> Iterator[None]:
    """The block makes the result anew, from its owner and those other objects."""
    _notice_all()
    scene, read = scenes.scene_of(owner), {name_of(x) for x in (owner, *others) if x}
    result = _results[key] = Result(scene.session_uid, name_of(owner), read, settings)
    journal.on_failure(lambda: _results.get(key, result).edited.add(UNKNOWN))
    with ignoring_edits():
        yield
        # What the block has switched off and on again must not come up later as an edit.
        for each in _scenes().values():
            scenes.view_layer_of(each).update()
    result.edited, result.unshown = set(), set()


def changed(block: Any) -> None:
    """Report a change that working out one result has made, for others may go by it."""
    known = _scenes() if len(_results) > 1 else {}
    for result in (each for each in _results.values() if each.scene in known):
        result.note({name_of(block)}, known[result.scene])


def stale() -> dict[Hashable, Result]:
    _notice_all()
    return {key: each for key, each in _results.items() if each.is_wanted and each.edited}


def has_settings(key: Hashable, settings: object) -> bool:
    return key in _results and _results[key].settings == settings


def note_shown(key: Hashable, *, is_amended: bool) -> None:
    """The frame on show follows every edit. If it was amended, the result is to be made anew."""
    result = _results[key]
    result.edited |= {result.owner} if is_amended else set()
    result.unshown = set()


def doubt_all() -> None:
    """For edits that Blender does not report, such as a script's to a custom property."""
    for result in _results.values():
        result.edited.add(UNKNOWN)


def accept_all() -> None:
    for result in _results.values():
        result.edited.clear()


@contextmanager
def dropping_unwanted() -> Iterator[None]:
    """Forget the results that the block does not ask after."""
    for result in _results.values():
        result.is_wanted = False
    try:
        yield
    finally:
        for key in [key for key, result in _results.items() if not result.is_wanted]:
            del _results[key]


def forget() -> None:
    _results.clear()
