"""All that a plugin's file has registered, as the extension module asks for it."""

from __future__ import annotations

import os
import platform
from typing import TYPE_CHECKING

import numpy as np

from opconform._arrays import DTYPE_NAMES, SMALL_TYPES
from opconform._declarations import Accuracy, Config, Device, onnx_backends, registrations, setups
from opconform._failures import BadPlugin, NotMapped
from opconform._function import Function
from opconform._kernel import Kernel
from opconform._onnx import OnnxKernel

if TYPE_CHECKING:
    from opconform._native import ModelBuilder, RawCall

# In the order of the ABI's codes.
_COMPUTE_TYPES = ["fp32", "fp64", "tf32", "fp16", "bf16"]
_FLOATING_DTYPES = ["float32", "float16", "bfloat16", "float64"]


class Plugin:
    def __init__(self, name: str, config: Config) -> None:
        # First, since it may register functions.
        device = _set_up(config)
        self._functions: dict[tuple[str, str], Function] = {}
        for registration in registrations:
            function = Function(registration)
            key = (registration.op, registration.role)
            if self._functions.setdefault(key, function) is not function:
                raise function.fault("is the second one")
        if len(onnx_backends) > 1:
            raise BadPlugin("more than one function has the decorator @opconform.onnx_backend")
        self.takes_graphs = bool(onnx_backends)
        if not self._functions and not onnx_backends:
            raise BadPlugin(f'{name} has no function with a decorator like @opconform.op("Relu")')

        interpreter = f"Python {platform.python_version()}, NumPy {np.__version__}"
        self.name = os.fsencode(name)
        self.version = os.fsencode(str(device.version))
        self.device = os.fsencode(str(device.description or interpreter))
        self.accuracy = {dtype: _codes(dtype, each) for dtype, each in device.accuracy.items()}
        self.dtypes = DTYPE_NAMES - _small_types_left_out(device)
        self.has_gradients = any(role == "gradient" for _, role in self._functions)
        self.takes_views = device.views
        self.used_options = set(map(os.fsencode, config.used_options))
        self.sources: list[bytes] = []

    def prepare(self, call: RawCall, build_model: ModelBuilder) -> Kernel | OnnxKernel:
        op, _, is_backward = call[:3]
        function = self._functions.get((op, "gradient" if is_backward else "op"))
        if function is None and onnx_backends and not is_backward:
            return OnnxKernel(onnx_backends[0], call, build_model)
        if function is None:
            raise NotMapped(f"the gradient of {op}" if is_backward else op)
        kernel = Kernel(function, call)
        if not is_backward and (overwriting := self._functions.get((op, "in_place"))):
            kernel.add_in_place(overwriting, call)
        return kernel


def _set_up(config: Config) -> Device:
    if len(setups) > 1:
        raise BadPlugin("more than one function has the decorator @opconform.setup")
    device = setups[0](config) if setups else None
    if not isinstance(device, Device | None):
        raise BadPlugin(f"the setup function returned a {type(device).__name__}, and not a Device")
    return device or Device()


def _small_types_left_out(device: Device) -> set[str]:
    taken = SMALL_TYPES if device.small_types is None else set(device.small_types)
    if unknown := sorted(taken - SMALL_TYPES):
        known = ", ".join(sorted(SMALL_TYPES))
        raise BadPlugin(f"the device's small_types has {unknown[0]!r} for one of {known}")
    return SMALL_TYPES - taken


def _codes(dtype: str, accuracy: Accuracy) -> tuple[int, int]:
    """The compute type and the flags of an oc_accuracy."""
    compute = accuracy.compute or ("fp64" if dtype == "float64" else "fp32")
    for word, known in ((dtype, _FLOATING_DTYPES), (compute, _COMPUTE_TYPES)):
        if word not in known:
            raise BadPlugin(f"the device's accuracy has {word!r} for one of {', '.join(known)}")
    flags = (
        accuracy.flushes_subnormals,
        accuracy.winograd,
        accuracy.bias_after_store,
        accuracy.truncating_accumulator,
    )
    return _COMPUTE_TYPES.index(compute), sum(1 << bit for bit, is_on in enumerate(flags) if is_on)
