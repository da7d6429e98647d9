"""Ops whose shapes depend on data, and Dropout where it draws nothing."""

from collections.abc import Iterator
from typing import Any

import torch
from torchvision import ops

from scripts.pytorch_cases.case import (
    NAN,
    Case,
    booleans,
    distinct,
    int64,
    integers,
    uniform,
    values,
)


def non_zero() -> Iterator[Case]:
    operands = {
        "rank-3": integers([2, 3, 4], -1, 1, None),
        "bool": booleans([3, 5]),
        "special": values([0.0, -0.0, NAN, 2.0]),
    }
    for covers, x in operands.items():
        yield Case("NonZero", covers, lambda x: torch.nonzero(x).T, [x], grad=False)


def compress() -> Iterator[Case]:
    def along(axis: int) -> Any:
        return lambda x, keep: x.index_select(axis, torch.nonzero(keep)[:, 0])

    keep = values([1, 0, 1], "bool")
    yield Case("Compress", "middle", along(1), [uniform([2, 3, 2]), keep], {"axis": 1})
    yield Case("Compress", "short", along(-1), [uniform([2, 5]), keep], {"axis": -1})
    yield Case(
        "Compress", "flat", lambda x, keep: x.ravel()[keep], [uniform([3, 4]), booleans([12])]
    )


def unique() -> Iterator[Case]:
    def along(axis: int | None) -> Any:
        def compute(x: torch.Tensor) -> Any:
            y, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True, dim=axis)
            return y, None, inverse.ravel(), counts

        return compute

    yield Case("Unique", "flat", along(None), [integers([3, 5], -3, 3, None)], grad=False)
    yield Case("Unique", "rows", along(0), [integers([12, 2], -1, 1)], {"axis": 0})
    bits = integers([2, 14, 2], 0, 1, None)
    yield Case("Unique", "middle", along(1), [bits], {"axis": -2}, grad=False)


def suppression() -> Iterator[Case]:
    def compute(boxes: Any, scores: Any, most: Any, iou: Any, least: Any = None) -> Any:
        corners = ops.box_convert(boxes, "cxcywh", "xyxy")
        rows = [
            [batch, label, int(box)]
            for batch, classes in enumerate(scores)
            for label, score in enumerate(classes)
            for box in ops.nms(corners[batch], score, float(iou))[: int(most)]
            if least is None or score[box] > least
        ]
        return torch.tensor(rows)

    for covers, batches, labels, rest in (
        ("one-class", 1, 1, [int64(20), values(0.25)]),
        ("limited", 2, 2, [int64(3), values(0.125)]),
        ("score-threshold", 1, 3, [int64(20), values(0.5), values(0.1)]),
    ):
        inputs = [uniform([batches, 12, 4], 0.5, 2), distinct([batches, labels, 12]), *rest]
        yield Case("NonMaxSuppression", covers, compute, inputs, {"center_point_box": 1}, False)


def dropout() -> Iterator[Case]:
    def compute(x: torch.Tensor, ratio: Any = 0.5, training: Any = False) -> Any:
        return torch.native_dropout(x, float(ratio), bool(training))

    x = uniform([2, 5])
    yield Case("Dropout", "defaults", compute, [x])
    for covers, ratio, training in (("inference", 0.75, 0), ("zero-ratio", 0.0, 1)):
        yield Case(
            "Dropout", covers, compute, [x, values(ratio).no_grad(), values(training, "bool")]
        )


def cases() -> Iterator[Case]:
    for family in (non_zero, compress, unique, suppression, dropout):
        yield from family()
