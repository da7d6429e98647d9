"""Confirms findings on the onnxruntime plugin without the plugin, and asks a third party.

usage: python3 scripts/confirm_onnxruntime.py REPORT

REPORT is a folder from `opconform run --plugin onnxruntime --save-failures`. Each saved case of one
op goes through ONNX Runtime's own Python package, which should be of the plugin's release, and
through ONNX's reference evaluator. It needs numpy, onnx and onnxruntime.
"""

import json
import os
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

# From 1.29 on, ONNX Runtime sends usage data unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Json = dict[str, Any]
PRECISIONS = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
DTYPE_ATTRIBUTES = {"to", "output_dtype", "stash_type", "precision", "softmax_precision"}
OPSETS = (24, 23, 22, 21)
SECONDS_FOR_AN_ANSWER = 3


def onnx_type(dtype: str) -> int:
    # Importing onnx has taught NumPy the names of ml_dtypes.
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class SavedCase:
    def __init__(self, result: Json) -> None:
        self.folder = Path(result["saved"]).parent
        text = json.loads(Path(result["saved"]).read_text())
        self.case: Json = text["cases"][0] if "cases" in text else text
        self.inputs = {
            f"x{i}": np.load(self.folder / tensor["file"]).astype(
                helper.tensor_dtype_to_np_dtype(
                    onnx_type(tensor.get("dtype", PRECISIONS[result["precision"]]))
                )
            )
            for i, tensor in enumerate(self.case["inputs"])
            if tensor
        }
        self.outputs = [i for i, tensor in enumerate(self.case["outputs"]) if tensor is not None]

    def is_constant(self, name: str) -> bool:
        return bool(self.case["inputs"][int(name[1:])].get("constant"))

    def model(self, opset: int) -> onnx.ModelProto:
        attributes = {
            name: onnx_type(value) if name in DTYPE_ATTRIBUTES else value
            for name, value in self.case.get("attrs", {}).items()
        }
        count = 3 if attributes.get("training_mode") else max(self.outputs) + 1
        node = helper.make_node(
            self.case["op"],
            [f"x{i}" if tensor else "" for i, tensor in enumerate(self.case["inputs"])],
            [f"y{i}" if i in self.outputs or count == 3 else "" for i in range(count)],
            **attributes,
        )
        graph = helper.make_graph([node], "case", [], [])
        for name, array in self.inputs.items():
            if self.is_constant(name):
                graph.initializer.append(numpy_helper.from_array(array, name))
            else:
                dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
                graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
        graph.output.extend(onnx.ValueInfoProto(name=f"y{i}") for i in self.outputs)
        opsets = [helper.make_opsetid("", opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def feeds(self) -> Json:
        return {name: x.copy() for name, x in self.inputs.items() if not self.is_constant(name)}

    def saved(self, side: str) -> list[Any] | None:
        paths = [self.folder / f"{side}-output{i}.npy" for i in self.outputs]
        if side == "expected" and not all(path.exists() for path in paths):
            tensors = [self.case["outputs"][i] for i in self.outputs]
            return [
                np.load(path) if path.exists() else np.array(t["data"], float).reshape(t["shape"])
                for path, t in zip(paths, tensors, strict=True)
            ]
        return [np.load(path) for path in paths] if all(p.exists() for p in paths) else None


def distance(got: list[Any], wanted: list[Any] | None) -> float:
    """The largest difference: infinite between other shapes, or a number and NaN."""
    if wanted is None or [x.shape for x in got] != [x.shape for x in wanted]:
        return float("inf")
    largest = 0.0
    for a, b in zip(got, wanted, strict=True):
        wide = object if a.dtype.kind in "iu" and b.dtype.kind in "iu" else float
        x, y = a.astype(wide).ravel(), b.astype(wide).ravel()
        differ = (x != y) & ((x == x) | (y == y))
        gaps = np.abs(x[differ] - y[differ]).astype(float)
        largest = max(largest, np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0))
    return float(largest)


def ask_library(case: SavedCase) -> str:
    onnxruntime.set_default_logger_severity(4)
    for opset in OPSETS:
        try:
            session = onnxruntime.InferenceSession(case.model(opset).SerializeToString())
            break
        except Exception as error:
            if "NOT_IMPLEMENTED" not in str(error) or opset == OPSETS[-1]:
                raise
    feeds = case.feeds()
    got = session.run(None, feeds)
    if distance(list(feeds.values()), list(case.feeds().values())) > 0:
        return "changes an input"
    if distance(got, case.saved("actual")) == 0:
        return "gives the same values"
    expected = case.saved("expected") or []
    return (
        "other shape" if [x.shape for x in got] != [x.shape for x in expected] else "other values"
    )


def ask_evaluator(case: SavedCase) -> str:
    got = [np.asarray(x) for x in ReferenceEvaluator(case.model(OPSETS[0])).run(None, case.feeds())]
    ours, theirs = distance(got, case.saved("expected")), distance(got, case.saved("actual"))
    if ours == theirs:
        return "neither"
    return "nearer to opconform" if ours < theirs else "nearer to ONNX Runtime"


def in_child(ask: Callable[[SavedCase], str], case: SavedCase) -> str:
    """The answer, from a process of its own, since some findings are crashes."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        signal.alarm(SECONDS_FOR_AN_ANSWER)
        try:
            os.write(writer, ask(case).encode())
        except Exception:
            os.write(writer, b"refuses")
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as answer:
        text = answer.read()
    return {0: text, signal.SIGALRM: "too slow"}.get(os.wait()[1], "crashes")


def main() -> None:
    warnings.simplefilter("ignore")
    counts: Counter[tuple[str, ...]] = Counter()
    examples: dict[tuple[str, ...], str] = {}
    for line in (Path(sys.argv[1]) / "results.jsonl").read_text().splitlines():
        result = json.loads(line)
        if "saved" not in result or result["op"] == "graph":
            continue
        if any(fault["kind"] == "distribution" for fault in result.get("faults", [])):
            continue  # It has no expected values to compare.
        case = SavedCase(result)
        answers = (in_child(ask_library, case), in_child(ask_evaluator, case))
        key: tuple[str, ...] = (result["op"], result["verdict"], *answers)
        counts[key] += 1
        examples.setdefault(key, result["case"])
    print(f"op | verdict | ONNX Runtime {onnxruntime.__version__} | ONNX's evaluator | results")
    for key, count in sorted(counts.items()):
        print(*key, f"{count}, such as {examples[key]}", sep=" | ")


if __name__ == "__main__":
    main()
