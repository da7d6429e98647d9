"""The Signal family."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from scripts.pytorch_cases.case import Case, float32, int64, uniform, values


def as_signal(x: Any) -> Any:
    return x[..., 0] if x.shape[-1] == 1 else torch.view_as_complex(x)


def dft(x: Any, length: Any = None, axis: Any = None, *, attrs: dict[str, int]) -> Any:
    transform = {
        (0, 0): torch.fft.fft,
        (1, 0): torch.fft.ifft,
        (0, 1): torch.fft.rfft,
        (1, 1): torch.fft.irfft,
    }[attrs.get("inverse", 0), attrs.get("onesided", 0)]
    dim = (-2 if axis is None else int(axis)) % x.dim()
    y = transform(as_signal(x), None if length is None else int(length), dim)
    return torch.view_as_real(y.resolve_conj()) if y.is_complex() else y[..., None]


def stft(x: Any, step: Any, window: Any, length: Any = None, *, onesided: bool) -> Any:
    size = len(window) if length is None else int(length)
    frames = torch.stft(
        as_signal(x),
        size,
        int(step),
        window=torch.ones(size) if window is None else window,
        center=False,
        onesided=onesided,
        return_complex=True,
    )
    return torch.view_as_real(frames.transpose(1, 2))


def transforms() -> Iterator[Case]:
    both = {"inverse": 1, "onesided": 1}
    rows: list[tuple[str, list[Any], dict[str, int]]] = [
        ("complex", [uniform([2, 6, 2])], {}),
        ("real-padded", [uniform([1, 5, 1]), int64(8)], {}),
        ("inverse-cut", [uniform([1, 7, 2, 2]), int64(5), int64(1)], {"inverse": 1}),
        ("onesided-odd", [uniform([2, 7, 1])], {"onesided": 1}),
        ("real-inverse", [uniform([2, 4, 2])], both),
        ("real-inverse-odd", [uniform([1, 5, 2]), int64(7)], both),
    ]
    for covers, inputs, attrs in rows:
        yield Case("DFT", covers, partial(dft, attrs=attrs), inputs, attrs)
    one_side, two_sides = partial(stft, onesided=True), partial(stft, onesided=False)
    yield Case("STFT", "window", one_side, [uniform([2, 11, 1]), int64(2), uniform([6], 0, 1)])
    yield Case("STFT", "no-window", one_side, [uniform([1, 12, 1]), int64(3), None, int64(5)])
    inputs = [uniform([1, 9, 2]), int64(2), uniform([4], 0, 1)]
    yield Case("STFT", "complex", two_sides, inputs, {"onesided": 0})


def window(size: Any, *, make: Any, attrs: dict[str, Any]) -> Any:
    coefficients = {k: float32(v) for k, v in attrs.items() if k != "periodic"}
    return make(int(size), periodic=bool(attrs.get("periodic", 1)), **coefficients)


def mel_weights(bands: Any, length: Any, rate: Any, low: Any, high: Any) -> Any:
    """PyTorch has no such op. This is the formula of ONNX's evaluator, on whole tensors."""
    ends = [2595 * math.log10(1 + float(hertz) / 700) for hertz in (low, high)]
    mels = torch.linspace(ends[0], ends[1], int(bands) + 3)[:-1]
    edges = torch.floor((length + 1) * 700 * (10 ** (mels / 2595) - 1) / rate)
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    bins = torch.arange(int(length) // 2 + 1)[:, None]
    slopes = torch.where(
        bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak)
    )
    return torch.where(bins == peak, 1, slopes.clamp(min=0))


def tables() -> Iterator[Case]:
    for op, make in [
        ("HannWindow", torch.hann_window),
        ("HammingWindow", torch.hamming_window),
        ("BlackmanWindow", torch.blackman_window),
    ]:
        own = {"alpha": 0.625, "beta": 0.25} if op == "HammingWindow" else {}
        rows: list[tuple[str, int, dict[str, Any]]] = [
            ("even", 8, {}),
            ("odd", 7, own),
            ("symmetric", 6, {"periodic": 0}),
        ]
        for covers, size, attrs in rows:
            yield Case(op, covers, partial(window, make=make, attrs=attrs), [int64(size)], attrs)
    for covers, sizes, hertz in [
        ("whole-range", (3, 32, 8000), (0, 4000)),
        ("band", (2, 25, 16000), (900, 7000)),
        ("coinciding-edges", (6, 10, 16000), (20, 8000)),
    ]:
        inputs = [*map(int64, sizes), *(values(edge, "float32") for edge in hertz)]
        yield Case("MelWeightMatrix", covers, mel_weights, inputs, grad=False)


def cases() -> Iterator[Case]:
    yield from transforms()
    yield from tables()
