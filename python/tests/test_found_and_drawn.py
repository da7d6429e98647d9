"""Ops whose shapes depend on data, and random ones, with NumPy and ONNX Runtime as the backends."""

import pytest
from helpers import case, outcomes, results_of, write_plugin

import opconform

SPARSE = {"data": [[0, 1, 0], [2, 0, 3]]}


def test_a_function_returns_the_shape_that_it_finds() -> None:
    source = """
    @opconform.op("NonZero")
    def non_zero(x, *, call):
        assert call.outputs[0].shape == (x.ndim, x.size)
        return np.array(np.nonzero(np.atleast_1d(x)))

    @opconform.op("Unique")
    def unique(x):
        return np.unique(x, return_index=True, return_inverse=True, return_counts=True)

    opconform.op("Compress")(lambda x, keep: np.compress(keep, x)[1:])
    """
    cases = {
        "matrix": case("NonZero", SPARSE),
        "scalar": case("NonZero", {"data": 1}),
        "outputs": case("Unique", {"data": [2, 1, 2]}) | {"outputs": [{}, None, {}, {}]},
        "short": case("Compress", [3], {"data": [1, 0, 1]}),
    }
    results = results_of(source, cases)
    assert outcomes(results) == {
        "matrix": "pass",
        "scalar": "fail",
        "outputs": "pass",
        "short": "fail",
    }
    assert "got [1, 1], expected [0, 1]" in results["scalar"].message
    assert "a wrong count: it found 1, where the data has 2" in results["short"].message


def test_a_generator_that_never_repeats_itself_is_not_blamed() -> None:
    source = """
    generator = np.random.default_rng()

    @opconform.op("RandomNormal")
    def normal(*, shape, dtype, mean, scale):
        return generator.normal(mean, scale, shape).astype(dtype)

    @opconform.op("RandomUniform")
    def uniform(*, shape, dtype, low, high):
        return generator.uniform(low, low + high, shape).astype(dtype)

    @opconform.op("Dropout")
    def dropout(x, ratio, training):
        mask = generator.random(x.shape) >= ratio
        return x * mask / (1 - ratio), mask

    @opconform.gradient("Dropout")
    def dropout_gradient(x, ratio, training, *, outputs, output_gradients):
        return output_gradients[0] * outputs[1] / (1 - ratio)
    """
    training = case("Dropout", {"shape": [9000], "grad": True}, {"data": 0.3}, {"data": True})
    cases = {
        "normal": case("RandomNormal", shape=[9000], mean=2, scale=3),
        "few": case("RandomNormal", shape=[9]),
        "narrow": case("RandomUniform", shape=[9000], low=-1),
        "dropout": training | {"outputs": [{}, {}]},
    }
    results = results_of(source, cases, "--repeat=2")
    assert outcomes(results) == {
        "normal": "pass",
        "few": "inconclusive",
        "narrow": "fail",
        "dropout": "pass",
    }
    assert results["dropout"].record["backward"] == "pass"
    assert not any(result.record.get("varies") for result in results.values())
    assert "second run" not in results["narrow"].message


def test_an_onnx_stack_finds_shapes_node_by_node() -> None:
    pytest.importorskip("onnxruntime")
    source = """
    import onnxruntime

    @opconform.onnx_backend(opset=21)
    def compile_model(model):
        session = onnxruntime.InferenceSession(model)
        return lambda inputs: session.run(None, inputs)
    """
    report = opconform.run(
        opconform.suite() / "selecting" / "graphs.json",
        plugins=write_plugin(source),
        precisions="fp32",
    )
    assert [result.verdict for result in report.results] == ["pass"] * 3
