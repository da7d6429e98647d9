"""From a function on PyTorch's tensors to an op and its gradient."""

import contextlib
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

import opconform
from opconform._arrays import FLOAT8_TYPES, Array
from opconform._failures import BadPlugin, NotMapped
from opconform.backends.torch.compiler import Compiler

TorchFunction = TypeVar("TorchFunction", bound=Callable[..., Any])
Ints = tuple[int, ...]

# What PyTorch says when it checks its arguments and does not take them. Any other exception is an
# error, so that neither a failure of PyTorch's nor a mistake of the adapter's is hidden.
_REFUSAL = re.compile(
    "|".join(
        [
            "not implemented",
            "not supported",
            "expected .* to have non-zero size",
            "expected .* to be greater than 0",
            "expected more than 1 (spatial element|value per channel)",
            "expected weight to be at least",
            "padding size should be less than",
            "wrapping around more than once",
            "pad should be (smaller than or equal to|at most) half of",
            "output padding must be smaller than",
            "at least one of 'min' or 'max'",
            "inconsistent with step sign",
            "could not infer output dtype",
            "min_val cannot be greater than max_val",
            "expected a floating point",
            "cannot be converted to type .* without overflow",
        ]
    ),
    re.IGNORECASE,
)

_device = torch.device("cpu")
_compiler: Compiler | None = None


def use_device(name: str, threads: int, *, compiles: bool, allows_tf32: bool) -> opconform.Device:
    global _device, _compiler
    try:
        _device = torch.device(name)
    except RuntimeError as error:
        raise BadPlugin(f"the option device={name}: {_first_line(error)}") from None
    try:
        torch.ones(1, device=_device).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise opconform.NoDevice(f"PyTorch cannot use {name}: {_first_line(error)}") from None
    torch.set_num_threads(threads)
    set_tf32(allows_tf32)
    _compiler = Compiler() if compiles else None
    words = [f"{_device} ({_hardware()})", "torch.compile" if compiles else "eager"]
    if _device.type == "cuda":
        words.append("tf32 on" if allows_tf32 else "tf32 off")
    accuracy = {"float32": opconform.Accuracy(compute="tf32")} if allows_tf32 else {}
    return opconform.Device(", ".join(words), torch.__version__, accuracy, FLOAT8_TYPES, views=True)


def set_tf32(is_allowed: bool) -> None:
    """On CUDA, PyTorch's own default is tf32 for convolutions and fp32 for matrix products."""
    backends = torch.backends
    for library in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn):
        library.fp32_precision = "tf32" if is_allowed else "ieee"


def _hardware() -> str:
    if _device.type == "cpu":
        return str(torch.backends.cpu.get_cpu_capability())
    name_of = getattr(torch.get_device_module(_device), "get_device_name", None)
    return str(name_of(_device)) if name_of else _device.type


def to_tensor(array: Array) -> Tensor:
    """On the CPU it shares the array's memory, with its guard bands and its strides."""
    x = _sharing_memory(array)
    if _device.type == "cpu" or x.is_contiguous():
        return x.to(_device)
    # A plain copy to the device would close the gaps.
    span = 1 + sum((length - 1) * step for length, step in zip(x.shape, x.stride(), strict=True))
    return x.as_strided((span,), (1,)).to(_device).as_strided(x.shape, x.stride())


def _sharing_memory(array: Array) -> Tensor:
    require(min(array.strides, default=0) >= 0, "negative strides, which PyTorch does not have")
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    if array.dtype.name in FLOAT8_TYPES:
        return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)


def placed_like_output(call: opconform.Call) -> dict[str, Any]:
    """The dtype and the device, for an op that has no tensor to take them from."""
    assert call.outputs[0] is not None
    return {"dtype": getattr(torch, call.outputs[0].dtype.name), "device": _device}


def require(is_mapped: object, what: str) -> None:
    if not is_mapped:
        raise NotMapped(what)


def composed(x: Tensor) -> None:
    """For an op that is made of several of PyTorch's, each of which rounds its result."""
    require(
        x.dtype not in (torch.float16, torch.bfloat16),
        "PyTorch has no such op, and the adapter's would round to 16 bits between its steps",
    )


def maps(op: str) -> Callable[[TorchFunction], TorchFunction]:
    """Registers a function as the op, with resolved geometry, and autograd as its gradient.

    An operand that is annotated as a number, or as a tuple of them, arrives as that. Reading it
    out of a tensor would break the graph of torch.compile.
    """

    def register(function: TorchFunction) -> TorchFunction:
        opconform.op(op, resolve=True)(_forward_of(function))
        opconform.gradient(op, resolve=True)(_backward_of(function))
        return function

    return register


def maps_in_place(op: str, function: Callable[..., Any]) -> None:
    """Registers a function that writes over its first tensor, and returns that."""
    forward = _forward_of(function)

    @functools.wraps(function)
    def overwrite(first: Array, *others: Array | None, **attributes: Any) -> None:
        (result,) = forward(first, *others, **attributes)
        if _device.type != "cpu":
            _sharing_memory(first).copy_(result)

    opconform.in_place(op, resolve=True)(overwrite)


def _forward_of(function: Callable[..., Any]) -> Callable[..., Any]:
    operands_of = _converter_for(function)

    @functools.wraps(function)
    def forward(*arrays: Array | None, **attributes: Any) -> list[Tensor]:
        return _call(function, operands_of(arrays), attributes)

    return forward


def _backward_of(function: Callable[..., Any]) -> Callable[..., Any]:
    operands_of = _converter_for(function)

    def backward(
        *arrays: Array | None,
        output_gradients: tuple[Array | None, ...],
        wanted: tuple[bool, ...],
        **attributes: Any,
    ) -> list[Tensor | None]:
        inputs = operands_of(arrays)
        sources = [
            x.requires_grad_() for x, is_wanted in zip(inputs, wanted, strict=True) if is_wanted
        ]
        pairs = zip(_call(function, inputs, attributes), output_gradients, strict=False)
        outputs, incoming = zip(
            *((y, to_tensor(dy)) for y, dy in pairs if dy is not None), strict=True
        )
        with _declining_refusals():
            found = iter(torch.autograd.grad(outputs, sources, incoming, materialize_grads=True))
        return [next(found).detach() if is_wanted else None for is_wanted in wanted]

    signature = inspect.signature(function)
    parts = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
        for name in ("output_gradients", "wanted")
    ]
    vars(backward)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *parts]
    )
    return backward


def _converter_for(function: Callable[..., Any]) -> Callable[[tuple[Array | None, ...]], list[Any]]:
    parameters = inspect.signature(function).parameters.values()
    by_position = {
        i: _conversion_to(each.annotation)
        for i, each in enumerate(parameters)
        if each.kind is each.POSITIONAL_OR_KEYWORD
    }
    return lambda arrays: [
        None if array is None else by_position.get(i, to_tensor)(array)
        for i, array in enumerate(arrays)
    ]


def _conversion_to(annotation: Any) -> Callable[[Array], Any]:
    kind = typing.get_args(annotation)[0] if isinstance(annotation, types.UnionType) else annotation
    if typing.get_origin(kind) is tuple:
        return lambda array: tuple(array.ravel().tolist())
    return (lambda array: array.item()) if kind in (int, float) else to_tensor


def _attribute(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return getattr(torch, value.name)
    return to_tensor(value) if isinstance(value, np.ndarray) else value


def _call(
    function: Callable[..., Any], operands: list[Any], attributes: dict[str, Any]
) -> list[Tensor]:
    named = {name: _attribute(value) for name, value in attributes.items()}
    # Also before compiling: Dynamo would report a refusal as a call that it cannot capture.
    with _declining_refusals():
        results = function(*operands, **named)
    if _compiler:
        results = _compiler.run(function, operands, named)
    return list(results) if isinstance(results, tuple | list) else [results]


@contextlib.contextmanager
def _declining_refusals() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        reason = _first_line(error)
        is_refusal = isinstance(error, NotImplementedError) or _REFUSAL.search(reason)
        if not is_refusal or "INTERNAL ASSERT" in reason:
            raise
        raise opconform.Unsupported(f"refused by PyTorch: {reason}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
