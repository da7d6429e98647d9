"""Finding a plugin and its interpreter, and the commands that take one."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import case, command, write_cases, write_plugin

import opconform

NEG = 'opconform.op("Neg")(np.negative)\n'


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("", "has no function with a decorator"),
        ("def f(:", "SyntaxError: invalid syntax (plugin.py:2)"),
        ("import npu_driver", "No module named 'npu_driver' (plugin.py:2)"),
        ("opconform.op(lambda x: x)", "the decorator needs the op's name"),
        (
            'opconform.op("relu")(lambda x: x)',
            "plugin.py:2: the function for relu names no op; did you mean Relu?",
        ),
        (
            'opconform.op("Elu")(lambda x, *, alfa: x)',
            "not an attribute of Elu; did you mean alpha?",
        ),
        ('opconform.op("Add")(lambda a: a)', "does not fit the op's operands, which are A, B"),
        ('opconform.op("Elu")(lambda alpha, x: x)', "must have its operands before its attributes"),
        (NEG + NEG, "the function for Neg is the second one"),
        ('raise opconform.NoDevice("unplugged")', "unplugged"),
        (
            NEG
            + 'opconform.setup(lambda _: opconform.Device("", "", {"half": opconform.Accuracy()}))',
            "has 'half' for one of",
        ),
    ],
)
def test_a_bad_plugin_is_refused_with_the_place_and_the_cause(source: str, reason: str) -> None:
    done = command("plugins", "--plugin", write_plugin(source))
    assert done.returncode == 2
    assert reason in done.stdout


def test_a_missing_file_or_interpreter_is_named() -> None:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    for words, reason in [
        (["absent.py"], "absent.py: No such file"),
        ([write_plugin(NEG), "--python", "no/python"], "no/python: No such file"),
        (["plugin.py", "--python", "bare/bin/python"], "bare/bin/python has no NumPy"),
    ]:
        done = command("plugins", "--plugin", *words)
        assert done.returncode == 2
        assert reason in done.stdout


def test_a_plugin_imports_its_neighbours_and_hides_no_package() -> None:
    Path("my npu").mkdir()
    Path("my npu/kernels.py").write_text("def negate(x): return -x")
    Path("numpy.py").write_text("raise SystemExit('the working folder is not for imports')")
    source = "import colorsys, kernels\ncolorsys.rgb_to_hsv\nopconform.op('Neg')(kernels.negate)"
    plugin = write_plugin(source, "my npu/colorsys.py")
    cases = write_cases({"neg": case("Neg", [3])})
    report = opconform.run(cases, plugins=[plugin, "reference"])
    assert {(each.plugin, each.verdict) for each in report.results} == {
        ("colorsys", "pass"),
        ("reference", "pass"),
    }
    # Its results depend on the neighbour, so they are not kept once that has changed.
    assert opconform.run(cases, plugins=[plugin, "reference"], arguments=["--resume"]).run[
        "reused_results"
    ]
    Path("my npu/kernels.py").write_text("def negate(x): return x")
    with pytest.raises(opconform.UntrustedRun, match=r"kernels\.py"):
        opconform.run(cases, plugins=[plugin, "reference"], arguments=["--resume"])


def test_the_rerun_command_keeps_the_interpreter() -> None:
    plugin = write_plugin("opconform.op('Neg')(np.abs)")
    report = opconform.run(write_cases({"neg": case("Neg", [9])}), plugins=plugin)
    (finding,) = report.new_findings
    assert f"--python {shlex.quote(sys.executable)}" in finding.record["rerun"]
    assert subprocess.run(finding.record["rerun"], shell=True, cwd="/", env={}).returncode == 1


def test_fuzz_finds_and_shrinks() -> None:
    plugin = write_plugin("opconform.op('Neg')(lambda x: x if x.size > 2 else -x)")
    words = (
        "--op Neg --count 8 --precision fp32 --jobs 1 --shrink-seconds 1 --fail-fast --out found"
    )
    assert (
        command("fuzz", "--plugin", plugin, "--python", sys.executable, *words.split()).returncode
        == 1
    )
    assert opconform.read_report("found").new_findings


def test_probe_measures_a_plugin_in_python() -> None:
    plugin = write_plugin("opconform.op('Exp')(lambda x: np.exp(x) * x.dtype.type(1 + 2**-18))")
    cases = write_cases({"exp": case("Exp", [99])})
    words = ["--python", sys.executable, "--op=Exp", "--precision=fp32", "--out=profile.json"]
    assert command("probe", "--plugin", plugin, *words).returncode == 0
    assert opconform.run(cases, plugins=plugin).new_findings
    assert not opconform.run(cases, plugins=plugin, arguments="--profile=profile.json").new_findings


def test_the_skeleton_passes_with_the_command_that_is_printed() -> None:
    written = command("new-plugin", "--python", "my npu")
    script = written.stdout.partition("\n")[2].strip() + " --precision fp32"
    assert subprocess.run(script, shell=True, env={}).returncode == 0
    results = opconform.read_report("my npu/reports/latest").results
    passes = {(each.op, each.record.get("backward")) for each in results if each.verdict == "pass"}
    assert passes >= {("Relu", "pass"), ("LeakyRelu", "unsupported")}
    assert command("new-plugin", "--python", "my npu").returncode == 2


def test_an_untrusted_run_never_gives_an_earlier_report() -> None:
    cases = write_cases({"neg": case("Neg", [3])})
    assert opconform.run(cases, plugins="reference").results
    with pytest.raises(opconform.UntrustedRun, match="fp99") as raised:
        opconform.run(cases, plugins="reference", precisions="fp99")
    assert raised.value.report is None


def test_list_gives_each_selected_case() -> None:
    many = case("Neg", {"shape": ["$N"]}) | {"vary": {"N": [1, 2]}}
    cases = write_cases({'a "b"': many, "other": case("Abs", [1])})
    lines = command("list", cases, "--op", "Neg").stdout.splitlines()
    assert [json.loads(line)["case"] for line in lines] == ['a "b"/N=1', 'a "b"/N=2']
    assert command("list", cases, "--op", "Relu").returncode == 2


def test_bundled_known_findings_go_by_name() -> None:
    plugin = write_plugin('opconform.op("Gelu")(lambda x: np.full_like(x, np.nan))')
    words = ["run", "--plugin", f"torch={plugin}", "--case=pytorch/Gelu/special-values"]
    assert command(*words, "--precision=fp32", "--no-rerun", "--expect=Torch").returncode == 1
    (result,) = opconform.read_report("reports/latest").results
    assert "10% is known" in result.record["beyond_known"]

    done = command(*words, "--expect=troch")
    assert done.returncode == 2
    assert 'did you mean "torch"?' in done.stderr
