"""The mnn backend, where MNN is installed."""

import importlib.util
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import Case, case, command, outcomes, write_cases

import opconform

needs_mnn = pytest.mark.skipif(not importlib.util.find_spec("MNN"), reason="needs MNN")

ROOT = Path(__file__).parents[2]
KNOWN = ROOT / "reports/expectations/mnn.json"
FLAGS = ["--jobs=1", "--no-rerun"]


def results_on_mnn(cases: dict[str, Case], *arguments: str) -> dict[str, opconform.Result]:
    report = opconform.run(write_cases(cases), plugins="mnn", arguments=[*FLAGS, *arguments])
    return {result.case: result for result in report.results}


def test_a_device_that_the_build_lacks_is_no_device() -> None:
    done = command("plugins", "--plugin", "mnn", "--option", "device=opengl")
    assert done.returncode == 2
    assert "MNN is not installed" in done.stdout or "MNN cannot use opengl" in done.stdout


def test_each_known_finding_has_its_cause_in_the_docs() -> None:
    page = (ROOT / "docs/findings-mnn.md").read_text()
    causes = set(re.findall(r"^(?:# |\| `)([a-z\d-]+)[:`]", page, re.MULTILINE))
    assert {entry["reason"] for entry in json.loads(KNOWN.read_text())["findings"]} == causes


@needs_mnn
@pytest.mark.parametrize("mode", ["high", "low", "bf16"])
def test_the_report_names_the_precision_mode(mode: str) -> None:
    done = command("plugins", "--plugin", "mnn", "--option", f"precision={mode}")
    assert done.returncode == 0
    assert re.search(rf"cpu, precision {mode}, adds with (24|11|8) bits", done.stdout)


@needs_mnn
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("precision=fp16", "precision is 'fp16', and not one of normal, high, low, bf16"),
        ("threads=0", "threads is '0', and not 1 to 32"),
    ],
)
def test_a_mistyped_option_names_its_choices(option: str, message: str) -> None:
    done = command("plugins", "--plugin", "mnn", "--option", option)
    assert done.returncode == 2
    assert message in done.stdout


@needs_mnn
def test_the_founding_cases_pass_wherever_mnn_has_the_op() -> None:
    report = opconform.run(
        opconform.suite() / "founding", plugins="mnn", precisions="fp32", arguments=FLAGS
    )
    found = {(result.op == "SequenceConv", result.verdict) for result in report.results}
    assert found == {(False, "pass"), (True, "unsupported")}


@needs_mnn
def test_a_slice_of_the_suite_has_only_known_findings() -> None:
    report = opconform.run(
        opconform.suite() / "pytorch",
        plugins="mnn",
        precisions="fp32",
        expect=KNOWN,
        arguments=[*FLAGS, "--profile=mnn", "--shard=0/4", "--timeout=10"],
    )
    assert [result.details for result in report.new_findings] == []
    assert len({result.op for result in report.results if result.verdict == "pass"}) >= 22


@needs_mnn
def test_what_is_not_mapped_is_told_from_what_mnn_refuses() -> None:
    def integers(dtype: str, *data: int) -> Case:
        return {"dtype": dtype, "data": data}

    packed = {"shape": [2, 5, 3, 3], "layout": "c4nhw4"}
    cases = {
        "float16": case("Relu", {"shape": [3], "dtype": "float16"}),
        "wide": case("Neg", integers("int64", 2**40)),
        "layout": case("ConvertLayout", packed, to="nc4hw4"),
        "op": case("Mish", [3]),
        "kernel": case("ReduceSum", integers("int8", 1, 2)),
        "narrow": case("Neg", integers("int64", 5, -7)),
        "bool": case("Greater", integers("int32", 1, 2), integers("int32", 2, 1)),
        "int8": case("Transpose", integers("int8", -128, 127)),
        "packed": case("ConvertLayout", packed, to="nhwc"),
        "empty": case("Relu", [2, 0]),
    }
    results = outcomes(results_on_mnn(cases))
    assert results.pop("float16") == "not mapped: float16, which MNN has no tensors of"
    assert results.pop("wide").startswith("not mapped: an int64 input beyond the range of int32")
    assert results.pop("layout").startswith("not mapped: nc4hw4")
    assert results.pop("op") == "refused by MNN: These Op Not Support: ONNX::Mish"
    assert results.pop("kernel").startswith("refused by MNN: ")
    assert set(results.values()) == {"pass"}


@needs_mnn
def test_a_result_is_not_repaired() -> None:
    cases = {
        "bool": case("Cast", {"data": [0, 2]}, to="bool"),
        "int64": case("Add", *[{"dtype": "int64", "data": [2**31 - 1]}] * 2),
    }
    results = results_on_mnn(cases)
    assert "got int32, expected bool" in results["bool"].message
    assert results["int64"].verdict == "fail"


@needs_mnn
def test_weights_can_be_made_constant() -> None:
    cases = {"conv": case("Conv", [1, 2, 3, 3, 3], [2, 2, 2, 2, 2]), "other": case("Relu", [3])}
    assert results_on_mnn(cases, "--option=weights=constant")["conv"].verdict == "pass"
    assert "should has constant weight" in results_on_mnn(cases)["conv"].message


@needs_mnn
def test_the_logger_is_not_imported_and_python_opens_no_socket(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    # The hook stops each of these before it happens.
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(f"""
import os, sys

def watch(event, arguments):
    is_tools = event == "import" and arguments[0].startswith("MNN.tools")
    if is_tools or event.startswith(("socket.", "subprocess.", "os.system", "os.posix_spawn")):
        os._exit(9)
    if event == "import" and arguments[0] == "_tools":
        open({str(Path("watched").resolve())!r}, "w").close()

sys.addaudithook(watch)
""")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()), prepend=os.pathsep)
    cases = {"converted": case("Relu", [3]), "expression": case("Relu6", [3])}
    assert set(outcomes(results_on_mnn(cases)).values()) == {"pass"}
    assert Path("watched").exists()


@needs_mnn
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_native_code_opens_no_socket() -> None:
    cases = write_cases({"converted": case("Relu", [3]), "expression": case("Relu6", [3])})
    tracer = "strace -f -A -o calls.txt -e trace=socket,connect,sendto,openat"
    done = command("run", cases, "--plugin=mnn", *FLAGS, "--debug", tracer)
    assert done.returncode == 0
    calls = Path("calls.txt").read_text()
    assert "model.mnn" in calls
    assert not re.search(r"\b(socket|connect|sendto)\(|MNN/tools", calls)
