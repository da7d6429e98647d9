"""Softmax, LogSoftmax and the Reduction family."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from scripts.pytorch_cases.case import (
    INF,
    NAN,
    Case,
    Operand,
    booleans,
    distinct,
    int64,
    integers,
    uniform,
    values,
)

Function = Callable[..., Any]

NON_FINITE = [[1, NAN, 2], [1, INF, 2], [1, -INF, 2], [INF, 3, -INF], [-INF, -INF, -INF]]
FAR_APART = [[1000, 1004, 996], [-10048, -9984, -10112], [-96, 0, 96]]
# Neighbours that a double cannot tell apart.
WIDE = [[2**53, 2**53 + 1, 3], [-(2**53), -(2**53) - 1, -5], [2**63 - 1, 2**63 - 2, 7]]
UNSIGNED = [[2**63, 2**63 + 1, 9], [2**64 - 1, 4, 2**63 - 1]]

# Each reduces the last axis.
REDUCTIONS: dict[str, Function] = {
    "ReduceSum": lambda x: x.sum(-1, dtype=x.dtype),
    "ReduceMean": lambda x: x.mean(-1),
    "ReduceMax": lambda x: x.amax(-1),
    "ReduceMin": lambda x: x.amin(-1),
    "ReduceProd": lambda x: x.prod(-1, dtype=x.dtype),
    "ReduceL1": lambda x: x.abs().sum(-1, dtype=x.dtype),
    "ReduceL2": lambda x: torch.linalg.vector_norm(x, dim=-1),
    "ReduceLogSum": lambda x: x.sum(-1).log(),
    "ReduceLogSumExp": lambda x: x.logsumexp(-1),
    "ReduceSumSquare": lambda x: (x * x).sum(-1, dtype=x.dtype),
}


def softmax_cases(op: str, function: Function) -> Iterator[Case]:
    def case(covers: str, x: Operand, axis: int | None = None, grad: bool = True) -> Case:
        compute = functools.partial(function, dim=-1 if axis is None else axis)
        return Case(op, covers, compute, [x], {} if axis is None else {"axis": axis}, grad=grad)

    yield case("default-axis", uniform([3, 7], -3, 3))
    yield case("first-axis", uniform([4, 3, 2]), 0)
    yield case("negative-axis", uniform([2, 5, 3]), -2)
    yield case("rank-8", uniform([1, 2, 1, 3, 1, 2, 1, 2]), 3)
    yield case("large-logits", values(FAR_APART), grad=False)
    yield case("masked", values([[0.5, -INF, 1.5], [-INF, -1, -0.25]]))
    yield case("non-finite", values(NON_FINITE), grad=False)
    yield case("empty", uniform([2, 0]))


def reduce_case(
    op: str, covers: str, x: Operand, axes: list[int] | None, keepdims: int = 1, **options: Any
) -> Case:
    """`noop` sets noop_with_empty_axes, and `function` replaces the op's own."""
    noop = options.pop("noop", 0)
    function = options.pop("function", REDUCTIONS[op])
    rank = len(x.shape)
    reduced = [axis % rank for axis in axes] if axes else [] if noop else list(range(rank))

    def compute(data: torch.Tensor, *_: Any) -> Any:
        kept = [axis for axis in range(rank) if axis not in reduced]
        rows = data.permute(kept + reduced).unsqueeze(-1).flatten(len(kept))
        shape = [1 if a in reduced else n for a, n in enumerate(x.shape) if keepdims or a in kept]
        return function(rows).reshape(shape)

    attrs = {"keepdims": keepdims} | ({"noop_with_empty_axes": 1} if noop else {})
    return Case(op, covers, compute, [x] if axes is None else [x, int64(axes)], attrs, **options)


def floating_reductions(op: str) -> Iterator[Case]:
    def data(*shape: int) -> Operand:
        if op in ("ReduceMax", "ReduceMin"):
            return distinct(shape)
        return uniform(shape, 0.5, 1.5) if op in ("ReduceLogSum", "ReduceProd") else uniform(shape)

    yield reduce_case(op, "middle-axis", data(2, 5, 3), [1])
    yield reduce_case(op, "axes-apart", data(2, 3, 2, 2), [-1, 1], 0)
    yield reduce_case(op, "all-axes", data(3, 4), None, 0)
    yield reduce_case(op, "empty-axes", data(2, 3), [])
    yield reduce_case(op, "noop", data(2, 3), [], noop=1)
    yield reduce_case(op, "scalar", values(1.25), None)
    yield reduce_case(op, "rank-8", data(1, 2, 1, 2, 1, 1, 2, 2), [6, -7, 4])
    yield reduce_case(op, "non-finite", values(NON_FINITE), [1], 0, grad=False)
    if op not in ("ReduceMean", "ReduceMax", "ReduceMin"):
        yield reduce_case(op, "empty-set", uniform([2, 0, 2]), [1], grad=False)


def through_numpy(function: Function) -> Function:
    return lambda x: torch.from_numpy(np.array(function(x.numpy())))


def integer_reductions() -> Iterator[Case]:
    for op in ("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceSumSquare"):
        yield reduce_case(op, "int64", int64(WIDE), [1])
        yield reduce_case(op, "int8", integers([3, 5], -128, 127, "int8"), [-1], 0)
    for op, name in (("ReduceSum", "sum"), ("ReduceMax", "max"), ("ReduceMin", "min")):
        function = through_numpy(functools.partial(getattr(np, name), axis=-1))
        yield reduce_case(op, "uint64", values(UNSIGNED, "uint64"), [1], function=function)
    for op in ("ReduceMax", "ReduceMin"):
        yield reduce_case(op, "bool", booleans([6, 2]), [1])
    yield reduce_case(
        "ReduceMean",
        "int64",
        int64([[7, 8, 2], [-7, -8, -2], [2**55 + 1, 2**55 + 1, 2**55 + 1]]),
        [1],
        function=lambda x: torch.div(x.sum(-1), x.shape[-1], rounding_mode="trunc"),
    )
    for op in ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp"):
        function = functools.partial(lambda f, x: f(x.double()).to(x.dtype), REDUCTIONS[op])
        yield reduce_case(op, "int32", integers([4, 5], 1, 6, "int32"), [1], function=function)


def reduction_conventions() -> Iterator[Case]:
    tied = values([[2, 1, 2, 1], [-3, -3, -3, -3], [-5, -1, -2, -4]])
    zeros = values([[0, 2, -3], [0, 1.5, 0], [0, 0, 0], [1, -2, 0.5]])
    for op, identity in (("ReduceMax", -INF), ("ReduceMin", INF)):
        yield reduce_case(op, "ties", tied, [1], strict=True)
        extreme = np.max if op == "ReduceMax" else np.min
        function = through_numpy(functools.partial(extreme, axis=-1, initial=identity))
        yield reduce_case(op, "empty-set", uniform([2, 0]), [1], function=function, grad=False)
    for op in ("ReduceProd", "ReduceL1", "ReduceL2"):
        yield reduce_case(op, "zeros", zeros, [1], strict=op != "ReduceProd")
    yield reduce_case("ReduceLogSumExp", "large", values(FAR_APART), [1], grad=False)


def cumsum_case(covers: str, x: Operand, axis: int, exclusive: int, reverse: int) -> Case:
    def compute(data: torch.Tensor, _: Any) -> Any:
        data = data.flip(axis) if reverse else data
        if exclusive:
            first = torch.zeros_like(data.narrow(axis, 0, 1))
            data = torch.cat([first, data.narrow(axis, 0, data.shape[axis] - 1)], axis)
        sums = data.cumsum(axis, dtype=data.dtype)
        return sums.flip(axis) if reverse else sums

    attrs = {"exclusive": exclusive, "reverse": reverse}
    return Case("CumSum", covers, compute, [x, values(axis, "int32")], attrs)


def position_cases(op: str, function: Function, unsigned: Function) -> Iterator[Case]:
    def case(covers: str, x: Operand, **attrs: int) -> Case:
        axis, keep = attrs.get("axis", 0), bool(attrs.get("keepdims", 1))

        def compute(data: torch.Tensor) -> Any:
            if attrs.get("select_last_index"):
                return data.shape[axis] - 1 - function(data.flip(axis), axis, keep)
            return function(data, axis, keep)

        return Case(op, covers, compute, [x], attrs, grad=False)

    ties = integers([4, 6], 0, 2, None)
    yield case("defaults", distinct([4, 3]))
    yield case("negative-axis", distinct([2, 4, 3]), axis=-2, keepdims=0)
    yield case("first-tie", ties, axis=1)
    yield case("last-tie", ties, axis=1, select_last_index=1)
    yield case("non-finite", values([*NON_FINITE, [2, NAN, NAN], [-0.0, 0.0, -0.0]]), axis=1)
    yield case("int64", int64(WIDE), axis=1)
    yield Case(
        op,
        "uint64",
        lambda x: unsigned(x.numpy(), 1, keepdims=True),
        [values(UNSIGNED, "uint64")],
        {"axis": 1},
    )


def top_k_case(covers: str, x: Operand, k: int, **attrs: int) -> Case:
    def compute(data: torch.Tensor, _: Any) -> Any:
        # torch.topk leaves the order of ties open, where ONNX fixes it.
        axis = attrs.get("axis", -1)
        ordered = data.sort(dim=axis, descending=bool(attrs.get("largest", 1)), stable=True)
        return tuple(part.narrow(axis, 0, k) for part in ordered)

    return Case("TopK", covers, compute, [x, int64([k])], attrs)


def cases() -> Iterator[Case]:
    yield from softmax_cases("Softmax", torch.softmax)
    yield from softmax_cases("LogSoftmax", torch.log_softmax)
    for op in REDUCTIONS:
        yield from floating_reductions(op)
    yield from integer_reductions()
    yield from reduction_conventions()

    yield cumsum_case("plain", uniform([2, 5, 2]), 1, 0, 0)
    yield cumsum_case("exclusive", uniform([4, 3]), 0, 1, 0)
    yield cumsum_case("reverse", uniform([2, 5]), -1, 0, 1)
    yield cumsum_case("exclusive-reverse", uniform([2, 4, 2]), -2, 1, 1)
    yield cumsum_case("non-finite", values(NON_FINITE), 1, 1, 0)
    yield cumsum_case("int64", int64(WIDE), 1, 0, 0)
    yield cumsum_case("uint8", integers([2, 6], 0, 255, "uint8"), 1, 1, 1)

    yield from position_cases("ArgMax", torch.argmax, np.argmax)
    yield from position_cases("ArgMin", torch.argmin, np.argmin)

    yield top_k_case("defaults", distinct([3, 6]), 2)
    yield top_k_case("smallest", distinct([2, 5, 2]), 3, axis=1, largest=0)
    yield top_k_case("whole-axis", distinct([4, 2]), 4, axis=-2)
    yield top_k_case("unsorted", distinct([2, 6]), 3, sorted=0)
    yield top_k_case("none", distinct([2, 3]), 0)
    yield top_k_case("ties", values([[1, 1, 1, 5], [2, 0, 2, 2]]), 2)
    yield top_k_case("non-finite", values(NON_FINITE), 2)
    yield top_k_case("non-finite-smallest", values(NON_FINITE), 2, largest=0)
    yield top_k_case("int64", int64(WIDE), 2)
