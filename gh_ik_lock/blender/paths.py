"""Data paths to bones and their constraints. Names are escaped, so they stay text."""

import re
from functools import lru_cache, partial
from typing import cast

from bpy.types import ID, Object
from bpy.utils import escape_identifier, unescape_identifier

from .journal import Journal
from .typed import Struct

_QUOTED = r'\["((?:[^"\\]|\\.)*)"\]'
_BONE = re.compile(rf"(?:pose\.|data\.)?bones{_QUOTED}\.?(.*)", re.DOTALL)
_CUSTOM = re.compile(rf"(.*?){_QUOTED}")
_CONSTRAINT = re.compile(rf"constraints{_QUOTED}")


def bone_path(bone: str, attribute: str) -> str:
    """Without a bone's name, it is the object's own attribute."""
    return f'pose.bones["{escape_identifier(bone)}"].{attribute}' if bone else attribute


def custom_property_path(bone: str, name: str) -> str:
    return f'pose.bones["{escape_identifier(bone)}"]["{escape_identifier(name)}"]'


def constraint_path(bone: str, constraint: str, attribute: str = "influence") -> str:
    return bone_path(bone, f'constraints["{escape_identifier(constraint)}"].{attribute}')


@lru_cache(maxsize=8192)
def split_bone(path: str) -> tuple[str, str]:
    """(bone, the rest of the path); the bone is empty for a path that leads to none."""
    match = _BONE.fullmatch(path)
    return (unescape_identifier(match[1]), match[2]) if match else ("", path)


@lru_cache(maxsize=8192)
def split_constraint(path: str) -> tuple[str, str]:
    """(bone, constraint); the constraint is empty for a path that leads to none."""
    bone, rest = split_bone(path)
    match = _CONSTRAINT.match(rest)
    return bone, unescape_identifier(match[1]) if match else ""


def set_path(owner: ID, path: str, value: object, journal: Journal) -> None:
    """Assign to a property or a custom property by its data path."""
    if custom := _CUSTOM.fullmatch(path):
        holder = cast("Struct", owner.path_resolve(custom[1]) if custom[1] else owner)
        name = unescape_identifier(custom[2])
        journal.on_failure(partial(holder.__setitem__, name, holder[name]))
        holder[name] = value
    else:
        above, _, name = path.rpartition(".")
        holder = cast("Struct", owner.path_resolve(above) if above else owner)
        before = getattr(holder, name)
        journal.on_failure(
            partial(setattr, holder, name, tuple(before) if isinstance(value, tuple) else before)
        )
        setattr(holder, name, value)
    evaluate_again(owner)


def evaluate_again(block: ID) -> None:
    """Tagging all of an object from a handler crashes Blender, if another was just deleted."""
    block.update_tag(refresh={"OBJECT", "DATA"} if isinstance(block, Object) else set())
