"""Between the worker's memory and logical arrays."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from opconform import _native
from opconform._declarations import TensorType
from opconform._failures import BadPlugin, NotMapped

if TYPE_CHECKING:
    from opconform._native import RawType

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# The memory that a view spans, and in bytes the offset of its first element and its strides.
Strided: TypeAlias = tuple[memoryview, int, list[int]]
# Only an input is ever Strided.
Memory: TypeAlias = Sequence[Any]
ReturnedTypes: TypeAlias = list[tuple[str, tuple[int, ...]] | None]

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMPY_DTYPES = {"float16", "float32", "float64", "bool", *_INTEGERS}
FLOAT8_TYPES = [f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]
# ml_dtypes gives each element a byte, where the worker's memory has them side by side.
_BITS_BELOW_A_BYTE = {
    "float6_e2m3fn": 6,
    "float6_e3m2fn": 6,
    "float4_e2m1fn": 4,
    "int4": 4,
    "uint4": 4,
    "int2": 2,
    "uint2": 2,
}
SMALL_TYPES = {*FLOAT8_TYPES, *_BITS_BELOW_A_BYTE}
_ML_DTYPES = {"bfloat16", *SMALL_TYPES} if importlib.util.find_spec("ml_dtypes") else set()
DTYPE_NAMES = _NUMPY_DTYPES | _ML_DTYPES

_LANES = 4
_MOST_AXES = 16
_DLPACK_HOST = (1, 0)
_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}
_DLPACK_FLOAT8 = dict(enumerate(FLOAT8_TYPES, start=10))


@functools.cache
def dtype_called(name: str) -> np.dtype[Any]:
    if name in _NUMPY_DTYPES:
        return np.dtype(name)
    if name not in DTYPE_NAMES:
        raise NotMapped(f"{name}, which needs the package ml_dtypes")
    # Only now: it takes longer to import than all the rest, and each finding costs a new worker.
    scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    return np.dtype(scalar)


def tensor_type(raw: RawType) -> TensorType:
    return TensorType(dtype_called(raw[0]), *raw[1:])


def is_loaded_in_place(kind: TensorType) -> bool:
    return kind.layout in ("nchw", "nhwc") and not _bits_below_a_byte(kind.dtype)


def load(kind: TensorType, memory: memoryview | bytearray | Strided) -> Array:
    """A view of the memory, or a copy if it has channels in blocks or parts of bytes."""
    if isinstance(memory, tuple):
        return np.ndarray(kind.shape, kind.dtype, *memory)
    if bits := _bits_below_a_byte(kind.dtype):
        memory = _one_per_byte(memory, bits)
    if kind.layout in ("nchw", "nhwc"):
        return _view(kind, memory)
    blocks = _blocks(kind, memory)
    padded = blocks.reshape(kind.shape[0], blocks.shape[1] * _LANES, *kind.shape[2:])
    return np.ascontiguousarray(padded[:, : kind.shape[1]])


def load_all(kinds: Sequence[TensorType | None], memories: Memory) -> list[Array | None]:
    return [
        None if kind is None or memory is None else load(kind, memory)
        for kind, memory in zip(kinds, memories, strict=True)
    ]


def store_all(
    results: Sequence[Array | None],
    kinds: Sequence[TensorType | None],
    memories: Memory,
    fault: Callable[[str], BadPlugin],
) -> ReturnedTypes | None:
    """Stores the results if they have these types, and else returns those that they have."""
    for result, kind, memory in zip(results, kinds, memories, strict=True):
        if result is None or kind is None or memory is None:
            continue
        if not _has_type(result, kind):
            return [None if each is None else _type_of(each, fault) for each in results]
        _store(result, kind, memory)
    return None


def store_found(
    results: Sequence[Array | None],
    rooms: Sequence[TensorType | None],
    memories: Memory,
    fault: Callable[[str], BadPlugin],
) -> ReturnedTypes:
    """Stores each result that fits its room, and gives the types that were found."""
    for result, room, memory in zip(results, rooms, memories, strict=True):
        if result is None or room is None or memory is None:
            continue
        if result.dtype.name == room.dtype.name and result.nbytes <= memory.nbytes:
            np.ndarray(result.shape, room.dtype, memory)[...] = result
    return [None if each is None else _type_of(each, fault) for each in results]


def _has_type(array: Array, kind: TensorType) -> bool:
    # The names are equal if only the byte order differs. They are slow to get.
    has_dtype = array.dtype == kind.dtype or array.dtype.name == kind.dtype.name
    return bool(has_dtype and array.shape == kind.shape)


def _type_of(result: Array, fault: Callable[[str], BadPlugin]) -> tuple[str, tuple[int, ...]]:
    if result.dtype.name not in DTYPE_NAMES or result.ndim > _MOST_AXES:
        raise fault(f"returned {result.dtype.name} of rank {result.ndim}, which no op has")
    return result.dtype.name, result.shape


@functools.cache
def _bits_below_a_byte(dtype: np.dtype[Any]) -> int | None:
    return _BITS_BELOW_A_BYTE.get(dtype.name)


def _one_per_byte(memory: memoryview | bytearray, bits: int) -> bytearray:
    stream = np.unpackbits(np.frombuffer(memory, np.uint8), bitorder="little")
    codes = stream[: stream.size - stream.size % bits].reshape(-1, bits)
    return bytearray(np.packbits(codes, axis=1, bitorder="little").tobytes())


def _side_by_side(codes: bytes | bytearray, bits: int) -> bytes:
    column = np.frombuffer(codes, np.uint8)[:, None]
    stream = np.unpackbits(column, axis=1, count=bits, bitorder="little")
    return bytes(np.packbits(stream, bitorder="little"))


def raw_bytes(array: Array) -> bytes:
    """Row-major, as ONNX holds them."""
    bits = _bits_below_a_byte(array.dtype)
    return _side_by_side(array.tobytes(), bits) if bits else array.tobytes()


def _store(array: Array, kind: TensorType, memory: memoryview) -> None:
    if bits := _bits_below_a_byte(kind.dtype):
        codes = bytearray(memory.nbytes * 8 // bits)
        _store_bytes(array, kind, codes)
        memory[:] = _side_by_side(codes, bits)
    else:
        _store_bytes(array, kind, memory)


def _store_bytes(array: Array, kind: TensorType, memory: memoryview | bytearray) -> None:
    if kind.layout in ("nchw", "nhwc"):
        _view(kind, memory)[...] = array
        return
    blocks = _blocks(kind, memory)
    padded = np.zeros((kind.shape[0], blocks.shape[1] * _LANES, *kind.shape[2:]), kind.dtype)
    padded[:, : kind.shape[1]] = array
    blocks[...] = padded.reshape(blocks.shape)


def _view(kind: TensorType, memory: memoryview | bytearray) -> Array:
    if kind.layout == "nchw":
        return np.ndarray(kind.shape, kind.dtype, memory)
    batch, channels, *spatial = kind.shape
    return np.moveaxis(np.ndarray((batch, *spatial, channels), kind.dtype, memory), -1, 1)


def _blocks(kind: TensorType, memory: memoryview | bytearray) -> Array:
    """A view as [batch, block, lane, position]."""
    batch, positions = kind.shape[0], math.prod(kind.shape[2:])
    blocks = -(-kind.shape[1] // _LANES)
    if kind.layout == "nc4hw4":
        return np.ndarray((batch, blocks, positions, _LANES), kind.dtype, memory).swapaxes(2, 3)
    return np.ndarray((blocks, batch, positions, _LANES), kind.dtype, memory).transpose(1, 0, 3, 2)


def as_array(result: Any) -> Array:
    """What a function returned, on the host and in its own dtype."""
    if isinstance(result, np.ndarray):
        return result
    if hasattr(result, "__dlpack__") and not isinstance(result, np.generic):
        return _from_dlpack(result)
    return np.asarray(result)


def _from_dlpack(result: Any) -> Array:
    if result.__dlpack_device__()[0] == _DLPACK_HOST[0]:
        capsule = result.__dlpack__()
    else:
        capsule = result.__dlpack__(dl_device=_DLPACK_HOST)
    code, bits, shape, data = _native.read_dlpack(capsule)
    kind = _DLPACK_KINDS.get(code)
    name = _DLPACK_FLOAT8.get(code, "bool" if kind == "bool" else f"{kind}{bits}")
    if name not in DTYPE_NAMES:
        raise BadPlugin(f"a result has DLPack's type code {code} with {bits} bits: no op has that")
    return np.ndarray(shape, dtype_called(name), data)
