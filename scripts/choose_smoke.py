"""Writes sets/smoke.txt: cheap cases that between them catch most of the audit's faults.

usage: python3 scripts/choose_smoke.py WHOLE_AUDIT [AUDIT...]

The arguments are folders that `opconform audit --out` wrote. An audit names one case for each
fault, so each further one, such as that of the present set, gives more to choose from.
"""

import collections
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build/bin/opconform"

SHARE_OF_FAULTS = 0.903
# What any call costs, in the time of judging one element.
ELEMENTS_PER_CALL = 1500


def records(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def catches_by_case(audits: list[Path]) -> dict[str, set[str]]:
    catches = collections.defaultdict(set)
    for audit in audits:
        for each in records(audit / "audit.jsonl"):
            if each["status"] == "caught":
                # The audit gives a case its views itself.
                catches[re.sub(r"/view=[\w-]+$", "", each["case"])].add(each["fault"])
    return catches


def cost_by_case(scratch: Path) -> collections.Counter[str]:
    """By the elements that are judged, so that the choice is the same on every machine."""
    command = [str(PROGRAM), "run", "--plugin", "cpu", "--out", str(scratch)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    costs: collections.Counter[str] = collections.Counter()
    for result in records(scratch / "results.jsonl"):
        coverage = result["coverage"]
        elements = coverage["checked"] + coverage["loose"] + sum(coverage["waived"].values())
        calls = 2 if "backward" in result else 1
        costs[result["case"]] += calls * ELEMENTS_PER_CALL + elements
    return costs


def choose(catches: dict[str, set[str]], costs: collections.Counter[str]) -> list[str]:
    """Takes the case with the most new faults for its cost, until there are enough."""
    total = len(set().union(*catches.values()))
    left = {name: faults for name, faults in sorted(catches.items()) if name in costs}
    chosen: list[str] = []
    caught: set[str] = set()
    while len(caught) < SHARE_OF_FAULTS * total:
        chosen.append(max(left, key=lambda name: len(left[name] - caught) / costs[name]))
        caught |= left.pop(chosen[-1])
    print(f"{len(chosen)} cases, which have caught {len(caught)} of {total} faults")
    return sorted(chosen)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        costs = cost_by_case(Path(scratch))
    chosen = choose(catches_by_case(list(map(Path, sys.argv[1:]))), costs)
    (ROOT / "sets/smoke.txt").write_text("".join(name + "\n" for name in chosen))


if __name__ == "__main__":
    main()
