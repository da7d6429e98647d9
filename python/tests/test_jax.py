"""The jax backend, where JAX is installed. Each new call costs a compilation, so they are few."""

import importlib.util
import json
from pathlib import Path

import pytest
from helpers import Case, case, command, outcomes, write_cases

import opconform

needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")

# Those whose mapping does more than to call one function, and some whose does not.
SAMPLED_OPS = """AveragePool BatchNormalization Clip Conv ConvTranspose DepthToSpace
GatherElements GatherND Gelu Gemm MatrixBandPart Pad ReduceL2 ScatterElements Slice TopK""".split()


def results_of(cases: dict[str, Case], *arguments: str) -> dict[str, opconform.Result]:
    """By the case's name. They run in one worker, in their order."""
    words = ["--jobs=1", "--no-rerun", *arguments]
    report = opconform.run(write_cases(cases), plugins="jax", arguments=words)
    assert len(report.results) == len(cases)
    return {result.case: result for result in report.results}


@pytest.mark.parametrize("device", ["cuda:99", "cpu:99"])
def test_a_device_that_is_not_there_is_no_device(device: str) -> None:
    done = command("plugins", "--plugin", "jax", "--option", f"device={device}")
    assert done.returncode == 2
    assert "JAX is not installed" in done.stdout or f"JAX cannot use {device}:" in done.stdout


@needs_jax
def test_cases_that_pytorch_computed_pass_with_their_gradients() -> None:
    folder = opconform.suite() / "pytorch"
    names = [json.loads(line)["case"] for line in command("list", str(folder)).stdout.splitlines()]
    first = [next(name for name in names if name.split("/")[1] == op) for op in SAMPLED_OPS]
    report = opconform.run(
        folder,
        plugins="jax",
        precisions="fp32",
        arguments=["--jobs=1", "--no-rerun", "--profile=jax", *(f"--case={n}" for n in first)],
    )
    verdicts = {each.op: (each.verdict, each.record.get("backward")) for each in report.results}
    assert verdicts == dict.fromkeys(SAMPLED_OPS, ("pass", "pass"))


@needs_jax
def test_a_wrong_result_is_not_repaired_and_is_known() -> None:
    report = opconform.run(
        opconform.suite() / "pytorch",
        plugins="jax",
        expect=Path(__file__).parents[2] / "reports/expectations/jax.json",
        arguments=["--no-rerun", "--profile=jax", "--case=pytorch/Pow/int64"],
    )
    assert [result.verdict for result in report.results] == ["fail"]
    assert not report.new_findings


@needs_jax
def test_what_is_not_mapped_is_told_from_what_jax_refuses() -> None:
    cases = {
        "attribute": case("ArgMax", [4], select_last_index=1),
        "16 bits": case("ReduceSumSquare", {"shape": [4], "dtype": "float16"}),
        "empty": case("ReduceMax", [0]),
        "taken": case("ArgMax", [4]),
    }
    results = outcomes(results_of(cases))
    assert results["attribute"] == "not mapped: ArgMax with the attribute select_last_index"
    assert results["16 bits"].startswith("not mapped: JAX has no such op")
    assert results["empty"].startswith("refused by JAX: zero-size array")
    assert results["taken"] == "pass"


@needs_jax
def test_calls_that_differ_in_one_thing_get_their_own_programs(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    square, with_gradient = [3, 3], {"shape": [3], "grad": True}
    cases = {
        "attribute 1": case("LeakyRelu", [5], alpha=0.25),
        "attribute 2": case("LeakyRelu", [5], alpha=0.5),
        "operand 1": case("ReduceSum", square, {"data": [0]}, keepdims=0),
        "operand 2": case("ReduceSum", square, {"data": [1]}, keepdims=0),
        "output 1": case("Split", [3], {"data": [1, 2]}),
        "output 2": case("Split", [3], {"data": [2, 1]}),
        "gradient 1": case("Sub", with_gradient, [3]),
        "gradient 2": case("Sub", [3], with_gradient),
        **{
            dtype: case("Transpose", {"shape": [2, 5, 3], "dtype": dtype, "layout": "nhwc"})
            for dtype in ("bfloat16", "float64", "int64")
        },
    }
    results = results_of(cases, "--option=device=cpu:1")
    assert outcomes(results) == dict.fromkeys(cases, "pass")
    assert [results[f"gradient {i}"].record["backward"] for i in (1, 2)] == ["pass", "pass"]
