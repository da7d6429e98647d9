"""The outputs and the dtypes of a serialised ONNX model.

MNN's own model has lost int64 and bool. The onnx package would tell too, but takes longer to import
than MNN does, and each crash costs a new worker.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

# Field numbers and codes of onnx.proto.
_GRAPH = 7
_INITIALISER, _INPUT, _OUTPUT = 5, 11, 12
_NAME, _TYPE, _TENSOR_TYPE, _ELEMENT_TYPE, _DATA_TYPE = 1, 2, 1, 1, 2
_DTYPES = {
    **{1: "float32", 10: "float16", 11: "float64", 16: "bfloat16", 9: "bool"},
    **{3: "int8", 5: "int16", 6: "int32", 7: "int64"},
    **{2: "uint8", 4: "uint16", 12: "uint32", 13: "uint64"},
}
_VARINT, _SIZED = 0, 2


class Signature(NamedTuple):
    """Dtypes by name, in the model's order."""

    inputs: dict[str, str]
    outputs: dict[str, str]
    initialiser_dtypes: list[str]


def signature_of(model: bytes) -> Signature:
    graph = list(_fields(dict(_fields(memoryview(model)))[_GRAPH]))
    return Signature(
        dict(_value_info(value) for number, value in graph if number == _INPUT),
        dict(_value_info(value) for number, value in graph if number == _OUTPUT),
        [_dtype(_field(value, _DATA_TYPE)) for number, value in graph if number == _INITIALISER],
    )


def _value_info(message: memoryview) -> tuple[str, str]:
    code = _field(_field(_field(message, _TYPE), _TENSOR_TYPE), _ELEMENT_TYPE)
    return bytes(_field(message, _NAME)).decode(), _dtype(code)


def _dtype(code: int) -> str:
    return _DTYPES.get(code, f"ONNX's type {code}")


def _field(message: memoryview, number: int) -> Any:
    return dict(_fields(message))[number]


def _fields(message: memoryview) -> Iterator[tuple[int, Any]]:
    """Of a message whose own fields are integers, strings and messages, as all those above are."""
    while message:
        key, message = _varint(message)
        value, message = _varint(message)
        if key & 7 == _SIZED:
            yield key >> 3, message[:value]
            message = message[value:]
        else:
            assert key & 7 == _VARINT
            yield key >> 3, value


def _varint(data: memoryview) -> tuple[int, memoryview]:
    length = 1 + next(i for i, byte in enumerate(data) if byte < 0x80)
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[:length])), data[length:]
