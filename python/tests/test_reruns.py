"""A plugin that is slow to start gets few fresh workers, and the records say which."""

import json
from pathlib import Path

from helpers import Case, case, write_cases, write_plugin

import opconform

# Neg and Abs are wrong, but Neg of four elements only the first time that its case is run.
SLOW = """
    import pathlib, time

    time.sleep(0.15)
    with open("starts", "a") as starts:
        starts.write(".")

    @opconform.op("Neg")
    def negate(x):
        if len(x) != 4:
            return x + 1
        with open("calls", "a") as calls:
            calls.write(".")
        return x + 1 if pathlib.Path("calls").stat().st_size <= 2 else -x

    opconform.op("Abs")(lambda x: x - 1)
"""


def reruns_of(cases: list[Case], *arguments: str) -> list[str]:
    report = opconform.run(
        write_cases({str(i): each for i, each in enumerate(cases)}),
        plugins=write_plugin(SLOW),
        arguments=["--jobs=1", *arguments],
    )
    return [
        f"{result.verdict}: " + " ".join(run["how"] for run in result.record["runs"])
        for result in report.results
    ]


def test_only_the_first_two_findings_of_a_kind_get_a_fresh_worker() -> None:
    cases = [case("Neg", [length]) for length in (5, 6, 7, 8)] + [case("Abs", [5])]
    fresh, same = "fail: first alone", "fail: first again"
    assert reruns_of(cases) == [fresh, fresh, same, same, fresh]
    assert Path("starts").read_text() == "...."


def test_a_flake_behind_them_is_still_seen_and_ends_the_saving() -> None:
    reruns = reruns_of([case("Neg", [length]) for length in (2, 3, 4, 5)])
    assert reruns[2:] == ["flaky: first again alone after", "fail: first alone"]


def test_known_findings_get_none_once_one_has_shown_its_cost() -> None:
    entries = [{"op": op, "verdict": "fail", "reason": "known"} for op in ("Neg", "Abs")]
    Path("known").write_text(json.dumps({"findings": entries}))
    reruns = reruns_of([case("Neg", [5]), case("Neg", [6]), case("Abs", [5])], "--expect=known")
    assert reruns == ["fail: first alone", "fail: first again", "fail: first again"]
