"""From an ONNX model to a function on arrays, through OpenVINO's Core."""

import functools
import re
from collections.abc import Callable

import numpy as np
import openvino as ov

import opconform
from opconform._arrays import Array, dtype_called

# The lines that OpenVINO adds to a message on each level that an exception passes.
_PLACE = re.compile(
    r"(Exception from \S+|Check '.*' failed at \S+|While validating .*|FrontEnd API failed .*"
    r"|Summary|-- \S+ with a message|-- Conversion is failed for: .*|Model wasn't fully converted.*"
    r"|To facilitate .*|https://\S+)"
)


class Compiler:
    def __init__(self, device: str, precision: str, threads: int) -> None:
        self._core = ov.Core()
        self._device = device
        self._precision = precision
        self._hardware = _hardware(self._core, device)
        # Without the hint, a processor that has bf16 or fp16 instructions uses them on float32.
        self._settings: dict[str, object] = {"INFERENCE_PRECISION_HINT": precision}
        if device == "CPU":
            # Pinned, the threads of all workers would share the first cores.
            self._settings |= {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        # Compiling takes nearly all of a case's time, and its neighbours often have the same model.
        self._compiled = functools.lru_cache(maxsize=8)(self._compile_anew)

    def description(self) -> opconform.Device:
        device = f"{self._device} ({self._hardware}), inference precision {self._precision}"
        return opconform.Device(device, ov.get_version().partition("-")[0], small_types=())

    def compile(self, model: bytes) -> Callable[[dict[str, Array]], list[Array]]:
        try:
            request = self._compiled(model).create_infer_request()
        except RuntimeError as error:
            raise opconform.Unsupported(f"refused by OpenVINO: {_cause(error)}") from None

        def run(inputs: dict[str, Array]) -> list[Array]:
            # By position, since an input that is passed through may take its output's name.
            for position, array in enumerate(inputs.values()):
                request.set_input_tensor(position, _to_tensor(array))
            try:
                request.infer()
            except RuntimeError as error:
                raise RuntimeError(_cause(error)) from error
            return [_to_array(tensor) for tensor in request.output_tensors]

        return run

    def _compile_anew(self, model: bytes) -> ov.CompiledModel:
        return self._core.compile_model(self._core.read_model(model), self._device, self._settings)


def _hardware(core: ov.Core, device: str) -> str:
    """AUTO and HETERO list no devices. They would let the CPU pass for another one."""
    kind, dot, number = device.partition(".")
    try:
        numbers = core.get_property(kind, "AVAILABLE_DEVICES")
        if numbers and (number in numbers or not dot):
            return str(core.get_property(device, "FULL_DEVICE_NAME")).strip()
    except RuntimeError:
        pass  # No plugin has that name.
    raise opconform.NoDevice(
        f"OpenVINO has no device {device}; it has {', '.join(core.available_devices)}"
    )


def _to_tensor(array: Array) -> ov.Tensor:
    """It shares the array's memory, with its guard bands."""
    kind = ov.Type.bf16 if array.dtype.name == "bfloat16" else ov.Type(array.dtype)
    if array.size == 0:
        return ov.Tensor(kind, ov.Shape(array.shape))
    return ov.Tensor(array.reshape(-1).view(np.uint8), ov.Shape(array.shape), kind)


def _to_array(tensor: ov.Tensor) -> Array:
    array: Array = tensor.data
    # The bits of bfloat16 come labelled as float16.
    return array.view(dtype_called("bfloat16")) if tensor.element_type == ov.Type.bf16 else array


def _cause(error: RuntimeError) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    telling = [line for line in lines if not _PLACE.fullmatch(line.removesuffix(":"))]
    return " ".join(dict.fromkeys(telling or lines[-1:]))
