"""One of a plugin's functions, matched with its op: what it takes, and so what it declines."""

import difflib
import inspect
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from opconform import _native
from opconform._declarations import Call, Registration
from opconform._failures import BadPlugin, NotMapped

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_GRADIENT_PARTS = ("outputs", "output_gradients", "wanted")


class Operand(NamedTuple):
    name: str
    is_optional: bool
    is_variadic: bool


class Signature(NamedTuple):
    inputs: list[Operand]
    outputs: list[Operand]
    attributes: list[str]


_CATALOGUE = {
    name: Signature([Operand(*raw) for raw in inputs], [Operand(*raw) for raw in outputs], names)
    for name, (inputs, outputs, names) in _native.signatures().items()
}


def operand_at(operands: list[Operand], position: int) -> Operand:
    if position < len(operands) and not operands[position].is_variadic:
        return operands[position]
    return Operand(str(position), False, True)


class Function:
    def __init__(self, registration: Registration) -> None:
        self.registration = registration
        self.signature = _CATALOGUE.get(registration.op)
        """None for a vendor's op."""
        self.title = ("the gradient of " if registration.is_gradient else "") + registration.op
        parameters = self._parameters()
        parts = ["call", *(_GRADIENT_PARTS if registration.is_gradient else ())]
        by_name = parts + (self.signature.attributes if self.signature else [])
        keywords = [
            each
            for each in parameters
            if each.kind is _Parameter.KEYWORD_ONLY
            or (each.kind is _Parameter.POSITIONAL_OR_KEYWORD and each.name in by_name)
        ]
        positional = [
            each for each in parameters if each.kind in _POSITIONAL and each not in keywords
        ]
        kinds = {each.kind for each in parameters}
        self.parts = [each.name for each in keywords if each.name in parts]
        self._attributes = {each.name for each in keywords} - set(parts)
        self._needed_attributes = [
            each.name for each in keywords if each.default is each.empty and each.name not in parts
        ]
        self._takes_any_attribute = _Parameter.VAR_KEYWORD in kinds
        self._least_operands = sum(each.default is each.empty for each in positional)
        self._most_operands = None if _Parameter.VAR_POSITIONAL in kinds else len(positional)
        self._check_against_catalogue()
        leading = parameters[: len(positional)]
        if leading != positional:
            raise self.fault("must have its operands before its attributes")

    def fault(self, what: str) -> BadPlugin:
        return BadPlugin(
            f"{_place_of(self.registration.function)}the function for {self.title} {what}"
        )

    def operand_count(self, call: Call) -> int:
        """How many operands it is passed. Raises NotMapped if the call has one that it lacks."""
        count = len(call.inputs)
        if self.signature and count < self._least_operands:
            raise NotMapped(f"{self.title} with {count} of {self._least_operands} operands")
        count = max(count, self._least_operands)
        if self._most_operands is None:
            return count
        for position in range(self._most_operands, count):
            if call.inputs[position] is not None:
                name = operand_at(self.signature.inputs if self.signature else [], position).name
                raise NotMapped(f"{self.title} with the operand {name}")
        return min(count, self._most_operands)

    def keywords(self, values: dict[str, Any], given: set[str]) -> dict[str, Any]:
        """The attributes that it is passed. Raises NotMapped if it lacks one of those `given`."""
        absent = dict.fromkeys(self._needed_attributes)
        if self._takes_any_attribute:
            return absent | values
        if lacking := given - self._attributes:
            raise NotMapped(f"{self.title} with the attribute {min(lacking)}")
        return absent | {name: values[name] for name in self._attributes if name in values}

    def _parameters(self) -> list[_Parameter]:
        function = self.registration.function
        if not callable(function):
            raise self.fault(f"is a {type(function).__name__}, which cannot be called")
        count = getattr(function, "nin", None)  # A ufunc's next parameter is where it writes.
        if count is None:
            try:
                return list(inspect.signature(function).parameters.values())
            except ValueError:  # Built-in functions need not have a signature.
                inputs = self.signature.inputs if self.signature else []
                if not inputs or inputs[-1].is_variadic:
                    return [_Parameter("operands", _Parameter.VAR_POSITIONAL)]
                count = sum(not operand.is_optional for operand in inputs)
        return [_Parameter(f"x{i}", _Parameter.POSITIONAL_ONLY) for i in range(count)]

    def _check_against_catalogue(self) -> None:
        op = self.registration.op
        if self.signature is None:
            if "." not in op.strip("."):
                raise self.fault(f"names no op{_suggestion(op, list(_CATALOGUE))}")
            return
        inputs, _, attributes = self.signature
        for name in self._needed_attributes:
            if name not in attributes:
                raise self.fault(
                    f"needs {name}, which is not an attribute of {op}"
                    + _suggestion(name, attributes)
                )
        needed = sum(not operand.is_optional for operand in inputs)
        takes_too_few = self._most_operands is not None and self._most_operands < needed
        is_variadic = any(operand.is_variadic for operand in inputs)
        needs_too_many = self._least_operands > len(inputs) and not is_variadic
        if takes_too_few or needs_too_many:
            names = ", ".join(operand.name for operand in inputs) or "none"
            raise self.fault(f"does not fit the op's operands, which are {names}")


def _place_of(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}: " if code else ""


def _suggestion(word: str, known: list[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, 1)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""
