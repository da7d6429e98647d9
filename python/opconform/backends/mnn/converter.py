"""ONNX models, converted with MNNConvert's default settings and run as modules."""

import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import _tools  # The converter itself, without the wrapper in MNN.tools that logs its use.
import MNN

import opconform
from opconform._arrays import Array
from opconform.backends.mnn.messages import captured, failure, refusal
from opconform.backends.mnn.runtime import Runtime
from opconform.backends.mnn.signature import signature_of
from opconform.backends.mnn.tensors import from_held, require_dtype, to_array, to_variable

_SOURCE, _CONVERTED = "model.onnx", "model.mnn"


def register(runtime: Runtime, *, constant_weights: bool) -> None:
    @opconform.onnx_backend(constant_weights=constant_weights)
    def compile_model(model: bytes) -> Model:
        return Model(model, runtime)


class Model:
    def __init__(self, model: bytes, runtime: Runtime) -> None:
        self._inputs, self._outputs, weights = signature_of(model)
        for dtype in (*self._inputs.values(), *weights, *self._outputs.values()):
            require_dtype(dtype)
        self._manager = runtime.new_manager()
        # The converter keeps weights in a file of a fixed name in the working directory.
        with tempfile.TemporaryDirectory(prefix="opconform-mnn-") as folder, chdir(folder):
            _convert(model)
            self._module = self._load()

    def __call__(self, inputs: dict[str, Array]) -> list[Array]:
        variables = [to_variable(inputs[name]) for name in self._inputs]
        with captured() as lines:
            arrays = [to_array(variable) for variable in self._module.forward(variables)]
        results = [array for array in arrays if array is not None]
        if len(results) != len(self._outputs):
            raise failure(lines)
        return list(map(from_held, results, self._outputs.values()))

    def _load(self) -> Any:
        # The bindings report a failure as a SystemError.
        with captured() as lines, suppress(SystemError):
            return MNN.nn.load_module_from_file(
                _CONVERTED, list(self._inputs), list(self._outputs), runtime_manager=self._manager
            )
        raise refusal(lines)


def _convert(model: bytes) -> None:
    Path(_SOURCE).write_bytes(model)
    with captured() as lines:
        _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", _SOURCE, "--MNNModel", _CONVERTED])
    if not Path(_CONVERTED).exists():
        raise refusal(lines)
