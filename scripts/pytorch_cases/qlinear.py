"""Dynamic quantisation, and ONNX Runtime's quantised ops as real ops between two conversions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import Case, Operand, booleans, integers, uniform, values
from scripts.pytorch_cases.quantised import int8, quantize, uint8

SOURCE = {"source": f"PyTorch {torch.__version__.partition('+')[0]}, float32"}
Codes = Callable[..., Operand]


def dynamic_quantize(x: Any) -> Any:
    y = torch.quantize_per_tensor_dynamic(x.float(), torch.quint8, reduce_range=False)
    return y.int_repr(), torch.tensor(y.q_scale()), torch.tensor(y.q_zero_point()).byte()


def parameters(codes: Codes, scale: float) -> list[Operand]:
    zero = integers([], -20, 20, "int8") if codes is int8 else integers([], 108, 148, "uint8")
    return [uniform([], scale, 2 * scale, "float32"), zero]


def reals(*operands: Any) -> list[Any]:
    """Of each three operands: the codes, their scale and their zero point."""
    triples = zip(operands[::3], operands[1::3], operands[2::3], strict=True)
    return [(codes.double() - zero) * scale for codes, scale, zero in triples]


def between_conversions(function: Callable[..., Any], *operands: Any) -> Any:
    return quantize(function(*reals(*operands[:-2])), *operands[-2:], attrs={})


def on_last_channels(function: Callable[..., Any], x: Any) -> Any:
    return function(x.movedim(-1, 1)).movedim(1, -1)


def concat(scale: Any, zero: Any, *pieces: Any, axis: int) -> Any:
    return quantize(torch.cat(reals(*pieces), axis), scale, zero, attrs={})


def where(condition: Any, *operands: Any) -> Any:
    return between_conversions(partial(torch.where, condition), *operands)


def gemm(*operands: Any, attrs: dict[str, Any]) -> Any:
    a, a_scale, a_zero, b, b_scale, b_zero, c, *output = operands
    a = a.T if attrs.get("transA") else a
    b = b.T if attrs.get("transB") else b
    total = (a.double() - a_zero) @ (b.double() - b_zero) + c
    real = attrs.get("alpha", 1) * a_scale * b_scale * total
    return quantize(real, *output, attrs={}) if output else real


def functions(variant: int, codes: Codes) -> Iterator[tuple[str, Any, list[Any], dict[str, Any]]]:
    """The op, its real function, the shapes of its operands, and its attributes."""
    pair = [[[2, 5], [2, 5]], [[2, 1], [5]], [[], [7]]][variant]
    yield "Add", torch.add, pair, {}
    yield "Mul", torch.mul, pair, {}
    yield "Sigmoid", torch.sigmoid, [[9]], {}
    alpha = [0.25, 0.5, -1.0][variant]
    yield "LeakyRelu", partial(functional.leaky_relu, negative_slope=alpha), [[9]], {"alpha": alpha}
    if codes is int8:
        flattened = {"axis": 1, "opset": 11}
        yield "Softmax", lambda x: x.flatten(1).softmax(1).view_as(x), [[2, 2, 3]], flattened
    else:
        softmax = partial(torch.softmax, dim=variant)
        yield "Softmax", softmax, [[2, 2, 3]], {"axis": variant, "opset": 13}
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    pools: dict[str, tuple[Any, dict[str, Any]]] = {
        "AveragePool": (
            partial(
                functional.avg_pool2d,
                kernel_size=3,
                stride=2,
                padding=1,
                count_include_pad=variant > 0,
            ),
            window | {"count_include_pad": int(variant > 0)},
        ),
        "GlobalAveragePool": (lambda x: x.mean((2, 3), keepdim=True), {}),
    }
    for op, (pool, attrs) in pools.items():
        is_last = variant == 2
        function = partial(on_last_channels, pool) if is_last else pool
        yield op, function, [[2, 3, 3, 4]], attrs | {"channels_last": int(is_last)}


def runtime_ops(variant: int, codes: Codes) -> Iterator[Case]:
    def coded(*shapes: list[int]) -> list[Operand]:
        return [each for shape in shapes for each in [codes(*shape), *parameters(codes, 0.02)]]

    def case(op: str, compute: Any, inputs: list[Operand], attrs: dict[str, Any]) -> Case:
        return Case(f"com.microsoft.{op}", str(variant), compute, inputs, attrs, grad=False)

    for op, function, shapes, attrs in functions(variant, codes):
        output = parameters(codes, 0.008 if op in ("Sigmoid", "Softmax") else 0.03)
        compute = partial(between_conversions, function)
        yield case(f"QLinear{op}", compute, coded(*shapes) + output, attrs)
    output = parameters(codes, 0.03)
    pieces = coded([2, 3], [2, 3])
    axis = variant - 1
    yield case("QLinearConcat", partial(concat, axis=axis), output + pieces, {"axis": axis})
    yield case("QLinearWhere", where, [booleans([2, 4]), *coded([4], [2, 1]), *output], {})
    forms: list[dict[str, Any]] = [{}, {"transB": 1, "alpha": 0.5}, {"transA": 1}]
    attrs = forms[variant]
    weights = [int8(3, 3), uniform([3], 0.01, 0.03, "float32"), values([1, -2, 0], "int8")]
    inputs = [*coded([3, 3]), *weights, integers([3], -999, 999, "int32")]
    inputs += parameters(codes, 0.1) if variant < 2 else []
    yield case("QGemm", partial(gemm, attrs=attrs), inputs, attrs)


def cases() -> Iterator[Case]:
    for covers, low, high in (("both-signs", -2, 3), ("positive", 1, 6), ("negative", -6, -1)):
        inputs = [uniform([2, 7], low, high, "float32")]
        yield Case(
            "DynamicQuantizeLinear", covers, dynamic_quantize, inputs, grad=False, extra=SOURCE
        )
    for variant, codes in enumerate((uint8, int8, uint8)):
        yield from runtime_ops(variant, codes)
