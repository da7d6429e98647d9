"""Between arrays and MNN's variables, which hold float32, int32, int8 or uint8."""

import math

import MNN
import numpy as np
from MNN.expr import Var

from opconform import TensorType
from opconform._arrays import Array, load
from opconform._failures import NotMapped

_TYPES = {
    "float32": MNN.expr.float,
    "int32": MNN.expr.int,
    "int8": MNN.expr.int8,
    "uint8": MNN.expr.uint8,
}
# As MNN's converter holds them.
_HELD_AS_INT32 = ("int64", "bool")
_LANES = 4


def require_dtype(name: str) -> None:
    if name not in _TYPES and name not in _HELD_AS_INT32:
        raise NotMapped(f"{name}, which MNN has no tensors of")


def to_held(array: Array) -> Array:
    """The same values in a dtype of MNN's."""
    require_dtype(array.dtype.name)
    if array.dtype.name not in _HELD_AS_INT32:
        return array
    held = array.astype(np.int32)
    if not np.array_equal(held, array):
        raise NotMapped("an int64 input beyond the range of int32, in which MNN holds it")
    return held


def from_held(array: Array, dtype: str) -> Array:
    """Undoes `to_held` where no value changes. Any other result keeps the dtype that MNN gave."""
    if dtype not in _HELD_AS_INT32 or array.dtype != np.int32:
        return array
    converted = array.astype(dtype)
    return converted if np.array_equal(converted, array) else array


def to_variable(array: Array, layout: MNN.expr.data_format = MNN.expr.NCHW) -> Var:
    held = to_held(array)
    if layout == MNN.expr.NHWC:
        held = np.moveaxis(held, 1, -1)
    elements = _packed(held) if layout == MNN.expr.NC4HW4 else np.asarray(held, order="C")
    # MNN's bindings take and give int8 only as Python's integers.
    values = elements.ravel().tolist() if held.dtype == np.int8 and held.size else elements
    return MNN.expr.const(values, list(held.shape), layout, _TYPES[held.dtype.name])


def to_array(variable: Var) -> Array | None:
    """In the variable's own order of axes. None if MNN cannot compute it."""
    if not variable.valid:
        return None
    shape = tuple(variable.shape)
    dtype = np.dtype(next(name for name, kind in _TYPES.items() if kind == variable.dtype))
    is_packed = variable.data_format == MNN.expr.NC4HW4 and len(shape) > 1
    try:
        if 0 in shape:  # It has no memory to read.
            array = np.empty(shape, dtype)
        elif is_packed:
            memory = bytearray(np.array(variable.read_as_tuple(), dtype))
            array = load(TensorType(dtype, shape, "c4nhw4", [], False), memory)
        elif dtype == np.int8:
            array = np.array(variable.read_as_tuple(), dtype).reshape(shape)
        else:
            array = np.array(variable.read())
    except SystemError:  # The bindings set an exception and return as if they had not.
        return None
    return array


def _packed(array: Array) -> Array:
    batch, channels, *positions = array.shape
    blocks = -(-channels // _LANES)
    padded = np.zeros((batch, blocks * _LANES, *positions), array.dtype)
    padded[:, :channels] = array
    lanes = padded.reshape(batch, blocks, _LANES, math.prod(positions))
    return np.ascontiguousarray(lanes.transpose(1, 0, 3, 2))
