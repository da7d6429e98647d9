"""What a plugin's author writes with. It imports neither NumPy nor the extension module."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

if TYPE_CHECKING:
    import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
# The name of the decorator.
Role = Literal["op", "gradient", "in_place"]

# It never rises, so that a plugin written today declines the calls of a later revision.
DEFAULT_REVISION = 2
# As in plugins/onnx_model/opsets.hpp.
OLDEST_OPSET = 11


class Unsupported(Exception):
    """Declines a call, with the reason. A declined call is never a pass."""


class NoDevice(Exception):
    """There is nothing to run on or, once calls have begun, the device is lost."""


@dataclass(frozen=True, slots=True)
class TensorType:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    layout: str
    lod: list[list[int]]
    is_constant: bool
    """It is a weight or decides a shape, and is the same in each run of this call."""


@dataclass(frozen=True, slots=True)
class Call:
    """The forward call, for a function with the keyword `call`. An absent operand is None."""

    op: str
    revision: int
    inputs: tuple[TensorType | None, ...]
    outputs: tuple[TensorType | None, ...]


@dataclass(frozen=True)
class Accuracy:
    """How the backend computes on tensors of one floating dtype. The tolerance follows it."""

    compute: Literal["fp32", "fp64", "tf32", "fp16", "bf16"] | None = None
    """By default fp32, or fp64 for float64."""
    flushes_subnormals: bool = False
    winograd: bool = False
    bias_after_store: bool = False
    truncating_accumulator: bool = False


@dataclass(frozen=True)
class Device:
    """What reports say of the backend."""

    description: str = ""
    version: str = ""
    accuracy: Mapping[str, Accuracy] = field(default_factory=dict)
    """By the name of the dtype, such as "float16"."""
    small_types: Collection[str] | None = None
    """Those of 8 bits and fewer that it is given, such as "int4". None: all of them."""
    views: bool = False
    """Whether inputs may be arrays with any strides. Without it, cases with views are declined."""


class Config:
    """What a `setup` function is given."""

    def __init__(self, options: Mapping[str, str], threads: int) -> None:
        self._options = options
        self.threads = threads
        """This worker's share of the cores."""
        self.used_options: set[str] = set()

    def option(self, key: str, default: str = "") -> str:
        """The value of `--option key=value`. The run warns of options that nobody asks for."""
        self.used_options.add(key)
        return self._options.get(key, default)


@dataclass(frozen=True)
class Registration:
    op: str
    function: Callable[..., Any]
    role: Role
    resolve: bool
    revision: int

    @property
    def is_gradient(self) -> bool:
        return self.role == "gradient"


@dataclass(frozen=True)
class OnnxBackend:
    compile: Callable[[bytes], Any]
    opset: int
    constant_weights: bool


Setup = TypeVar("Setup", bound=Callable[[Config], Device | None])

registrations: list[Registration] = []
onnx_backends: list[OnnxBackend] = []
setups: list[Callable[[Config], Device | None]] = []


def op(
    name: str, *, resolve: bool = False, revision: int = DEFAULT_REVISION
) -> Callable[[Function], Function]:
    """Makes a function compute the op `name`.

    It takes the operands by position and the attributes by keyword, and returns an array, or a
    tuple of them. With `resolve`, pads are explicit, and axes are given and not negative. Calls of
    a later revision of the op than `revision` are declined.
    """
    return _registering(name, "op", resolve, revision)


def gradient(
    name: str, *, resolve: bool = False, revision: int = DEFAULT_REVISION
) -> Callable[[Function], Function]:
    """Makes a function compute the gradients of the op `name`, one for each operand.

    It is called like the op's own function, and may also take the keywords `outputs`,
    `output_gradients` and `wanted`.
    """
    return _registering(name, "gradient", resolve, revision)


def in_place(
    name: str, *, resolve: bool = False, revision: int = DEFAULT_REVISION
) -> Callable[[Function], Function]:
    """Makes a function the in-place form of the op `name`, which is run as well where it can be.

    It is called like the op's own function, and writes the result over its first operand.
    """
    return _registering(name, "in_place", resolve, revision)


@overload
def onnx_backend(function: Function, /) -> Function: ...
@overload
def onnx_backend(
    *, opset: int = ..., constant_weights: bool = ...
) -> Callable[[Function], Function]: ...
def onnx_backend(
    function: Any = None, /, *, opset: int = 24, constant_weights: bool = False
) -> Any:
    """Makes a function compile every op and graph that has no function of its own.

    It takes an ONNX model of this opset as bytes. It returns a function from a dict of the inputs
    to a list of the outputs. With `constant_weights`, every input but the first is an initialiser.
    """
    if opset < OLDEST_OPSET:
        raise ValueError(f"the opset must be {OLDEST_OPSET} or later, not {opset}")

    def register(compile_model: Function) -> Function:
        onnx_backends.append(OnnxBackend(compile_model, opset, constant_weights))
        return compile_model

    return register if function is None else register(function)


def setup(function: Setup) -> Setup:
    """Has a function called once in each worker, before any op. It may return a Device."""
    setups.append(function)
    return function


def _registering(
    name: str, role: Role, resolve: bool, revision: int
) -> Callable[[Function], Function]:
    if not isinstance(name, str):
        raise TypeError(f'the decorator needs the op\'s name, as in @opconform.{role}("Relu")')

    def register(function: Function) -> Function:
        registrations.append(Registration(name, function, role, resolve, revision))
        return function

    return register
