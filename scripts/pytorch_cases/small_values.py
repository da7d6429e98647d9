"""Log1p and Expm1, which keep small values, and Shrink, which removes them."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import INF, NAN, Case, uniform, values


def cases() -> Iterator[Case]:
    for op, function in [("Log1p", torch.log1p), ("Expm1", torch.expm1)]:
        yield Case(op, "ordinary", function, [uniform([2, 4], -0.9, 4)])
        yield Case(op, "small", function, [values([2**-12, -(2**-14), 2**-20, -(2**-23)])])
        yield Case(op, "special", function, [values([NAN, INF, -INF, -1, -2, 0])], grad=False)
    hard = partial(functional.hardshrink, lambd=0.75)
    soft = partial(functional.softshrink, lambd=0.75)
    yield Case("Shrink", "hard", hard, [uniform([2, 5])], {"lambd": 0.75})
    yield Case("Shrink", "soft", soft, [uniform([2, 5])], {"lambd": 0.75, "bias": 0.75})
    at_thresholds = values([-0.5, 0.5, 0, 2, -INF])
    yield Case("Shrink", "thresholds", functional.hardshrink, [at_thresholds], strict=True)
