"""`opconform model`: its inputs, and what it blames."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import command, write_plugin
from models import normal, run_model, session_of, write_model

LAYERS = """
net (float[1, 8, rows, 24] x) => (float[1, 8, ?, ?] y) {
    [dense] a = Conv <pads = [1, 1, 1, 1]> (x, w)
    [act] b = Relu (a)
    [depthwise] c = Conv <group = 8, pads = [1, 1, 1, 1]> (b, d)
    [dilated] e = Conv <group = 8, dilations = [2, 2], pads = [2, 2, 2, 2]> (c, d)
    [skip] f = Add (e, b)
    [squash] g = Tanh (f)
    [again] h = Conv <group = 8, dilations = [2, 2], pads = [2, 2, 2, 2]> (g, d)
    [last] y = Sigmoid (h)
}
"""
NODES = ["dense", "act", "depthwise", "dilated", "skip", "squash", "again", "last"]
STACK = """
    import onnx, onnxruntime, os

    @opconform.onnx_backend
    def compile_model(model):
        graph = onnx.load_from_string(model)
        made_by = {node.output[0]: node for node in graph.graph.node}
        for node in graph.graph.node:
            before = made_by.get(node.input[0])
            if node.op_type == "Tanh" and before and before.op_type == "Add":
                FUSE
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        return lambda inputs: session.run(None, inputs)
"""


@pytest.fixture
def layers() -> str:
    np.save("x.npy", normal(1, 8, 24, 24))
    return write_model(LAYERS, {"w": normal(8, 8, 3, 3) / 8, "d": normal(8, 1, 3, 3) / 3})


def rerun(result: dict[str, str]) -> int:
    Path("net.onnx").unlink(missing_ok=True)
    return subprocess.run(result["rerun"], shell=True, capture_output=True).returncode


def test_only_the_layers_that_trigger_a_fault_are_blamed(layers: str) -> None:
    run = run_model(layers, "--input", "x=x.npy", "--option", "fault=F07", plugin="faulty")
    assert run.process.returncode == 1
    assert run.nodes() == NODES
    assert run.nodes("fail") == ["dilated", "again"]
    assert 'First wrong layer on faulty, fp32: "dilated" (Conv), node 4 of 8' in run.process.stdout

    saved = json.loads(Path(run.results[3]["saved"]).read_text())["cases"][0]
    assert saved["attrs"]["dilations"] != [1, 1]
    assert max(np.prod(tensor["shape"]) for tensor in saved["inputs"]) <= 50
    assert rerun(run.results[3]) == rerun(run.results[6]) == 1


def test_a_fault_that_needs_the_real_values_shows_only_with_them() -> None:
    text = "net (float[4, 300] x) => (float[4, 300] y) { a = Add (x, bias) [soft] y = Softmax (a) }"
    path = write_model(text, {"bias": normal(300)})
    fault = ("--option", "fault=F16")
    assert run_model(path, *fault, plugin="faulty").process.returncode == 0
    np.save("x.npy", normal(4, 300) - np.float32([[0], [0], [10000], [0]]))
    run = run_model(path, "--input", "x.npy", *fault, plugin="faulty")
    assert run.nodes("fail") == ["soft"]
    assert rerun(run.results[1]) == 1


def test_activations_that_overflow_fp16_are_named() -> None:
    text = """net (float[40] x) => (float[40] y) {
        [tame] a = Pow (x, two)  [wild] b = Pow (a, two)  [back] y = Sqrt (b) }"""
    np.save("x.npy", np.linspace(1, 17, 40))
    path = write_model(text, {"two": np.float32(2)})
    run = run_model(path, "--input", "x.npy", *"--precision fp16 --precision bf16 --jobs 2".split())
    assert run.process.returncode == 0
    assert [each["precision"] for each in run.results] == ["fp16", "bf16"] * 3
    assert [each["layer"].get("fp16_overflows") for each in run.results[::2]] == [None, 3, None]
    assert 'overflow fp16: 1 of 2 Pow; the first is "wild", with 8.35e+04' in run.process.stdout


@pytest.mark.parametrize(
    ("fuse", "verdict"), [('before.op_type = "Sub"', "fail"), ("os.abort()", "crash")]
)
def test_a_wrong_fusion_is_bisected(layers: str, fuse: str, verdict: str) -> None:
    run = run_model(layers, "--input", "x.npy", plugin=write_plugin(STACK.replace("FUSE", fuse)))
    assert run.nodes("pass") == NODES
    whole = run.results[-1]
    assert (whole["case"], whole["verdict"]) == ("net", verdict)
    assert whole["wrong_subgraph"] == ["skip", "squash"]
    assert 'Smallest wrong subgraph on plugin: "skip", "squash"' in run.process.stdout
    assert rerun(whole) == 1


def test_an_honest_stack_passes_as_a_whole(layers: str) -> None:
    run = run_model(layers, "--input", "x.npy", plugin=write_plugin(STACK.replace("FUSE", "pass")))
    assert run.process.stdout.splitlines()[-2].startswith("PASSED: 9 pass")
    assert run.results[-1]["coverage"]["checked"] == 8 * 24 * 24


def test_every_way_to_give_an_input_gives_the_same_output(layers: str) -> None:
    x = np.load("x.npy")
    np.save("wide.npy", np.asfortranarray(x.astype(">f8")))
    np.savez("positional.npz", x)
    np.savez_compressed("named.npz", x=x)
    Path("data").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(x), "data/input_0.pb")
    (expected,) = session_of(layers).run(None, {"x": x})
    for word in "x=wide.npy positional.npz named.npz x=named.npz x=data/input_0.pb data".split():
        assert run_model(layers, "--input", word).process.returncode == 0, word
        np.testing.assert_allclose(np.load("report/outputs/y.npy"), expected, atol=1e-5)


def test_test_data_beside_the_model_is_used_or_reported(layers: str) -> None:
    feed = {"x": normal(1, 8, 5, 24)}
    Path("test_data_set_0").mkdir()
    for name, array in (
        ("input", feed["x"]),
        ("output", 2 * session_of(layers).run(None, feed)[0]),
    ):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), f"test_data_set_0/{name}_0.pb")
    output = run_model(layers).process.stdout
    assert "The inputs are those in test_data_set_0." in output
    assert "differs from the outputs in test_data_set_0 by at most 0.5 " in output
    assert "test_data_set_0 is not used" in run_model(layers, "--dim", "rows=2").process.stderr
    imported = command("import-onnx", layers, "--out", "cases")
    assert imported.returncode == 0
    assert "its expected outputs are unused" in imported.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "net.onnx: its inputs have symbolic sizes; give --dim rows=N"),
        ("--input z=x.npy", 'x.npy: unknown input "z"'),
        ("--input x=absent.npy", "no such file or folder: absent.npy"),
        ("--input x=flat.npy", 'flat.npy: input "x": its shape is [3], but the model takes [1, 8,'),
        ("--input x.npy --dim rows=3", "against --dim rows=3"),
        ("--input x.npy --input x.npy", "it is given twice"),
        ("--input cut.npz", "cut.npz: not an .npz file"),
        ("--input x=net.onnx", "net.onnx: "),
    ],
)
def test_a_bad_input_is_named(layers: str, words: str, message: str) -> None:
    np.save("flat.npy", np.zeros(3))
    np.savez("cut.npz", x=np.zeros(3))
    Path("cut.npz").write_bytes(Path("cut.npz").read_bytes()[:-30])
    process = run_model(layers, *words.split()).process
    assert process.returncode == 2
    assert message in process.stderr


def test_shards_filters_and_resuming(layers: str) -> None:
    given = (layers, "--input", "x.npy")
    assert run_model(*given, "--op", "Tanh").nodes() == ["squash"]
    for shard in (0, 1):
        assert run_model(*given, "--shard", f"{shard}/2").nodes() == NODES[shard::2]
        Path("report").rename(f"shard{shard}")
    assert "PASSED: 8 pass" in command("merge", "shard0", "shard1", "--out", "all").stdout

    faulty = (*given, "--option", "fault=F07")
    assert run_model(*faulty, "--fail-fast", plugin="faulty").nodes() == NODES[:4]
    assert run_model(*faulty, "--resume", plugin="faulty").nodes() == NODES
    np.save("x.npy", -np.load("x.npy"))
    assert "cannot resume" in run_model(*faulty, "--resume", plugin="faulty").process.stderr
