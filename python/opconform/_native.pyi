from collections.abc import Callable
from typing import Any, TypeAlias

# dtype, shape, layout, LoD, whether it is constant
RawType: TypeAlias = tuple[str, tuple[int, ...], str, list[list[int]], bool]
# name, kind, value, whether that is the default
RawAttribute: TypeAlias = tuple[str, str, Any, bool]
# op, revision, whether it is backward, attributes, inputs and outputs as in the ABI, explicit pads
RawCall: TypeAlias = tuple[
    str, int, bool, list[RawAttribute], list[RawType | None], list[RawType | None], list[int] | None
]
# name, whether it is optional, whether it is variadic
RawOperand: TypeAlias = tuple[str, bool, bool]
# From the inputs that are to be initialisers and the opset: the GraphProto, the first opset that
# takes it, the IR version that its dtypes need, the names of the inputs that are fed and the
# initialisers that have not become attributes, or else why ONNX has no such model. Valid during
# `prepare` only.
ModelBuilder: TypeAlias = Callable[
    [list[int], int], tuple[bytes, int, int, dict[int, str], list[int]] | str
]

PROTOCOL: int
TRACEBACK_SIGNAL: int

def serve(
    input: int,
    output: int,
    path: bytes,
    options: list[tuple[bytes, bytes]],
    wants_hash: bool,
    load: Callable[[], object],
    /,
) -> None: ...
def signatures() -> dict[str, tuple[list[RawOperand], list[RawOperand], list[str]]]: ...
def serialise_model(
    graph: bytes,
    initialisers: list[tuple[int, str, tuple[int, ...], bytes]],
    opset: int,
    needed_ir_version: int,
    /,
) -> bytes: ...
def read_dlpack(capsule: object, /) -> tuple[int, int, list[int], bytes]: ...
