"""Settings that describe themselves, for Blender's properties and the command line's flags."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import inf
from numbers import Real
from typing import Any, Self, TypeVar

from .errors import IKLockError

Value = TypeVar("Value", bound=float | str)


@dataclass(frozen=True)
class Option:
    default: float | str
    label: str
    about: str
    limits: tuple[float, float]
    #: (value, label, description) of each.
    choices: tuple[tuple[str, str, str], ...]
    #: Its name among other settings, where its own would not be clear.
    alias: str
    #: More arguments for its property, such as `subtype`.
    looks: Mapping[str, object]

    def allows(self, value: object) -> bool:
        if self.choices:
            return any(value == each[0] for each in self.choices)
        low, high = self.limits
        return low == -inf or (isinstance(value, Real) and low <= float(value) <= high)


def option(
    default: Value,
    label: str,
    about: str = "",
    limits: tuple[float, float] = (-inf, inf),
    choices: tuple[tuple[str, str, str], ...] = (),
    alias: str = "",
    **looks: object,
) -> Value:
    """A field of `Settings`."""
    described = Option(default, label, about, limits, choices, alias, looks)
    return field(default=default, metadata={Option: described})


@dataclass(frozen=True)
class Settings:
    """A subclass refuses a value that its field's `option` does not allow."""

    def __post_init__(self) -> None:
        for name, each in self.options().items():
            if not each.allows(value := getattr(self, name)):
                way_out = "Set it between {:g} and {:g}".format(*each.limits)
                way_out = (
                    f"Use {' or '.join(x[0] for x in each.choices)}" if each.choices else way_out
                )
                words = (each.alias or name).replace("_", " ")
                raise IKLockError(f"The {words} is {value!r}. {way_out}")

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {each.name: each.metadata[Option] for each in fields(cls) if each.metadata}

    @classmethod
    def by_alias(cls) -> dict[str, Option]:
        return {each.alias or name: each for name, each in cls.options().items()}

    @classmethod
    def taken_from(cls, arguments: dict[str, Any]) -> Self:
        """Its own are taken out of these keyword arguments, in which they go by their aliases."""
        names = zip(cls.options(), cls.by_alias(), strict=True)
        return cls(**{name: arguments.pop(alias) for name, alias in names if alias in arguments})
