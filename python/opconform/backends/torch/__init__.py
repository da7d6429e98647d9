"""PyTorch, in eager mode or through torch.compile, and with gradients by autograd.

Each function hands its operands to PyTorch's own op and returns what that gives. Where PyTorch's
documentation defines another result than the catalogue does, the call is not mapped.
"""

import importlib
import importlib.util

import opconform
from opconform._failures import BadPlugin

_FAMILIES = ("elementwise", "reduction", "linear", "sampling", "normalisation", "movement")


def _choice(config: opconform.Config, key: str, *words: str) -> str:
    word = config.option(key, words[0])
    if word not in words:
        raise BadPlugin(f'the option {key} must be {" or ".join(words)}, not "{word}"')
    return word


@opconform.setup
def open_device(config: opconform.Config) -> opconform.Device:
    device = config.option("device", "cpu")
    compiles = _choice(config, "mode", "eager", "compile") == "compile"
    allows_tf32 = _choice(config, "tf32", "0", "1") == "1"
    if allows_tf32 and not device.startswith("cuda"):
        raise BadPlugin(f"the option tf32=1 is for CUDA devices, and not for {device}")
    if importlib.util.find_spec("torch") is None:
        raise opconform.NoDevice("PyTorch is not installed: pip install 'opconform[torch]'")
    from opconform.backends.torch import bridge  # Only now, as PyTorch takes seconds to import.

    for family in _FAMILIES:
        importlib.import_module(f"{__name__}.{family}")
    if not compiles:
        importlib.import_module(f"{__name__}.in_place")
    return bridge.use_device(device, config.threads, compiles=compiles, allows_tf32=allows_tf32)
