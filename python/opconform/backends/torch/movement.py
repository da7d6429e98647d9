"""Ops that move elements, or make them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from opconform import Call
from opconform.backends.torch.bridge import Ints, maps, placed_like_output, require


def last_axis_first(before: Sequence[int], after: Sequence[int]) -> list[int]:
    """Pads in PyTorch's order."""
    return [pad for ends in zip(before[::-1], after[::-1], strict=True) for pad in ends]


@maps("Reshape")
def reshape(x: Tensor, shape: Ints, *, allowzero: int) -> Tensor:
    if not allowzero:
        shape = tuple(length or x.shape[axis] for axis, length in enumerate(shape))
    return torch.reshape(x, shape)


@maps("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    return torch.reshape(x, (x.shape[:axis].numel(), x.shape[axis:].numel()))


@maps("Squeeze")
def squeeze(x: Tensor, axes: Ints) -> Tensor:
    return torch.squeeze(x, axes)


@maps("Unsqueeze")
def unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    for axis in sorted(axes):
        x = torch.unsqueeze(x, axis)
    return x


@maps("Transpose")
def transpose(x: Tensor, *, perm: Ints) -> Tensor:
    # Without the copy, the harness would be the one to move the elements.
    return torch.permute(x, perm).contiguous()


@maps("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str) -> Tensor:
    if mode == "DCR":  # PyTorch's order is CRD.
        x = x.unflatten(1, (blocksize**2, x.shape[1] // blocksize**2)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, blocksize)


@maps("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    y = functional.pixel_unshuffle(x, blocksize)
    if mode == "DCR":
        y = y.unflatten(1, (x.shape[1], blocksize**2)).transpose(1, 2).flatten(1, 2)
    return y


@maps("Trilu")
def trilu(x: Tensor, k: int | None, *, upper: int) -> Tensor:
    return (torch.triu if upper else torch.tril)(x, k or 0)


@maps("MatrixBandPart")
def band_part(x: Tensor, lower: int, upper: int) -> Tensor:
    x = x if lower < 0 else torch.triu(x, -lower)
    return x if upper < 0 else torch.tril(x, upper)


@maps("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    return torch.cat(parts, axis)


@maps("Split")
def split(
    x: Tensor, lengths: Ints | None, *, axis: int, num_outputs: int | None, call: Call
) -> tuple[Tensor, ...]:
    # torch.chunk leaves out the empty parts that num_outputs may ask for.
    sizes = [output.shape[axis] for output in call.outputs if output]
    return tuple(part.contiguous() for part in torch.split(x, sizes, axis))


@maps("Slice")
def take_slice(x: Tensor, starts: Ints, ends: Ints, axes: Ints, steps: Ints) -> Tensor:
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        if step < 0:  # PyTorch steps only forwards.
            x, start, end, step = x.flip(axis), ~max(start, -x.shape[axis]), ~end, -step
        x = x[(slice(None),) * axis + (slice(start, end, step),)]
    return x.contiguous()


_PAD_MODES = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}


@maps("Pad")
def pad(x: Tensor, pads: Ints, value: float | None, axes: Ints, *, mode: str) -> Tensor:
    before, after = [0] * x.ndim, [0] * x.ndim
    for axis, first, last in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        before[axis], after[axis] = first, last
    if mode == "constant":
        filler = 0 if value is None else value
        return torch.constant_pad_nd(x, last_axis_first(before, after), filler)
    require(min(before + after, default=0) >= 0, f"Pad by {mode} that also crops")
    # These modes pad the last one to three axes of a batch of channels.
    first = next((axis for axis in range(x.ndim) if before[axis] or after[axis]), x.ndim - 1)
    require(x.ndim > 0 and x.ndim - first <= 3, f"Pad by {mode} of other than the last three axes")
    planes = x
    if x.ndim - first != x.ndim - 2:
        planes = x.reshape(1, math.prod(x.shape[:first]), *x.shape[first:])
    y = functional.pad(planes, last_axis_first(before[first:], after[first:]), _PAD_MODES[mode])
    return y.reshape(*x.shape[:first], *y.shape[2:])


@maps("Tile")
def tile(x: Tensor, repeats: Ints) -> Tensor:
    return x.repeat(repeats)


@maps("Expand")
def expand(x: Tensor, shape: Ints) -> Tensor:
    return x.expand(torch.broadcast_shapes(x.shape, shape)).contiguous()


def _from_front(indices: Tensor, length: int) -> Tensor:
    """For the ops that take no negative index."""
    indices = indices.long()
    return torch.where(indices < 0, indices + length, indices)


@maps("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    y = torch.index_select(x, axis, _from_front(indices, x.shape[axis]).flatten())
    return y.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@maps("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return torch.gather(x, axis, _from_front(indices, x.shape[axis]))


@maps("GatherND")
def gather_nd(x: Tensor, indices: Tensor) -> Tensor:
    return x[indices.long().unbind(-1)]


_SCATTER_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


@maps("ScatterElements")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str
) -> Tensor:
    indices = _from_front(indices, x.shape[axis])
    if reduction == "none":
        return torch.scatter(x, axis, indices, updates)
    return torch.scatter_reduce(x, axis, indices, updates, _SCATTER_REDUCTIONS[reduction])


@maps("ScatterND")
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    require(reduction in ("none", "add"), f"ScatterND by {reduction}")
    require(indices.shape[-1] > 0, "ScatterND with empty tuples")
    return torch.index_put(x, indices.long().unbind(-1), updates, reduction == "add")


@maps("ConstantOfShape")
def constant_of_shape(shape: Ints, *, value: Tensor) -> Tensor:
    return value.new_full(shape, value.item())


@maps("Range")
def count_up(start: float, limit: float, delta: float, *, call: Call) -> Tensor:
    return torch.arange(start, limit, delta, **placed_like_output(call))
