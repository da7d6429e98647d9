"""Running a function through torch.compile, and making sure that compiled code gave the result."""

import os
from collections.abc import Callable
from typing import Any

import torch

import opconform

# Dynamo compiles a function eight times at most, and the lambdas of many ops share one's code.
_MOST_GRAPHS = 4


class Compiler:
    def __init__(self) -> None:
        # Inductor would start a process for each core, in each worker.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        self._graphs = 0
        self._runs = 0

    def run(self, function: Callable[..., Any], operands: list[Any], named: dict[str, Any]) -> Any:
        """Declines a call that Dynamo does not capture whole. A failure of Inductor is an error."""
        if self._graphs >= _MOST_GRAPHS:
            torch.compiler.reset()
            self._graphs = 0
        compiled = torch.compile(function, backend=self._inductor, fullgraph=True, dynamic=False)
        runs_before = self._runs
        try:
            results = compiled(*operands, **named)
        except (torch._dynamo.exc.Unsupported, torch._dynamo.exc.UserError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise opconform.Unsupported(f"not compiled: {reason}") from None
        except torch._dynamo.exc.BackendCompilerFailed as error:
            cause = error.inner_exception  # The first line of its own message says nothing.
            raise RuntimeError(f"Inductor failed: {type(cause).__name__}: {cause}") from error
        if self._runs != runs_before + 1:
            raise opconform.Unsupported("not compiled: PyTorch ran it in eager mode")
        return results

    def _inductor(self, graph: Any, examples: list[Any]) -> Callable[..., Any]:
        """The default backend, with its graphs and their runs counted."""
        self._graphs += 1
        compiled = torch._dynamo.lookup_backend("inductor")(graph, examples)

        def counted(*inputs: Any) -> Any:
            self._runs += 1
            return compiled(*inputs)

        return counted
