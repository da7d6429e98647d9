"""Writes sets/smoke.txt: cheap cases that between them catch most of the audit's faults.

usage: python3 scripts/choose_smoke.py [AUDIT_FOLDER]

Without a folder it runs the whole audit first. `opconform audit --tag smoke` then measures the set.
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

# The audit names one case for each fault, and others of the set catch some of those that are left.
SHARE_OF_FAULTS = 0.91
# What any result costs, in the time of judging one element.
ELEMENTS_PER_RESULT = 1500


def records(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def catches_by_case(audit: Path) -> collections.Counter[str]:
    """The audit gives a case its views itself."""
    caught = (each for each in records(audit / "audit.jsonl") if each["status"] == "caught")
    return collections.Counter(re.sub(r"/view=[\w-]+$", "", each["case"]) for each in caught)


def cost_by_case(scratch: Path) -> collections.Counter[str]:
    """By the elements that are judged, so that the choice is the same on every machine."""
    command = [str(PROGRAM), "run", "--plugin", "cpu", "--out", str(scratch)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    costs: collections.Counter[str] = collections.Counter()
    for result in records(scratch / "results.jsonl"):
        coverage = result["coverage"]
        elements = coverage["checked"] + coverage["loose"] + sum(coverage["waived"].values())
        costs[result["case"]] += ELEMENTS_PER_RESULT + elements
    return costs


def choose(catches: collections.Counter[str], costs: collections.Counter[str]) -> list[str]:
    chosen = []
    left = SHARE_OF_FAULTS * catches.total()
    for name in sorted(catches, key=lambda name: (costs[name] / catches[name], name)):
        if left <= 0:
            break
        chosen.append(name)
        left -= catches[name]
    return sorted(chosen)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        audit = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        if len(sys.argv) == 1:
            subprocess.run([PROGRAM, "audit", "--out", audit], check=True)
        chosen = choose(catches_by_case(audit), cost_by_case(Path(scratch, "run")))
    (ROOT / "sets/smoke.txt").write_text("".join(name + "\n" for name in chosen))
    print(f"{len(chosen)} cases")


if __name__ == "__main__":
    main()
