"""Ops that move elements, or make them."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from opconform import Call
from opconform._arrays import Array as HostArray
from opconform.backends.jax.bridge import Ints, is_floating, maps, require


@maps("Reshape", static=["shape"])
def reshape(x: Array, shape: HostArray, *, allowzero: int) -> Array:
    return jnp.reshape(
        x, [n if n or allowzero else x.shape[i] for i, n in enumerate(shape.tolist())]
    )


@maps("Flatten")
def flatten(x: Array, *, axis: int) -> Array:
    return jnp.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@maps("Squeeze", static=["axes"])
def squeeze(x: Array, axes: HostArray) -> Array:
    return jnp.squeeze(x, axes.tolist())


@maps("Unsqueeze", static=["axes"])
def unsqueeze(x: Array, axes: HostArray) -> Array:
    return jnp.expand_dims(x, axes.tolist())


@maps("Transpose")
def transpose(x: Array, *, perm: Ints) -> Array:
    return jnp.transpose(x, perm)


@maps("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: str) -> Array:
    batch, depth, height, width = x.shape
    channels, block = depth // blocksize**2, (blocksize, blocksize)
    if mode == "DCR":
        y = x.reshape(batch, *block, channels, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        y = x.reshape(batch, channels, *block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return y.reshape(batch, channels, height * blocksize, width * blocksize)


@maps("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    batch, channels = x.shape[:2]
    height, width = (length // blocksize for length in x.shape[2:])
    blocks = x.reshape(batch, channels, height, blocksize, width, blocksize)
    y = blocks.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return y.reshape(batch, channels * blocksize**2, height, width)


@maps("Trilu", static=["k"])
def trilu(x: Array, k: HostArray | None, *, upper: int) -> Array:
    return (jnp.triu if upper else jnp.tril)(x, 0 if k is None else k.item())


@maps("MatrixBandPart", static=["lower", "upper"])
def band_part(x: Array, lower: HostArray, upper: HostArray) -> Array:
    below, above = lower.item(), upper.item()
    x = x if below < 0 else jnp.triu(x, -below)
    return x if above < 0 else jnp.tril(x, above)


@maps("Concat")
def concat(*parts: Array, axis: int) -> Array:
    return jnp.concatenate(parts, axis)


@maps("Split")
def split(
    x: Array, lengths: Array | None, *, axis: int, num_outputs: int | None, call: Call
) -> list[Array]:
    # jnp.array_split shares a remainder out among the parts.
    return list(lax.split(x, [part.shape[axis] for part in call.outputs if part], axis))


@maps("Slice", static=["starts", "ends", "axes", "steps"])
def take_slice(
    x: Array, starts: HostArray, ends: HostArray, axes: HostArray, steps: HostArray
) -> Array:
    slices = [slice(None)] * x.ndim
    bounds = (each.tolist() for each in (starts, ends, axes, steps))
    for start, end, axis, step in zip(*bounds, strict=True):
        # Going backwards, JAX takes nothing from a start before the axis, as NumPy does.
        slices[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(slices)]


@maps("Pad", static=["pads", "axes"])
def pad(x: Array, pads: HostArray, value: Array | None, axes: HostArray, *, mode: str) -> Array:
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[axes] = pads.reshape(2, axes.size).T
    crops = (widths < 0).any()
    if mode != "constant":
        require(not crops, f"Pad by {mode} that also crops")
        return jnp.pad(x, widths, mode)
    filler = jnp.zeros((), x.dtype) if value is None else value.reshape(())
    if crops:  # jnp.pad takes no negative width.
        return lax.pad(x, filler, [(before, after, 0) for before, after in widths.tolist()])
    return jnp.pad(x, widths, constant_values=filler)


@maps("Tile", static=["repeats"])
def tile(x: Array, repeats: HostArray) -> Array:
    return jnp.tile(x, repeats.tolist())


@maps("Expand", static=["shape"])
def expand(x: Array, shape: HostArray) -> Array:
    return jnp.broadcast_to(x, jnp.broadcast_shapes(x.shape, tuple(shape.tolist())))


@maps("Gather")
def gather(x: Array, indices: Array, *, axis: int) -> Array:
    return jnp.take(x, indices, axis)


@maps("GatherElements")
def gather_elements(x: Array, indices: Array, *, axis: int) -> Array:
    # On the other axes, JAX broadcasts indices that are shorter than the data.
    reached = tuple(slice(None if i == axis else n) for i, n in enumerate(indices.shape))
    return jnp.take_along_axis(x[reached], indices, axis)


@maps("GatherND")
def gather_nd(x: Array, indices: Array, *, batch_dims: int) -> Array:
    if batch_dims > 0:
        return jax.vmap(lambda *pair: gather_nd(*pair, batch_dims=batch_dims - 1))(x, indices)
    return x[jnp.unstack(indices, axis=-1)]


_UPDATES = {"none": "set", "add": "add", "mul": "multiply", "max": "max", "min": "min"}


def _scatter(x: Array, places: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    require(reduction in _UPDATES, f"a scatter by {reduction}")
    return getattr(x.at[places], _UPDATES[reduction])(updates)


@maps("ScatterElements")
def scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int, reduction: str
) -> Array:
    own = jnp.indices(indices.shape, sparse=True)
    return _scatter(x, (*own[:axis], indices, *own[axis + 1 :]), updates, reduction)


@maps("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    require(indices.shape[-1] > 0, "ScatterND with empty tuples")
    return _scatter(x, jnp.unstack(indices, axis=-1), updates, reduction)


@maps("ConstantOfShape", static=["shape"])
def constant_of_shape(shape: HostArray, *, value: HostArray) -> Array:
    return jnp.full(shape.tolist(), value.reshape(()))


@maps("OneHot", static=["depth"])
def one_hot(indices: Array, depth: HostArray, values: Array, *, axis: int) -> Array:
    require(not is_floating(indices), "OneHot of floating indices, which JAX does not truncate")
    classes = int(depth.item())
    if jnp.issubdtype(indices.dtype, jnp.signedinteger):  # To JAX, a negative index marks nothing.
        wide = indices.astype(jnp.int64) if classes > jnp.iinfo(indices.dtype).max else indices
        indices = jnp.where(wide < 0, wide + classes, wide)
    return jnp.where(nn.one_hot(indices, classes, dtype=bool, axis=axis), values[1], values[0])


@maps("Range", static=["start", "limit", "delta"])
def count_up(start: HostArray, limit: HostArray, delta: HostArray) -> Array:
    return jnp.arange(start.item(), limit.item(), delta.item(), dtype=start.dtype)
