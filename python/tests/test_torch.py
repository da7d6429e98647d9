"""The torch backend, where PyTorch is installed."""

import importlib.util

import pytest
from helpers import Case, case, command, outcomes, write_cases

import opconform

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def test_a_device_that_is_not_there_is_no_device() -> None:
    done = command("plugins", "--plugin", "torch", "--option", "device=cuda:99")
    assert done.returncode == 2
    assert "PyTorch is not installed" in done.stdout or "PyTorch cannot use cuda:99" in done.stdout


@pytest.mark.parametrize(
    ("option", "reason"),
    [("mode=fast", 'must be eager or compile, not "fast"'), ("tf32=1", "is for CUDA devices")],
)
def test_a_bad_option_is_refused(option: str, reason: str) -> None:
    done = command("plugins", "--plugin", "torch", "--option", option)
    assert done.returncode == 2
    assert reason in done.stdout


@needs_torch
def test_the_cases_that_pytorch_computed_pass_with_their_gradients() -> None:
    report = opconform.run(
        opconform.suite() / "pytorch",
        plugins="torch",
        precisions="fp32",
        expect="torch",
        arguments=["--profile=torch", "--no-rerun"],
    )
    assert [result.details for result in report.new_findings] == []
    passes = [result for result in report.results if result.verdict == "pass"]
    assert len({result.op for result in passes}) >= 115
    assert len({result.op for result in passes if result.record.get("backward") == "pass"}) >= 90


@needs_torch
def test_float8_reaches_pytorch_and_comes_back() -> None:
    report = opconform.run(
        opconform.suite() / "low_bit",
        plugins="torch",
        precisions="fp32",
        arguments=["--filter=small/Cast/from-*", "--filter=small/Transpose/*"],
    )
    assert [result.details for result in report.new_findings] == []
    assert sum(result.verdict == "pass" for result in report.results) >= 20


@needs_torch
def test_what_is_not_mapped_is_told_from_what_pytorch_refuses() -> None:
    integers = {"shape": [3], "dtype": "uint16", "random": {"integers": [0, 9]}}
    cases = {
        "attribute": case("ArgMax", [4], select_last_index=1),
        "dtype": case("Sub", integers, integers),
        "bfloat16": case("Transpose", {"shape": [2, 5, 3], "dtype": "bfloat16", "layout": "nhwc"}),
        "ties": case("TopK", {"shape": [4, 67], "random": {"integers": [0, 3]}}, {"data": [20]}),
    }
    report = opconform.run(write_cases(cases), plugins="torch", arguments=["--jobs=1"])
    results = outcomes({result.case: result for result in report.results})
    assert results["attribute"] == "not mapped: ArgMax with the attribute select_last_index"
    assert results["dtype"].startswith("refused by PyTorch: ")
    assert results["bfloat16"] == results["ties"] == "pass"


def compiled_outcomes(cases: dict[str, Case]) -> dict[str, str]:
    try:
        report: opconform.Report | None = opconform.run(
            write_cases(cases),
            plugins="torch",
            options={"mode": "compile"},
            arguments=["--jobs=1", "--timeout=600"],
        )
    except opconform.UntrustedRun as nothing_judged:
        report = nothing_judged.report
    assert report is not None
    return outcomes({result.case: result for result in report.results})


@needs_torch
def test_compile_goes_on_past_the_recompile_limit_and_keeps_refusals() -> None:
    # Inductor hands these to a library, so no time goes into a C++ compiler.
    cases = {str(n): case("MatMul", {"shape": [9, 9 + n]}, [9 + n, 9]) for n in range(9)}
    cases["0"]["inputs"][0]["grad"] = True
    integers = {"shape": [3], "dtype": "uint16", "random": {"integers": [0, 9]}}
    results = compiled_outcomes(cases | {"refused": case("Sub", integers, integers)})
    assert results.pop("refused").startswith("refused by PyTorch: ")
    assert set(results.values()) == {"pass"}


@needs_torch
def test_a_fall_back_to_eager_mode_is_no_pass(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    assert compiled_outcomes({"relu": case("Relu", [4])}) == {
        "relu": "not compiled: PyTorch ran it in eager mode"
    }
