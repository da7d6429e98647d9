"""JAX, with each call compiled by jax.jit and gradients by jax.vjp.

Each function hands its operands to JAX's own op and returns what that gives. Where JAX's
documentation defines another result than the catalogue does, the call is not mapped.
"""

import importlib
import importlib.util
import os

import opconform

_FAMILIES = ("elementwise", "reduction", "linear", "sampling", "normalisation", "movement")


@opconform.setup
def open_device(config: opconform.Config) -> opconform.Device:
    device = config.option("device", "cpu")
    if importlib.util.find_spec("jax") is None:
        raise opconform.NoDevice("JAX is not installed: pip install 'opconform[jax]'")
    _set_environment(config.threads)
    from opconform.backends.jax import bridge

    for family in _FAMILIES:
        importlib.import_module(f"{__name__}.{family}")
    return bridge.use_device(device)


def _set_environment(threads: int) -> None:
    """JAX reads these as it starts. What the user has set stays."""
    # The first worker would take three quarters of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # On a TPU, importing JAX would switch it on.
    os.environ.setdefault("ENABLE_RUNTIME_UPTIME_TELEMETRY", "0")
    os.environ.setdefault("PJRT_NPROC", str(threads))
