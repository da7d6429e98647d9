"""Whatever a function does wrong costs one result, which says what and where."""

import json
from pathlib import Path

import pytest
from helpers import case, outcomes, results_of

MISBEHAVING = """
    import ctypes, sys, time

    def segfault(x):
        return ctypes.string_at(0)

    def hang(x):
        while True:
            ctypes.PyDLL(None).sleep(100)  # It keeps the interpreter's lock.

    def divide(x):
        return 1 // 0

    def leave(x):
        sys.exit(0)

    ways = {1: segfault, 2: hang, 3: divide, 4: leave}
    opconform.op("Neg")(lambda x: ways.get(len(x), np.negative)(x))
"""


@pytest.mark.parametrize("launcher", [[], ["--launcher=env"]], ids=["direct", "launched"])
def test_a_crash_a_hang_and_an_exception_show_their_tracebacks(launcher: list[str]) -> None:
    lengths = {"segfault": 1, "hang": 2, "exception": 3, "exit": 4, "after": 5}
    cases = {name: case("Neg", [length]) for name, length in lengths.items()}
    results = results_of(MISBEHAVING, cases, "--timeout=4", *launcher)
    assert list(outcomes(results).values()) == ["crash", "timeout", "error", "error", "pass"]
    assert results["segfault"].record["signal"] == "SIGSEGV"
    assert 'plugin.py", line 6 in segfault' in results["segfault"].details
    assert 'plugin.py", line 10 in hang' in results["hang"].details
    assert "ZeroDivisionError" in results["exception"].message
    assert "(plugin.py:13)" in results["exception"].message
    assert "return 1 // 0" in results["exception"].details
    assert "_kernel.py" not in results["exception"].details


def test_a_result_of_another_type_is_never_converted() -> None:
    source = """
        opconform.op("Neg")(lambda x: -x.astype(np.float64))
        opconform.op("Abs")(lambda x: np.abs(x)[None])
        opconform.op("Sign")(lambda x: np.float32(1))
        opconform.op("ReduceMax")(lambda x, keepdims: float(x.max()))
        opconform.op("ReduceMin")(lambda x, keepdims: x.min())
        opconform.op("Floor")(lambda x: np.floor(x).astype(np.complex64))
        opconform.op("Ceil")(lambda x: None)
        opconform.op("Round")(lambda x: (x, x))
        opconform.op("TopK")(lambda x, k: x[:1])
        opconform.op("Identity")(lambda x: x.astype(">f4"))
        opconform.gradient("Identity")(lambda x, *, output_gradients: output_gradients[0].T)
    """
    ops = ("Neg", "Abs", "Sign", "Floor", "Ceil", "Round")
    cases = {op: case(op, {"shape": [2, 3], "layout": "nc4hw4", "fill": 2}) for op in ops}
    cases |= {op: case(op, [4], keepdims=0) for op in ("ReduceMax", "ReduceMin")}
    cases["TopK"] = case("TopK", [4], {"data": [1]})
    cases["Identity"] = case("Identity", {"shape": [2, 3], "grad": True})
    results = results_of(source, cases)
    for op, verdict, message in [
        ("Neg", "fail", "wrong dtype: got float64, expected float32"),
        ("Abs", "fail", "wrong shape: got [1, 2, 3], expected [2, 3]"),
        ("Sign", "fail", "wrong shape: got [], expected [2, 3]"),
        ("ReduceMax", "fail", "wrong dtype: got float64, expected float32"),
        ("ReduceMin", "pass", ""),
        ("Floor", "error", "plugin.py:8: the function for Floor returned complex64"),
        ("Ceil", "error", "returned None"),
        ("Round", "error", "returned 2 results, where the call has 1"),
        ("TopK", "error", "did not return the output Indices"),
        ("Identity", "fail", "gradient of input 0 (input): wrong shape: got [3, 2]"),
    ]:
        assert (op, results[op].verdict) == (op, verdict)
        assert message in results[op].message


def test_operands_are_the_guarded_memory_itself() -> None:
    source = """
        opconform.op("Neg")(lambda x: np.negative(x, out=x))

        @opconform.op("Abs")
        def overrun(x):
            np.lib.stride_tricks.as_strided(x, (len(x) + 1,))[-1] = 0
            return np.abs(x)

        first = []

        @opconform.op("Floor")
        def stale(x):
            first.append(np.floor(x))
            return first[-2 if len(first) > 1 else 0]
    """
    results = results_of(source, {op: case(op, [40]) for op in ("Neg", "Abs", "Floor")})
    assert "the input was changed" in results["Neg"].message
    assert "write out of bounds, past the end: element 40" in results["Abs"].message
    assert "stale state" in results["Floor"].message


def test_results_come_through_dlpack() -> None:
    source = """
        class OnDevice:
            def __init__(self, array, device):
                self.array, self.device = array, device

            def __dlpack_device__(self):
                return self.device, 0

            def __dlpack__(self, *, dl_device=None):
                assert self.device == 1 or dl_device == (1, 0)
                return self.array.__dlpack__()

        opconform.op("Transpose")(lambda x: OnDevice(x.T, 1))
        opconform.op("IsNaN")(lambda x: OnDevice(np.isnan(x[::-1]).copy()[::-1], 2))
        opconform.op("Neg")(lambda x: OnDevice(-x.astype(np.float16), 2))
    """
    cases = {
        "strided": case("Transpose", [2, 3, 4]),
        "scalar": case("Transpose", []),
        "empty": case("Transpose", [2, 0]),
        "reversed": case("IsNaN", {"data": ["nan", 1, 2]}),
        "other dtype": case("Neg", [3]),
    }
    assert list(outcomes(results_of(source, cases)).values()) == ["pass"] * 4 + ["fail"]


def test_a_case_that_is_known_to_crash_leaves_no_damage_for_the_next() -> None:
    source = """
        import atexit, os

        damage = []
        atexit.register(lambda: damage and os.abort())

        @opconform.op("Neg")
        def survives_this_time(x):
            damage.append(x.size)
            return x

        @opconform.op("Abs")
        def innocent(x):
            return os.abort() if damage else abs(x)
    """
    cases = {"culprit": case("Neg", [3]), "next": case("Abs", [3])}
    for verdicts, then in ((["fail"], "crash"), (["fail", "crash"], "pass")):
        known = {"findings": [{"case": "culprit", "verdict": verdicts, "reason": "overruns"}]}
        Path("known.json").write_text(json.dumps(known))
        results = results_of(source, cases, "--expect=known.json")
        assert outcomes(results) == {"culprit": "fail", "next": then}
