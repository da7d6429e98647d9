"""Activations, arithmetic, comparisons and casts."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from opconform.backends.torch.bridge import composed, maps, require

_ONE_SIXTH = float(np.float32(1 / 6))  # As an attribute holds it.

_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    **{
        op: getattr(torch, op.lower())
        for op in """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNaN Log Neg
        Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh""".split()
    },
    "HardSwish": functional.hardswish,
    "Identity": torch.clone,
    "Mish": functional.mish,
    "Not": torch.logical_not,
    "Softplus": functional.softplus,
    "Softsign": functional.softsign,
}
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Equal": torch.eq,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "Xor": torch.logical_xor,
}


def _map_unary(op: str, function: Callable[[Tensor], Tensor]) -> None:
    maps(op)(lambda x: function(x))


def _map_binary(op: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    maps(op)(lambda a, b: function(a, b))


for _op, _unary in _UNARY.items():
    _map_unary(_op, _unary)
for _op, _binary in _BINARY.items():
    _map_binary(_op, _binary)


@maps("Relu6")
def relu6(x: Tensor, *, min: float, max: float) -> Tensor:
    return functional.hardtanh(x, min, max)


@maps("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.threshold(x, alpha, 0.0)


@maps("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.leaky_relu(x, alpha)


@maps("Elu")
def elu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.elu(x, alpha)


@maps("Selu")
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    # torch.selu is this op, with constants that have more digits than the attributes.
    return torch.ops.aten.elu(x, alpha, gamma)


@maps("Celu")
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.celu(x, alpha)


@maps("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    if alpha == _ONE_SIXTH and beta == 0.5 and x.dtype != torch.float64:
        return functional.hardsigmoid(x)
    composed(x)
    return functional.hardtanh(x * alpha + beta, 0.0, 1.0)


@maps("Swish")
def swish(x: Tensor, *, alpha: float) -> Tensor:
    if alpha == 1:
        return functional.silu(x)
    composed(x)
    return x * torch.sigmoid(x * alpha)


@maps("Gelu")
def gelu(x: Tensor, *, approximate: str) -> Tensor:
    return functional.gelu(x, approximate=approximate)


@maps("PRelu")
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    shape = (1,) * (x.ndim - slope.ndim) + slope.shape
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    if not axes or axes == [1]:
        return functional.prelu(x, slope.flatten())
    # PyTorch has a slope for each position of axis 1, so the axes that it varies on go there.
    front = list(range(len(axes)))
    turned = x.movedim(axes, front)
    y = functional.prelu(turned.flatten(0, front[-1]).unsqueeze(0), slope.flatten())
    return y.reshape(turned.shape).movedim(front, axes)


@maps("Div")
def div(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc")


@maps("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return torch.fmod(a, b) if fmod else torch.remainder(a, b)


@maps("Pow")
def power(x: Tensor, y: Tensor) -> Tensor:
    require(x.dtype == y.dtype, "Pow of two dtypes, which PyTorch would promote to one")
    return torch.pow(x, y)


def _stacked(operands: tuple[Tensor, ...]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*operands))


@maps("Sum")
def total(*operands: Tensor) -> Tensor:
    return torch.sum(_stacked(operands), 0, dtype=operands[0].dtype)


@maps("Mean")
def mean(*operands: Tensor) -> Tensor:
    return torch.mean(_stacked(operands), 0)


@maps("Min")
def minimum(*operands: Tensor) -> Tensor:
    return torch.minimum(*operands) if len(operands) == 2 else torch.amin(_stacked(operands), 0)


@maps("Max")
def maximum(*operands: Tensor) -> Tensor:
    return torch.maximum(*operands) if len(operands) == 2 else torch.amax(_stacked(operands), 0)


@maps("Clip")
def clip(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    low, high = (None if bound is None else bound.reshape(()) for bound in (low, high))
    return torch.clamp(x, low, high)


@maps("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(condition, x, y)


@maps("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    require(detect_negative or detect_positive, "IsInf of neither sign")
    if detect_negative and detect_positive:
        return torch.isinf(x)
    return torch.isneginf(x) if detect_negative else torch.isposinf(x)


@maps("Cast")
def cast(x: Tensor, *, to: torch.dtype, saturate: int, round_mode: str) -> Tensor:
    if to.is_floating_point and to.itemsize == 1:
        # PyTorch has no argument for it, and saturates into just this one.
        require(saturate == (to == torch.float8_e4m3fn), f"saturate={saturate} with this type")
        require(to != torch.float8_e8m0fnu or round_mode == "nearest", f"round_mode {round_mode}")
    return x.to(to)
