"""Calls as frameworks make them: views, in-place forms, bad calls, and properties."""

import json
from pathlib import Path

import pytest
from helpers import case, command, outcomes, results_of, write_cases, write_plugin

import opconform

TAKES_VIEWS = "opconform.setup(lambda config: opconform.Device(views=True))\n"


def test_a_view_arrives_with_its_strides() -> None:
    source = """
@opconform.op("Neg")
def negate(x):
    assert x.strides == (-4, 20)
    return -x
"""
    viewed = {"shape": [3, 4], "view": {"strides": [-1, 5], "offset": 2}}
    cases = {"view": case("Neg", viewed)}
    assert outcomes(results_of(TAKES_VIEWS + source, cases)) == {"view": "pass"}
    with pytest.raises(opconform.UntrustedRun, match="does not declare the extension"):
        results_of(source, cases)


def test_an_in_place_form_is_judged_too() -> None:
    source = """
        opconform.op("Neg")(np.negative)
        opconform.op("Abs")(np.abs)
        opconform.in_place("Neg")(lambda x: np.negative(x, out=x))
        opconform.in_place("Abs")(lambda x: np.negative(x, out=x))
    """
    results = results_of(source, {op: case(op, [4, 5]) for op in ("Neg", "Abs")})
    assert outcomes(results) == {"Neg": "pass", "Abs": "fail"}
    assert "in place" in results["Abs"].details


def test_only_a_refusal_by_a_backend_that_has_the_op_passes() -> None:
    source = """
        import ctypes

        def lacks(a, b):
            raise opconform.Unsupported("no such kernel")

        opconform.op("Add")(np.add)
        opconform.op("Sub")(lambda a, b: a - np.resize(b, a.shape))
        opconform.op("Mul")(lambda a, b: ctypes.string_at(0))
        opconform.op("Div")(lacks)
    """
    ops = ("Add", "Sub", "Mul", "Div", "Max")
    results = results_of(source, {op: {**case(op, [2, 3], [4]), "refuse": True} for op in ops})
    verdicts = [results[op].verdict for op in ops]
    assert verdicts == ["pass", "fail", "crash", "unsupported", "unsupported"]
    assert "it was answered, though it breaks a rule: Sub" in results["Sub"].message


# Each is one unit in the last place off at times, which is well within the tolerance.
UNSTEADY = """
import itertools
calls = itertools.count()
threads = []
opconform.setup(lambda config: threads.append(config.threads))

@opconform.op("Exp")
def exp(x):
    y = np.exp(x.astype(np.float64)).astype(np.float32)
    return np.nextafter(y, np.float32(9)) if {condition} else y
"""
CONDITIONS = {
    "repeatable": "next(calls) > 0",
    "batch-invariant": "len(x) == 1",
    "thread-invariant": "threads == [3]",
}


@pytest.mark.parametrize("broken", CONDITIONS)
def test_a_property_is_a_finding_only_where_it_is_promised(broken: str) -> None:
    source = UNSTEADY.format(condition=CONDITIONS[broken])
    cases = {"exp": case("Exp", [4, 5])}
    reported = results_of(source, cases, "--profile=properties")["exp"]
    assert reported.verdict == "pass"
    assert reported.record["properties"][broken] is False
    if broken != "repeatable":
        assert sum(reported.record["properties"].values()) == 2

    Path("promise.json").write_text(json.dumps({"rules": [{"properties": {broken: True}}]}))
    promised = results_of(source, cases, "--profile=promise.json")["exp"]
    assert promised.verdict == "fail"
    assert f"the profile promises {broken} results" in promised.message


def test_findings_of_these_kinds_have_causes_and_can_be_known() -> None:
    source = UNSTEADY.format(condition="len(x) == 1") + 'opconform.op("Sub")(lambda a, b: a)'
    cases = {"exp": case("Exp", [4, 5]), "sub": {**case("Sub", [2, 3], [4]), "refuse": True}}
    words = ["run", write_cases(cases), "--plugin", write_plugin(source), "--profile=deterministic"]
    first = command(*words, "--out=night")
    assert "gives other bits in another batch" in first.stdout
    assert "answers a call that must be refused" in first.stdout
    assert command("expect", "night", "--out=known.json", "--reason=planted").returncode == 0
    assert command(*words, "--expect=known.json").returncode == 0
