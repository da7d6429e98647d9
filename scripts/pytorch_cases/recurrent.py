"""LSTM, GRU and RNN: from PyTorch's own layers, and step by step for what those lack."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.utils import rnn

from scripts.pytorch_cases.case import Case, Operand, uniform, values

# For each of PyTorch's gates, its place among ONNX's.
GATE_ORDER = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2], "RNN": [0]}
STEPS, BATCH, INPUTS, HIDDEN = 3, 2, 3, 2


def operands(op: str, attrs: dict[str, Any], lengths: list[int] | None) -> list[Operand | None]:
    directions = 2 if attrs.get("direction") == "bidirectional" else 1
    rows = len(GATE_ORDER[op]) * HIDDEN
    x = [BATCH, STEPS, INPUTS] if attrs.get("layout") else [STEPS, BATCH, INPUTS]
    state = [BATCH, directions, HIDDEN] if attrs.get("layout") else [directions, BATCH, HIDDEN]
    weights = [[directions, rows, INPUTS], [directions, rows, HIDDEN], [directions, 2 * rows]]
    return [
        uniform(x),
        *(uniform(shape, -1, 1) for shape in weights),
        values(lengths, "int32") if lengths else None,
        *[uniform(state, -1, 1)] * (2 if op == "LSTM" else 1),
    ]


def layer(*inputs: Any, op: str, attrs: dict[str, Any]) -> Any:
    x, w, r, bias, lengths, *states = inputs
    if attrs.get("layout"):
        x, *states = (each.transpose(0, 1) for each in (x, *states))
    order = GATE_ORDER[op]
    weights = {}
    for direction, suffix in enumerate(["", "_reverse"][: len(w)]):
        parts = [w[direction], r[direction], *bias[direction].chunk(2)]
        for name, part in zip(["weight_ih", "weight_hh", "bias_ih", "bias_hh"], parts, strict=True):
            weights[f"{name}_l0{suffix}"] = part.unflatten(0, (len(order), -1))[order].flatten(0, 1)
    options = {"nonlinearity": "relu"} if "activations" in attrs else {}
    module = getattr(torch.nn, op)(INPUTS, HIDDEN, bidirectional=len(w) == 2, **options)
    lengths = torch.full([BATCH], STEPS) if lengths is None else lengths
    packed = rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
    first = tuple(states) if op == "LSTM" else states[0]
    packed_y, last = torch.func.functional_call(module, weights, (packed, first))
    y = rnn.pad_packed_sequence(packed_y, total_length=STEPS)[0].unflatten(2, (len(w), HIDDEN))
    results = [y, *(last if op == "LSTM" else [last])]
    if attrs.get("layout"):
        return [each.transpose(0, 1) for each in results]
    return [y.transpose(1, 2), *results[1:]]


def lstm_steps(*inputs: Any, f: Any, g: Any, h: Any, is_coupled: bool) -> Any:
    """In reverse, with peepholes."""
    x, w, r, bias, _, hidden, cell, peepholes = inputs
    p_input, p_output, p_forget = peepholes[0].chunk(3)
    ys = []
    for row in x.flip(0):
        gates = row @ w[0].T + hidden @ r[0].T + sum(bias[0].chunk(2))
        to_input, to_output, to_forget, fresh = gates.chunk(4, -1)
        opened = f(to_input + p_input * cell)
        cell = (1 - opened if is_coupled else f(to_forget + p_forget * cell)) * cell + opened * g(
            fresh
        )
        hidden = f(to_output + p_output * cell) * h(cell)
        ys.append(hidden)
    return torch.stack(ys[::-1]), hidden, cell


def gru_steps(*inputs: Any, f: Any, g: Any) -> Any:
    """With the reset gate before R."""
    x, w, r, bias, _, hidden = inputs
    ys = []
    for row in x:
        gates, fresh = (row @ w[0].T + sum(bias[0].chunk(2))).split(2 * HIDDEN, -1)
        update, reset = f(gates + hidden @ r[0, : 2 * HIDDEN].T).chunk(2, -1)
        hidden = torch.lerp(g(fresh + (reset * hidden) @ r[0, 2 * HIDDEN :].T), hidden, update)
        ys.append(hidden)
    return torch.stack(ys), hidden


def stepped_cases() -> Iterator[Case]:
    def named(names: str, alphas: list[float], betas: list[float]) -> dict[str, Any]:
        return {"activations": names, "activation_alpha": alphas, "activation_beta": betas}

    def hard_sigmoid(x: Any) -> Any:
        return (0.25 * x + 0.375).clamp(0, 1)

    def clipped(function: Any) -> Any:
        return lambda x: function(x.clamp(-0.75, 0.75))

    lstm_rows: list[tuple[str, dict[str, Any], list[Any]]] = [
        ("peepholes", {}, [torch.sigmoid, torch.tanh, torch.tanh]),
        ("coupled", {"input_forget": 1}, [torch.sigmoid, torch.tanh, torch.tanh]),
        ("clip", {"clip": 0.75}, [clipped(torch.sigmoid), clipped(torch.tanh), torch.tanh]),
        (
            "activations",
            named("HardSigmoid,Elu,Softsign", [0.25, 0.5], [0.375]),
            [hard_sigmoid, partial(functional.elu, alpha=0.5), functional.softsign],
        ),
        (
            "more-activations",
            named("Softplus,ScaledTanh,Affine", [0.5, 0.25], [1.5, 0.125]),
            [functional.softplus, lambda x: 0.5 * torch.tanh(1.5 * x), lambda x: 0.25 * x + 0.125],
        ),
    ]
    inputs = [*operands("LSTM", {}, None), uniform([1, 3 * HIDDEN], -1, 1)]
    for covers, attrs, (f, g, h) in lstm_rows:
        compute = partial(lstm_steps, f=f, g=g, h=h, is_coupled="input_forget" in attrs)
        yield Case("LSTM", covers, compute, inputs, {"direction": "reverse", **attrs})
    gru_rows: list[tuple[str, dict[str, Any], Any]] = [
        ("reset-first", {}, torch.tanh),
        ("leaky", {"activations": "Sigmoid,LeakyRelu"}, functional.leaky_relu),
        ("threshold", {"activations": "Sigmoid,ThresholdedRelu"}, lambda x: x * (x > 1)),
    ]
    for covers, attrs, g in gru_rows:
        compute = partial(gru_steps, f=torch.sigmoid, g=g)
        yield Case("GRU", covers, compute, operands("GRU", {}, None), attrs)


def cases() -> Iterator[Case]:
    both = {"direction": "bidirectional"}
    for op in GATE_ORDER:
        rows: list[tuple[str, dict[str, Any], list[int] | None]] = [
            ("forward", {}, None),
            ("ragged", both, [2, 3]),
            ("batch-first", both | {"layout": 1}, [3, 1]),
        ]
        rows += [("relu", {"activations": "Relu"}, None)] if op == "RNN" else []
        for covers, given, lengths in rows:
            attrs = given | ({"linear_before_reset": 1} if op == "GRU" else {})
            compute = partial(layer, op=op, attrs=attrs)
            yield Case(op, covers, compute, operands(op, attrs, lengths), attrs)
    yield from stepped_cases()
