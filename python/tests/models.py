"""Small ONNX models for tests, with ONNX Runtime as the judge of what they give."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from helpers import command

Arrays = dict[str, Any]


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def write_model(text: str, weights: Arrays | None = None, opset: int = 21, **saving: Any) -> str:
    """From ONNX's text format, as net.onnx."""
    opsets = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}>\n{text}")
    for name, array in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, "net.onnx", **saving)
    return "net.onnx"


def session_of(path: str | Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


@dataclass
class ModelRun:
    process: subprocess.CompletedProcess[str]
    results: list[dict[str, Any]]

    def nodes(self, verdict: str | None = None) -> list[str]:
        chosen = [each for each in self.results if verdict in (None, each["verdict"])]
        return [each["node"] for each in chosen if "node" in each]


def run_model(*words: str, plugin: str = "cpu") -> ModelRun:
    precision = [] if "--precision" in words else ["--precision", "fp32"]
    process = command("model", *words, *precision, "--plugin", plugin, "--out", "report")
    path = Path("report/results.jsonl")
    lines = path.read_text().splitlines() if path.exists() else []
    return ModelRun(process, [json.loads(line) for line in lines])


def assert_runs_as_on_onnx_runtime(path: str, feed: Arrays, atol: float = 1e-5) -> ModelRun:
    np.savez("feed.npz", **feed)
    run = run_model(path, "--complete", *(["--input", "feed.npz"] if feed else []))
    assert run.process.returncode == 0, run.process.stdout + run.process.stderr
    assert {each["verdict"] for each in run.results} == {"pass"}
    session = session_of(path)
    for output, expected in zip(session.get_outputs(), session.run(None, feed), strict=True):
        ours = np.load(f"report/outputs/{output.name}.npy")
        assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=atol, err_msg=output.name)
    return run
