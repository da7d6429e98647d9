"""Reductions, searches, softmax and losses."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from opconform import Call
from opconform.backends.torch.bridge import Ints, composed, maps, require

Reducer = Callable[[Tensor, list[int]], Tensor]


def _product(x: Tensor, axes: list[int]) -> Tensor:
    # It takes one axis, so the others are joined to that.
    moved = x.movedim(axes, list(range(len(axes))))
    joined = moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])
    return torch.prod(joined, 0, dtype=x.dtype)


def _sum_of_squares(x: Tensor, axes: list[int]) -> Tensor:
    composed(x)
    return torch.sum(torch.square(x), axes, dtype=x.dtype)


def _log_of_sum(x: Tensor, axes: list[int]) -> Tensor:
    composed(x)
    require(x.is_floating_point(), "ReduceLogSum of integers")
    return torch.log(torch.sum(x, axes))


def _log_sum_exp(x: Tensor, axes: list[int]) -> Tensor:
    require(x.is_floating_point(), "ReduceLogSumExp of integers, which PyTorch makes floating")
    return torch.logsumexp(x, axes)


_REDUCERS: dict[str, Reducer] = {
    "ReduceSum": lambda x, axes: torch.sum(x, axes, dtype=x.dtype),
    "ReduceMean": torch.mean,
    "ReduceProd": _product,
    "ReduceL1": lambda x, axes: torch.linalg.vector_norm(x, 1, axes),
    "ReduceL2": lambda x, axes: torch.linalg.vector_norm(x, 2, axes),
    "ReduceSumSquare": _sum_of_squares,
    "ReduceLogSum": _log_of_sum,
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": torch.amax,
    "ReduceMin": torch.amin,
}


def _map_reducer(op: str, reducer: Reducer) -> None:
    @maps(op)
    def reduce(x: Tensor, axes: Ints, *, keepdims: int) -> Tensor:
        listed = sorted(axes)
        if not listed:  # PyTorch would read that as every axis.
            return reducer(x.unsqueeze(0), [0])
        y = reducer(x, listed)
        for axis in listed if keepdims else []:
            y = y.unsqueeze(axis)
        return y


for _op, _reducer in _REDUCERS.items():
    _map_reducer(_op, _reducer)


@maps("CumSum")
def cumulative_sum(x: Tensor, axis: int, *, reverse: int) -> Tensor:
    y = torch.cumsum(x.flip(axis) if reverse else x, axis, dtype=x.dtype)
    return y.flip(axis) if reverse else y


@maps("ArgMax")
def arg_max(x: Tensor, *, axis: int, keepdims: int) -> Tensor:
    return torch.argmax(x, axis, bool(keepdims))


@maps("ArgMin")
def arg_min(x: Tensor, *, axis: int, keepdims: int) -> Tensor:
    return torch.argmin(x, axis, bool(keepdims))


@maps("TopK")
def top_k(x: Tensor, k: int, *, axis: int, largest: int, sorted: int) -> tuple[Tensor, ...]:
    """ONNX puts the first of tied elements first. PyTorch promises that only of its stable sort, so
    a row with a tie among its best k + 1 goes to that, and any other to topk."""
    values, indices = torch.topk(x, k, axis, bool(largest), bool(sorted))
    pairs = min(k, x.shape[axis] - 1)
    if pairs < 1:
        return values, indices
    ordered, order = torch.sort(x, dim=axis, descending=bool(largest), stable=True)
    first, second = ordered.narrow(axis, 0, pairs), ordered.narrow(axis, 1, pairs)
    has_tie = ((first == second) | (first.isnan() & second.isnan())).any(axis, keepdim=True)
    return (
        torch.where(has_tie, ordered.narrow(axis, 0, k), values),
        torch.where(has_tie, order.narrow(axis, 0, k), indices),
    )


@maps("Softmax")
def softmax(x: Tensor, *, axis: int) -> Tensor:
    return torch.softmax(x, axis)


@maps("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int) -> Tensor:
    return torch.log_softmax(x, axis)


def _ignored(ignore_index: int | None) -> int:
    return -100 if ignore_index is None else ignore_index  # PyTorch's own default, and no label.


@maps("NegativeLogLikelihoodLoss")
def likelihood_loss(
    x: Tensor, labels: Tensor, weights: Tensor | None, *, ignore_index: int | None, reduction: str
) -> Tensor:
    return functional.nll_loss(
        x, labels.long(), weights, ignore_index=_ignored(ignore_index), reduction=reduction
    )


@maps("SoftmaxCrossEntropyLoss")
def cross_entropy_loss(
    x: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    *,
    ignore_index: int | None,
    reduction: str,
    call: Call,
) -> tuple[Tensor, ...]:
    if call.outputs[1] is None:
        loss = functional.cross_entropy(
            x, labels.long(), weights, ignore_index=_ignored(ignore_index), reduction=reduction
        )
        return (loss,)
    # cross_entropy is these two, and does not show what is between them.
    log_prob = torch.log_softmax(x, 1)
    loss = likelihood_loss(
        log_prob, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return loss, log_prob
