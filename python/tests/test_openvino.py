"""The openvino backend, where OpenVINO is installed."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import Case, case, command, outcomes, write_cases

import opconform
from opconform._program import environment, program

needs_openvino = pytest.mark.skipif(
    not importlib.util.find_spec("openvino"), reason="needs OpenVINO"
)
KNOWN_FINDINGS = Path(__file__).parents[2] / "reports/expectations/openvino.json"


def outcomes_of(cases: dict[str, Case], *options: str) -> dict[str, str]:
    arguments = ["--jobs=1", "--no-rerun", *(f"--option={option}" for option in options)]
    report = opconform.run(write_cases(cases), plugins="openvino", arguments=arguments)
    return outcomes({result.case: result for result in report.results})


@pytest.mark.parametrize("device", ["GPU.99", "AUTO"])
def test_a_device_that_is_not_there_is_no_device(device: str) -> None:
    done = command("plugins", "--plugin", "openvino", "--option", f"device={device}")
    assert done.returncode == 2
    assert "OpenVINO is not installed" in done.stdout or f"has no device {device}" in done.stdout


def test_a_bad_option_is_named() -> None:
    done = command("plugins", "--plugin", "openvino", "--option", "precision=half")
    assert done.returncode == 2
    assert "option precision must be one of f32, f16, bf16" in done.stdout + done.stderr


@needs_openvino
def test_a_slice_of_the_suite_has_only_known_findings() -> None:
    report = opconform.run(
        opconform.suite() / "pytorch",
        plugins="openvino",
        precisions="fp32",
        expect=KNOWN_FINDINGS,
        arguments=["--profile=openvino", "--shard=0/6", "--no-rerun", "--jobs=1"],
    )
    assert [result.details for result in report.new_findings] == []
    assert len({result.op for result in report.results if result.verdict == "pass"}) >= 15


@needs_openvino
def test_tensors_pass_as_they_are_and_reasons_say_who_declined() -> None:
    integers = {"data": [2**40], "dtype": "int64"}
    one: Case = {"data": 1}
    codes: Case = {"data": [1, 2], "dtype": "uint8"}
    cases = {
        "domain": case("com.microsoft.QLinearAdd", codes, one, one, codes, one, one, one, one),
        "bfloat16": case("Transpose", {"shape": [2, 5, 3], "dtype": "bfloat16", "layout": "nhwc"}),
        "scalar": case("Neg", []),
        "empty": case("Relu", [2, 0]),
        "bool": case("Less", [3], [3]),
        "outputs": case("Split", [7], {"data": [3, 4]}),
        "narrowed": case("Neg", integers),
        "ours": case("Relu6", [3]),
        "refused": case("Pad", [3], {"data": [1, 1]}, mode="wrap"),
    }
    assert outcomes_of(cases) == dict.fromkeys(cases, "pass") | {
        "narrowed": "fail",
        "ours": "not mapped: ONNX has no op Relu6",
        "refused": "refused by OpenVINO: Unsupported padding mode: [wrap]",
    }


@needs_openvino
def test_the_opset_can_be_chosen_and_weights_made_constant() -> None:
    cases = {"Conv": case("Conv", [1, 5, 4, 4], [3, 5, 2, 2]), "Gelu": case("Gelu", [3])}
    assert outcomes_of(cases, "device=cpu", "opset=13", "constant_weights=1") == {
        "Conv": "pass",
        "Gelu": "not mapped: it needs opset 20, and the backend has 13",
    }


@needs_openvino
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_no_socket_is_opened_and_the_telemetry_is_not_even_read(tmp_path: Path) -> None:
    cases = write_cases({"Relu": case("Relu", [3])})
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "--output=calls", "--trace=socket,openat"]
    run = [str(program()), "run", cases, "--plugin=openvino", "--jobs=1"]
    subprocess.run([*trace, *run], env=environment() | {"HOME": str(tmp_path)}, check=True)
    calls = Path("calls").read_text()
    assert "libopenvino_intel_cpu_plugin" in calls or "libopenvino_arm_cpu_plugin" in calls
    assert "AF_INET" not in calls
    assert "openvino_telemetry" not in calls
    assert not (tmp_path / "intel").exists()
