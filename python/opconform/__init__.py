"""A conformance harness for neural-network operator backends.

A plugin is a .py file whose functions have the decorator `op`. `run` runs cases on plugins.
"""

from opconform._declarations import (
    Accuracy,
    Call,
    Config,
    Device,
    NoDevice,
    TensorType,
    Unsupported,
    gradient,
    in_place,
    onnx_backend,
    op,
    setup,
)
from opconform._program import suite
from opconform._reports import Report, Result, read_report
from opconform._running import UntrustedRun, run

__all__ = [
    "Accuracy",
    "Call",
    "Config",
    "Device",
    "NoDevice",
    "Report",
    "Result",
    "TensorType",
    "Unsupported",
    "UntrustedRun",
    "gradient",
    "in_place",
    "onnx_backend",
    "op",
    "read_report",
    "run",
    "setup",
    "suite",
]
