"""Drivers that are simple expressions, which Blender runs without Python or a trusted file.

Users' names go into variables only, never into an expression.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, cast

from bpy.types import DriverVariable, FCurve, Object

from .typed import Struct, driver_of

LOCATIONS: dict[str, Literal["LOC_X", "LOC_Y", "LOC_Z"]] = {
    "x": "LOC_X",
    "y": "LOC_Y",
    "z": "LOC_Z",
}


@dataclass(frozen=True)
class Value:
    block: Object
    path: str

    def fill(self, variable: DriverVariable) -> None:
        variable.type = "SINGLE_PROP"
        variable.targets[0].id, variable.targets[0].data_path = self.block, self.path


@dataclass(frozen=True)
class Coordinate:
    block: Object
    axis: str

    def fill(self, variable: DriverVariable) -> None:
        variable.type = "TRANSFORMS"
        variable.targets[0].id = self.block
        variable.targets[0].transform_type = LOCATIONS[self.axis]


@dataclass(frozen=True)
class Distance:
    start: Object
    end: Object

    def fill(self, variable: DriverVariable) -> None:
        variable.type = "LOC_DIFF"
        variable.targets[0].id, variable.targets[1].id = self.start, self.end


class Source(Protocol):
    def fill(self, variable: DriverVariable) -> None: ...


def drive(
    owner: Struct, path: str, index: int, expression: str, sources: Mapping[str, Source]
) -> FCurve:
    """Add a driver with those of the sources that its expression names. -1 is no index."""
    curve = cast("FCurve", owner.driver_add(path, index))
    # A new driver's curve rounds values near its keys.
    curve.keyframe_points.clear()
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    for name in dict.fromkeys(re.findall(r"\b[A-Za-z]\w*", expression)):
        if name in sources:
            variable = driver_of(curve).variables.new()
            variable.name = name
            sources[name].fill(variable)
    driver_of(curve).expression = expression
    return curve


class Sheet:
    """Named formulas on one object, each a driven custom property that later ones can use.

    In a vector formula, @ stands for each axis in turn: "a@ - b@".
    """

    def __init__(self, holder: Object) -> None:
        self.holder = holder
        self.sources: dict[str, Source] = {}

    def point(self, name: str, block: Object) -> None:
        self.sources |= {name + axis: Coordinate(block, axis) for axis in "xyz"}

    def number(self, name: str, formula: str) -> None:
        self.holder[name] = 0.0
        drive(self.holder, f'["{name}"]', -1, formula, self.sources)
        self.sources[name] = Value(self.holder, f'["{name}"]')

    def vector(self, name: str, formula: str) -> None:
        for axis, part in zip("xyz", each_axis(formula), strict=True):
            self.number(name + axis, part)

    def output(self, owner: Object, path: str, formulas: list[str]) -> None:
        for index, formula in enumerate(formulas):
            drive(owner, path, index, formula, self.sources)


def each_axis(formula: str) -> list[str]:
    """The formula for x, y and z. @ is the axis, @1 the next and @2 the one after."""
    return [
        formula.replace("@1", second).replace("@2", third).replace("@", first)
        for first, second, third in ("xyz", "yzx", "zxy")
    ]


def dot(a: str, b: str) -> str:
    return f"({'+'.join(each_axis(f'{a}@*{b}@'))})"


def cross(a: str, b: str) -> str:
    return f"({a}@1*{b}@2-{a}@2*{b}@1)"
