"""What MNN prints, which is the only place where it says why it gave no result."""

import contextlib
import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Iterator

import opconform

_STANDARD_OUTPUT = 1
_LIBC = ctypes.CDLL(None)

# What MNN says of a call that it has no kernel for, where 2 is its code NOT_SUPPORT. Any other
# failure at run time is an error.
_REFUSAL = re.compile(r"(n't|not) support|^code=2 in onForward", re.IGNORECASE)
_PROGRESS = re.compile(
    "Don't has bizCode|Start to |ONNX Model |Check it out ==>|(in|out)putTensors"
)
_TIME_AND_PLACE = re.compile(r"^\[[\d:]+\] \S*:\d+: *")


class MnnError(Exception):
    """MNN took a call and gave no result."""


@contextlib.contextmanager
def captured() -> Iterator[list[str]]:
    """Gives a list that has the printed lines, but for those of progress, after the block."""
    lines: list[str] = []
    sys.stdout.flush()
    _LIBC.fflush(None)
    saved = os.dup(_STANDARD_OUTPUT)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), _STANDARD_OUTPUT)
        try:
            yield lines
        finally:
            _LIBC.fflush(None)
            os.dup2(saved, _STANDARD_OUTPUT)
            os.close(saved)
            log.seek(0)
            for line in log.read().decode(errors="replace").splitlines():
                text = " ".join(_TIME_AND_PLACE.sub("", line).split())
                if text and not _PROGRESS.match(text):
                    lines.append(text)


def refusal(lines: list[str]) -> opconform.Unsupported:
    return opconform.Unsupported(f"refused by MNN: {_reason(lines)}")


def failure(lines: list[str]) -> Exception:
    """For a run that printed these lines and gave no result."""
    return refusal(lines) if any(map(_REFUSAL.search, lines)) else MnnError(_reason(lines))


def _reason(lines: list[str]) -> str:
    return lines[0] if lines else "it gave no result and no message"
