"""PyTorch's in-place forms, such as `relu_`, of the ops that are mapped to one call."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from opconform.backends.torch.bridge import maps_in_place, require

_UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Relu
Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh""".split()
_BINARY = {
    "Add": "add_",
    "Sub": "sub_",
    "Mul": "mul_",
    "And": "logical_and_",
    "Or": "logical_or_",
    "Xor": "logical_xor_",
}


def _unary(method: str) -> Callable[[Tensor], Tensor]:
    return lambda x: getattr(x, method)()


def _binary(method: str) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda a, b: getattr(a, method)(b)


def _div(a: Tensor, b: Tensor) -> Tensor:
    return a.div_(b, rounding_mode=None if a.is_floating_point() else "trunc")


def _clip(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    low, high = (None if bound is None else bound.reshape(()) for bound in (low, high))
    return x.clamp_(low, high)


def _swish(x: Tensor, *, alpha: float) -> Tensor:
    require(alpha == 1, "Swish with another alpha")
    return functional.silu(x, inplace=True)


_OTHERS: dict[str, Callable[..., Tensor]] = {
    "Not": _unary("logical_not_"),
    "HardSwish": lambda x: functional.hardswish(x, inplace=True),
    "Mish": lambda x: functional.mish(x, inplace=True),
    "Relu6": lambda x, *, min, max: functional.hardtanh_(x, min, max),
    "ThresholdedRelu": lambda x, *, alpha: functional.threshold_(x, alpha, 0.0),
    "LeakyRelu": lambda x, *, alpha: functional.leaky_relu_(x, alpha),
    "Elu": lambda x, *, alpha: functional.elu_(x, alpha),
    "Selu": lambda x, *, alpha, gamma: torch.ops.aten.elu_(x, alpha, gamma),
    "Celu": lambda x, *, alpha: functional.celu_(x, alpha),
    "Gelu": lambda x, *, approximate: torch.ops.aten.gelu_(x, approximate=approximate),
    "Swish": _swish,
    "Div": _div,
    "Mod": lambda a, b, *, fmod: a.fmod_(b) if fmod else a.remainder_(b),
    "Pow": _binary("pow_"),
    "Clip": _clip,
}

for _op in _UNARY:
    maps_in_place(_op, _unary(f"{_op.lower()}_"))
for _op, _method in _BINARY.items():
    maps_in_place(_op, _binary(_method))
for _op, _function in _OTHERS.items():
    maps_in_place(_op, _function)
