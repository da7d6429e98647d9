"""Models as exporters write them run with no node left out, and give what ONNX Runtime gives."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from helpers import command
from models import Arrays, assert_runs_as_on_onnx_runtime, normal, run_model, write_model
from onnxruntime import quantization

BRANCHES = """
net (float[2, 3] x, bool flag) => (float[2, 3] y) {
    [choice] y = If (flag) <
        then_branch = yes () => (float[2, 3] a) { [up] a = Exp (x) },
        else_branch = no () => (float[2, 3] b) { [down] n = Neg (x)  [squash] b = Tanh (n) }>
}
"""
CONVOLUTIONS = """
net (float[1, 3, 8, 8] x) => (float[1, 5] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
    b = Relu (a)
    c = Conv <pads = [1, 1, 1, 1]> (b, w2)
    d = Sigmoid (c)
    e = Mul (c, d)
    f = Add (e, b)
    g = Concat <axis = 1> (f, b)
    h = GlobalAveragePool (g)
    i = Flatten (h)
    y = Gemm <transB = 1> (i, w3, b3)
}
"""
WEIGHTS = {"w1": normal(8, 3, 3, 3), "b1": normal(8), "w2": normal(8, 8, 3, 3) / 8}
WEIGHTS |= {"w3": normal(5, 16), "b3": normal(5)}


def imported_cases(*words: str) -> dict[str, Any]:
    process = command("import-onnx", "net.onnx", "--complete", "--out", "cases", *words)
    assert process.returncode == 0, process.stdout + process.stderr
    process = command("run", "cases", "--plugin", "cpu", "--out", "cases-report")
    assert process.returncode == 0, process.stdout + process.stderr
    return {case["name"]: case for case in json.loads(Path("cases/net.json").read_text())["cases"]}


@pytest.mark.parametrize(("flag", "nodes"), [(True, ["up"]), (False, ["down", "squash"])])
def test_a_run_takes_one_branch(flag: bool, nodes: list[str]) -> None:
    feed = {"x": normal(2, 3), "flag": np.array(flag)}
    assert assert_runs_as_on_onnx_runtime(write_model(BRANCHES), feed).nodes() == nodes


def test_an_import_takes_both_branches() -> None:
    write_model(BRANCHES)
    assert set(imported_cases()) == {"net/Exp/0", "net/Neg/0", "net/Tanh/0", "net/Neg+Tanh/0"}


@pytest.mark.parametrize("most", [0, 2, 100])
def test_a_loop_ends_by_its_count_or_by_its_data(most: int) -> None:
    text = """
    net (float[3] x, int64 most) => (float[3] y, float[?, 3] all) {
        go = Constant <value = bool {1}> ()
        y, all = Loop (most, go, x) <body = turn (int64 i, bool c, float[3] v)
                                         => (bool more, float[3] w, float[3] seen) {
            [grow] w = Add (v, x)
            size = ReduceL1 <keepdims = 0> (w)
            more = Less (size, limit)
            step = Cast <to = 1> (i)
            seen = Mul (w, step)
        }>
    }"""
    feed = {"x": np.float32([1, -2, 0.5]), "most": np.array(most)}
    path = write_model(text, {"limit": np.float32(16)})
    if most == 0:  # No node runs, so nothing may be called a pass.
        np.savez("feed.npz", **feed)
        assert run_model(path, "--input", "feed.npz").process.returncode == 2
        assert np.load("report/outputs/all.npy").shape == (0, 3)
    else:
        assert assert_runs_as_on_onnx_runtime(path, feed).nodes().count("grow") == min(most, 4)


def test_a_scan_follows_its_axes_and_directions() -> None:
    text = """
    net (float[2] start, float[2, 4] x, float[4, 2] z) => (float[2] last, float[2, 4] all) {
        last, all = Scan <num_scan_inputs = 2, scan_input_axes = [1, 0],
                          scan_input_directions = [1, 0], scan_output_axes = [-1],
                          scan_output_directions = [1],
                          body = turn (float[2] s, float[2] a, float[2] b)
                              => (float[2] t, float[2] u) {
            p = Mul (s, a)
            t = Add (p, b)
            u = Tanh (t)
        }> (start, x, z)
    }"""
    feed = {"start": normal(2), "x": normal(2, 4), "z": normal(4, 2)}
    assert_runs_as_on_onnx_runtime(write_model(text), feed)


def test_local_functions_take_attributes_defaults_and_each_other() -> None:
    text = """
    net (float[1, 3, 8, 8] x) => (float[1, 8, 4, 4] y, float[1, 8, 4, 4] z) {
        [first] y = local.Block <steps = [2, 2], slope = 0.5> (x, w1, b1)
        [second] z = local.Block <steps = [2, 2]> (x, w1)
    }
    <domain: "local", opset_import: ["" : 21, "local" : 1]>
    Block <steps, slope: float = 0.25> (x, w, b) => (y) {
        [conv] a = Conv <strides: ints = @steps, pads = [1, 1, 1, 1]> (x, w, b)
        [act] y = local.Scaled <factor: float = @slope> (a)
    }
    <domain: "local", opset_import: ["" : 21]>
    Scaled <factor> (x) => (y) {
        k = Constant <value_float: float = @factor> ()
        [times] y = Mul (x, k)
    }"""
    run = assert_runs_as_on_onnx_runtime(write_model(text, WEIGHTS), {"x": normal(1, 3, 8, 8)})
    assert run.nodes() == ["conv", "times", "conv", "times"]
    assert run.results[3]["case"] == "net/second/act/times"
    assert {"net/Conv/0", "net/Conv/1", "net/Conv+Mul/0"} <= set(imported_cases())


def test_a_cache_with_symbolic_sizes_and_external_weights() -> None:
    text = """
    net (int64[batch, new] ids, float[batch, past, 16] keys, int64[batch, "past + new"] mask)
            => (float[batch, new, 16] y, float[batch, total, 16] present) {
        x = Gather (table, ids)
        present = Concat <axis = 1> (keys, x)
        turned = Transpose <perm = [0, 2, 1]> (present)
        scores = MatMul (x, turned)
        sizes = Shape (mask)
        one = Constant <value = int64[1] {1}> ()
        wider = Concat <axis = 0> (one, sizes)
        flat = Reshape (mask, wider)
        seen = Cast <to = 1> (flat)
        kept = Mul (scores, seen)
        weights = Softmax (kept)
        y = MatMul (weights, present)
    }"""
    path = write_model(text, {"table": normal(50, 16)}, save_as_external_data=True)
    for past in (0, 3):
        feed = {"ids": np.array([[7, 49]]), "keys": normal(1, past, 16)}
        assert_runs_as_on_onnx_runtime(path, feed | {"mask": np.ones((1, past + 2), np.int64)})
    sizes = "--dim batch=1 --dim new=2 --dim past=3".split()
    assert run_model(path, *sizes).process.returncode == 0
    assert imported_cases(*sizes)["net/Softmax/0"]["inputs"][0]["shape"] == [1, 2, 5]


def test_shapes_that_depend_on_the_data_need_no_further_sizes() -> None:
    text = """
    net (float[6, 1, 4] x) => (float[?, 3] y) {
        all = LSTM <hidden_size = 3> (x, w, r)
        rows = Reshape (all, by_rows)
        first = Gather <axis = 1> (rows, zero)
        is_up = Greater (first, floor)
        where = NonZero (is_up)
        kept = Gather (rows, where)
        sizes = Shape (kept)
        ones = ConstantOfShape <value = float[1] {1}> (sizes)
        more = Add (kept, ones)
        y = Reshape (more, by_rows)
    }"""
    weights = {"w": normal(1, 12, 4), "r": normal(1, 12, 3), "by_rows": [-1, 3], "zero": 0}
    path = write_model(text, weights | {"floor": np.float32(0)})
    assert_runs_as_on_onnx_runtime(path, {"x": normal(6, 1, 4)})
    assert {"net/LSTM/0", "net/NonZero/0", "net/Add/0"} <= set(imported_cases())


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantised_exports(form: str) -> None:
    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        left = iter([{"x": normal(1, 3, 8, 8)}])

        def get_next(self) -> Arrays | None:
            return next(self.left, None)

    path = write_model(CONVOLUTIONS, WEIGHTS)
    unsigned = quantization.QuantType.QUInt8
    if form == "dynamic":
        quantization.quantize_dynamic(path, path, weight_type=unsigned)
    else:
        kind = quantization.QuantFormat[form]
        quantization.quantize_static(
            path, path, Samples(), kind, activation_type=unsigned, weight_type=unsigned
        )
    ops = {node.op_type for node in onnx.load(path).graph.node}
    assert {"QDQ": "Conv", "QOperator": "QLinearAdd", "dynamic": "ConvInteger"}[form] in ops
    # A tie may round either way, and one step of the last scale is about 0.15.
    assert_runs_as_on_onnx_runtime(path, {"x": normal(1, 3, 8, 8)}, atol=0.2)
    names = set(imported_cases())
    assert form != "QDQ" or "net/DequantizeLinear+Conv+QuantizeLinear/0" in names


def test_chains_that_compilers_fuse_become_graphs() -> None:
    write_model(CONVOLUTIONS, WEIGHTS)
    chains = {name: case for name, case in imported_cases().items() if "chain" in case["tags"]}
    assert list(chains) == ["net/Conv+Relu/0", "net/Conv+Sigmoid+Mul+Add/0"]
    assert [each["name"] for each in chains["net/Conv+Sigmoid+Mul+Add/0"]["outputs"]] == ["f"]


ANGLES = np.outer(np.arange(16), 0.7 ** np.arange(8)).astype(np.float32)
OPERANDS = {
    "x": normal(2, 3, 32),
    "skip": normal(2, 3, 32)[::-1].copy(),
    "narrow": normal(2, 3, 16),
    "other": normal(2, 3, 16)[::-1].copy(),
    "g": normal(32),
    "b": normal(32)[::-1].copy(),
    "image": normal(1, 3, 5, 5),
    "filters": normal(3, 3, 1, 1),
    "rows": normal(4, 32),
    "w": normal(32, 96) / 4,
    "wb": normal(96),
    "counts": np.int32([3, 2]),
    "mask": np.int32([[1, 1, 0], [0, 1, 1]]),
    "past": normal(2, 2, 4, 16),
    "both": normal(2, 2, 2, 4, 16),
    "pk": normal(2, 1, 4, 16),
    "pv": normal(2, 1, 4, 16)[::-1].copy(),
    "last": np.int32([4, 4]),
    "total": np.int32(5),
    "token": normal(2, 1, 64),
    "cos": np.cos(ANGLES),
    "sin": np.sin(ANGLES),
    "places": np.int64([[0, 1, 2], [5, 9, 3]]),
    "ids": np.int32([[1, 3, 0], [2, 2, 1]]),
    "codes": np.arange(32 * 5).reshape(32, 5).astype(np.uint8),
    "scale": np.float32(0.01),
    "zero": np.uint8(77),
    "bytes": np.arange(64).reshape(2, 32).astype(np.uint8),
}
FUSED = [
    "y = Gelu (x)",
    "y = BiasGelu (x, b)",
    "y = FastGelu (x, b)",
    "y = QuickGelu <alpha = 1.5> (x)",
    'y = FusedConv <activation = "Clip", activation_params = [0.0, 0.5]> (image, filters)',
    'y = FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2> (rows, w, wb)',
    "y = FusedMatMul <transB = 1, alpha = 0.5> (x, skip)",
    "y = FusedMatMul <transBatchA = 1, transBatchB = 1, transA = 1> (x, skip)",
    'y, "", "", s = SkipLayerNormalization <epsilon = 0.1> (x, skip, g, b, b)',
    'y, "", "", s = SkipSimplifiedLayerNormalization (x, skip, g)',
    "y, n = EmbedLayerNormalization (ids, mask, rows, rows, rows, g, b, mask)",
    "y = Attention <num_heads = 2> (x, w, wb, counts)",
    'y, kept = Attention <num_heads = 2, unidirectional = 1> (x, w, wb, "", both)',
    "y = MultiHeadAttention <num_heads = 2, scale = 0.1> (x, skip, x, wb, mask)",
    'y, k, v = MultiHeadAttention <num_heads = 2> (x, skip, x, "", "", "", past, past)',
    "y = RotaryEmbedding <interleaved = 1> (x, places, cos, sin)",
    "y, k, v = GroupQueryAttention <num_heads = 2, kv_num_heads = 1, do_rotary = 1, "
    'local_window_size = 2> (token, "", "", pk, pv, last, total, cos, sin)',
    "y = DynamicQuantizeMatMul (rows, codes, scale, zero)",
    "y = MatMulIntegerToFloat (bytes, codes, scale, scale, zero, zero)",
]


def write_node(line: str) -> str:
    results, _, call = line.partition(" = ")
    outputs = [name for name in results.split(", ") if name != '""']
    used = call.rpartition("(")[2].rstrip(")").split(", ")
    text = f"net () => ({', '.join(outputs)}) {{ {results} = com.microsoft.{call} }}"
    return write_model(text, {name: OPERANDS[name] for name in used if name in OPERANDS})


@pytest.mark.parametrize("line", FUSED)
def test_onnx_runtimes_fused_ops(line: str) -> None:
    assert assert_runs_as_on_onnx_runtime(write_node(line), {}, atol=1e-4).nodes() == ["y"]


def test_a_fused_op_with_an_unknown_attribute_is_left_out() -> None:
    run = run_model(write_node("y = BiasGelu <novel = 1> (x, b)"))
    assert run.process.returncode == 2
    assert "1         com.microsoft.BiasGelu: the attribute novel is not" in run.process.stdout
