"""The small types and the block formats, against the packages that define them."""

import json
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest

import opconform

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
SIGNED = [*FLOAT8, "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
SMALL = [*SIGNED, "float8_e8m0fnu", "int4", "uint4", "int2", "uint2"]
BLOCKS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "mxfp4"]
BUNDLED = ["reference", "cpu", "opencl"]
SUITE = Path(__file__).parents[2] / "cases" / "low_bit"

OUTSIDE_PLUGIN = """
import gguf, ml_dtypes, numpy as np, opconform

def decoded(blocks, type):
    return gguf.dequantize(blocks, gguf.GGMLQuantizationType[type.upper()])

@opconform.op("Transpose")
def transpose(x, *, perm):
    return x.transpose(perm)

@opconform.op("ConstantOfShape")
def constant_of_shape(shape, *, value):
    return np.broadcast_to(value, shape)

@opconform.op("ggml.mul_mat")
def mul_mat(a, b, *, type):
    w = decoded(np.ascontiguousarray(a), type)
    for axis in range(b.ndim - 2):
        w = w.repeat(b.shape[axis] // w.shape[axis], axis)
    return (b.astype(np.float32) @ w.swapaxes(-1, -2)).astype(b.dtype)

@opconform.op("ggml.mul_mat_id")
def mul_mat_id(experts, b, ids, *, type):
    w = decoded(np.ascontiguousarray(experts), type)[ids]
    return (w @ b.astype(np.float32)[..., None])[..., 0].astype(b.dtype)

def scaled(lines, scales, recipe, more):
    across, along = map(int, recipe[9:].split("x")) if "x" in recipe else (1, 1)
    scales = scales.astype(np.float32)
    if "x" in recipe:
        scales = scales.repeat(across, 0).repeat(along, 1)[: len(lines), : lines.shape[1]]
    return lines.astype(np.float32) * scales * (1 if more is None else more)

@opconform.op("torch.scaled_mm")
def scaled_mm(a, b, sa, sb, bias, ta, tb, *, scale_recipe_a, scale_recipe_b, output_dtype):
    y = scaled(a, sa, scale_recipe_a, ta) @ scaled(b.T, sb.T, scale_recipe_b, tb).T
    return (y if bias is None else y + bias.astype(np.float32)).astype(output_dtype)
"""


def every_value(name):
    dtype = getattr(ml_dtypes, name)
    info = ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo
    return np.arange(2 ** info(dtype).bits, dtype=np.uint8).view(dtype)


def saved(name, array):
    np.save(name, array)
    return {"dtype": array.dtype.name, "file": f"{name}.npy"}


def exact_case(name, op, x, y, **attrs):
    tensors = {"inputs": [saved(f"{name}-x", x)], "outputs": [saved(f"{name}-y", y)]}
    return {"name": name, "op": op, "attrs": attrs, "tolerance": "exact", "strict": True, **tensors}


def assert_all_pass(cases):
    Path("cases.json").write_text(json.dumps({"cases": cases}))
    results = list(opconform.run("cases.json", plugins=BUNDLED).results)
    assert [
        (each.case, each.plugin, each.message) for each in results if each.verdict != "pass"
    ] == []
    assert len(results) == len(BUNDLED) * len(cases)


def around_midpoints(name):
    levels = every_value(name).astype(np.float64)
    levels = np.unique(levels[np.isfinite(levels) & (levels >= 0)])
    beyond = levels[-1] + levels[-1] - levels[-2]
    middle = ((levels + np.append(levels[1:], beyond)) / 2).astype(np.float32)
    sides = [np.nextafter(middle, np.float32(end)) for end in (0, np.inf)]
    return np.concatenate([levels.astype(np.float32), middle, *sides])


def test_every_code_has_the_value_that_ml_dtypes_gives_it():
    codes = {name: every_value(name) for name in SMALL}
    assert_all_pass(
        [
            exact_case(name, "Cast", x, x.astype(np.float32), to="float32")
            for name, x in codes.items()
        ]
    )


def test_every_midpoint_and_its_neighbours_round_as_in_ml_dtypes():
    cases = []
    for name in SIGNED:
        x = np.append(around_midpoints(name), np.float32([3e38, np.inf]))
        x = np.concatenate([x, -x])
        dtype = getattr(ml_dtypes, name)
        largest = np.float32(ml_dtypes.finfo(dtype).max)
        for saturate, held in enumerate([x, x.clip(-largest, largest)]):
            y = held.astype(dtype)
            cases.append(exact_case(f"{name}-{saturate}", "Cast", x, y, to=name, saturate=saturate))
    x = around_midpoints("float8_e8m0fnu")
    # Among float32's subnormals ml_dtypes does not round to nearest, and above the largest value
    # it differs from ONNX's text.
    x = x[(x >= 2.0**-126) & (x <= 2.0**127)]
    y = x.astype(ml_dtypes.float8_e8m0fnu)
    cases.append(exact_case("e8m0", "Cast", x, y, to=y.dtype.name, round_mode="nearest"))
    assert_all_pass(cases)


def test_blocks_decode_as_in_gguf():
    cases = []
    for name in BLOCKS:
        kind = gguf.GGMLQuantizationType[name.upper()]
        x = np.random.default_rng(0).integers(0, 256, 64 * gguf.GGML_QUANT_SIZES[kind][1], np.uint8)
        with np.errstate(all="ignore"):
            y = gguf.dequantize(x, kind)
        cases.append(
            exact_case(name, "DequantizePacked", x, y, format=f"gguf:{name}", shape=[y.size])
        )
    assert_all_pass(cases)


def test_a_plugin_made_of_those_packages_passes_the_suite():
    Path("outside.py").write_text(OUTSIDE_PLUGIN)
    ops = ["Transpose", "ConstantOfShape", "ggml.mul_mat", "ggml.mul_mat_id", "torch.scaled_mm"]
    results = list(opconform.run(SUITE, plugins="outside.py", ops=ops).results)
    assert [(each.case, each.message) for each in results if each.verdict != "pass"] == []
    assert len(results) > 300


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "int4"])
def test_an_array_of_ml_dtypes_needs_its_dtype_named(name):
    np.save("x", np.ones(3, getattr(ml_dtypes, name)))
    case = {"op": "Identity", "inputs": [{"file": "x.npy"}]}
    Path("case.json").write_text(json.dumps(case))
    with pytest.raises(opconform.UntrustedRun, match="of ml_dtypes, but the dtype is not given"):
        opconform.run("case.json", plugins="reference")


def test_a_file_may_hold_bits_one_to_a_byte_or_side_by_side():
    values = {"dtype": "float32", "data": [0.5, -6, 3]}
    cases = []
    for name, bits in (("apart", [1, 15, 5]), ("packed", [0xF1, 0x05])):
        np.save(name, np.uint8(bits))
        x = {"dtype": "float4_e2m1fn", "file": f"{name}.npy", "bits": True, "shape": [3]}
        cases.append({"op": "Cast", "attrs": {"to": "float32"}, "inputs": [x], "outputs": [values]})
    assert_all_pass(cases)
