"""From a function on JAX's arrays to an op and its gradient, each one compiled program."""

import functools
import inspect
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import opconform
from opconform._arrays import Array as HostArray
from opconform._failures import NotMapped

JaxFunction = TypeVar("JaxFunction", bound=Callable[..., Any])
Ints = tuple[int, ...]
Operands = Sequence[HostArray | None]

# What JAX says when it checks its arguments and does not take them. Any other exception is an
# error, so that neither a failure of JAX's nor a mistake of the adapter's is hidden.
_REFUSAL = re.compile(
    "|".join(
        [
            "not implemented",
            "not supported",
            "does not accept dtype",
            "conv_general_dilated requires arguments to have the same dtypes",
            "zero-size array to reduction operation",
            "^value (shape|dtype) should be",
        ]
    ),
    re.IGNORECASE,
)

# Neighbouring cases often differ only in their data or layout. Each program holds memory mappings,
# of which a process has a limited number.
_MOST_PROGRAMS = 256
_programs: OrderedDict[str, Callable[..., Any]] = OrderedDict()


def use_device(name: str) -> opconform.Device:
    """`name` is a platform, with the number of one of its devices after a colon or without."""
    parts = re.fullmatch(r"(\w+)(?::([0-9]+))?", name.strip().lower())
    if parts is None:
        raise opconform.NoDevice(f"JAX cannot use {name}: give a name like cpu, cuda or gpu:1")
    devices = _devices_of(parts[1], name)
    number = int(parts[2] or 0)
    if number >= len(devices):
        raise opconform.NoDevice(
            f"JAX cannot use {name}: the last is {parts[1]}:{len(devices) - 1}"
        )
    device = devices[number]
    jax.config.update("jax_default_device", device)
    jax.config.update("jax_enable_x64", True)
    description = f"{device.platform}:{number} ({device.device_kind}), jit"
    return opconform.Device(description, jax.__version__, small_types=())


def _devices_of(platform: str, name: str) -> list[Any]:
    if platform == "cpu":  # JAX would start every accelerator that it finds.
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_cpu_enable_async_dispatch", False)
    try:
        return list(jax.devices(platform))
    except RuntimeError as error:
        raise opconform.NoDevice(f"JAX cannot use {name}: {_first_line(error)}") from None


def require(is_mapped: object, what: str) -> None:
    if not is_mapped:
        raise NotMapped(what)


def is_floating(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.floating))


def composed(x: Array) -> None:
    """For an op that is made of several of JAX's, each of which rounds its result."""
    require(
        x.dtype not in (jnp.float16, jnp.bfloat16),
        "JAX has no such op, and the adapter's would round to 16 bits between its steps",
    )


def by_channel(values: Array, x: Array) -> Array:
    """One value for each position on axis 1 of x, in a shape that broadcasts to it."""
    return values.reshape(values.shape + (1,) * (x.ndim - 2))


def output_shape(call: opconform.Call) -> Ints:
    assert call.outputs[0] is not None
    return call.outputs[0].shape


def maps(op: str, static: Sequence[str] = ()) -> Callable[[JaxFunction], JaxFunction]:
    """Registers a function as the op, with resolved geometry, and jax.vjp as its gradient.

    The `static` operands decide a shape, so they stay NumPy arrays and are compiled into the
    program. The others are its arguments: XLA would fold constants, and run no kernel. Of a `call`,
    the function may read only the shapes of the outputs.
    """

    def register(function: JaxFunction) -> JaxFunction:
        names = list(inspect.signature(function).parameters)
        positions = [names.index(name) for name in static]
        opconform.op(op, resolve=True)(_forward_of(function, positions))
        opconform.gradient(op, resolve=True)(_backward_of(function, positions))
        return function

    return register


class _Specialised:
    """A function with its attributes and static operands, as a function of the other operands."""

    def __init__(
        self,
        function: Callable[..., Any],
        operands: Operands,
        static: list[int],
        attributes: dict[str, Any],
    ) -> None:
        self._function = function
        self._attributes = attributes
        # Copies, since the program outlives the worker's buffers.
        self._constants = {i: np.copy(x) for i in static if (x := operands[i]) is not None}

    def arguments(self, operands: Operands) -> Operands:
        return [None if i in self._constants else x for i, x in enumerate(operands)]

    def key(self) -> str:
        values = [*self._constants.items(), *self._attributes.items()]
        return repr((id(self._function), [(k, _comparable(v)) for k, v in values]))

    def outputs(self, arguments: Sequence[Array | None]) -> list[Array]:
        operands = [self._constants.get(i, x) for i, x in enumerate(arguments)]
        results = self._function(*operands, **self._attributes)
        return list(results) if isinstance(results, tuple | list) else [results]

    def gradients(
        self, wanted: Sequence[bool], arguments: list[Array | None], incoming: list[Array | None]
    ) -> list[Array | None]:
        def differentiated(sources: dict[int, Array]) -> list[Array]:
            results = self.outputs([sources.get(i, x) for i, x in enumerate(arguments)])
            return [y for y, dy in zip(results, incoming, strict=False) if dy is not None]

        sources = {i: x for i, x in enumerate(arguments) if wanted[i]}
        results, pull_back = jax.vjp(differentiated, sources)
        (found,) = pull_back([dy for dy in incoming if dy is not None][: len(results)])
        return [found.get(i) for i in range(len(arguments))]


def _comparable(value: Any) -> Any:
    if isinstance(value, opconform.Call):
        return [output and output.shape for output in value.outputs]
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    return value


def _forward_of(function: Callable[..., Any], static: list[int]) -> Callable[..., Any]:
    @functools.wraps(function)
    def forward(*operands: HostArray | None, **attributes: Any) -> Operands:
        call = _Specialised(function, operands, static, attributes)
        return _run(call.key(), call.outputs, call.arguments(operands))

    return forward


def _backward_of(function: Callable[..., Any], static: list[int]) -> Callable[..., Any]:
    def backward(
        *operands: HostArray | None,
        output_gradients: Operands,
        wanted: tuple[bool, ...],
        **attributes: Any,
    ) -> Operands:
        call = _Specialised(function, operands, static, attributes)
        gradients = functools.partial(call.gradients, wanted)
        return _run(f"{call.key()}{wanted}", gradients, call.arguments(operands), output_gradients)

    signature = inspect.signature(function)
    own = inspect.signature(backward).parameters
    parameters = [*signature.parameters.values(), own["output_gradients"], own["wanted"]]
    vars(backward)["__signature__"] = signature.replace(parameters=parameters)
    return backward


def _run(key: str, function: Callable[..., Any], *arguments: Operands) -> Operands:
    """Runs the function as one program, which is compiled unless this key had these types."""
    key += repr([[x if x is None else (x.dtype.name, x.shape) for x in xs] for xs in arguments])
    if key not in _programs:
        _programs[key] = jax.jit(function)
        if len(_programs) > _MOST_PROGRAMS:
            _programs.popitem(last=False)
    _programs.move_to_end(key)
    try:
        results = _programs[key](*arguments)
    except (TypeError, ValueError, RuntimeError) as error:
        reason = _first_line(error)
        if not isinstance(error, NotImplementedError) and not _REFUSAL.search(reason):
            raise
        raise opconform.Unsupported(f"refused by JAX: {reason}") from None
    return [None if y is None else np.asarray(y) for y in results]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
