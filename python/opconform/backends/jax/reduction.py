"""Reductions, searches and softmax."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax, nn

from opconform._arrays import Array as HostArray
from opconform.backends.jax.bridge import composed, is_floating, maps, require


def _keeping_dtype(reducer: Callable[..., Array]) -> Callable[..., Array]:
    # JAX widens small integers unless it is given a dtype, and with one it sums 16 bits in 16 bits.
    return lambda x, **axes: reducer(x, dtype=None if is_floating(x) else x.dtype, **axes)


def _floating_only(reducer: Callable[..., Array], **keywords: Any) -> Callable[..., Array]:
    def reduce(x: Array, **axes: Any) -> Array:
        require(is_floating(x), "this reduction of integers, which JAX makes floating")
        return reducer(x, **keywords, **axes)

    return reduce


_sum = _keeping_dtype(jnp.sum)


def _sum_of_squares(x: Array, **axes: Any) -> Array:
    composed(x)
    return _sum(jnp.square(x), **axes)


def _log_of_sum(x: Array, **axes: Any) -> Array:
    composed(x)
    return jnp.log(jnp.sum(x, **axes))


_REDUCERS: dict[str, Callable[..., Array]] = {
    "ReduceSum": _sum,
    "ReduceMean": _floating_only(jnp.mean),
    "ReduceProd": _keeping_dtype(jnp.prod),
    "ReduceL1": _floating_only(jnp.linalg.vector_norm, ord=1),
    "ReduceL2": _floating_only(jnp.linalg.vector_norm, ord=2),
    "ReduceSumSquare": _sum_of_squares,
    "ReduceLogSum": _floating_only(_log_of_sum),
    "ReduceLogSumExp": _floating_only(nn.logsumexp),
    "ReduceMax": jnp.max,
    "ReduceMin": jnp.min,
}


def _map_reducer(op: str, reducer: Callable[..., Array]) -> None:
    @maps(op, static=["axes"])
    def reduce(x: Array, axes: HostArray, *, keepdims: int) -> Array:
        return reducer(x, axis=tuple(axes.tolist()), keepdims=bool(keepdims))


for _op, _reducer in _REDUCERS.items():
    _map_reducer(_op, _reducer)


@maps("CumSum", static=["axis"])
def cumulative_sum(x: Array, axis: HostArray, *, reverse: int) -> Array:
    return lax.cumsum(x, axis.item(), reverse=bool(reverse))


@maps("ArgMax")
def arg_max(x: Array, *, axis: int, keepdims: int) -> Array:
    return jnp.argmax(x, axis, keepdims=bool(keepdims))


@maps("ArgMin")
def arg_min(x: Array, *, axis: int, keepdims: int) -> Array:
    return jnp.argmin(x, axis, keepdims=bool(keepdims))


@maps("TopK", static=["k"])
def top_k(x: Array, k: HostArray, *, axis: int, largest: int, sorted: int) -> list[Array]:
    if largest:
        values, indices = lax.top_k(x, k.item(), axis=axis)
        return [values, indices.astype(jnp.int64)]  # JAX's are always int32.
    positions = lax.broadcasted_iota(jnp.int64, x.shape, axis)
    ordered = lax.sort_key_val(x, positions, axis)
    return [lax.slice_in_dim(each, 0, k.item(), axis=axis) for each in ordered]


@maps("Softmax")
def softmax(x: Array, *, axis: int) -> Array:
    return nn.softmax(x, axis)


@maps("LogSoftmax")
def log_softmax(x: Array, *, axis: int) -> Array:
    return nn.log_softmax(x, axis)
