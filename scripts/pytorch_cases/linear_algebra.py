"""Einsum, Det and EyeLike."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from scripts.pytorch_cases.case import Case, integers, uniform


def eye_like(x: Any, *, k: int) -> Any:
    return torch.ones_like(x).tril(k).triu(k)


def cases() -> Iterator[Case]:
    rows: list[tuple[str, str, list[list[int]]]] = [
        ("batched", "bij,bkj->bik", [[2, 2, 3], [2, 2, 3]]),
        ("implicit-order", "aj,jB", [[2, 3], [3, 4]]),
        ("diagonal", "iij,j->i", [[3, 3, 2], [2]]),
        ("trace", "ii", [[3, 3]]),
        ("ellipsis", "...i,i...->...", [[2, 1, 3], [3, 1, 2]]),
        ("broadcast-letter", "ij,jk->ik", [[2, 1], [3, 2]]),
        ("three-operands", "abc,cd,def->abd", [[1, 2, 2], [2, 3], [3, 1, 2]]),
    ]
    for covers, equation, shapes in rows:
        inputs = [uniform(shape) for shape in shapes]
        yield Case(
            "Einsum", covers, partial(torch.einsum, equation), inputs, {"equation": equation}
        )
    wrapping = [integers([2, 3], -(2**40), 2**40)] * 2
    product = partial(torch.einsum, "ij,kj")
    yield Case("Einsum", "int64-wraps", product, wrapping, {"equation": "ij,kj"})

    for covers, shape in [("one", [2, 1, 1]), ("batch", [2, 3, 3]), ("five", [5, 5])]:
        yield Case("Det", covers, torch.linalg.det, [uniform(shape)])
    for covers, shape, k in [("main", [3, 3], 0), ("above", [2, 4], 1), ("below", [4, 3], -2)]:
        yield Case(
            "EyeLike", covers, partial(eye_like, k=k), [uniform(shape)], {"k": k}, grad=False
        )
