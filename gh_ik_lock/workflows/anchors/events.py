"""Tell listeners when the playhead enters or leaves an anchor's activation."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Object

from ...blender import scenes
from ...errors import IKLockError
from . import activations

Listener = Callable[[Any, Object], object]

_log = logging.getLogger("gh_ik_lock")


@dataclass
class _Audience:
    """It holds no reference into the file, which undo would invalidate."""

    anchor: Any
    listeners: dict[str, list[Listener]] = field(default_factory=dict)
    #: The activation that the playhead was last seen in: its key, and its rig's id and name.
    inside: tuple[str, int, str] | None = None


_audiences: dict[str, _Audience] = {}


class Event:
    def __init__(self, anchor: Any, name: str) -> None:
        self._anchor, self._name = anchor, name

    def connect(self, listener: Listener) -> None:
        """Call `listener(anchor, rig)` from now on."""
        if not callable(listener):
            raise IKLockError(f"{listener!r} cannot be called. Pass a function of (anchor, rig)")
        anchor = self._anchor
        if anchor.key not in _audiences:
            _audiences[anchor.key] = _Audience(
                anchor, inside=_playhead_in(activations.of(anchor.empty))
            )
        listeners = _audiences[anchor.key].listeners.setdefault(self._name, [])
        if listener not in listeners:
            listeners.append(listener)

    def disconnect(self, listener: Listener) -> None:
        audience = _audiences.get(self._anchor.key)
        if audience and listener in audience.listeners.get(self._name, ()):
            audience.listeners[self._name].remove(listener)


def _playhead_in(own: list[activations.Activation]) -> tuple[str, int, str] | None:
    for number, each in reversed(list(enumerate(own))):
        rig = each.lock.rig
        if each.covers(scenes.scene_of(rig).frame_current_final):
            # Activated again without a deactivation between, it is still the same hold.
            while number and own[number - 1].is_open and own[number - 1].lock.rig == rig:
                number -= 1
            return own[number].lock.key, rig.session_uid, rig.name
    return None


def announce() -> None:
    """Call the listeners of every anchor whose state differs from when it was last seen."""
    if not _audiences:
        return
    by_anchor = activations.by_anchor()
    due = []
    for audience in _audiences.values():
        if audience.anchor.exists:
            left, entered = audience.inside, _playhead_in(by_anchor.get(audience.anchor.empty, []))
            audience.inside = entered
            if (left and left[0]) != (entered and entered[0]):
                due += [("deactivated", audience, left), ("activated", audience, entered)]
    # Listeners run last: they may move the playhead, or edit the anchors.
    for name, audience, activation in sorted(due, key=lambda each: each[0] == "activated"):
        if activation and (rig := _rig(*activation[1:])):
            for listener in list(audience.listeners.get(name, ())):
                try:
                    listener(audience.anchor, rig)
                except Exception:  # noqa: BLE001 - a user's script must not stop playback
                    _log.exception("A listener to an anchor's '%s' event failed", name)


def _rig(session_uid: int, name: str) -> Object | None:
    same = (each for each in bpy.data.objects if each.session_uid == session_uid)
    return next(same, None) or bpy.data.objects.get(name)


def forget(*, only_missing: bool) -> None:
    for key, audience in list(_audiences.items()):
        if not (only_missing and audience.anchor.exists):
            del _audiences[key]
