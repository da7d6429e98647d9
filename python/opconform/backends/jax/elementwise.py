"""Activations, arithmetic, comparisons and casts."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from jax.scipy import special

from opconform.backends.jax.bridge import composed, is_floating, maps, require

_UNARY: dict[str, Callable[[Array], Array]] = {
    **{
        op: getattr(jnp, op.lower())
        for op in """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Floor IsNaN Log
        Reciprocal Round Sign Sin Sinh Sqrt Tan Tanh""".split()
    },
    "Erf": special.erf,
    "HardSwish": nn.hard_swish,
    "Identity": jnp.copy,
    "Mish": nn.mish,
    "Neg": jnp.negative,
    "Not": jnp.logical_not,
    "Relu": nn.relu,
    "Sigmoid": nn.sigmoid,
    "Softplus": nn.softplus,
    "Softsign": nn.soft_sign,
}
_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": jnp.add,
    "Sub": jnp.subtract,
    "Mul": jnp.multiply,
    "PRelu": nn.leaky_relu,
    "Equal": jnp.equal,
    "Less": jnp.less,
    "LessOrEqual": jnp.less_equal,
    "Greater": jnp.greater,
    "GreaterOrEqual": jnp.greater_equal,
    "And": jnp.logical_and,
    "Or": jnp.logical_or,
    "Xor": jnp.logical_xor,
}
_SELU_CONSTANTS = (1.6732632423543772, 1.0507009873554805)


def _map_functions() -> None:
    """The wrappers take the operands alone, and hide the other parameters of JAX's functions."""
    for op, unary in _UNARY.items():
        maps(op)((lambda function: lambda x: function(x))(unary))
    for op, binary in _BINARY.items():
        maps(op)((lambda function: lambda a, b: function(a, b))(binary))


_map_functions()


def _are_constants(x: Array, attributes: tuple[float, ...], constants: tuple[float, ...]) -> bool:
    """An attribute has only the digits of float32, so in float64 it is another number."""
    return bool(x.dtype != jnp.float64 and np.array_equal(attributes, np.float32(constants)))


@maps("Relu6")
def relu6(x: Array, *, min: float, max: float) -> Array:
    return nn.relu6(x) if (min, max) == (0, 6) else jnp.clip(x, min, max)


@maps("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float) -> Array:
    return jnp.where(x > alpha, x, 0)


@maps("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return nn.leaky_relu(x, alpha)


@maps("Elu")
def elu(x: Array, *, alpha: float) -> Array:
    return nn.elu(x, alpha)


@maps("Selu")
def selu(x: Array, *, alpha: float, gamma: float) -> Array:
    if _are_constants(x, (alpha, gamma), _SELU_CONSTANTS):
        return nn.selu(x)
    composed(x)
    return gamma * nn.elu(x, alpha)


@maps("Celu")
def celu(x: Array, *, alpha: float) -> Array:
    return nn.celu(x, alpha)


@maps("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float, beta: float) -> Array:
    if _are_constants(x, (alpha, beta), (1 / 6, 0.5)):
        return nn.hard_sigmoid(x)
    composed(x)
    return jnp.clip(x * alpha + beta, 0, 1)


@maps("Swish")
def swish(x: Array, *, alpha: float) -> Array:
    if alpha == 1:
        return nn.silu(x)
    composed(x)
    return x * nn.sigmoid(x * alpha)


@maps("Gelu")
def gelu(x: Array, *, approximate: str) -> Array:
    return nn.gelu(x, approximate=approximate == "tanh")


@maps("Div")
def div(a: Array, b: Array) -> Array:
    # jnp.divide makes integers floating, and jnp.floor_divide does not truncate.
    return jnp.divide(a, b) if is_floating(a) else lax.div(*jnp.broadcast_arrays(a, b))


@maps("Mod")
def mod(a: Array, b: Array, *, fmod: int) -> Array:
    return jnp.fmod(a, b) if fmod else jnp.remainder(a, b)


@maps("Pow")
def power(x: Array, y: Array) -> Array:
    keeps_dtype = x.dtype == y.dtype or (is_floating(x) and not is_floating(y))
    require(keeps_dtype, "Pow of two dtypes, which JAX would promote to one")
    return jnp.power(x, y)


def _stacked(operands: tuple[Array, ...]) -> Array:
    return jnp.stack(jnp.broadcast_arrays(*operands))


@maps("Sum")
def total(*operands: Array) -> Array:
    return jnp.sum(_stacked(operands), 0)


@maps("Mean")
def mean(*operands: Array) -> Array:
    return jnp.mean(_stacked(operands), 0)


@maps("Min")
def minimum(*operands: Array) -> Array:
    return jnp.minimum(*operands) if len(operands) == 2 else jnp.min(_stacked(operands), 0)


@maps("Max")
def maximum(*operands: Array) -> Array:
    return jnp.maximum(*operands) if len(operands) == 2 else jnp.max(_stacked(operands), 0)


@maps("Clip")
def clip(x: Array, low: Array | None, high: Array | None) -> Array:
    return jnp.clip(x, *(None if bound is None else bound.reshape(()) for bound in (low, high)))


@maps("Where")
def where(condition: Array, x: Array, y: Array) -> Array:
    return jnp.where(condition, x, y)


@maps("IsInf")
def is_inf(x: Array, *, detect_negative: int, detect_positive: int) -> Array:
    tests = {(1, 1): jnp.isinf, (1, 0): jnp.isneginf, (0, 1): jnp.isposinf}
    require((detect_negative, detect_positive) in tests, "IsInf of neither sign")
    return tests[detect_negative, detect_positive](x)


@maps("Cast")
def cast(x: Array, *, to: np.dtype[Any]) -> Array:
    return jnp.astype(x, to)
