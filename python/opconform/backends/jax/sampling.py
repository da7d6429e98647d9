"""Pooling and interpolation."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import ndimage

from opconform import Call
from opconform._arrays import Array as HostArray
from opconform.backends.jax.bridge import Ints, composed, is_floating, maps, output_shape, require
from opconform.backends.jax.linear import pairs_of


class _Windows:
    """Those of a pool. The output's shape shows whether ceil_mode has added one."""

    def __init__(
        self, x: Array, call: Call, kernel: Ints, pads: Ints, strides: Ints, dilations: Ints
    ) -> None:
        self._lengths = x.shape
        self._kernel = (1, 1, *kernel)
        self._strides = (1, 1, *strides)
        self._dilations = (1, 1, *dilations)
        self._pads = [(0, 0), (0, 0), *pairs_of(pads)]
        self._counts = output_shape(call)

    def reduce(self, x: Array, start: float, function: object) -> Array:
        padding = [
            (before, max(after, self._taps(axis).max(initial=0) + 1 - self._lengths[axis]))
            if axis >= 2
            else (0, 0)
            for axis, (before, after) in enumerate(self._pads)
        ]
        geometry = (self._kernel, self._strides, padding, None, self._dilations)
        return lax.reduce_window(x, np.array(start, x.dtype), function, *geometry)

    def sizes(self, includes_pads: bool) -> HostArray:
        """How many elements each window of a plane has."""
        sizes = []
        for axis in range(2, len(self._lengths)):
            before, after = self._pads[axis] if includes_pads else (0, 0)
            taps = self._taps(axis)
            sizes.append(((taps >= -before) & (taps < self._lengths[axis] + after)).sum(1))
        return functools.reduce(np.multiply.outer, sizes)

    def _taps(self, axis: int) -> HostArray:
        """A row for each window, with the positions that it reads."""
        starts = np.arange(self._counts[axis]) * self._strides[axis] - self._pads[axis][0]
        return np.add.outer(starts, np.arange(self._kernel[axis]) * self._dilations[axis])


@maps("MaxPool")
def max_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    pads: Ints,
    strides: Ints,
    dilations: Ints,
    ceil_mode: int,
    call: Call,
) -> Array:
    require(call.outputs[1] is None, "MaxPool with the output Indices")
    lowest = -np.inf if is_floating(x) else jnp.iinfo(x.dtype).min
    return _Windows(x, call, kernel_shape, pads, strides, dilations).reduce(x, lowest, lax.max)


@maps("AveragePool")
def average_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    pads: Ints,
    strides: Ints,
    dilations: Ints,
    ceil_mode: int,
    count_include_pad: int,
    call: Call,
) -> Array:
    composed(x)
    windows = _Windows(x, call, kernel_shape, pads, strides, dilations)
    return windows.reduce(x, 0, lax.add) / windows.sizes(bool(count_include_pad)).astype(x.dtype)


@maps("GlobalAveragePool")
def global_average_pool(x: Array) -> Array:
    return jnp.mean(x, tuple(range(2, x.ndim)), keepdims=True)


@maps("GlobalMaxPool")
def global_max_pool(x: Array) -> Array:
    return jnp.max(x, tuple(range(2, x.ndim)), keepdims=True)


def _interpolation(mode: str, cubic_coeff_a: float, antialias: int, exclude_outside: int) -> str:
    """JAX's name for it. All but cubic-pytorch leave out the taps that fall outside the image."""
    if mode == "linear":
        # Without antialias one tap at most is outside, and to leave it out is to repeat the edge.
        require(exclude_outside or not antialias, "Resize with antialias that repeats the edges")
        return "linear"
    if cubic_coeff_a == -0.5 and exclude_outside:
        return "cubic"
    require(
        cubic_coeff_a == -0.75 and not exclude_outside and not antialias,
        "cubic Resize other than Keys's with exclude_outside, or PyTorch's without antialias",
    )
    return "cubic-pytorch"


@maps("Resize", static=["scales"])
def resize(
    x: Array,
    roi: Array | None,
    scales: HostArray | None,
    sizes: Array | None,
    *,
    antialias: int,
    axes: Ints,
    coordinate_transformation_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    mode: str,
    nearest_mode: str,
    call: Call,
) -> Array:
    shape = output_shape(call)
    positions = coordinate_transformation_mode
    # The two differ only where an axis shrinks to one pixel.
    shrinks_to_one = any(new == 1 < old for old, new in zip(x.shape, shape, strict=True))
    if positions == "pytorch_half_pixel" and not shrinks_to_one:
        positions = "half_pixel"
    require(positions == "half_pixel", f"Resize by {positions}")
    given = zip(axes, scales.tolist(), strict=True) if scales is not None and scales.size else []
    factors = {axis: factor for axis, factor in given if factor != 1}
    fits = all(x.shape[axis] * factor == shape[axis] for axis, factor in factors.items())

    if mode == "nearest":
        require(nearest_mode == "round_prefer_ceil", f"nearest Resize by {nearest_mode}")
        require(fits, "nearest Resize by a scale that gives no whole length")
        return jax.image.resize(x, shape, "nearest")
    require(is_floating(x), "interpolation of integers, which JAX makes floating")
    method = _interpolation(mode, cubic_coeff_a, antialias, exclude_outside)
    if fits:
        return jax.image.resize(x, shape, method, bool(antialias))
    scale = np.array(list(factors.values()))
    return jax.image.scale_and_translate(
        x, shape, list(factors), scale, np.zeros_like(scale), method, bool(antialias)
    )


@maps("GridSample")
def grid_sample(
    x: Array, grid: Array, *, align_corners: int, mode: str, padding_mode: str
) -> Array:
    # map_coordinates has no cubic, and rounds the ties of nearest away from zero.
    require(mode == "linear", f"{mode} GridSample")
    require(x.dtype == grid.dtype, "GridSample with a grid of another dtype")
    composed(x)
    reflection = "mirror" if align_corners else "reflect"
    border = {"zeros": "constant", "border": "nearest", "reflection": reflection}[padding_mode]

    def in_pixels(point: Array, length: int) -> Array:
        return (point + 1) / 2 * (length - 1) if align_corners else ((point + 1) * length - 1) / 2

    def sample(image: Array, points: Array) -> Array:
        pixels = [in_pixels(points[..., ~axis], n) for axis, n in enumerate(image.shape[1:])]
        return jax.vmap(lambda plane: ndimage.map_coordinates(plane, pixels, 1, border))(image)

    return jax.vmap(sample)(x, grid)
