"""Running folds, Hardmax, and the normalisations without a scale."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import INF, NAN, Case, distinct, int64, integers, uniform, values


def cumprod(x: Any, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
    lines = x.movedim(int(axis), -1)
    lines = lines.flip(-1) if reverse else lines
    lines = functional.pad(lines, (1, -1), value=1) if exclusive else lines
    y = lines.cumprod(-1)
    return (y.flip(-1) if reverse else y).movedim(-1, int(axis))


def hardmax(x: Any, *, axis: int) -> Any:
    return torch.zeros_like(x).scatter(axis, x.argmax(axis, keepdim=True), 1)


def mean_variance(x: Any, *, axes: tuple[int, ...] = (0, 2, 3), epsilon: float = 1e-9) -> Any:
    deviation, mean = torch.std_mean(x, axes, correction=0, keepdim=True)
    return (x - mean) / (deviation + epsilon)


def local_response(x: Any, *, size: int, alpha: float, beta: float, bias: float) -> Any:
    # PyTorch's even window reaches further down, and ONNX's further up.
    return functional.local_response_norm(x.flip(1), size, alpha, beta, bias).flip(1)


def folds() -> Iterator[Case]:
    zeros = values([[2, 0, 3, -1.5], [0, 2, 0, 4]])
    rows: list[tuple[str, list[Any], dict[str, int]]] = [
        ("columns", [uniform([4, 2]), int64(0)], {}),
        ("zeros", [zeros, int64(-1)], {}),
        ("exclusive-reverse", [uniform([2, 4]), int64(1)], {"exclusive": 1, "reverse": 1}),
        ("exclusive-zeros", [zeros, int64(1)], {"exclusive": 1}),
        ("int64-wraps", [integers([4], 2**20, 2**30), int64(0)], {}),
    ]
    for covers, inputs, attrs in rows:
        yield Case("CumProd", covers, partial(cumprod, **attrs), inputs, attrs)
    for covers, x, axis in [
        ("columns", uniform([4, 2]), 0),
        ("rows", uniform([2, 5], -6, 6), -1),
        ("special", values([[-INF, -INF, 1, INF, 2], [1, -INF, 3, NAN, 0]]).no_grad(), 1),
    ]:
        running = partial(torch.logcumsumexp, dim=axis)
        yield Case("LogCumSumExp", covers, running, [x], {"axis": axis})
    for covers, x, axis in [
        ("middle", distinct([2, 3, 2]), 1),
        ("ties", integers([3, 5], 0, 1, None), -1),
        ("special", values([[1, NAN, NAN], [-INF, -INF, -INF]]), 1),
    ]:
        yield Case("Hardmax", covers, partial(hardmax, axis=axis), [x], {"axis": axis}, grad=False)


def norms() -> Iterator[Case]:
    for covers, p, axis in [("l2", 2, -1), ("l1", 1, -1), ("l2-columns", 2, 0)]:
        normalise = partial(functional.normalize, p=p, dim=axis)
        yield Case("LpNormalization", covers, normalise, [uniform([3, 4])], {"p": p, "axis": axis})
    rows: list[tuple[str, list[int], dict[str, Any]]] = [
        ("channels", [2, 2, 1, 3], {}),
        ("rows", [2, 5], {"axes": (-1,)}),
        ("epsilon", [3, 2, 2], {"axes": (0, 2), "epsilon": 0.25}),
    ]
    for covers, shape, attrs in rows:
        standardise = partial(mean_variance, **attrs)
        yield Case("MeanVarianceNormalization", covers, standardise, [uniform(shape)], attrs)
    for covers, size, beta in [("odd", 3, 0.75), ("even", 4, 0.5), ("wide", 7, 1.25)]:
        attrs = {"size": size, "alpha": 1.5, "beta": beta, "bias": 2.0}
        yield Case("LRN", covers, partial(local_response, **attrs), [uniform([1, 5, 1, 2])], attrs)


def cases() -> Iterator[Case]:
    yield from folds()
    yield from norms()
