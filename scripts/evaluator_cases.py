"""Writes cases/evaluator: calls whose outputs ONNX's reference evaluator computed.

A case's source also names ONNX Runtime if that gave the same values. From the repository root,
with the packages onnx and onnxruntime installed:

    python scripts/evaluator_cases.py
"""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

# From 1.29 on, ONNX Runtime sends usage data unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

FOLDER = Path(__file__).resolve().parents[1] / "cases" / "evaluator"
INF = math.inf
NAN = math.nan
RANDOM = Random(0)


@dataclass(frozen=True)
class Case:
    """A float64 input follows the run's precision, and None leaves one out."""

    op: str
    covers: str
    opset: int
    inputs: list[Any]
    attrs: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    through_reals: bool = (
        False  # The first input is evaluated as float64, and the output cast back.
    )


def reals(*shape: int) -> Any:
    """Sixteenths in [-2, 2], which every precision holds."""
    return np.array([RANDOM.randint(-32, 32) / 16 for _ in range(math.prod(shape))]).reshape(shape)


def integers(dtype: str, low: int, high: int, *shape: int) -> Any:
    values = [RANDOM.randint(low, high) for _ in range(math.prod(shape))]
    return np.array(values, dtype).reshape(shape)


def attention() -> Iterator[Case]:
    def case(covers: str, queries: int, rest: list[Any], **attrs: int) -> Case:
        inputs = [reals(2, 2, queries, 2), reals(2, 1, 6, 2), reals(2, 1, 6, 3), *rest]
        return Case("Attention", covers, 25 if attrs.keys() - {"is_causal"} else 24, inputs, attrs)

    def valid(*counts: int) -> list[Any]:
        return [None, None, None, np.array(counts)]

    past = [None, reals(2, 1, 2, 2), reals(2, 1, 2, 3)]
    blind_row = np.array([[1, 0, 1, 1, 0, 1], [0] * 6, [0, 0, 0, 0, 1, 1]], bool)
    yield case("decode", 1, valid(6, 2), is_causal=1)
    yield case("continued-prefill", 3, valid(5, 3), is_causal=1)
    yield case("fewer-keys-than-queries", 4, valid(2, 6), is_causal=1)
    yield case("blind-query", 3, [blind_row])
    yield case("window-behind", 4, [], is_causal=1, left_window_size=1)
    yield case("window-on-both-sides", 4, [], left_window_size=1, right_window_size=2)
    yield case("window-and-valid-keys", 2, valid(6, 4), left_window_size=2, right_window_size=0)
    yield case("window-and-past", 3, past, is_causal=1, left_window_size=2)


def mod() -> Iterator[Case]:
    dividends = np.array([[5.75], [-5.75], [0.375], [-0.375], [9], [-9]])
    yield Case("Mod", "floored", 28, [dividends, np.array([1.5, -1.5, 4, -4])])
    dividends = np.array([[0.0], [-0.0], [6], [-6], [INF], [NAN]])
    divisors = np.array([3, -3, INF, -INF, 0])
    strict = {"strict": True, "tags": ["special", "strict"]}
    yield Case("Mod", "floored-special", 28, [dividends, divisors], extra=strict)


def resize() -> Iterator[Case]:
    def scales(height: float, width: float) -> Any:
        return np.array([1, 1, height, width], np.float32)

    for mode in ("nearest", "linear", "cubic"):
        attrs = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
        inputs = [reals(1, 1, 7, 3), None, scales(0.625, 2.25)]
        yield Case("Resize", f"corners-{mode}", 19, inputs, attrs)
    attrs = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    region = np.array([0, 0, 0.125, 0.25, 1, 1, 0.875, 0.75], np.float32)
    yield Case(
        "Resize", "crop-by-scales", 19, [reals(1, 1, 5, 3), region, scales(0.75, 1.5)], attrs
    )
    strict = {"strict": True, "tags": ["integer", "strict"]}
    for dtype, low, mode in (
        ("uint8", 0, "linear"),
        ("int8", -128, "linear"),
        ("uint8", 0, "cubic"),
    ):
        inputs = [integers(dtype, low, low + 255, 1, 1, 3, 4), None, scales(2, 1.75)]
        extra = strict if mode == "cubic" else {"tags": ["integer"]}
        yield Case("Resize", f"{mode}-{dtype}", 19, inputs, {"mode": mode}, extra)


def others() -> Iterator[Case]:
    image = integers("int32", -99, 99, 1, 2, 3, 4)
    grid = (reals(1, 2, 5, 2) / 2).astype(np.float32)
    # On integers the evaluator truncates the weights too, against the op's text.
    yield Case("GridSample", "linear-int32", 22, [image, grid], through_reals=True)
    halves = np.array([-15, -9, -3, 3, 9, 15, 4, 5, 900, -900], np.int32)
    inputs = [halves, np.array(6, np.int32), np.array(1, np.int8)]
    yield Case("QuantizeLinear", "int32-scale", 23, inputs)
    inputs = [reals(2, 3) * 32, np.array([1, 3, 7], np.int32), np.array([100, 50, 7], np.uint8)]
    yield Case("QuantizeLinear", "int32-scale-by-axis", 23, inputs)
    yield Case("SpaceToDepth", "crd", 28, [reals(1, 2, 2, 4)], {"blocksize": 2, "mode": "CRD"})
    near_certain = np.array([[0.0, -17, -19], [-20, 1, -18]])
    rule = {"precisions": ["fp32"], "tolerance": {"rel": 1e-5}, "yields_to_profile": True}
    yield Case("LogSoftmax", "near-certain", 13, [near_certain], extra=rule)


def gemm() -> Iterator[Case]:
    yield Case("Gemm", "vector", 29, [reals(3), reals(4, 3), reals(4)], {"transA": 1, "transB": 1})
    yield Case("Gemm", "stack", 29, [reals(2, 3, 4), reals(4, 2), reals(3, 1)], {"alpha": 0.5})
    inputs = [reals(2, 2, 3, 4), reals(3, 2), reals(2, 1, 1, 2)]
    yield Case("Gemm", "transposed-stack", 29, inputs, {"transA": 1, "beta": -2.0})
    inputs = [reals(2, 3), reals(3, 3), np.array([NAN, INF, 1])]
    yield Case("Gemm", "unused-bias", 13, inputs, {"beta": 0.0}, {"tags": ["special"]})


def indexing() -> Iterator[Case]:
    mean = {"reduction": "mean"}
    rows = np.array([[0, 2], [0, -1], [1, 2]])
    tuples = np.array([[2], [0], [-1]], np.int32)
    yield Case("GatherND", "int32", 29, [reals(3, 2), tuples])
    yield Case("ScatterElements", "mean", 29, [reals(3, 2), rows, reals(3, 2)], mean)
    for dtype, low, high in (("int8", -128, 127), ("uint64", 2**63, 2**64 - 1)):
        data, updates = (integers(dtype, low, high, 3, 2) for _ in range(2))
        yield Case("ScatterElements", f"mean-{dtype}", 29, [data, rows, updates], mean)
    yield Case("ScatterND", "mean", 29, [reals(3, 2), tuples, reals(3, 2)], mean)
    inputs = [reals(2, 2), np.zeros((3, 0), np.int64), reals(3, 2, 2)]
    yield Case("ScatterND", "empty-tuples", 29, inputs, {"reduction": "add"})


def packing() -> Iterator[Case]:
    forms: list[dict[str, int]] = [
        {"bits": 3},
        {"radix": 5, "group_size": 3, "axis": 0},
        {"radix": 7, "group_size": 22},
    ]
    for number, attrs in enumerate(forms):
        codes = integers("uint8", 0, attrs.get("radix", 8) - 1, 4, 23)
        pack = Case("Pack", str(number), 29, [codes], attrs)
        model, feeds = model_of(pack, pack.inputs)
        words = ReferenceEvaluator(model).run(None, feeds)[0]
        yield pack
        yield Case(
            "Unpack", str(number), 29, [words, np.array(codes.shape[attrs.get("axis", 1)])], attrs
        )
    # The bytes of a block, and those that hold the high half of a scale.
    blocks = {
        "q4_0": (18, [1]),
        "q4_1": (20, [1, 3]),
        "q5_0": (22, [1]),
        "q5_1": (24, [1, 3]),
        "q8_0": (34, [1]),
        "iq4_nl": (18, [1]),
        "mxfp4": (17, []),
        "q2_k": (84, [81, 83]),
        "q3_k": (110, [109]),
        "q4_k": (144, [1, 3]),
        "q5_k": (176, [1, 3]),
        "q6_k": (210, [209]),
        "iq4_xs": (136, [1]),
    }
    for name, (size, scales) in blocks.items():
        block = integers("uint8", 0, 255, size)
        block[scales] = 0x35  # Near 1/3, and so finite.
        shape = [32 if size < 64 else 256]
        yield Case(
            "DequantizePacked", name, 29, [block], {"format": f"gguf:{name}", "shape": shape}
        )


def model_of(case: Case, inputs: list[Any]) -> tuple[Any, dict[str, Any]]:
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if name}
    make = onnx.helper
    declared = [
        make.make_tensor_value_info(name, make.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    node = make.make_node(case.op, names, ["y"], **case.attrs)
    graph = make.make_graph([node], "case", declared, [make.make_empty_tensor_value_info("y")])
    opsets = [make.make_opsetid("", case.opset)]
    return make.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def follows_precision(array: Any) -> bool:
    return array is not None and array.dtype == np.float64


def runtime_agrees(case: Case, expected: Any) -> bool:
    narrowed = [a.astype(np.float32) if follows_precision(a) else a for a in case.inputs]
    model, feeds = model_of(case, narrowed)
    try:
        (got,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    except Exception:  # It has no common class for its refusals.
        return False
    if got.dtype.kind != "f":
        return bool(np.array_equal(got, expected))
    floor = 0 if "tolerance" in case.extra else 1e-6
    return bool(np.allclose(got, expected, rtol=1e-5, atol=floor, equal_nan=True))


def number(value: float) -> float | str:
    if isinstance(value, int):
        return value
    return float(f"{value:.9g}") if math.isfinite(value) else str(value)


def tensor(array: Any) -> dict[str, Any] | None:
    if array is None:
        return None
    dtype = {} if follows_precision(array) else {"dtype": array.dtype.name}
    return {"shape": array.shape, **dtype, "data": [number(v) for v in array.ravel().tolist()]}


def render(case: Case) -> str:
    first = case.inputs[0].astype(np.float64) if case.through_reals else case.inputs[0]
    model, feeds = model_of(case, [first, *case.inputs[1:]])
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, feeds)[0]
    if case.through_reals:
        expected = expected.astype(case.inputs[0].dtype)
    source = f"The reference evaluator of onnx {onnx.__version__}"
    if runtime_agrees(case, expected):
        source += f", and ONNX Runtime {onnxruntime.__version__}"
    line = {"name": f"evaluator/{case.op}/{case.covers}", "source": source, "op": case.op}
    operands = {"inputs": [tensor(array) for array in case.inputs], "outputs": [tensor(expected)]}
    return json.dumps({**line, "attrs": case.attrs, **case.extra, **operands}, allow_nan=False)


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    lines = defaultdict(list)
    for family in (attention, mod, resize, gemm, indexing, others, packing):
        RANDOM.seed(family.__name__)
        for case in family():
            lines[case.op].append(render(case))
    FOLDER.mkdir(exist_ok=True)
    for op, cases in lines.items():
        text = '{"cases": [\n' + ",\n".join(cases) + "\n]}\n"
        (FOLDER / f"{op}.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
