"""MatMul and Gemm."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from scripts.pytorch_cases.case import INF, NAN, Case, integers, uniform, values


def gemm(a: Any, b: Any, c: Any = None, *, attrs: dict[str, Any]) -> Any:
    a = a.T if attrs.get("transA") else a
    b = b.T if attrs.get("transB") else b
    c = torch.zeros((), dtype=a.dtype) if c is None else c
    return torch.addmm(c, a, b, alpha=attrs.get("alpha", 1), beta=attrs.get("beta", 1))


def cases() -> Iterator[Case]:
    for covers, a, b in [
        ("matrices", [3, 5], [5, 2]),
        ("broadcast", [2, 1, 2, 3], [3, 3, 2]),
        ("vector-left", [3], [2, 3, 2]),
        ("vector-right", [2, 2, 3], [3]),
        ("vectors", [4], [4]),
        ("no-terms", [2, 0], [0, 3]),
    ]:
        yield Case("MatMul", covers, torch.matmul, [uniform(a), uniform(b)])
    special = [values([[INF, 1], [NAN, 2], [3, 4]]), values([[0, 2, -1], [1, 1, 1]])]
    yield Case("MatMul", "special", torch.matmul, special, grad=False)
    wrapping = [integers([2, 3], -(2**40), 2**40), integers([3, 2], -(2**40), 2**40)]
    yield Case("MatMul", "int64-wraps", torch.matmul, wrapping)

    rows: list[tuple[str, list[list[int]], dict[str, Any]]] = [
        ("plain", [[2, 3], [3, 4]], {}),
        ("linear-layer", [[2, 3], [4, 3], [4]], {"transB": 1}),
        ("column-bias", [[3, 2], [3, 4], [2, 1]], {"transA": 1, "alpha": 0.375}),
        ("full-bias", [[3, 2], [4, 3], [2, 4]], {"transA": 1, "transB": 1, "beta": -1.25}),
        ("scalar-bias", [[2, 3], [3, 2], []], {"alpha": -2.5, "beta": 0.75}),
        ("zero-beta", [[2, 3], [3, 2], [2]], {"beta": 0.0}),
        ("no-terms", [[2, 0], [0, 3], [3]], {"beta": 2.0}),
    ]
    for covers, shapes, attrs in rows:
        yield Case("Gemm", covers, partial(gemm, attrs=attrs), [uniform(s) for s in shapes], attrs)
    bias = values([1, -INF, 2])
    yield Case("Gemm", "special", partial(gemm, attrs={}), [*special, bias], grad=False)
    attrs = {"alpha": -3, "beta": 2}
    inputs = [*wrapping, integers([2], 2**60, 2**61)]
    yield Case("Gemm", "int64-wraps", partial(gemm, attrs=attrs), inputs, attrs)
