"""Conv, ConvTranspose, SequenceConv and the 8-bit convolutions."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import INF, NAN, Case, Operand, integers, uniform, values
from scripts.pytorch_cases.quantised import int8, saturate, uint8

Attrs = dict[str, Any]
# What a case covers, its shapes, its attributes, and the pads that those come to.
Row = tuple[str, list[list[int]], Attrs, list[int] | None]


def padded(x: Any, pads: Sequence[int], value: float = 0) -> Any:
    """ONNX lists all beginnings and then all ends; PyTorch lists pairs from the last axis."""
    rank = len(pads) // 2
    pairs = [pads[axis + side] for axis in reversed(range(rank)) for side in (0, rank)]
    return functional.pad(x, pairs, value=value)


def steps(attrs: Attrs) -> Attrs:
    names = {"stride": "strides", "dilation": "dilations", "groups": "group"}
    return {theirs: attrs.get(ours, 1) for theirs, ours in names.items()}


def conv(x: Any, w: Any, b: Any = None, *, attrs: Attrs, pads: list[int] | None = None) -> Any:
    x = padded(x, pads or attrs.get("pads", []))
    return getattr(functional, f"conv{x.dim() - 2}d")(x, w, b, **steps(attrs))


def conv_transpose(x: Any, w: Any, b: Any = None, *, attrs: Attrs, pads: list[int] | None) -> Any:
    function = getattr(functional, f"conv_transpose{x.dim() - 2}d")
    full = function(x, w, output_padding=attrs.get("output_padding", 0), **steps(attrs))
    y = padded(full, [-pad for pad in pads or attrs.get("pads", [])])
    return y if b is None else y + b.reshape([-1] + [1] * (x.dim() - 2))


def floating_convolutions() -> Iterator[Case]:
    uneven = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2], "kernel_shape": [3, 2]}
    line = [[1, 2, 5], [1, 2, 2]]
    rows: list[Row] = [
        ("defaults", [[2, 2, 3, 3], [2, 2, 2, 2], [2]], {}, None),
        ("uneven", [[1, 1, 5, 4], [2, 1, 3, 2]], uneven, None),
        ("groups", [[1, 4, 4], [6, 2, 2], [6]], {"group": 2, "pads": [0, 1]}, None),
        ("depthwise", [[1, 2, 3, 3], [2, 1, 3, 3]], {"group": 2, "pads": [1, 1, 1, 1]}, None),
        ("volume", [[1, 1, 3, 2, 4], [1, 1, 2, 2, 2], [1]], {"strides": [1, 1, 2]}, None),
        ("same-upper", line, {"auto_pad": "SAME_UPPER", "dilations": [3]}, [1, 2]),
        ("same-lower", line, {"auto_pad": "SAME_LOWER", "strides": [2]}, [1, 0]),
        ("valid", line, {"auto_pad": "VALID", "strides": [2]}, None),
        ("only-padding", [[1, 1, 2], [1, 1, 1], [1]], {"pads": [2, 1]}, None),
    ]
    for covers, shapes, attrs, pads in rows:
        compute = partial(conv, attrs=attrs, pads=pads)
        yield Case("Conv", covers, compute, [uniform(s) for s in shapes], attrs)
    special = [values([[[1, INF, 2, 3, NAN, 4, -INF, INF]]]), values([[[2, -1]]])]
    yield Case("Conv", "special", partial(conv, attrs={}), special, grad=False)

    line = [[1, 2, 3], [2, 1, 3], [1]]
    rows = [
        ("defaults", [[2, 2, 2, 2], [2, 1, 2, 2], [1]], {}, None),
        ("uneven", [[1, 1, 2, 3], [1, 2, 3, 2]], uneven | {"output_padding": [1, 1]}, None),
        ("groups", [[1, 4, 2], [4, 3, 2], [6]], {"group": 2, "strides": [3]}, None),
        ("volume", [[1, 1, 2, 1, 2], [1, 1, 2, 2, 2]], {"strides": [1, 1, 2]}, None),
        ("same-upper", line, {"auto_pad": "SAME_UPPER", "strides": [2]}, [0, 1]),
        ("same-lower", line, {"auto_pad": "SAME_LOWER", "strides": [2]}, [1, 0]),
        ("output-shape", line, {"output_shape": [4], "strides": [2], "pads": [0, 1]}, [2, 1]),
        ("surplus", line, {"output_shape": [8], "strides": [2]}, [0, -1]),
    ]
    for covers, shapes, attrs, pads in rows:
        compute = partial(conv_transpose, attrs=attrs, pads=pads)
        yield Case("ConvTranspose", covers, compute, [uniform(s) for s in shapes], attrs)
    compute = partial(conv_transpose, attrs={}, pads=None)
    yield Case("ConvTranspose", "special", compute, special, grad=False)


def sequence_conv(x: Any, w: Any, *, offsets: list[int], start: int, length: int) -> Any:
    margin = abs(start) + length
    filters = w.reshape(length, x.shape[1], -1).permute(2, 1, 0)
    parts = []
    for first, last in itertools.pairwise(offsets):
        y = functional.conv1d(functional.pad(x[first:last].T, [margin, margin]), filters)
        parts.append(y.narrow(1, margin + start, last - first).T)
    return torch.cat(parts)


def sequence_convolutions() -> Iterator[Case]:
    offsets = [0, 1, 1, 5, 7]
    for covers, start, length in [
        ("centred", -1, 3),
        ("default-start", 0, 2),
        ("ahead", 2, 2),
        ("behind", -3, 2),
        ("out-of-reach", -9, 1),
    ]:
        attrs = {"context_length": length}
        attrs |= {"context_start": start, "context_stride": 1} if start else {}
        compute = partial(sequence_conv, offsets=offsets, start=start, length=length)
        inputs = [uniform([7, 2]).with_lod([offsets]), uniform([2 * length, 3])]
        yield Case("SequenceConv", covers, compute, inputs, attrs, output_lod=[offsets])


def centred(tensor: Any, zero: Any) -> Any:
    shape = [-1] + [1] * (tensor.dim() - 1)
    return tensor.double() - (0 if zero is None else zero.double().reshape(shape))


def conv_integer(x: Any, w: Any, x_zero: Any = None, w_zero: Any = None, *, attrs: Attrs) -> Any:
    pads = [0, 1] if attrs.get("auto_pad") == "SAME_UPPER" else None
    return conv(centred(x, x_zero), centred(w, w_zero), attrs=attrs, pads=pads).int()


def qlinear_conv(*inputs: Any, attrs: Attrs) -> Any:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = inputs
    per_channel = [-1] + [1] * (x.dim() - 2)
    total = conv_integer(x, w, x_zero, w_zero, attrs=attrs)
    total = total + bias[0].reshape(per_channel) if bias else total
    rounded = torch.round(total * x_scale * w_scale.reshape(per_channel) / y_scale)
    return saturate(rounded + y_zero, y_zero.dtype)


def scale(data: Any) -> Operand:
    return values(data, "float32")


def quantised_convolutions() -> Iterator[Case]:
    uneven = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2], "kernel_shape": [3, 2]}
    grouped = {"group": 2, "auto_pad": "SAME_UPPER"}
    extremes = [values([[[255], [255]]], "uint8"), values([[[127], [127]]], "int8")]
    rows: list[tuple[str, Sequence[Operand | None], Attrs]] = [
        ("no-zero-points", [uint8(2, 2, 3, 3), uint8(2, 2, 2, 2)], {}),
        ("padding", [uint8(1, 2, 5, 4), int8(2, 2, 3, 2), uint8(), int8()], uneven),
        ("per-channel", [int8(1, 4, 4), uint8(4, 2, 2), None, uint8(4)], grouped),
        ("volume", [int8(1, 1, 3, 2, 3), int8(2, 1, 2, 2, 2), int8()], {}),
        ("past-int16", extremes, {}),
    ]
    for covers, inputs, attrs in rows:
        yield Case("ConvInteger", covers, partial(conv_integer, attrs=attrs), inputs, attrs)

    single = [uint8(1, 2, 5, 4), scale(0.02), uint8(), int8(2, 2, 3, 2), scale(0.013), int8()]
    several = [int8(1, 4, 4), scale(0.03), int8(), uint8(4, 2, 2)]
    several += [scale([0.01, 0.02, 0.007, 0.04]), uint8(4), scale(0.3), values(-3, "int8")]
    halves = [values([[[-128, -5, -3, -1, 1, 3, 5, 127]]], "int8"), scale(0.5), values(0, "int8")]
    halves += [values([[[3]]], "int8"), scale(0.25), values(0, "int8"), scale(0.25)]
    rows = [
        ("padding", [*single, scale(0.4), values(120, "uint8")], uneven),
        ("per-channel", [*several, integers([4], -9000, 9000, "int32")], grouped),
        ("ties-and-saturation", [*halves, values(1, "int8")], {}),
    ]
    for covers, inputs, attrs in rows:
        compute = partial(qlinear_conv, attrs=attrs)
        yield Case("QLinearConv", covers, compute, inputs, attrs, grad=False)


def cases() -> Iterator[Case]:
    yield from floating_convolutions()
    yield from sequence_convolutions()
    yield from quantised_convolutions()
