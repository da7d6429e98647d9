"""The ops that serve language models, against formulas that share nothing with the reference."""

import json
from pathlib import Path

import numpy as np

import opconform

HERE = Path(__file__).parent
SUITE = HERE.parents[1] / "cases" / "serving"


def not_passed(report):
    return [(each.case, each.message) for each in report.results if each.verdict != "pass"]


def test_a_plugin_in_numpy_passes_the_suite():
    report = opconform.run(SUITE, plugins=HERE / "serving_in_numpy.py")
    assert not_passed(report) == []
    assert len(list(report.results)) > 300


def test_prefill_and_decoding_agree_with_one_long_call():
    tokens, prompt = 7, 4
    q, k, v = np.random.default_rng(0).integers(-8, 9, (3, tokens, 8)) / 8
    scores = np.where(np.tri(tokens), np.exp(q @ k.T / np.sqrt(8)), 0)
    whole = scores / scores.sum(1, keepdims=True) @ v
    inputs, nodes, outputs = [], [], []
    caches = [None, None]
    for start, end in zip([0, *range(prompt, tokens)], range(prompt, tokens + 1), strict=True):
        parts = [{"data": x[None, start:end].tolist()} for x in (q, k, v)]
        parts += [{"dtype": "int32", "data": length} for length in ([end - 1], end)]
        names = [f"{kind}{end}" for kind in ("q", "k", "v", "last", "total", "y", "keys", "values")]
        inputs += [{"name": name, **part} for name, part in zip(names, parts, strict=False)]
        nodes.append(
            {
                "op": "com.microsoft.GroupQueryAttention",
                "attrs": {"num_heads": 1, "kv_num_heads": 1},
                "inputs": names[:3] + caches + names[3:5],
                "outputs": names[5:],
            }
        )
        outputs.append({"name": names[5], "data": whole[None, start:end].tolist()})
        caches = names[6:]
    case = {"inputs": inputs, "nodes": nodes, "outputs": outputs, "tolerance": {"abs": 1e-6}}
    Path("case.json").write_text(json.dumps(case))
    report = opconform.run("case.json", plugins=["reference", "cpu", "opencl"], precisions="fp32")
    assert [each.verdict for each in report.results] == ["pass"] * 3
