"""A whole ONNX stack behind one function, with ONNX Runtime as the stack."""

from pathlib import Path

import pytest
from helpers import case, outcomes, results_of, write_plugin

import opconform

pytest.importorskip("onnxruntime")

STACK = """
    import onnx, onnxruntime

    def session_of(model):
        session = onnxruntime.InferenceSession(model)
        return lambda inputs: session.run(None, inputs)
"""
GRAPH = {
    "inputs": [{"name": "x", "shape": [4, 9]}, {"name": "w", "shape": [9, 3]}],
    "nodes": [
        {"op": "MatMul", "inputs": ["x", "w"], "outputs": ["product"]},
        {"op": "Relu", "inputs": ["product"], "outputs": ["y"]},
    ],
}


def test_ops_and_graphs_run_and_a_refusal_is_no_finding() -> None:
    source = """
    @opconform.onnx_backend
    def compile_model(model):
        proto = onnx.load_from_string(model)
        ops = [node.op_type for node in proto.graph.node]
        if ops == ["Abs"]:
            raise RuntimeError("no kernel")
        if ops == ["Neg"]:
            return misspelt
        if ops == ["Floor"]:
            return lambda inputs: [1 / 0]
        if ops == ["Ceil"]:
            return lambda inputs: [np.ceil(x).T for x in inputs.values()]
        if len(ops) > 1:
            proto.graph.node[1].op_type = "Abs"
        return session_of(proto.SerializeToString())

    opconform.op("Relu6")(lambda x: np.clip(x, 0, 6))
    """
    packed = {"shape": [3, 5, 2, 2], "layout": "nc4hw4", "constant": True}
    cases = {op: case(op, [2, 3]) for op in ("Abs", "Neg", "Floor", "Ceil", "Relu6")}
    cases |= {
        "Conv": case("Conv", {"shape": [1, 5, 4, 4], "layout": "nhwc"}, packed),
        "TopK": case("TopK", [9], {"data": [2]}),
        "ours": case("MatrixBandPart", [3, 3], {"data": 0}, {"data": 1}),
        "new": case("Mod", [3], [3]),
        "graph": GRAPH,
    }
    results = results_of(STACK + source, cases)
    assert outcomes(results) == {
        "Abs": "refused to compile: RuntimeError: no kernel",
        "Neg": "error",
        "Floor": "error",
        "Ceil": "fail",
        "Relu6": "pass",
        "Conv": "pass",
        "TopK": "pass",
        "ours": "not mapped: ONNX has no op MatrixBandPart",
        "new": "not mapped: it needs opset 28, and the backend has 24",
        "graph": "fail",
    }
    assert results["graph"].record["stage"] == "fused"


def test_weights_can_be_initialisers() -> None:
    source = """
    @opconform.onnx_backend(opset=22, constant_weights=True)
    def compile_model(model):
        proto = onnx.load_from_string(model)
        graph = proto.graph
        read = {name for node in graph.node for name in node.input}
        read -= {name for node in graph.node for name in node.output}
        assert (proto.opset_import[0].version, len(graph.input)) == (22, 1)
        assert {each.name for each in graph.initializer} == read - {graph.input[0].name}
        open("models", "a").write(f"{len(graph.node)} {len(graph.initializer)}\\n")
        return session_of(model)
    """
    cases = {"Conv": case("Conv", [1, 5, 4, 4], [3, 5, 2, 2], [3]), "graph": GRAPH}
    assert set(outcomes(results_of(STACK + source, cases)).values()) == {"pass"}
    # The counts of nodes and initialisers: Conv, the graph's two nodes, and the whole graph.
    assert set(Path("models").read_text().splitlines()) == {"1 2", "1 1", "1 0", "2 1"}


def test_an_old_opset_gets_its_own_forms_or_nothing() -> None:
    source = """
    @opconform.onnx_backend(opset=11)
    def compile_model(model):
        onnx.checker.check_model(model, full_check=True)
        assert onnx.load_from_string(model).ir_version == 6
        return session_of(model)
    """
    pool = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}
    cases = {
        "axes": case("ReduceSum", [2, 3, 4], {"data": [0, -1]}),
        "no axes": case("ReduceSum", [2, 3], noop_with_empty_axes=1),
        "sizes": case("Resize", [1, 1, 2, 3], None, None, {"data": [1, 1, 4, 6]}),
        "last axis": case("Softmax", [2, 3, 1], axis=1),
        "middle axis": case("Softmax", [2, 3, 4], axis=1),
        "even": case("Split", [6], num_outputs=3),
        "uneven": case("Split", [7], num_outputs=3),
        "window": case("AveragePool", [1, 1, 5], **pool),
        "dropped window": case("AveragePool", [1, 1, 4], pads=[0, 1], **pool),
        "dtype": case("Relu", {"data": [1, -2], "dtype": "int32"}),
        "groups": case("GroupNormalization", [1, 4, 3], [4], [4], num_groups=2),
        "graph": GRAPH,
    }
    needed = {"no axes": 13, "middle axis": 13, "dtype": 14, "uneven": 18, "groups": 21}
    assert outcomes(results_of(STACK + source, cases)) == dict.fromkeys(cases, "pass") | {
        name: f"not mapped: it needs opset {opset}, and the backend has 11"
        for name, opset in (needed | {"dropped window": 22}).items()
    }


def test_a_required_list_is_written_even_if_it_is_empty() -> None:
    source = "    opconform.onnx_backend(opset=21)(session_of)\n"
    cases = {"scalar": case("RandomUniform", shape=[], low=3, high=3)}
    assert outcomes(results_of(STACK + source, cases)) == {"scalar": "pass"}


@pytest.mark.parametrize(("opset", "ops"), [(11, 100), (13, 105), (17, 110), (18, 110), (24, 120)])
def test_onnx_s_checker_takes_the_models(opset: int, ops: int) -> None:
    source = f"""
    import onnx

    @opconform.onnx_backend(opset={opset})
    def compile_model(model):
        onnx.checker.check_model(model)
        raise opconform.Unsupported("valid")
    """
    folders = [opconform.suite() / name for name in ("pytorch", "evaluator")]
    with pytest.raises(opconform.UntrustedRun) as nothing_ran:
        opconform.run(
            folders, plugins=write_plugin(source), precisions="fp32", arguments=["--jobs=1"]
        )
    assert nothing_ran.value.report is not None
    results = nothing_ran.value.report.results
    assert len({result.op for result in results if result.message == "valid"}) >= ops
    assert [each.message for each in results if "refused" in each.message] == []
