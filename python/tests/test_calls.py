"""What a function is given, and which calls are declined for it."""

import pytest
from helpers import Case, case, outcomes, results_of, write_plugin

import opconform


def test_what_the_function_does_not_take_is_declined_unless_it_is_the_default() -> None:
    source = """
        @opconform.op("LeakyRelu")
        def leaky_relu(x):
            return np.where(x < 0, x * np.float32(0.01), x)

        @opconform.op("Clip")
        def clip(x, low):
            return x if low is None else np.maximum(x, low)

        opconform.op("Transpose")(lambda x: x.T)
        opconform.op("Sum")(np.add)
        opconform.op("MaxPool")(lambda x, kernel_shape: x)
        opconform.op("Mod", revision=1)(lambda a, b, fmod: np.fmod(a, b))
    """
    bound = {"data": 0.25}
    pool = case("MaxPool", [1, 2, 5], kernel_shape=[1])
    cases = {
        "no alpha": case("LeakyRelu", [9]),
        "default alpha": case("LeakyRelu", [9], alpha=0.01),
        "other alpha": case("LeakyRelu", [9], alpha=0.5),
        "no bound": case("Clip", [9]),
        "min": case("Clip", [9], bound),
        "max": case("Clip", [9], None, bound),
        "default perm": case("Transpose", [2, 3, 4], perm=[2, 1, 0]),
        "other perm": case("Transpose", [2, 3, 4], perm=[1, 0, 2]),
        "one term": case("Sum", [9]),
        "two terms": case("Sum", [9], [9]),
        "three terms": case("Sum", [9], [9], [9]),
        "pool": pool,
        "strides": case("MaxPool", [1, 2, 5], kernel_shape=[1], strides=[2]),
        "indices": pool | {"outputs": [{}, {}]},
        "revision 1": case("Mod", [9], [9], fmod=1),
        "revision 2": case("Mod", [9], [9]),
        "other op": case("Relu", [9]),
    }
    assert outcomes(results_of(source, cases)) == {
        "no alpha": "pass",
        "default alpha": "pass",
        "other alpha": "not mapped: LeakyRelu with the attribute alpha",
        "no bound": "pass",
        "min": "pass",
        "max": "not mapped: Clip with the operand max",
        "default perm": "pass",
        "other perm": "not mapped: Transpose with the attribute perm",
        "one term": "not mapped: Sum with 1 of 2 operands",
        "two terms": "pass",
        "three terms": "not mapped: Sum with the operand 2",
        "pool": "pass",
        "strides": "not mapped: MaxPool with the attribute strides",
        "indices": "not mapped: MaxPool with the output Indices",
        "revision 1": "pass",
        "revision 2": "not mapped: revision 2 of Mod",
        "other op": "not mapped: Relu",
    }


def test_arrays_are_logical_in_every_layout_and_dtype() -> None:
    source = """
        opconform.op("Concat")(lambda *parts, axis: np.concatenate(parts, axis))
        opconform.op("ConvertLayout")(lambda x, *, to: x)
    """
    layouts = ["nchw", "nhwc", "nc4hw4", "c4nhw4"]
    cases = {}
    for layout in layouts:
        for dtype in ("float32", "bfloat16", "float16", "float64", "int8", "uint64", "bool"):
            values = {"dtype": dtype, "random": {"integers": [0, 1 if dtype == "bool" else 99]}}
            parts = [{"shape": [2, n, 3, 2], "layout": layout, **values} for n in (5, 0, 2)]
            cases[f"{layout}/{dtype}"] = case("Concat", *parts, axis=1)
        for to in layouts:
            x = {"shape": [3, 6], "layout": layout}
            cases[f"{layout} to {to}"] = case("ConvertLayout", x, to=to)
    results = results_of(source, cases)
    assert set(outcomes(results).values()) == {"pass"}
    assert all(result.record["shapes_checked"] for result in results.values())


def test_attributes_of_each_kind_and_the_call_arrive() -> None:
    source = """
        opconform.op("Cast")(lambda x, *, to: x.astype(to))
        opconform.op("ConstantOfShape")(lambda shape, *, value: np.full(shape, value[0]))

        @opconform.op("Split")
        def split(x, *, call, **attributes):
            assert attributes == {"axis": 0, "num_outputs": 2}
            return np.split(x, [call.outputs[0].shape[0]])

        @opconform.op("npu.Scale")
        def scale(x, *, factors, label, absent, call):
            assert (label, absent, call.inputs[0].lod) == ("é", None, [[0, 1, 2]])
            return x * np.float32(factors)
    """
    vendor = case("npu.Scale", {"data": [1, 2], "lod": [[0, 1, 2]]}, factors=[2.0, 0.5], label="é")
    cases = {
        "dtype": case("Cast", [9], to="float16"),
        "tensor": case("ConstantOfShape", {"data": [2, 3]}, value={"dtype": "int8", "data": [7]}),
        "call": case("Split", [7], num_outputs=2),
        "vendor": vendor | {"outputs": [{"data": [2, 1]}], "tolerance": "exact"},
    }
    assert set(outcomes(results_of(source, cases)).values()) == {"pass"}


def test_resolved_geometry() -> None:
    source = """
        def tell(*parts):
            raise opconform.Unsupported(" ".join(str(np.array(part).tolist()) for part in parts))

        def resolved(op):
            return opconform.op(op, resolve=True)

        resolved("Conv")(lambda x, w, *, pads, strides: tell(pads, strides))
        resolved("ConvTranspose")(lambda x, w, *, pads, strides: tell(pads))
        resolved("MaxPool")(lambda x, *, kernel_shape, strides: tell("no pads, no ceil_mode"))
        resolved("com.microsoft.QLinearAveragePool")(
            lambda *operands, kernel_shape, strides, pads, channels_last: tell(pads)
        )
        resolved("Softmax")(lambda x, *, axis: tell(axis))
        resolved("OneHot")(lambda x, depth, values, *, axis: tell(axis))
        resolved("Slice")(lambda x, starts, ends, axes, steps: tell(axes, steps))
        for name in ("ReduceSum", "Squeeze", "Unsqueeze"):
            resolved(name)(lambda x, axes: tell(axes))
        resolved("ReduceMax")(lambda x: tell("no axes"))
        opconform.op("Neg")(np.negative)
    """
    image, filters = [1, 1, 5, 6], [1, 1, 2, 3]
    pool = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}
    codes: Case = {"shape": [1, 5, 4], "dtype": "uint8"}
    scale: Case = {"data": 0.5}
    quantised = (codes, scale, None, scale)
    same = {"kernel_shape": [2], "strides": [2], "auto_pad": "SAME_UPPER"}
    expected = [
        (
            "[0, 0, 1, 1] [1, 2]",
            case("Conv", image, filters, auto_pad="SAME_UPPER", strides=[1, 2]),
        ),
        (
            "[1, 1, 0, 0] [1, 2]",
            case("Conv", image, filters, auto_pad="SAME_LOWER", strides=[1, 2]),
        ),
        (
            "not mapped: Conv with the attribute dilations",
            case("Conv", image, filters, dilations=[2, 1]),
        ),
        ("[1, 0]", case("ConvTranspose", [1, 1, 4], [1, 1, 3], strides=[2], output_shape=[8])),
        ("[0, -2]", case("ConvTranspose", [1, 1, 4], [1, 1, 3], strides=[3], output_shape=[14])),
        ("no pads, no ceil_mode", case("MaxPool", [1, 1, 5], auto_pad="VALID", **pool)),
        (
            "not mapped: MaxPool with the attribute pads",
            case("MaxPool", [1, 1, 5], auto_pad="SAME_UPPER", **pool),
        ),
        ("[0, 0]", case("com.microsoft.QLinearAveragePool", *quantised, **same)),
        ("[0, 1]", case("com.microsoft.QLinearAveragePool", *quantised, channels_last=1, **same)),
        ("2", case("Softmax", [2, 3, 4])),
        ("1", case("OneHot", {"data": [0, 1]}, {"data": 3}, {"data": [0, 1]})),
        ("[0, 1] [1, 1]", case("Slice", [2, 3, 4], {"data": [0, 0]}, {"data": [1, 1]})),
        ("[0, 1, 2]", case("ReduceSum", [2, 3, 4])),
        ("[]", case("ReduceSum", [2, 3, 4], noop_with_empty_axes=1)),
        ("[2, 0]", case("ReduceSum", [2, 3, 4], {"data": [-1, 0]})),
        ("[0, 2]", case("Squeeze", [1, 3, 1])),
        ("[3]", case("Unsqueeze", [2, 3, 4], {"data": [-1]})),
        (
            "not mapped: ReduceMax with the attribute noop_with_empty_axes",
            case("ReduceMax", [2], noop_with_empty_axes=1),
        ),
        ("pass", case("Neg", [9])),
    ]
    results = outcomes(results_of(source, {str(i): each for i, (_, each) in enumerate(expected)}))
    assert [results[str(i)] for i in range(len(expected))] == [text for text, _ in expected]


def test_gradients_come_with_named_parts() -> None:
    source = """
        opconform.op("Mul")(np.multiply)
        opconform.op("Exp")(np.exp)
        opconform.op("Neg")(np.negative)
        opconform.op("Abs")(np.abs)

        @opconform.gradient("Mul")
        def of_mul(a, b, *, output_gradients, wanted):
            assert wanted[0]
            return output_gradients[0] * b, None

        @opconform.gradient("Exp")
        def of_exp(x, *, outputs, output_gradients):
            return outputs[0] * output_gradients[0]

        opconform.gradient("Neg")(lambda x, *, output_gradients: output_gradients[0])
    """
    x = {"shape": [2, 5], "grad": True, "layout": "nc4hw4"}
    cases = {
        "first": case("Mul", x, [2, 5]),
        "both": case("Mul", x, x),
        "outputs": case("Exp", x),
        "wrong": case("Neg", x),
        "none": case("Abs", x),
    }
    results = results_of(source, cases)
    assert {result.record["forward"] for result in results.values()} == {"pass"}
    assert {name: result.record["backward"] for name, result in results.items()} == {
        "first": "pass",
        "both": "unsupported",
        "outputs": "pass",
        "wrong": "fail",
        "none": "unsupported",
    }


@pytest.mark.parametrize(("compute", "verdict"), [("fp32", "fail"), ("fp16", "pass")])
def test_setup_takes_options_and_declares_the_device(compute: str, verdict: str) -> None:
    source = """
        @opconform.setup
        def open_device(config):
            accuracy = opconform.Accuracy(config.option("compute"), flushes_subnormals=True)
            return opconform.Device("an NPU", "1.2", {"float32": accuracy})

        opconform.op("Exp")(lambda x: np.exp(x).astype(np.float16).astype(x.dtype))
    """
    report = opconform.run(
        opconform.suite() / "pytorch/elementwise/Exp.json",
        plugins=write_plugin(source),
        options={"compute": compute},
        precisions="fp32",
        arguments=["--no-rerun", "--jobs=1"],
    )
    (plugin,) = report.run["plugins"]
    assert (plugin["device"], plugin["version"]) == ("an NPU", "1.2")
    assert plugin["arithmetic"]["float32"] == f"{compute}, flushes subnormals"
    assert report.results[0].verdict == verdict
    assert not report.run.get("warnings")
