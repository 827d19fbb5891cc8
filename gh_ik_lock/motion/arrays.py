"""Names for arrays, which say their shape and unit. To a type checker they are all the same.

`...` stands for any leading axes, most often one row per frame. Lengths are in the units of their
space. A name that starts with its space says which; otherwise a function takes any one space, and
answers in it.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: [n] times in frames, rising. They need not be whole.
Frames: TypeAlias = Array
#: [n] times in seconds, rising.
Seconds: TypeAlias = Array
#: [frame] one number for each frame.
PerFrame: TypeAlias = Array
#: [...] one number for each vector or rotation.
Numbers: TypeAlias = Array
#: [...] angles.
Radians: TypeAlias = Array
#: [...] booleans.
Mask: TypeAlias = Array
#: [n] indices along the first axis of another array.
Rows: TypeAlias = Array

#: [..., xyz] places.
Points: TypeAlias = Array
#: [..., xyz] offsets, or scales along each axis.
Vectors: TypeAlias = Array
#: [..., xyz] of length 1.
Directions: TypeAlias = Array
#: [..., xyz] the axis times the angle in radians.
RotationVectors: TypeAlias = Array
#: [..., wxyz] of length 1.
Quaternions: TypeAlias = Array
#: [..., 3, 3] whose columns are the X, Y and Z axes.
Axes: TypeAlias = Array

#: [..., 4, 4] indexed by row, then column: the axes, and the location in the last column.
Matrices: TypeAlias = Array
#: Matrices in the world.
WorldMatrices: TypeAlias = Array
#: Matrices of a bone in its armature's space, as `PoseBone.matrix`.
PoseMatrices: TypeAlias = Array
#: Matrices that the channels of a bone or an object make, as `matrix_basis`.
LocalMatrices: TypeAlias = Array

#: [..., index] the values of one property, such as `rotation_euler`, as Blender keys them.
ChannelValues: TypeAlias = Array
#: [key] one F-curve's keys in order of time, as a table with the columns of `keys.KEY`.
Keys: TypeAlias = Array
