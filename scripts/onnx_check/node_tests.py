"""Imports ONNX's node tests, and runs them on the bundled backends."""

import json
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case import node

from .gaps import Gaps, mismatches
from .program import Json, opconform

PLUGINS = ("reference", "cpu", "opencl")


def generate_tests() -> list[Any]:
    """The package has the tests as code, which overflows and divides by zero on purpose."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(node.collect_testcases(None))


def write_tensors(folder: Path, role: str, values: Any, declarations: Any) -> None:
    for position, (value, declared) in enumerate(zip(values, declarations, strict=True)):
        if not declared.type.HasField("tensor_type"):
            continue
        if not isinstance(value, onnx.TensorProto):
            value = onnx.numpy_helper.from_array(np.asarray(value), declared.name)
        (folder / f"{role}_{position}.pb").write_bytes(value.SerializeToString())


def write_test(test: Any, root: Path) -> None:
    folder = root / test.name
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(test.model.SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": test.rtol, "atol": test.atol}))
    for number, (inputs, outputs) in enumerate(test.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        write_tensors(data_set, "input", inputs, test.model.graph.input)
        write_tensors(data_set, "output", outputs, test.model.graph.output)


def is_beyond_the_catalogue(reason: str, gaps: Gaps) -> bool:
    """Whether the test has an op that is not in the catalogue, or a listed type."""
    if match := re.fullmatch(r"the type (\w+) is not in the catalogue", reason):
        return match[1] in gaps.types
    return (
        re.fullmatch(r"(the op \S+ is|sequences, .* are) not in the catalogue", reason) is not None
    )


def unexplained(cases: Path, gaps: Gaps) -> dict[str, str]:
    """The tests that were left out, need an older meaning, or could not keep ONNX's tolerance."""
    found = {}
    for line in (cases / "left-out.txt").read_text(encoding="utf-8").splitlines():
        name, _, reason = line.partition(": ")
        if not is_beyond_the_catalogue(reason, gaps):
            found[name] = f" ({reason})"
    for path in cases.rglob("*.json"):
        for case in json.loads(path.read_text(encoding="utf-8"))["cases"]:
            if "superseded" in case["tags"] or "tolerance" not in case:
                found[path.stem] = f" ({case['note']})"
    return found


def run_cases(cases: Path, report: Path) -> list[Json]:
    plugins = [word for plugin in PLUGINS for word in ("--plugin", plugin)]
    opconform("run", cases, *plugins, "--out", report, accepted=(0, 1))
    lines = (report / "results.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def is_acceptable(result: Json) -> bool:
    if result["verdict"] == "unsupported":
        return result["plugin"] == "opencl" and "float64" in result["message"]
    # Some tests have too little in them to show a fault, above all in 16 bits.
    return result["verdict"] in ("pass", "inconclusive")


def check_node_tests(tests: list[Any], gaps: Gaps, scratch: Path) -> tuple[list[str], str]:
    """Returns the problems, and a summary."""
    for test in tests:
        write_test(test, scratch / "node")
    opconform("import-onnx", scratch / "node", "--out", scratch / "cases")
    problems = mismatches(unexplained(scratch / "cases", gaps), gaps.tests)
    results = run_cases(scratch / "cases", scratch / "report")
    problems += [
        f"{result['case']} on {result.get('plugin')} in {result.get('precision')}: "
        f"{result['verdict']}: {result.get('message')}"
        for result in results
        if not is_acceptable(result)
    ]
    imported = len({result["case"] for result in results})
    verdicts = Counter(result["verdict"] for result in results)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    return problems, f"{imported} of {len(tests)} node tests imported: {counts}"
