"""The ops that language models are served with, from PyTorch's plain operations."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import Case, Operand, int64, integers, uniform

Row = tuple[str, list[Operand | None], dict[str, Any]]


def swiglu(a: Any, b: Any, *, attrs: dict[str, Any]) -> Any:
    alpha = attrs.get("alpha", 1)
    return functional.silu(alpha * a) / alpha * b


def geglu(a: Any, b: Any, *, attrs: dict[str, Any]) -> Any:
    return functional.gelu(a, **attrs) * b


def tensor_scatter(cache: Any, update: Any, starts: Any = None, *, attrs: dict[str, Any]) -> Any:
    axis = attrs.get("axis", -2) % cache.ndim
    steps = torch.arange(update.shape[axis])
    slots = [
        (steps + (0 if starts is None else starts[b])) % cache.shape[axis]
        for b in range(len(cache))
    ]
    entries = zip(cache, slots, update, strict=True)
    return torch.stack([old.index_copy(axis - 1, at, new) for old, at, new in entries])


def grouped_matmul(x: Any, w: Any, groups: Any, bias: Any = None, *, attrs: dict[str, Any]) -> Any:
    y = torch.einsum("mk,msnk->msn" if attrs.get("transB") else "mk,mskn->msn", x, w[groups])
    return y if bias is None else y + bias[groups]


def causal_conv(x: Any, w: Any, bias: Any, past: Any, *, attrs: dict[str, Any]) -> Any:
    dilation = attrs.get("dilation", 1)
    history = (w.shape[2] - 1) * dilation
    samples = functional.pad(x, (history, 0)) if past is None else torch.cat([past, x], 2)
    y = functional.conv1d(samples, w, bias, dilation=dilation, groups=len(w))
    return functional.silu(y) if "activation" in attrs else y, samples[..., x.shape[2] :]


def linear_attention(*inputs: Any, attrs: dict[str, Any]) -> Any:
    query, key, value, state, decay, beta = inputs
    heads = state.shape[1]
    outputs = max(heads, attrs["q_num_heads"])

    def spread(x: Any, given: int, wanted: int) -> Any:
        return x.unflatten(2, (given, -1)).repeat_interleave(wanted // given, 2)

    query = spread(query, attrs["q_num_heads"], outputs)
    key = spread(key, attrs["kv_num_heads"], heads)
    ys, states = [], []
    for t, row in enumerate(spread(value, heads, heads).unbind(1)):
        if decay is not None:
            state = state * spread(decay, heads, heads)[:, t, ..., None].exp()
        recalled = torch.einsum("bhkv,bhk->bhv", state, key[:, t])
        written = row if beta is None else beta[:, t, :, None] * (row - recalled)
        state = state + torch.einsum("bhk,bhv->bhkv", key[:, t], written)
        shared = state.repeat_interleave(outputs // heads, 1)
        ys.append(torch.einsum("bhkv,bhk->bhv", shared, query[:, t]).flatten(1))
        states.append(state)
    scale = attrs.get("scale", key.shape[-1] ** -0.5)
    return scale * torch.stack(ys, 1), state, torch.stack(states, 1)


def attention_rows() -> Iterator[Row]:
    # The rule, the heads of queries, keys and values, and the widths of decay and beta.
    for rule, queries, keys, values, decay, beta in (
        ("linear", 1, 1, 1, 0, 0),
        ("gated", 4, 2, 2, 4, 0),
        ("delta", 2, 2, 2, 0, 1),
        ("gated_delta", 2, 2, 4, 4, 4),
    ):
        inputs: list[Operand | None] = [
            uniform([1, 3, 2 * n], -1, 1) for n in (queries, keys, values)
        ]
        inputs.append(uniform([1, values, 2, 2]))
        inputs.append(uniform([1, 3, decay], -1, 0) if decay else None)
        inputs.append(uniform([1, 3, beta], 0, 1) if beta else None)
        attrs: dict[str, Any] = {"update_rule": rule, "q_num_heads": queries, "kv_num_heads": keys}
        yield rule, inputs, attrs | ({"v_num_heads": values, "scale": 0.5} if values > keys else {})


def cases() -> Iterator[Case]:
    pair: list[Operand | None] = [uniform([2, 4], -4, 4), uniform([2, 4])]
    scalars: list[Operand | None] = [uniform([]), uniform([])]
    cache = [uniform([2, 4, 2]), uniform([2, 2, 2])]
    x, groups = uniform([3, 2]), integers([3, 2], 0, 2)
    signal, kernel = uniform([2, 2, 3]), uniform([2, 1, 3])
    table: list[tuple[str, Any, list[Row]]] = [
        (
            "SwiGLU",
            swiglu,
            [("plain", pair, {}), ("alpha", pair, {"alpha": 1.75}), ("scalar", scalars, {})],
        ),
        (
            "GeGLU",
            geglu,
            [("erf", pair, {}), ("tanh", pair, {"approximate": "tanh"}), ("scalar", scalars, {})],
        ),
        (
            "TensorScatter",
            tensor_scatter,
            [
                ("start", [*cache], {}),
                ("linear", [*cache, int64([2, 1])], {}),
                ("circular", [*cache, int64([3, 9])], {"mode": "circular", "axis": 1}),
            ],
        ),
        (
            "GroupedMatMul",
            grouped_matmul,
            [
                ("plain", [x, uniform([3, 2, 3]), groups], {}),
                ("bias", [x, uniform([4, 2, 3]), groups, uniform([4, 3])], {}),
                ("transposed", [x, uniform([3, 3, 2]), groups], {"transB": 1}),
            ],
        ),
        (
            "CausalConvWithState",
            causal_conv,
            [
                ("first-call", [signal, kernel, None, None], {}),
                (
                    "silu",
                    [signal, kernel, uniform([2]), uniform([2, 2, 2])],
                    {"activation": "silu"},
                ),
                ("dilated", [signal, kernel, None, uniform([2, 2, 4])], {"dilation": 2}),
            ],
        ),
        ("LinearAttention", linear_attention, list(attention_rows())),
    ]
    for op, compute, rows in table:
        for covers, inputs, attrs in rows:
            yield Case(op, covers, partial(compute, attrs=attrs), inputs, attrs)
