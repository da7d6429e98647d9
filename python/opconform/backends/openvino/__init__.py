"""OpenVINO, which reads each call and each graph as an ONNX model and compiles it for a device."""

import importlib.util
import sys

import opconform
from opconform._failures import BadPlugin

_PRECISIONS = ("f32", "f16", "bf16")


@opconform.setup
def open_device(config: opconform.Config) -> opconform.Device:
    device = config.option("device", "CPU").upper()
    precision = _choice(config, "precision", _PRECISIONS)
    constant_weights = _choice(config, "constant_weights", ("0", "1")) == "1"
    opset = config.option("opset", "24")
    if not opset.isdecimal():
        raise BadPlugin(f"option opset must be a number, not {opset!r}")
    if importlib.util.find_spec("openvino") is None:
        raise opconform.NoDevice("OpenVINO is not installed: pip install 'opconform[openvino]'")
    # `import openvino` also imports the model converter if it can, and that sends a usage event.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    from opconform.backends.openvino.compiler import Compiler

    compiler = Compiler(device, precision, config.threads)
    opconform.onnx_backend(opset=int(opset), constant_weights=constant_weights)(compiler.compile)
    return compiler.description()


def _choice(config: opconform.Config, key: str, choices: tuple[str, ...]) -> str:
    """The first is the default."""
    value = config.option(key, choices[0])
    if value not in choices:
        raise BadPlugin(f"option {key} must be one of {', '.join(choices)}, not {value!r}")
    return value
