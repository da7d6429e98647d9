"""MNN, through its ONNX converter, and through MNN.expr for the ops that ONNX lacks.

Nothing here may import MNN.tools: that runs `pip install`, and sets up logging to a remote server.
"""

import importlib
import importlib.util

import opconform


@opconform.setup
def open_device(config: opconform.Config) -> opconform.Device:
    device = config.option("device", "cpu")
    precision = config.option("precision", "normal")
    # MNN picks its kernels by the number of threads, and findings should not change with --jobs.
    threads = config.option("threads", "2")
    weights = config.option("weights", "marked")
    if importlib.util.find_spec("MNN") is None:
        raise opconform.NoDevice("MNN is not installed: pip install 'opconform[mnn]'")
    from opconform.backends.mnn import converter, runtime

    importlib.import_module(f"{__name__}.expressions")
    is_constant = runtime.choose("weights", weights, {"marked": False, "constant": True})
    chosen = runtime.Runtime(device, precision, threads)
    converter.register(chosen, constant_weights=is_constant)
    return chosen.describe()
