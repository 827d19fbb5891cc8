"""Marks on the data-blocks and constraints that the extension makes."""

from bpy.types import ID, Action, Constraint, Object

from .. import names
from ..errors import IKLockError
from .typed import Struct


def stamp(block: Struct, role: str) -> None:
    block[names.ROLE_TAG] = role
    block[names.VERSION_TAG] = names.FORMAT_VERSION


def role_of(block: "Struct | None") -> str:
    return "" if block is None else str(block.get(names.ROLE_TAG, ""))


def is_ours(constraint: Constraint) -> bool:
    return constraint.name.startswith(names.CONSTRAINT_PREFIX)


def clear(block: ID) -> None:
    for key in [key for key in block.keys() if key.startswith(names.TAG_PREFIX)]:  # noqa: SIM118
        del block[key]


def is_newer(block: ID | None) -> bool:
    return block is not None and bool(block.get(names.VERSION_TAG, 0) > names.FORMAT_VERSION)


def require_known_format(block: ID | None) -> None:
    if block and is_newer(block):
        raise IKLockError(
            f"'{block.name}' was made by a newer GH IK Lock. Update the extension to change it"
        )


def keep_linked(owner: ID, target: ID | None) -> None:
    """A constraint or a child is no user, and a link to an object without users is not saved."""
    if target is not None and target.library:
        owner[f"{names.TAG_PREFIX}keeps_{len(list(owner.keys()))}"] = target


def serves_locks(action: Action | None) -> bool:
    """Whether it is a lock's action or the one under them, rather than the user's motion."""
    return role_of(action) in (names.LOCK_ROLE, names.BASE_ROLE)


def is_shared(action: Action) -> bool:
    """For one that a lock's strip plays: whether it is that of many contacts."""
    return not action.get(names.ID_TAG)


def is_kept(block: ID | None) -> bool:
    """Whether it is part of what a reversible bake or clean-up has stored."""
    return role_of(block) in (names.KEEPSAKE_ROLE, names.KEPT_ROLE, names.CLEANUP_ROLE)


def is_hidden_part(owner: Object) -> bool:
    """Whether it is an object that the extension itself keeps out of sight."""
    role = role_of(owner)
    return role == names.HELPER_ROLE or (role == names.LOCK_ROLE and owner.hide_viewport)
