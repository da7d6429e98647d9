"""A function prepared for one call, which the worker then runs several times."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opconform._arrays import (
    Array,
    Memory,
    ReturnedTypes,
    as_array,
    dtype_called,
    is_loaded_in_place,
    load,
    load_all,
    store_all,
    store_found,
    tensor_type,
)
from opconform._declarations import Call, Unsupported
from opconform._failures import NotMapped
from opconform._function import Function, Operand, operand_at
from opconform._geometry import resolve_attributes, resolve_operands

if TYPE_CHECKING:
    from opconform._native import RawCall


class Kernel:
    def __init__(self, function: Function, raw: RawCall) -> None:
        op, revision, self._is_backward, attributes, inputs, outputs, pads = raw
        if revision > function.registration.revision:
            raise NotMapped(f"revision {revision} of {op}")
        self._function = function
        self._in_place: Kernel | None = None
        self._inputs = tuple(kind and tensor_type(kind) for kind in inputs)
        self._outputs = tuple(kind and tensor_type(kind) for kind in outputs)
        self._call = self._forward_call(op, revision)
        self._count = function.operand_count(self._call)
        self._attributes = {name: _value(kind, value) for name, kind, value, _ in attributes}
        given = {name for name, _, _, is_default in attributes if not is_default}
        self._resolved_names: list[str] = []
        if function.registration.resolve and function.signature:
            resolve_attributes(self._call, self._attributes, given, pads)
            names = [operand.name for operand in function.signature.inputs[: self._count]]
            if "axes" in names:
                given.discard("noop_with_empty_axes")  # The resolved axes say as much.
            self._resolved_names = names
        self._keywords = function.keywords(self._attributes, given)
        if "call" in function.parts:
            self._keywords["call"] = self._call

    def __call__(
        self, inputs: Memory, outputs: Memory, finds_shapes: bool = False
    ) -> ReturnedTypes | None:
        """Fills the outputs, or else returns the types that the function gave in their place."""
        results = self._results(self._call_function(inputs))
        store = store_found if finds_shapes else store_all
        return store(results, self._outputs, outputs, self._function.fault)

    def add_in_place(self, function: Function, raw: RawCall) -> None:
        """It is left out for a call that it does not take, or whose first operand is a copy."""
        if self._inputs and self._inputs[0] and is_loaded_in_place(self._inputs[0]):
            with contextlib.suppress(NotMapped):
                self._in_place = Kernel(function, raw)

    @property
    def has_in_place(self) -> bool:
        return self._in_place is not None

    def run_in_place(self, inputs: Memory, outputs: Memory) -> ReturnedTypes | None:
        """The first input and the first output are one memory."""
        assert self._in_place is not None
        try:
            self._in_place._call_function(inputs)
        except Unsupported:
            return self(inputs, outputs)
        return None

    def _call_function(self, inputs: Memory) -> Any:
        arrays = load_all(self._inputs, inputs)
        operands = arrays[: min(self._count, len(self._call.inputs))]
        operands += [None] * (self._count - len(operands))
        if self._resolved_names:
            resolve_operands(self._call.op, self._resolved_names, operands, self._attributes)
        parts = self._gradient_parts(arrays) if self._is_backward else {}
        return self._function.registration.function(*operands, **self._keywords, **parts)

    def _forward_call(self, op: str, revision: int) -> Call:
        if not self._is_backward:
            return Call(op, revision, self._inputs, self._outputs)
        inputs, outputs, _ = self._split(self._inputs)
        return Call(op, revision, inputs, outputs)

    def _split(self, items: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
        """A backward call's inputs: the forward inputs, the forward outputs and their gradients."""
        first = len(self._outputs)
        second = (first + len(items)) // 2
        return tuple(items[:first]), tuple(items[first:second]), tuple(items[second:])

    def _gradient_parts(self, arrays: list[Array | None]) -> dict[str, Any]:
        _, outputs, output_gradients = self._split(arrays)
        wanted = tuple(kind is not None for kind in self._outputs[: self._count])
        parts = {"outputs": outputs, "output_gradients": output_gradients, "wanted": wanted}
        return {name: part for name, part in parts.items() if name in self._function.parts}

    def _results(self, returned: Any) -> list[Array | None]:
        """An array for each output that is wanted."""
        values = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(values) > len(self._outputs) and self._function.signature:
            raise self._function.fault(
                f"returned {len(values)} results, where the call has {len(self._outputs)}"
            )
        results: list[Array | None] = []
        for position, kind in enumerate(self._outputs):
            value = values[position] if position < len(values) else None
            if kind is not None and value is None:
                raise self._missing(position, returned is None)
            results.append(None if kind is None else as_array(value))
        return results

    def _missing(self, position: int, gave_nothing: bool) -> Exception:
        function = self._function
        if gave_nothing:  # More likely a forgotten `return` than a way to decline.
            return function.fault("returned None")
        operands: list[Operand] = []
        if signature := function.signature:
            operands = signature.inputs if self._is_backward else signature.outputs
        operand = operand_at(operands, position)
        if self._is_backward:
            return NotMapped(f"{function.title} for the operand {operand.name}")
        if operand.is_optional or not function.signature:
            return NotMapped(f"{function.title} with the output {operand.name}")
        return function.fault(f"did not return the output {operand.name}")


def _value(kind: str, raw: Any) -> Any:
    """An attribute as a function is given it."""
    if kind in ("ints", "floats"):
        return tuple(raw)
    if kind == "tensor":
        return load(tensor_type(raw[0]), bytearray(raw[1]))
    return dtype_called(raw) if kind == "dtype" else raw
