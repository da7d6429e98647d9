"""Compares each op's signature with its newest schema. The catalogue may take more than ONNX."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from .gaps import Gaps, mismatches
from .program import Json

Option = onnx.defs.OpSchema.FormalParameterOption


def type_name(onnx_type: str) -> str:
    """The dtype of a tensor, as the catalogue spells it, or else the kind of container."""
    container, _, element = onnx_type.removesuffix(")").partition("(")
    if container != "tensor":
        return container
    code = onnx.TensorProto.DataType.Value(element.upper())
    return element if element == "string" else onnx.helper.tensor_dtype_to_np_dtype(code).name


def types_of(parameter: Any) -> set[str]:
    return {type_name(each) for each in parameter.types}


def attribute_differences(schema: Any, op: Json) -> Iterator[str]:
    own = {attribute["name"]: attribute for attribute in op["attributes"]}
    for name, theirs in schema.attributes.items():
        ours = own.get(name)
        if ours is None:
            yield f"attribute {name}"
            continue
        # ONNX gives a dtype by its number.
        if theirs.type.name.lower() != {"dtype": "int"}.get(ours["kind"], ours["kind"]):
            yield f"attribute {name} is of the kind {theirs.type.name.lower()}"
        elif ours["required"] and not theirs.required:
            yield f"attribute {name} is optional"
        elif (default := default_of(theirs, ours["kind"])) not in (None, own_default(ours)):
            yield f"attribute {name} has the default {default}"


def default_of(attribute: Any, kind: str) -> Any:
    if attribute.default_value.type == onnx.AttributeProto.UNDEFINED:
        return None
    value = onnx.helper.get_attribute_value(attribute.default_value)
    if kind == "dtype":
        return onnx.helper.tensor_dtype_to_np_dtype(value).name if value else None
    return value.decode() if isinstance(value, bytes) else value


def own_default(attribute: Json) -> Any:
    default = attribute["default"]
    is_float = attribute["kind"] == "float" and default is not None
    return float(np.float32(default)) if is_float else default


def operand_differences(role: str, parameters: Any, operands: list[Json]) -> Iterator[str]:
    for position, theirs in enumerate(parameters):
        label = f"{role} {theirs.name}"
        if position >= len(operands):
            yield label
            continue
        ours = operands[position]
        if ours["name"] != theirs.name:
            yield f"{label} is called {ours['name']} here"
        if theirs.option == Option.Optional and not ours["optional"]:
            yield f"{label} is optional"
        if theirs.option == Option.Variadic and not ours["variadic"]:
            yield f"{label} is variadic"


def type_differences(schema: Any, op: Json, dtypes: set[str]) -> Iterator[str]:
    for theirs, ours in zip(schema.inputs, op["inputs"], strict=False):
        for name in sorted((types_of(theirs) & dtypes) - set(ours["dtypes"])):
            yield f"input {theirs.name} takes {name}"
        leader = ours["same_dtype_as"]
        if leader is not None and schema.inputs[leader].type_str != theirs.type_str:
            yield f"input {theirs.name} need not have the type of {schema.inputs[leader].name}"


def differences(schema: Any, op: Json, dtypes: set[str]) -> Iterator[str]:
    yield from attribute_differences(schema, op)
    yield from operand_differences("input", schema.inputs, op["inputs"])
    yield from operand_differences("output", schema.outputs, op["outputs"])
    yield from type_differences(schema, op, dtypes)
    if schema.deprecated:
        yield "is deprecated"


def shared_ops(catalogue: Json) -> list[tuple[Any, Json]]:
    ops = [op for op in catalogue["ops"] if onnx.defs.has(op["name"])]
    return [(onnx.defs.get_schema(op["name"]), op) for op in ops]


def check_schemas(catalogue: Json, gaps: Gaps) -> list[str]:
    dtypes = set(catalogue["dtypes"])
    signatures: dict[str, str] = {}
    types: dict[str, str] = {}
    unread = []
    for schema, op in shared_ops(catalogue):
        signatures |= {f"{schema.name}: {each}": "" for each in differences(schema, op, dtypes)}
        for parameter in [*schema.inputs, *schema.outputs]:
            types |= dict.fromkeys(types_of(parameter) - dtypes, f", a type of {schema.name}")
        # A new choice of a string attribute, or a new rank, shows only in the text.
        if schema.since_version > gaps.reviewed_opset:
            unread.append(
                f"{schema.name} changed in opset {schema.since_version}: "
                "compare its text with the definition, then raise reviewed_opset"
            )
    return mismatches(signatures, gaps.signatures) + mismatches(types, gaps.types) + unread
