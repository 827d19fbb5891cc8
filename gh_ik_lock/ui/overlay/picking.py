"""The bars that are selected, and are dragged together. The chosen lock is always among them."""

from bpy.types import Context

from ..locks import choice

_picked: list[str] = []


def picked(context: Context) -> list[str]:
    """Their keys. Choosing any other lock, as in the list, leaves that one alone selected."""
    row = choice.chosen(context)
    if row is None or row.key not in _picked:
        _picked[:] = [row.key] if row else []
    return list(_picked)


def pick(context: Context, keys: list[str]) -> None:
    """The last becomes the chosen lock."""
    choice.choose(context, keys[-1])
    _picked[:] = keys


def toggle(context: Context, key: str) -> None:
    now = picked(context)
    pick(context, [x for x in now if x != key] + [key] * (key not in now) or [key])
