"""`opconform export-onnx`, checked by ONNX's own checker and by ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import case, command, write_cases
from models import session_of

import opconform


def passes_on_onnx_runtime(folder: Path, spoil: float = 1) -> bool:
    """By the rule of ONNX's runner."""
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = session_of(folder / "model.onnx")
    inputs, outputs = (
        [onnx.load_tensor(path) for path in sorted(folder.glob(f"test_data_set_0/{role}_*.pb"))]
        for role in ("input", "output")
    )
    assert [each.name for each in inputs] == [each.name for each in session.get_inputs()]
    got = session.run(None, {each.name: onnx.numpy_helper.to_array(each) for each in inputs})
    rule = json.loads((folder / "data.json").read_text())
    return all(
        np.allclose(ours * spoil, onnx.numpy_helper.to_array(expected), equal_nan=True, **rule)
        for ours, expected in zip(got, outputs, strict=True)
    )


def test_the_founding_cases_pass_elsewhere_and_come_back() -> None:
    founding = opconform.suite() / "founding"
    process = command("export-onnx", str(founding), "--out", "tests")
    assert process.returncode == 0, process.stderr
    folders = sorted(Path("tests").iterdir())
    assert len(folders) == len(command("list", str(founding)).stdout.splitlines())
    assert [folder.name for folder in folders if not passes_on_onnx_runtime(folder)] == []
    assert command("import-onnx", "tests", "--complete", "--out", "back").returncode == 0
    assert command("run", "back", "--plugin", "cpu", "--precision", "fp32").returncode == 0


@pytest.mark.parametrize(("precision", "spoil"), [("fp32", 1.001), ("fp16", 1.05)])
def test_a_graph_gets_a_tolerance_that_shows_a_fault(precision: str, spoil: float) -> None:
    graph = {
        "precisions": ["fp32", "fp16"],
        "inputs": [
            {"name": "x", "shape": [4, 50], "grad": True},
            {"name": "w", "shape": [50, 3], "constant": True},
        ],
        "nodes": [
            {"op": "MatMul", "inputs": ["x", "w"], "outputs": ["product"]},
            {"op": "Relu6", "inputs": ["product"], "outputs": ["y"]},
        ],
    }
    cases = write_cases({"../my graph": graph})
    process = command("export-onnx", cases, "--precision", precision, "--out", "tests")
    assert "only the forward pass is tested" in process.stderr
    (folder,) = Path("tests").iterdir()
    assert passes_on_onnx_runtime(folder)
    assert not passes_on_onnx_runtime(folder, spoil)


def test_a_case_that_onnx_cannot_express_is_an_error_and_the_rest_is_written() -> None:
    vendor = case("vendor.Twice", {"shape": [1], "data": [1]})
    vendor |= {"outputs": [{"shape": [1], "data": [2]}], "tolerance": "exact"}
    cases = write_cases({"theirs": vendor, "ours": case("Abs", [3])})
    process = command("export-onnx", cases, "--out", "tests")
    assert process.returncode == 2
    assert "theirs is not exported: ONNX has no op vendor.Twice" in process.stderr
    assert passes_on_onnx_runtime(Path("tests/ours"))


def test_a_small_type_gets_a_file_version_that_has_it() -> None:
    cases = opconform.suite() / "low_bit/movement.json"
    assert "Pad lacks this dtype" in command("export-onnx", str(cases), "--out", "tests").stderr
    versions: dict[int, int] = {}
    for path in Path("tests").glob("*/model.onnx"):
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        versions[model.graph.output[0].type.tensor_type.elem_type] = model.ir_version
    assert versions[onnx.TensorProto.FLOAT8E4M3FN] == 10
    assert versions[onnx.TensorProto.FLOAT4E2M1] == 11
    assert versions[onnx.TensorProto.UINT2] == 13
