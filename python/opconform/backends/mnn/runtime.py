"""The device, the precision mode and the threads that MNN runs with."""

from collections.abc import Mapping
from typing import TypeVar

import MNN
import numpy as np

import opconform
from opconform._failures import BadPlugin
from opconform.backends.mnn.messages import captured
from opconform.backends.mnn.tensors import to_array, to_variable

Choice = TypeVar("Choice")

# The codes of MNNForwardType and of BackendConfig::PrecisionMode.
_DEVICES = {"cpu": 0, "metal": 1, "cuda": 2, "opencl": 3, "opengl": 6, "vulkan": 7}
_PRECISIONS = {"normal": 0, "high": 1, "low": 2, "bf16": 3}
_MOST_THREADS = 32


def choose(option: str, word: str, choices: Mapping[str, Choice]) -> Choice:
    if word.lower() not in choices:
        raise BadPlugin(f"the option {option} is {word!r}, and not one of {', '.join(choices)}")
    return choices[word.lower()]


class Runtime:
    def __init__(self, device: str, precision: str, threads: str) -> None:
        backend = choose("device", device, _DEVICES)
        mode = choose("precision", precision, _PRECISIONS)
        if not threads.isdecimal() or not 1 <= int(threads) <= _MOST_THREADS:
            raise BadPlugin(f"the option threads is {threads!r}, and not 1 to {_MOST_THREADS}")
        self._name = f"{device}, precision {precision}".lower()
        self._config = {"backend": backend, "precision": mode, "numThread": int(threads)}
        # MNN takes the CPU for a backend that it lacks, and only prints that it has.
        with captured() as lines:
            self.new_manager()
        for line in lines:
            if "Can't Find type" in line or "Create Runtime failed" in line:
                raise opconform.NoDevice(f"this build of MNN cannot use {device}: {line}")
        MNN.expr.set_global_executor_config(backend, mode, int(threads))

    def new_manager(self) -> MNN.nn.RuntimeManager:
        return MNN.nn.create_runtime_manager((self._config,))

    def describe(self) -> opconform.Device:
        description = f"{self._name}, adds with {_digits_of_a_sum()} bits"
        return opconform.Device(description, MNN.version(), small_types=())


def _digits_of_a_sum() -> int:
    """A mode is only a hint: a build without 16-bit kernels runs in fp32, and does not say so."""
    small = np.exp2(-np.arange(1, 32)).astype(np.float32)
    sums = to_array(MNN.expr.add(to_variable(np.ones_like(small)), to_variable(small)))
    assert sums is not None
    return 1 + int(np.count_nonzero(sums > 1))
