"""Writes cases/pytorch/MODULE/Op.json from the cases() of each module in this package.

From the repository root, with PyTorch and torchvision installed:

    python -m scripts.pytorch_cases [MODULE...]
"""

import argparse
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import torch

from scripts.pytorch_cases.case import Case
from scripts.pytorch_cases.render import render

PACKAGE = Path(__file__).resolve().parent
NOT_FAMILIES = {"__main__", "case", "render"}


def write_family(cases: Iterable[Case], folder: Path) -> None:
    by_op: dict[str, dict[str, str]] = defaultdict(dict)
    for case in cases:
        if case.name in by_op[case.op]:
            raise ValueError(f"two cases are named {case.name}")
        try:
            by_op[case.op][case.name] = render(case)
        except Exception as error:
            raise RuntimeError(f"cannot compute {case.name}") from error
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.json"):
        stale.unlink()
    for op, lines in by_op.items():
        text = '{"cases": [\n' + ",\n".join(lines.values()) + "\n]}\n"
        (folder / f"{op}.json").write_text(text, encoding="utf-8")
    print(f"{folder}: {sum(map(len, by_op.values()))} cases of {len(by_op)} ops")


def main() -> None:
    families = sorted({m.name for m in pkgutil.iter_modules([str(PACKAGE)])} - NOT_FAMILIES)
    parser = argparse.ArgumentParser(prog="python -m scripts.pytorch_cases", description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=", ".join(families))
    parser.add_argument("--out", type=Path, default=PACKAGE.parents[1] / "cases" / "pytorch")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.modules) - set(families)):
        parser.error(f"no module {unknown[0]}; there are {', '.join(families)}")
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)  # The order of a sum must not depend on the machine.
    for family in arguments.modules or families:
        module = importlib.import_module(f"scripts.pytorch_cases.{family}")
        write_family(module.cases(), arguments.out / family)


if __name__ == "__main__":
    main()
