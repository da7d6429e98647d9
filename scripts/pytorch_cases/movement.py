"""The Movement family."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from scripts.pytorch_cases.case import (
    INF,
    NAN,
    Case,
    Operand,
    booleans,
    distinct,
    int64,
    integers,
    uniform,
    values,
)

Function = Callable[..., Any]

MAX = 2**63 - 1
MIN = -(2**63)
RANK_8 = [2, 1, 2, 1, 1, 3, 1, 2]
SPECIAL = values([[NAN, INF, -0.0], [-INF, 0.0, 1.5], [-0.0, NAN, INF]])


def wide(*shape: int) -> Operand:
    """Values that neither a double nor an int32 holds."""
    return integers(shape, 2**60, 2**60 + 99)


def on_data(function: Function, *arguments: Any) -> Function:
    """function(first input, *arguments), for ops whose other inputs are spelt out in the call."""
    return lambda x, *_: function(x, *arguments)


def reshaping() -> Iterator[Case]:
    for covers, x, entries, shape, attrs in [
        ("copied-and-inferred", uniform([2, 3, 4]), [0, -1, 2], [2, 6, 2], {}),
        ("to-scalar", uniform([1, 1]), [], [], {}),
        ("allowzero", uniform([3, 0]), [0, 5], [0, 5], {"allowzero": 1}),
        ("int64-rank-8", wide(24), RANK_8, RANK_8, {}),
    ]:
        yield Case("Reshape", covers, on_data(torch.reshape, shape), [x, int64(entries)], attrs)
    yield Case("Flatten", "default", on_data(torch.flatten, 1), [uniform([2, 3, 2])])
    for axis, shape in [(0, [1, 12]), (-1, [6, 2]), (3, [12, 1])]:
        flatten = on_data(torch.reshape, shape)
        yield Case("Flatten", f"axis={axis}", flatten, [uniform([2, 3, 2])], {"axis": axis})
    yield Case("Flatten", "bool", on_data(torch.flatten, 1), [booleans([2, 2, 2])])
    yield Case("Squeeze", "all", torch.squeeze, [uniform(RANK_8)])
    yield Case("Squeeze", "to-scalar", torch.squeeze, [wide(1, 1)])
    squeeze = on_data(torch.squeeze, (-1, 0))
    yield Case("Squeeze", "some", squeeze, [uniform([1, 3, 1, 1]), int64([-1, 0])])
    for covers, x, axes in [
        ("unsorted", uniform([2, 3]), [3, 0, -1]),
        ("scalar", uniform([]), [0]),
        ("int64", wide(3), [-1]),
    ]:
        shape = list(np.expand_dims(np.empty(x.shape), axes).shape)
        yield Case("Unsqueeze", covers, on_data(torch.reshape, shape), [x, int64(axes)])
    for layout in ["nchw", "nhwc", "nc4hw4", "c4nhw4"]:
        yield Case("ConvertLayout", layout, torch.clone, [uniform([2, 5, 1, 2])], {"to": layout})
    yield Case("ConvertLayout", "int64", torch.clone, [wide(2, 3)], {"to": "nc4hw4"})


def depth_to_space(x: Any, block: int) -> Any:
    channels_first = x.unflatten(1, (block * block, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(channels_first, block)


def space_to_depth(x: Any, block: int) -> Any:
    channels_first = functional.pixel_unshuffle(x, block)
    return channels_first.unflatten(1, (-1, block * block)).transpose(1, 2).flatten(1, 2)


def band_part(x: Any, lower: Any, upper: Any) -> Any:
    x = x if lower < 0 else torch.triu(x, -int(lower))
    return x if upper < 0 else torch.tril(x, int(upper))


def reverse_sequence(x: Any, lengths: Any, batch_axis: int = 1, time_axis: int = 0) -> Any:
    rows = x.movedim((batch_axis, time_axis), (0, 1))
    turned = [torch.cat([row[:n].flip(0), row[n:]]) for row, n in zip(rows, lengths, strict=True)]
    return torch.stack(turned).movedim((0, 1), (batch_axis, time_axis))


def rearranging() -> Iterator[Case]:
    yield Case("Transpose", "default", on_data(torch.permute, [2, 1, 0]), [uniform([2, 3, 4])])
    yield Case("Transpose", "special", torch.t, [SPECIAL], strict=True)
    for covers, x, perm in [
        ("rank-8", uniform(RANK_8), [5, 0, 7, 1, 3, 2, 6, 4]),
        ("int64", wide(2, 3, 2), [1, 2, 0]),
    ]:
        yield Case("Transpose", covers, on_data(torch.permute, perm), [x], {"perm": perm})

    for covers, x, block in [("2", uniform([2, 8, 1, 2]), 2), ("3-int64", wide(1, 18, 2, 1), 3)]:
        attrs = {"blocksize": block}
        yield Case("DepthToSpace", f"dcr-{covers}", on_data(depth_to_space, block), [x], attrs)
        shuffle = on_data(functional.pixel_shuffle, block)
        yield Case("DepthToSpace", f"crd-{covers}", shuffle, [x], attrs | {"mode": "CRD"})
    for x, block in [(uniform([1, 2, 2, 1]), 1), (uniform([2, 2, 2, 4]), 2), (wide(1, 2, 6, 3), 3)]:
        gather_blocks = on_data(space_to_depth, block)
        yield Case("SpaceToDepth", f"block-{block}", gather_blocks, [x], {"blocksize": block})

    yield Case("Trilu", "special", torch.triu, [SPECIAL], strict=True)
    for k, x in [(-1, uniform([2, 3, 4])), (2, wide(3, 5)), (-9, uniform([2, 2]))]:
        yield Case("Trilu", f"upper{k:+}", on_data(torch.triu, k), [x, int64(k)])
        yield Case("Trilu", f"lower{k:+}", on_data(torch.tril, k), [x, int64(k)], {"upper": 0})
    for covers, x, lower, upper in [
        ("band", uniform([2, 4, 3]), 1, 0),
        ("all-below", wide(3, 4), -1, 1),
        ("special", SPECIAL, 0, -1),
    ]:
        yield Case("MatrixBandPart", covers, band_part, [x, values(lower, "int32"), int64(upper)])

    for covers, x, lengths, attrs in [
        ("default", uniform([4, 3]), int64([4, 0, 2]), {}),
        ("inner", uniform([2, 2, 4]), values([3, 1], "int32"), {"batch_axis": 1, "time_axis": -1}),
        ("int64", wide(2, 3), int64([2, 3]), {"batch_axis": 0, "time_axis": 1}),
    ]:
        reverse = partial(reverse_sequence, **attrs)
        yield Case("ReverseSequence", covers, reverse, [x, lengths], attrs)


def take_slices(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    for i, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis = i if axes is None else int(axes[i])
        kept = range(x.shape[axis])[start : end : 1 if steps is None else int(steps[i])]
        x = x.index_select(axis, torch.tensor(list(kept), dtype=torch.int64))
    return x


def concatenate(*parts: Any, axis: int) -> Any:
    return torch.cat(parts, axis)


def slicing() -> Iterator[Case]:
    for covers, parts, axis in [
        ("with-empty", [uniform([2, 1, 2]), uniform([2, 0, 2]), uniform([2, 3, 2])], 1),
        ("one-input", [SPECIAL], 0),
        ("int64", [wide(2, 2), wide(2, 1)], -1),
    ]:
        yield Case("Concat", covers, partial(concatenate, axis=axis), parts, {"axis": axis})

    split = on_data(torch.split, [3, 0, 1], -2)
    yield Case("Split", "lengths", split, [uniform([2, 4, 2]), int64([3, 0, 1])], {"axis": -2})
    yield Case("Split", "uneven", on_data(torch.chunk, 3), [uniform([7, 2])], {"num_outputs": 3})
    halve = on_data(torch.chunk, 2, 1)
    yield Case("Split", "int64", halve, [wide(2, 4)], {"axis": 1, "num_outputs": 2})

    for covers, x, lists in [
        ("leading-axes", uniform([3, 4, 2]), [[1, -3], [99, -1]]),
        ("steps", uniform([4, 7]), [[-1, 1], [MIN, MAX], [-1, 0], [-3, 2]]),
        ("extreme-steps", uniform([3, 3]), [[1, MAX], [MAX, MIN], [0, 1], [MAX, MIN]]),
        ("empty", uniform([3, 2]), [[2], [1]]),
    ]:
        yield Case("Slice", covers, take_slices, [x, *map(int64, lists)])
    start, end, step = (values([v], "int32") for v in (4, 0, -2))
    yield Case("Slice", "int32-without-axes", take_slices, [wide(6), start, end, None, step])


def extending() -> Iterator[Case]:
    # PyTorch lists its pads from the last axis, each with both ends.
    x = uniform([1, 3, 4])
    modes = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}
    for mode, torch_mode in modes.items():
        pad = on_data(functional.pad, [2, 1, 0, 2], torch_mode)
        yield Case("Pad", mode, pad, [x, int64([0, 0, 2, 0, 2, 1])], {"mode": mode})
        crop = on_data(functional.pad, [-1, 2], torch_mode)
        inputs = [x, int64([-1, 2]), None, values([-1], "int32")]
        yield Case("Pad", f"{mode}-cropped", crop, inputs, {"mode": mode})
    fill = on_data(functional.pad, [1, 0, 0, 1], "constant", -INF)
    yield Case("Pad", "value", fill, [uniform([2, 2]), int64([0, 1, 1, 0]), values(-INF)])
    for mode in ["reflect", "wrap"]:
        repeat = on_data(np.pad, [7, 5], mode)
        yield Case("Pad", f"{mode}-past-the-data", repeat, [wide(3), int64([7, 5])], {"mode": mode})

    for covers, x, repeats in [
        ("two-axes", uniform([2, 1, 3]), [2, 1, 2]),
        ("zero", uniform([2, 2]), [0, 2]),
        ("int64", wide(2, 2), [1, 3]),
    ]:
        yield Case("Tile", covers, on_data(torch.tile, repeats), [x, int64(repeats)])
    for covers, x, shape in [
        ("both-ways", uniform([3, 1]), [2, 1, 4]),
        ("scalar", uniform([]), [2, 3]),
        ("shorter-shape", wide(2, 1), [3]),
        ("empty", uniform([1, 2]), [0, 1]),
    ]:
        expand = on_data(torch.broadcast_to, torch.broadcast_shapes(x.shape, shape))
        yield Case("Expand", covers, expand, [x, int64(shape)])


def gather(x: Any, indices: Any, axis: int = 0) -> Any:
    return x[(slice(None),) * (axis % x.ndim) + (indices.long(),)]


def gather_elements(x: Any, indices: Any, axis: int = 0) -> Any:
    return x.gather(axis, indices.long() % x.shape[axis])


def gather_nd(x: Any, indices: Any, batch_dims: int = 0) -> Any:
    if batch_dims == 0:
        return x[indices.unbind(-1)]
    return torch.stack([gather_nd(a, b, batch_dims - 1) for a, b in zip(x, indices, strict=True)])


def gathering() -> Iterator[Case]:
    functions: dict[str, Function] = {
        "Gather": gather,
        "GatherElements": gather_elements,
        "GatherND": gather_nd,
    }
    for op, covers, x, indices, attrs in [
        ("Gather", "repeats", uniform([3, 2]), int64([[2, -1], [0, 2]]), {}),
        ("Gather", "scalar-index", uniform([2, 3, 2]), values(-2, "int32"), {"axis": 1}),
        ("Gather", "int64", wide(2, 4), int64([3, 0]), {"axis": -1}),
        ("GatherElements", "repeats", uniform([3, 2]), integers([5, 2], -3, 2), {}),
        ("GatherElements", "smaller", uniform([3, 4, 3]), integers([2, 2, 2], -4, 3), {"axis": 1}),
        ("GatherElements", "int64", wide(2, 3), integers([2, 4], 0, 2, "int32"), {"axis": -1}),
        ("GatherND", "slices", uniform([3, 2, 2]), integers([2, 3, 2], -2, 1), {}),
        ("GatherND", "one-element", wide(2, 3), int64([1, -2]), {}),
        ("GatherND", "batch", uniform([2, 3, 2]), integers([2, 4, 1], -3, 2), {"batch_dims": 1}),
        ("GatherND", "batches", uniform([2, 2, 3]), integers([2, 2, 1], 0, 2), {"batch_dims": 2}),
    ]:
        yield Case(op, covers, partial(functions[op], **attrs), [x, indices], attrs)


def scatter_elements(
    x: Any, indices: Any, updates: Any, axis: int = 0, reduction: str = "none"
) -> Any:
    places = indices.long() % x.shape[axis]
    if reduction == "none":
        return x.scatter(axis, places, updates)
    names = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}
    return x.scatter_reduce(axis, places, updates, names[reduction])


def scatter_nd(x: Any, indices: Any, updates: Any, reduction: str = "none") -> Any:
    places = gather_nd(torch.arange(x.numel()).reshape(x.shape), indices).flatten()
    return scatter_elements(x.flatten(), places, updates.flatten(), 0, reduction).reshape(x.shape)


def scattering() -> Iterator[Case]:
    def elements(covers: str, inputs: list[Operand], grad: bool = True, **attrs: Any) -> Case:
        compute = partial(scatter_elements, **attrs)
        return Case("ScatterElements", covers, compute, inputs, attrs, grad, strict=True)

    def slices(covers: str, inputs: list[Operand], **attrs: Any) -> Case:
        return Case("ScatterND", covers, partial(scatter_nd, **attrs), inputs, attrs)

    yield elements("none", [uniform([3, 3]), int64([[1, -1], [0, 0]]), uniform([2, 2])])
    yield slices("none", [uniform([3, 2, 2]), int64([[2, -1], [0, 1]]), uniform([2, 2])])
    yield slices("one-element", [wide(2, 2), int64([1, 0]), wide()])
    for reduction in ["add", "mul", "max", "min"]:
        inputs = [distinct([2, 3]), integers([2, 5], -3, 2, "int32"), uniform([2, 5], -1, 1)]
        yield elements(reduction, inputs, axis=-1, reduction=reduction)
        inputs = [uniform([3, 2]), int64([[2], [0], [-1]]), uniform([3, 2])]
        yield slices(reduction, inputs, reduction=reduction)
        inputs = [wide(3), int64([0, 2, 0, 0]), wide(4)]
        yield elements(f"{reduction}-int64", inputs, reduction=reduction)
        inputs = [values([1, NAN, INF, 2]), int64([0, 0, 1, 2]), values([NAN, 2, 3, -INF])]
        yield elements(f"{reduction}-special", inputs, grad=False, reduction=reduction)
    places = int64([0, 0, 1, 1, 2])
    yield elements("ties", [values([1, 0, 5]), places, values([1, 1, 2, 2, 4])], reduction="max")
    yield elements("zeros", [values([2, 0, 0]), places, values([0, 3, 0, 2, 4])], reduction="mul")


def one_hot(indices: Any, depth: Any, pair: Any, axis: int = -1) -> Any:
    classes = torch.arange(int(depth))
    whole = indices.long().unsqueeze(-1)
    return pair[((whole == classes) | (whole == classes - int(depth))).long()].movedim(-1, axis)


def shape_of(x: Any, start: int = 0, end: int | None = None) -> Any:
    return torch.tensor(x.shape[start:end], dtype=torch.int64)


def arange(start: Any, limit: Any, delta: Any) -> Any:
    return torch.arange(start.item(), limit.item(), delta.item(), dtype=start.dtype)


def generating() -> Iterator[Case]:
    x = uniform([2, 1, 3, 0])
    for covers, attrs in [
        ("default", {}),
        ("middle", {"start": 1, "end": -1}),
        ("clamped", {"start": -9, "end": 9}),
        ("crossed", {"start": 3, "end": 1}),
    ]:
        yield Case("Shape", covers, partial(shape_of, **attrs), [x], attrs)
    for covers, data in [("empty", x), ("scalar", uniform([])), ("bool", booleans([2, 3]))]:
        yield Case("Size", covers, torch.numel, [data])

    yield Case("ConstantOfShape", "default", lambda _: torch.zeros(2, 3), [int64([2, 3])])
    for covers, shape, value, dtype in [
        ("scalar", [], -1.5, "float32"),
        ("int64", [3], MAX - 1, "int64"),
        ("empty", [2, 0], 1, "int8"),
    ]:
        fill = on_data(lambda _, *arguments: np.full(*arguments), shape, value, dtype)
        attribute = {"value": {"dtype": dtype, "data": [value]}}
        yield Case("ConstantOfShape", covers, fill, [int64(shape)], attribute)

    for covers, inputs, attrs in [
        ("out-of-range", [int64([0, 2, -1, -3, 3, -4]), int64(3), values([-0.5, 2])], {}),
        ("axis", [integers([2, 3], 0, 3, "uint8"), values([4], "int32"), wide(2)], {"axis": 1}),
        ("scalar", [int64(1), int64(2), values([0, 1], "bool")], {"axis": 0}),
        ("floats", [values([1.75, -1.5], "float32"), values(3.5, "float32"), uniform([2])], {}),
    ]:
        yield Case("OneHot", covers, partial(one_hot, **attrs), inputs, attrs, grad=False)

    for covers, numbers, kind in [
        ("fractions", (0.1, 2, 0.3), None),
        ("descending", (3, -1, -0.5), None),
        ("int32", (10, 3, -3), "int32"),
        ("int64", (2**60 + 1, 2**60 + 8, 3), "int64"),
        ("empty", (4, 4, 1), "int16"),
    ]:
        yield Case("Range", covers, arange, [values(v, kind) for v in numbers], grad=False)


def cases() -> Iterator[Case]:
    for group in [reshaping, rearranging, slicing, extending, gathering, scattering, generating]:
        yield from group()
