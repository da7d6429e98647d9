"""The bitwise ops and BitCast."""

from collections.abc import Iterator
from functools import partial

import torch

from scripts.pytorch_cases.case import Case, integers, uniform, values

RANGES = {"uint8": (0, 255), "int16": (-(2**15), 2**15 - 1), "int64": (-(2**62), 2**62)}


def cases() -> Iterator[Case]:
    for dtype, (low, high) in RANGES.items():
        x = integers([2, 3], low, high, dtype)
        for op, combine in [
            ("BitwiseAnd", torch.bitwise_and),
            ("BitwiseOr", torch.bitwise_or),
            ("BitwiseXor", torch.bitwise_xor),
        ]:
            yield Case(op, dtype, combine, [x, integers([3], low, high, dtype)])
        yield Case("BitwiseNot", dtype, torch.bitwise_not, [x])
        for side, shift in [
            ("LEFT", torch.bitwise_left_shift),
            ("RIGHT", torch.bitwise_right_shift),
        ]:
            counts = values([0, 3, 7], dtype)
            yield Case(
                "BitShift", f"{dtype}-{side.lower()}", shift, [x, counts], {"direction": side}
            )

    for to, operand in [
        ("int8", integers([5], 0, 255, "uint8")),
        ("int64", uniform([5], dtype="float64")),
        ("float32", integers([5], 0x3E00_0000, 0x4100_0000, "int32")),
    ]:
        view = partial(torch.Tensor.view, dtype=getattr(torch, to))
        yield Case("BitCast", f"to-{to}", view, [operand], {"to": to}, grad=False)
