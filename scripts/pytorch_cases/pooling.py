"""The sliding and the global pools."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import INF, NAN, Case, Operand, distinct, integers, uniform, values
from scripts.pytorch_cases.convolution import Attrs, padded


def window(attrs: Attrs) -> Attrs:
    """For pads that are the same at both ends."""
    rank = len(attrs["kernel_shape"])
    return {
        "kernel_size": attrs["kernel_shape"],
        "stride": attrs.get("strides", 1),
        "padding": attrs.get("pads", [0] * rank)[:rank],
        "ceil_mode": bool(attrs.get("ceil_mode")),
    }


def max_pool(x: Any, *, attrs: Attrs) -> Any:
    function = getattr(functional, f"max_pool{x.dim() - 2}d_with_indices")
    y, within = function(x.double(), dilation=attrs.get("dilations", 1), **window(attrs))
    # Each element's own index in X, in the storage order, looked up where the maximum was.
    order = list(range(2, x.dim()))[:: -1 if attrs.get("storage_order") else 1]
    numbers = torch.arange(x.numel()).reshape(x.permute(0, 1, *order).shape).permute(0, 1, *order)
    return y.to(x.dtype), numbers.flatten(2).gather(2, within.flatten(2)).reshape(y.shape)


def max_of_padded(x: Any, *, attrs: Attrs, pads: list[int]) -> Any:
    return max_pool(padded(x, pads, -INF), attrs=attrs | {"pads": [0] * len(pads)})[0]


def average_pool(x: Any, *, attrs: Attrs) -> Any:
    function = getattr(functional, f"avg_pool{x.dim() - 2}d")
    return function(x, count_include_pad=bool(attrs.get("count_include_pad")), **window(attrs))


def average_of_padded(x: Any, *, attrs: Attrs, pads: list[int]) -> Any:
    """PyTorch's own pool has neither dilations nor uneven pads."""
    ones = torch.ones([1, 1, *attrs["kernel_shape"]])
    add_up = partial(
        functional.conv1d, weight=ones, stride=attrs["strides"], dilation=attrs.get("dilations", 1)
    )
    counted = padded(torch.ones_like(x), pads, attrs.get("count_include_pad", 0))
    return add_up(padded(x, pads)) / add_up(counted)


def global_max_pool(x: Any) -> Any:
    return getattr(functional, f"adaptive_max_pool{x.dim() - 2}d")(x, 1)


def global_average_pool(x: Any) -> Any:
    return x.mean(list(range(2, x.dim())), keepdim=True)


def cases() -> Iterator[Case]:
    pair = {"kernel_shape": [2]}
    partial_last = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    volume = {"kernel_shape": [2, 1, 2], "strides": [1, 1, 2]}
    special = values([[[1, NAN, 2, INF, 3, -INF, -INF, NAN, NAN]]])
    ties = integers([1, 2, 3, 3], -1, 0, None)
    rows: list[tuple[str, Operand, Attrs]] = [
        ("defaults", distinct([2, 2, 3, 3]), {"kernel_shape": [2, 2]}),
        ("ceil-mode", distinct([1, 2, 4, 3]), partial_last),
        ("dilated", distinct([1, 2, 7]), pair | {"dilations": [3], "pads": [1, 1]}),
        ("column-major", distinct([1, 2, 3, 2, 4]), volume | {"storage_order": 1}),
        ("ties", ties, {"kernel_shape": [2, 2]}),
        ("special", special, pair),
        ("int8", integers([1, 2, 4, 3], -128, -1, "int8"), partial_last),
        ("uint8", integers([1, 2, 5], 0, 255, "uint8"), pair),
    ]
    for covers, x, attrs in rows:
        compute = partial(max_pool, attrs=attrs)
        yield Case("MaxPool", covers, compute, [x], attrs, strict=covers == "ties")
    rows = [
        ("defaults", uniform([2, 2, 3, 3]), {"kernel_shape": [2, 2]}),
        ("ceil-mode", uniform([1, 2, 4, 3]), partial_last),
        ("ceil-mode-counting-pads", uniform([1, 2, 4, 3]), partial_last | {"count_include_pad": 1}),
        ("volume", uniform([1, 2, 3, 2, 4]), volume),
        ("special", special, pair),
    ]
    for covers, x, attrs in rows:
        yield Case("AveragePool", covers, partial(average_pool, attrs=attrs), [x], attrs)

    line = {"kernel_shape": [4], "strides": [2]}
    padded: list[tuple[str, Attrs, list[int]]] = [
        ("uneven-pads", line | {"pads": [3, 1]}, [3, 1]),
        ("same-upper", line | {"auto_pad": "SAME_UPPER"}, [1, 2]),
        ("same-lower-dilated", line | {"auto_pad": "SAME_LOWER", "dilations": [3]}, [5, 4]),
        ("valid", line | {"auto_pad": "VALID"}, [0, 0]),
    ]
    for covers, attrs, pads in padded:
        x = distinct([2, 1, 7])
        yield Case("MaxPool", covers, partial(max_of_padded, attrs=attrs, pads=pads), [x], attrs)
        own = attrs | {"count_include_pad": int(covers == "same-upper")}
        compute = partial(average_of_padded, attrs=own, pads=pads)
        yield Case("AveragePool", covers, compute, [x], own)

    for covers, x in [
        ("line", distinct([2, 2, 5])),
        ("image", distinct([1, 3, 3, 4])),
        ("volume", distinct([1, 2, 2, 3, 2])),
        ("ties", ties),
        ("special", values([[[1, NAN, 2], [INF, 3, 4], [-INF, -INF, -INF], [INF, -INF, 0]]])),
    ]:
        yield Case("GlobalMaxPool", covers, global_max_pool, [x], strict=covers == "ties")
        yield Case("GlobalAveragePool", covers, global_average_pool, [x])
