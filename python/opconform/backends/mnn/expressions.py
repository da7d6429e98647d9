"""The ops that ONNX lacks, or has in a narrower form, as calls of MNN.expr."""

from collections.abc import Callable

import MNN
import numpy as np
from MNN.expr import Var

import opconform
from opconform import Call, TensorType
from opconform._arrays import Array
from opconform._failures import NotMapped
from opconform.backends.mnn.messages import captured, failure
from opconform.backends.mnn.tensors import from_held, to_array, to_variable


@opconform.op("Relu6")
def relu6(x: Array, *, min: float, max: float) -> Array:
    return _compute(x, MNN.expr.relu6, to_variable(x), min, max)


@opconform.op("MatrixBandPart")
def matrix_band_part(x: Array, lower: Array, upper: Array) -> Array:
    operands = map(to_variable, (x, lower.reshape(()), upper.reshape(())))
    return _compute(x, MNN.expr.matrix_band_part, *operands)


@opconform.op("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int, time_axis: int) -> Array:
    axes = batch_axis % x.ndim, time_axis % x.ndim
    return _compute(x, MNN.expr.reverse_sequence, to_variable(x), to_variable(lengths), *axes)


@opconform.op("ConvertLayout")
def convert_layout(x: Array, *, to: str, call: Call) -> Array:
    """MNN is given the bytes of one layout, and its own bytes are read as those of the other."""
    (source,), (target,) = call.inputs, call.outputs
    assert source is not None and target is not None
    y = _compute(x, MNN.expr.convert, to_variable(x, _format_of(source)), _format_of(target))
    return np.moveaxis(y, -1, 1) if to == "nhwc" else y


def _format_of(kind: TensorType) -> MNN.expr.data_format:
    # What MNN calls NC4HW4 has the batch inside the blocks of channels.
    if kind.layout == "nc4hw4" and kind.shape[0] > 1 and kind.shape[1] > 4:
        raise NotMapped("nc4hw4 where it differs from c4nhw4, which is MNN's NC4HW4")
    return {"nchw": MNN.expr.NCHW, "nhwc": MNN.expr.NHWC}.get(kind.layout, MNN.expr.NC4HW4)


def _compute(like: Array, op: Callable[..., Var], *arguments: object) -> Array:
    with captured() as lines:
        array = to_array(op(*arguments))
    if array is None:
        raise failure(lines)
    return from_held(array, like.dtype.name)
