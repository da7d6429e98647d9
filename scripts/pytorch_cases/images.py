"""Lp pools, unpooling, folding, cropping, affine grids, and torchvision's pool and convolution."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torchvision
from torch.nn import functional

from scripts.pytorch_cases.case import Case, distinct, int64, uniform, values


def lp_pool(x: Any, *, p: int, kernel_shape: list[int], strides: list[int]) -> Any:
    # PyTorch leaves the absolute value out.
    return functional.lp_pool2d(x.abs(), p, kernel_shape, strides)


def global_lp_pool(x: Any, *, p: int) -> Any:
    return torch.linalg.vector_norm(x, p, tuple(range(2, x.dim())), keepdim=True)


def max_unpool(x: Any, indices: Any, shape: Any = None, *, stride: int, pad: int) -> Any:
    size = None if shape is None else shape.tolist()
    area = math.prod(size[2:] if size else [(n - 1) * stride + 2 - 2 * pad for n in x.shape[2:]])
    # PyTorch counts within each plane.
    return functional.max_unpool2d(x, indices % area, 2, stride, pad, size)


def roi_pool(x: Any, rois: Any, *, pooled_shape: list[int], spatial_scale: float) -> Any:
    return torchvision.ops.roi_pool(x, rois, pooled_shape, spatial_scale)


def pools() -> Iterator[Case]:
    attrs: dict[str, Any]
    for p, shape in [(1, [2, 1, 4]), (2, [1, 2, 2, 3]), (3, [1, 1, 2, 2, 2])]:
        attrs = {"p": p, "kernel_shape": [2, 3], "strides": [1, 2]}
        yield Case("LpPool", f"l{p}", partial(lp_pool, **attrs), [uniform([1, 1, 3, 5])], attrs)
        yield Case(
            "GlobalLpPool", f"l{p}", partial(global_lp_pool, p=p), [uniform(shape)], {"p": p}
        )
    for covers, pad, rest in [
        ("planes", 0, [int64([[[[1, 6]], [[12, 11]]]])]),
        ("output-shape", 0, [int64([[[[5, 3]], [[16, 22]]]]), int64([1, 2, 3, 5])]),
        ("padded", 1, [int64([[[[0, 1], [2, 3]]]])]),
    ]:
        attrs = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [pad] * 4}
        unpool = partial(max_unpool, stride=2, pad=pad)
        yield Case("MaxUnpool", covers, unpool, [uniform(rest[0].shape), *rest], attrs)
    for covers, scale, rois in [
        ("bins", 1.0, [[1, 0, 0, 4, 3], [0, 1, 1, 3, 2]]),
        ("rounded-corners", 0.25, [[0, 2, 2, 10, 13]]),
        ("outside", 1.0, [[1, 3, -3, 8, 1], [0, 3, 3, 1, 0]]),
    ]:
        attrs = {"pooled_shape": [2, 2], "spatial_scale": scale}
        inputs = [distinct([2, 1, 4, 5]), values(rois).no_grad()]
        yield Case("MaxRoiPool", covers, partial(roi_pool, **attrs), inputs, attrs)


def fold(x: Any, image: Any, block: Any, *, attrs: dict[str, list[int]]) -> Any:
    window = attrs.get("dilations", 1), attrs.get("pads", [0, 0])[:2], attrs.get("strides", 1)
    return functional.fold(x, image.tolist(), block.tolist(), *window)


def centre_crop(x: Any, size: Any) -> Any:
    return torchvision.transforms.functional.center_crop(x, size.tolist())


def affine_grid(theta: Any, size: Any, *, aligned: int) -> Any:
    return functional.affine_grid(theta, size.tolist(), bool(aligned))


def placings() -> Iterator[Case]:
    rows: list[tuple[str, list[int], dict[str, list[int]]]] = [
        ("overlap", [1, 4, 6], {}),
        ("strided-padded", [2, 4, 4], {"strides": [2, 2], "pads": [1, 0, 1, 0]}),
        ("dilated", [1, 8, 2], {"dilations": [2, 2]}),
    ]
    for covers, shape, attrs in rows:
        inputs = [uniform(shape), int64([3, 4]), int64([2, 2])]
        yield Case("Col2Im", covers, partial(fold, attrs=attrs), inputs, attrs)
    # torchvision rounds half of an odd crop to even, which agrees with ONNX for a crop of 1.
    for covers, size in [("crop", [2, 2]), ("pad", [6, 5]), ("both", [1, 7])]:
        inputs = [uniform([1, 3, 4]), int64(size)]
        yield Case("CenterCropPad", covers, centre_crop, inputs, {"axes": [1, 2]})
    for covers, aligned, size in [
        ("sides", 0, [2, 1, 2, 3]),
        ("centres", 1, [1, 1, 3, 2]),
        ("volume", 0, [1, 1, 2, 1, 3]),
    ]:
        inputs = [uniform([size[0], len(size) - 2, len(size) - 1]), int64(size)]
        grid = partial(affine_grid, aligned=aligned)
        yield Case("AffineGrid", covers, grid, inputs, {"align_corners": aligned})


def deform_conv(x: Any, w: Any, offset: Any, b: Any = None, mask: Any = None, **window: Any) -> Any:
    return torchvision.ops.deform_conv2d(x, offset, w, b, mask=mask, **window)


def deformations() -> Iterator[Case]:
    plain = [uniform([1, 2, 3, 3]), uniform([2, 2, 2, 2]), uniform([1, 8, 2, 2], -1.5, 1.5)]
    yield Case("DeformConv", "plain", deform_conv, plain)
    inputs = [uniform([1, 4, 2, 3]), uniform([2, 2, 1, 2]), uniform([1, 8, 2, 2], -1.5, 1.5)]
    inputs += [uniform([2]), uniform([1, 4, 2, 2], 0, 1)]
    yield Case("DeformConv", "groups-mask", deform_conv, inputs, {"group": 2, "offset_group": 2})
    inputs = [uniform([2, 1, 3, 4]), uniform([1, 1, 2, 2]), uniform([2, 8, 2, 2], -1.5, 1.5)]
    window = partial(deform_conv, stride=(2, 1), padding=(1, 0), dilation=(1, 2))
    attrs = {"strides": [2, 1], "pads": [1, 0, 1, 0], "dilations": [1, 2]}
    yield Case("DeformConv", "window", window, inputs, attrs)


def cases() -> Iterator[Case]:
    yield from pools()
    yield from placings()
    yield from deformations()
