"""Resize, GridSample and RoiAlign. The last needs torchvision."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torchvision.ops import roi_align

from scripts.pytorch_cases.case import NAN, Case, Operand, int64, integers, uniform, values
from scripts.pytorch_cases.convolution import Attrs

Compute = Callable[..., Any]
ResizeRow = tuple[str, Sequence[Operand | None], Attrs, Compute]
TRANSFORM = "coordinate_transformation_mode"


def to_sizes(x: Operand, *sizes: int) -> list[Operand | None]:
    return [x, None, None, int64(sizes)]


def by_scales(x: Operand, *scales: float) -> list[Operand | None]:
    return [x, None, values(scales, "float32").no_grad()]


def interpolate(mode: str, **options: Any) -> Compute:
    return lambda x, *_: functional.interpolate(x, mode=mode, **options)


def pick(indices: list[int]) -> Compute:
    return lambda x, *_: x[..., indices]


def sample_at(positions: list[float], mode: str = "bilinear", fill: float | None = None) -> Compute:
    """Along the last axis of [N, C, W], for the transformations that interpolate lacks."""

    def compute(x: Any, *_: Any) -> Any:
        at = torch.tensor(positions) / (x.shape[-1] - 1) * 2 - 1
        grid = torch.stack([at, torch.zeros_like(at)], -1)[None, None]
        y = functional.grid_sample(x[:, :, None], grid, mode, "border", align_corners=True)[:, :, 0]
        return y if fill is None else torch.where(at.abs() > 1, fill, y)

    return compute


def halved_with_repeated_edges(x: Any, *_: Any) -> Any:
    wide = functional.pad(x, [2] * 4, mode="replicate")
    y = functional.interpolate(wide, scale_factor=0.5, mode="bilinear", antialias=True)
    return y[..., 1:-1, 1:-1]


def nearest_resizes() -> list[ResizeRow]:
    line, image = uniform([1, 1, 4]), uniform([1, 1, 2, 3])
    floor = {TRANSFORM: "asymmetric", "nearest_mode": "floor"}
    last = {"axes": [-1]}
    half_up = last | {"nearest_mode": "round_prefer_ceil"}
    ceil = floor | last | {"nearest_mode": "ceil"}
    longs = integers([4], 2**60, 2**61)
    legacy = interpolate("nearest", size=(4, 5))
    return [
        ("nearest-floor", to_sizes(image, 1, 1, 4, 5), floor, legacy),
        ("nearest-tie-down", by_scales(line, 1, 1, 0.5), {}, pick([0, 2])),
        ("nearest-tie-up", by_scales(line, 0.5), half_up, interpolate("nearest-exact", size=2)),
        ("nearest-ceil-int64", by_scales(longs, 2), ceil, pick([0, 1, 1, 2, 2, 3, 3, 3])),
    ]


def smooth_resizes() -> list[ResizeRow]:
    line, image, large = uniform([1, 1, 5]), uniform([1, 1, 2, 3]), uniform([1, 1, 4, 6])
    linear, cubic = {"mode": "linear", "axes": [2]}, {"mode": "cubic", "axes": [2]}
    bilinear, bicubic = linear | {"axes": [2, 3]}, cubic | {"axes": [2, 3]}
    smoothed = {"antialias": 1, "exclude_outside": 1}
    region = values([-0.125, 0.875], "float32").no_grad()
    crop = linear | {TRANSFORM: "tf_crop_and_resize", "extrapolation_value": 7.0}
    policy = "keep_aspect_ratio_policy"
    return [
        ("linear", to_sizes(image, 3, 4), bilinear, interpolate("bilinear", size=(3, 4))),
        ("cubic", by_scales(line, 1.5), cubic, sample_at(
            [(i + 0.5) / 1.5 - 0.5 for i in range(7)], "bicubic")),
        ("cubic-corners", to_sizes(image, 3, 4), bicubic | {TRANSFORM: "align_corners"},
            interpolate("bicubic", size=(3, 4), align_corners=True)),
        ("volume", to_sizes(uniform([1, 1, 2, 2, 3]), 1, 1, 3, 2, 2), {"mode": "linear"},
            interpolate("trilinear", size=(3, 2, 2))),
        ("asymmetric", by_scales(line, 1.25), linear | {TRANSFORM: "asymmetric"},
            sample_at([i / 1.25 for i in range(6)])),
        ("symmetric", by_scales(line, 0.5), linear | {TRANSFORM: "half_pixel_symmetric"},
            sample_at([1, 3])),
        ("one-output", to_sizes(line, 1), linear | {TRANSFORM: "pytorch_half_pixel"}, pick([0])),
        ("crop", [line, region, None, int64([4])], crop,
            sample_at([-0.5 + i * 4 / 3 for i in range(4)], fill=7)),
        ("antialias", by_scales(large, 0.5, 0.5), bilinear | {"antialias": 1},
            halved_with_repeated_edges),
        ("antialias-cubic", to_sizes(large, 3, 2), bicubic | smoothed | {"cubic_coeff_a": -0.5},
            interpolate("bicubic", size=(3, 2), antialias=True)),
        ("not-larger", to_sizes(large, 3, 3), bilinear | smoothed | {policy: "not_larger"},
            interpolate("bilinear", size=(2, 3), antialias=True)),
        ("not-smaller", to_sizes(image, 2, 3), bilinear | {policy: "not_smaller", "axes": [3, 2]},
            rounded_up_width),
        ("nan", by_scales(values([[[1, 2, NAN, 3, 4]]]), 2), linear,
            interpolate("linear", size=10)),
    ]  # fmt: skip


def rounded_up_width(x: Any, *_: Any) -> Any:
    """[2, 3] by 1.5, where the width of 4.5 becomes 5: one repeated column makes room for it."""
    wide = functional.pad(x, [0, 1, 0, 0], mode="replicate")
    return functional.interpolate(wide, scale_factor=1.5, mode="bilinear")[..., :5]


def resizes() -> Iterator[Case]:
    for covers, inputs, attrs, compute in nearest_resizes() + smooth_resizes():
        yield Case("Resize", covers, compute, inputs, attrs)


def grid_sample(x: Any, grid: Any, *, attrs: Attrs) -> Any:
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(attrs["mode"], "nearest")
    options = (mode, attrs["padding_mode"], bool(attrs["align_corners"]))
    return functional.grid_sample(x.double(), grid, *options).to(x.dtype)


def grid_samples() -> Iterator[Case]:
    def case(covers: str, inputs: list[Operand], *options: Any, strict: bool = False) -> Case:
        attrs = dict(zip(["mode", "padding_mode", "align_corners"], options, strict=True))
        compute = partial(grid_sample, attrs=attrs)
        return Case("GridSample", covers, compute, inputs, attrs, strict=strict)

    paddings = ["zeros", "border", "reflection"]
    for i, (mode, padding) in enumerate(itertools.product(["linear", "cubic"], paddings)):
        reach = 3 if padding == "reflection" else 1.4
        inputs = [uniform([1, 1, 3, 3]), uniform([1, 1, 5, 2], -reach, reach)]
        yield case(f"{mode}-{padding}", inputs, mode, padding, i % 2)
    inputs = [uniform([2, 2, 2, 1, 3]), uniform([2, 1, 1, 2, 3], -1.5, 1.5)]
    yield case("volume", inputs, "linear", "reflection", 1)
    inputs = [integers([1, 2, 2, 3], -99, 99, "int32"), uniform([1, 2, 3, 2], -3, 3)]
    yield case("nearest-int32", inputs, "nearest", "reflection", 0)
    on_pixels = values([[[[-1, 0.5], [0, 0], [1, -1], [0.5, 1]]]])
    yield case("nearest-ties", [uniform([1, 1, 2, 4]), on_pixels], "nearest", "zeros", 0)
    for padding in paddings[:2]:
        inputs = [uniform([1, 1, 2, 3]), on_pixels]
        yield case(f"kinks-{padding}", inputs, "linear", padding, 1, strict=True)


def averaged_regions(x: Any, rois: Any, images: Any, *, attrs: Attrs) -> Any:
    return roi_align(
        x,
        torch.cat([images[:, None], rois], 1),
        (attrs.get("output_height", 1), attrs.get("output_width", 1)),
        attrs.get("spatial_scale", 1),
        attrs.get("sampling_ratio", 0),
        aligned=TRANSFORM not in attrs,
    )


def largest_corner(x: Any, rois: Any, _: Any) -> Any:
    """ONNX's max, for one bin of 2 by 2 samples that lie inside the only image."""

    def weights(start: float, end: float, length: int) -> Any:
        at = torch.tensor([start - 0.5 + (end - start) * share for share in (0.25, 0.75)])
        return (1 - (at[:, None] - torch.arange(length)).abs()).clamp(min=0)

    bins = []
    for x1, y1, x2, y2 in rois.tolist():
        rows, columns = weights(y1, y2, x.shape[2]), weights(x1, x2, x.shape[3])
        products = rows[:, None, :, None] * columns[None, :, None, :]
        terms = torch.where(products > 0, products * x[0, :, None, None], -math.inf)
        bins.append(terms.flatten(1).amax(1))
    return torch.stack(bins)[:, :, None, None]


def region_pools() -> Iterator[Case]:
    bins = {"output_height": 2, "output_width": 3}
    rows: list[tuple[str, list[list[float]], Attrs]] = [
        ("defaults", [[0.25, 0.5, 3.5, 2.75], [1, 1, 3, 2]], {}),
        ("scaled", [[1, 0.5, 7.25, 5], [2, 2, 3, 3]], bins | {"spatial_scale": 0.5}),
        ("outside", [[-3, -2.5, 2, 2], [2, 1, 8.25, 6]], bins | {"sampling_ratio": 2}),
        ("backwards", [[3, 2, 1, 0.5], [0, 0, 3.25, 2]], {}),
        ("widened", [[1, 1, 1.25, 1], [0.5, 0, 3, 2.5]], bins | {TRANSFORM: "output_half_pixel"}),
    ]
    for covers, regions, attrs in rows:
        inputs = [uniform([2, 1, 3, 4]), values(regions).no_grad(), int64([1, 0])]
        yield Case("RoiAlign", covers, partial(averaged_regions, attrs=attrs), inputs, attrs)
    corners = values([[0.5, 0.75, 3.25, 2.5], [1, 1, 2.5, 2]]).no_grad()
    inputs = [uniform([1, 2, 3, 4]), corners, int64([0, 0])]
    yield Case("RoiAlign", "max", largest_corner, inputs, {"mode": "max", "sampling_ratio": 2})


def cases() -> Iterator[Case]:
    yield from resizes()
    yield from grid_samples()
    yield from region_pools()
