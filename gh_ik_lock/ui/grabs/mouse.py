"""Turn the mouse's way across the 3D view, and typed axes and numbers, into a move or a turn."""

from dataclasses import dataclass
from math import radians

from bpy.types import Event, Region, RegionView3D
from bpy_extras import view3d_utils
from mathutils import Matrix, Quaternion, Vector, geometry

AXES = "XYZ"
#: With Shift, the share of the mouse's way that counts. With Ctrl, a turn goes in such steps.
PRECISE, STEP = 0.1, radians(5)


@dataclass
class Mouse:
    region: Region
    view: RegionView3D
    point: Matrix
    start: Vector
    #: "X", "Y" or "Z"; empty while the view decides.
    axis: str = ""
    is_local: bool = False
    #: Whether a move keeps off the axis instead of to it.
    is_plane: bool = False
    typed: str = ""
    is_stepped: bool = False

    def __post_init__(self) -> None:
        self.at, self.last, self.swept = self.start.copy(), self.start.copy(), 0.0

    def follow(self, event: Event) -> None:
        self.is_stepped = event.ctrl
        if event.type == "MOUSEMOVE":
            self._move_to(Vector((event.mouse_region_x, event.mouse_region_y)), event.shift)
        elif event.value == "PRESS":
            self._press(event)

    def _move_to(self, now: Vector, is_precise: bool) -> None:
        share = PRECISE if is_precise else 1.0
        centre = view3d_utils.location_3d_to_region_2d(
            self.region, self.view, self.point.translation
        )
        if centre:
            self.swept += share * (now - centre).angle_signed(self.last - centre, 0.0)
        self.at, self.last = self.at + (now - self.last) * share, now

    def _press(self, event: Event) -> None:
        if event.type in tuple(AXES):
            # As in Blender: the world's axis, then the point's own, then none.
            is_again = event.type == self.axis and self.is_plane == event.shift
            self.axis = "" if is_again and self.is_local else event.type
            self.is_local, self.is_plane = is_again and not self.is_local, event.shift
        elif event.type == "BACK_SPACE":
            self.typed = self.typed[:-1]
        elif event.ascii == "-":
            self.typed = self.typed[1:] if self.typed.startswith("-") else f"-{self.typed}"
        elif event.ascii.isdigit() or (event.ascii in (".", ",") and "." not in self.typed):
            self.typed += event.ascii.replace(",", ".")

    def number(self) -> float:
        return float(self.typed) if self.typed.strip("-.") else 0.0

    def _direction(self, axis: str) -> Vector:
        direction = Vector([float(each == axis) for each in AXES])
        return self.point.to_quaternion() @ direction if self.is_local else direction

    def _toward_eye(self) -> Vector:
        return self.view.view_rotation @ Vector((0, 0, 1))

    def _reached(self, pixel: Vector) -> Vector | None:
        origin, arguments = self.point.translation, (self.region, self.view, pixel[:])
        near = view3d_utils.region_2d_to_location_3d(*arguments, origin)
        far = near + view3d_utils.region_2d_to_vector_3d(*arguments)
        if not self.axis:
            return near
        direction = self._direction(self.axis)
        if self.is_plane:
            return geometry.intersect_line_plane(near, far, origin, direction)
        nearest = geometry.intersect_line_line(origin, origin + direction, near, far)
        return nearest[0] if nearest else None

    def move(self) -> Vector:
        if self.typed:
            others = (each for each in AXES if each != self.axis)
            axis = next(others) if self.is_plane or not self.axis else self.axis
            return self._direction(axis) * self.number()
        start, now = self._reached(self.start), self._reached(self.at)
        return Vector() if start is None or now is None else now - start

    def turn(self) -> Quaternion:
        axis = self._direction(self.axis) if self.axis else self._toward_eye()
        if self.typed:
            return Quaternion(axis, radians(self.number()))
        angle = round(self.swept / STEP) * STEP if self.is_stepped else self.swept
        return Quaternion(axis, angle if axis.dot(self._toward_eye()) >= 0 else -angle)

    def describe(self) -> str:
        space = "local" if self.is_local else "global"
        along = f"   {'not along' if self.is_plane else 'along'} {space} {self.axis}"
        return (f"   [{self.typed}]" if self.typed else "") + (along if self.axis else "")
