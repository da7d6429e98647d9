"""The normalisations: jax.nn.standardize, and then a scale and a bias."""

import jax.numpy as jnp
from jax import Array, nn

from opconform import Call
from opconform.backends.jax.bridge import by_channel, composed, maps, require


def _check(x: Array, *parameters: Array | None) -> None:
    composed(x)
    require(
        all(each is None or each.dtype == x.dtype for each in parameters),
        "a normalisation of several dtypes, which JAX would promote to one",
    )


def _standardised(x: Array, axes: range | list[int], epsilon: float) -> Array:
    # JAX documents that its default, a variance in one pass, cancels.
    return nn.standardize(x, tuple(axes), epsilon=epsilon, algorithm="stable")


@maps("BatchNormalization")
def batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int,
    call: Call,
) -> Array:
    require(not any(call.outputs[1:]), "running statistics, which JAX does not keep")
    _check(x, scale, bias, mean, variance)
    if training_mode:
        y = _standardised(x, [0, *range(2, x.ndim)], epsilon)
    else:
        y = nn.standardize(x, None, by_channel(mean, x), by_channel(variance, x), epsilon)
    return y * by_channel(scale, x) + by_channel(bias, x)


@maps("InstanceNormalization")
def instance_norm(x: Array, scale: Array, bias: Array, *, epsilon: float) -> Array:
    _check(x, scale, bias)
    y = _standardised(x, range(2, x.ndim), epsilon)
    return y * by_channel(scale, x) + by_channel(bias, x)


@maps("GroupNormalization")
def group_norm(x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float) -> Array:
    _check(x, scale, bias)
    groups = x.reshape(x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:])
    y = _standardised(groups, range(2, groups.ndim), epsilon).reshape(x.shape)
    return y * by_channel(scale, x) + by_channel(bias, x)


@maps("LayerNormalization")
def layer_norm(
    x: Array, scale: Array, bias: Array | None, *, axis: int, epsilon: float, call: Call
) -> Array:
    require(not any(call.outputs[1:]), "the statistics of LayerNormalization")
    _check(x, scale, bias)
    y = _standardised(x, range(axis, x.ndim), epsilon) * scale
    return y if bias is None else y + bias


@maps("RMSNormalization")
def rms_norm(x: Array, scale: Array, *, axis: int, epsilon: float) -> Array:
    _check(x, scale)
    # About a mean of 0, the variance is the mean of the squares.
    axes, mean = tuple(range(axis, x.ndim)), jnp.zeros((), x.dtype)
    return nn.standardize(x, axes, mean, epsilon=epsilon, algorithm="stable") * scale
