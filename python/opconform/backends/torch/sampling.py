"""Pooling and interpolation."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from opconform import Call
from opconform.backends.torch.bridge import Ints, maps, require


def _same_at_both_ends(pads: Ints) -> Ints:
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    require(before == after, "a pool with other pads before than after")
    return before


def _of_spatial_rank(name: str, x: Tensor) -> str:
    require(3 <= x.ndim <= 5, f"{name} over {x.ndim - 2} axes")
    return f"{name}{x.ndim - 2}d"


@maps("MaxPool")
def max_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    pads: Ints,
    strides: Ints,
    dilations: Ints,
    ceil_mode: int,
    call: Call,
) -> Tensor | tuple[Tensor, Tensor]:
    pool = getattr(functional, _of_spatial_rank("max_pool", x))
    window = (kernel_shape, strides, _same_at_both_ends(pads), dilations)
    if call.outputs[1] is None:
        return pool(x, *window, ceil_mode=bool(ceil_mode))
    y, in_plane = pool(x, *window, ceil_mode=bool(ceil_mode), return_indices=True)
    planes = torch.arange(x.shape[0] * x.shape[1], device=x.device)
    starts = planes.reshape(*x.shape[:2], *[1] * len(kernel_shape)) * math.prod(x.shape[2:])
    return y, starts + in_plane


@maps("AveragePool")
def average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    pads: Ints,
    strides: Ints,
    ceil_mode: int,
    count_include_pad: int,
) -> Tensor:
    pool = getattr(functional, _of_spatial_rank("avg_pool", x))
    padding = _same_at_both_ends(pads)
    return pool(x, kernel_shape, strides, padding, bool(ceil_mode), bool(count_include_pad))


@maps("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return getattr(functional, _of_spatial_rank("adaptive_avg_pool", x))(x, 1)


@maps("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return getattr(functional, _of_spatial_rank("adaptive_max_pool", x))(x, 1)


_NEAREST_MODES = {
    ("asymmetric", "floor"): "nearest",
    ("half_pixel", "round_prefer_ceil"): "nearest-exact",
}


@maps("Resize")
def resize(
    x: Tensor,
    roi: Tensor | None,
    scales: tuple[float, ...] | None,
    sizes: Tensor | None,
    *,
    antialias: int,
    axes: Ints,
    coordinate_transformation_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    mode: str,
    nearest_mode: str,
    call: Call,
) -> Tensor:
    assert call.outputs[0] is not None
    shape = call.outputs[0].shape
    factors = dict(zip(axes, scales, strict=True)) if scales else {}
    keeps_planes = shape[:2] == x.shape[:2] and factors.get(0, 1) == factors.get(1, 1) == 1
    require(3 <= x.ndim <= 5 and keeps_planes, "Resize of other axes than the spatial ones")
    target: dict[str, object] = {"size": shape[2:]}
    if factors:
        target = {"scale_factor": [float(factors.get(axis, 1)) for axis in range(2, x.ndim)]}

    positions = coordinate_transformation_mode
    # The two differ only on an output of one pixel.
    if positions == "pytorch_half_pixel" and 1 not in shape[2:]:
        positions = "half_pixel"
    if mode == "nearest":
        name = _NEAREST_MODES.get((positions, nearest_mode))
        require(name, f"nearest Resize by {positions} and {nearest_mode}")
        return functional.interpolate(x, mode=name, **target)

    require(positions in ("half_pixel", "align_corners"), f"Resize by {positions}")
    require(x.is_floating_point(), "interpolation of integers")
    # With antialias PyTorch follows Pillow, which has another cubic and does not repeat the edges.
    require(not antialias or positions == "half_pixel", "Resize by align_corners with antialias")
    require(exclude_outside == antialias, "Resize with one of antialias and exclude_outside")
    name = ["linear", "bilinear", "trilinear"][x.ndim - 3]
    if mode == "cubic":
        require(x.ndim == 4, "cubic Resize of other than two axes")
        require(cubic_coeff_a == (-0.5 if antialias else -0.75), "Resize with this cubic_coeff_a")
        name = "bicubic"
    corners = positions == "align_corners"
    return functional.interpolate(
        x, mode=name, align_corners=corners, antialias=bool(antialias), **target
    )


@maps("GridSample")
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int, mode: str, padding_mode: str
) -> Tensor:
    require(x.ndim in (4, 5), f"GridSample over {x.ndim - 2} axes")
    require(x.dtype == grid.dtype, "GridSample with a grid of another dtype")
    # The forward pass still runs and shows this bug, as it only reads out of bounds.
    has_short_offsets = x.device.type == "cpu" and x.ndim == 4 and x.element_size() == 2
    require(
        not (has_short_offsets and x.requires_grad and x.shape[2] * x.shape[3] > 2**15),
        "the gradient of a 16-bit GridSample of over 32,768 pixels, which corrupts the heap",
    )
    name = "nearest" if mode == "nearest" else f"bi{mode}"
    return functional.grid_sample(x, grid, name, padding_mode, bool(align_corners))
