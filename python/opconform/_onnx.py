"""A call or a graph, as a model for the plugin's onnx_backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from opconform import _native
from opconform._arrays import (
    Array,
    Memory,
    ReturnedTypes,
    as_array,
    load_all,
    raw_bytes,
    store_all,
    store_found,
    tensor_type,
)
from opconform._declarations import NoDevice, OnnxBackend, Unsupported
from opconform._failures import BadPlugin, NotMapped, summary

if TYPE_CHECKING:
    from opconform._native import ModelBuilder, RawCall

# These say nothing about the model. The first three are mistakes in the plugin's own code.
_NOT_REFUSALS = (NameError, AttributeError, ImportError, MemoryError, Unsupported, NoDevice)


class OnnxKernel:
    has_in_place = False

    def __init__(self, backend: OnnxBackend, raw: RawCall, build_model: ModelBuilder) -> None:
        self._backend = backend
        self._inputs, self._outputs = (
            [kind and tensor_type(kind) for kind in kinds] for kinds in raw[4:6]
        )
        present = {position: kind for position, kind in enumerate(self._inputs) if kind}
        self._constants = [position for position, kind in present.items() if kind.is_constant]
        # A compiler would fold a model of constants on the host, so one input is always fed.
        if backend.constant_weights or len(self._constants) == len(present):
            self._constants = list(present)[1:]
        built = build_model(self._constants, backend.opset)
        if isinstance(built, str):
            raise NotMapped(built)
        self._graph, needed_opset, self._ir_version, self._names, self._constants = built
        if needed_opset > backend.opset:
            raise NotMapped(f"it needs opset {needed_opset}, and the backend has {backend.opset}")
        self._compiled: tuple[object, Callable[[dict[str, Array]], Any]] | None = None

    def __call__(
        self, inputs: Memory, outputs: Memory, finds_shapes: bool = False
    ) -> ReturnedTypes | None:
        arrays = {
            position: np.asarray(array, order="C")
            for position, array in enumerate(load_all(self._inputs, inputs))
            if array is not None
        }
        # Not before now, since a weight that the case does not mark constant comes with each run.
        weights = [
            (position, array.dtype.name, array.shape, raw_bytes(array))
            for position, array in arrays.items()
            if position in self._constants
        ]
        if self._compiled is None or self._compiled[0] != weights:
            model = _native.serialise_model(
                self._graph, weights, self._backend.opset, self._ir_version
            )
            self._compiled = weights, self._compile(model)
        returned = self._compiled[1]({name: arrays[i] for i, name in self._names.items()})
        count = sum(kind is not None for kind in self._outputs)
        if not isinstance(returned, list | tuple) or len(returned) != count:
            raise _fault(f"must return a list of the model's {count} outputs")
        found = map(as_array, returned)
        results = [None if kind is None else next(found) for kind in self._outputs]
        store = store_found if finds_shapes else store_all
        return store(results, self._outputs, outputs, _fault)

    def _compile(self, model: bytes) -> Callable[[dict[str, Array]], Any]:
        try:
            compiled: Callable[[dict[str, Array]], Any] = self._backend.compile(model)
        except _NOT_REFUSALS:
            raise
        except Exception as error:
            raise Unsupported(f"refused to compile: {summary(error, None)}") from None
        if not callable(compiled):
            raise BadPlugin("the onnx_backend must return a function that runs the model")
        return compiled


def _fault(what: str) -> BadPlugin:
    return BadPlugin(f"the compiled model {what}")
