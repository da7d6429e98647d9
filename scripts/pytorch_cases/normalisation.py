"""The Normalisation family."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional

from scripts.pytorch_cases.case import INF, NAN, Case, Operand, Shape, float32, uniform, values

NON_FINITE = [[1, NAN, 2, 0], [1, INF, 2, 0], [1, -3, 2, 0.5]]


def epsilon_of(attrs: dict[str, Any]) -> float:
    return float32(attrs.get("epsilon", 1e-5))


def layer_norm(
    covers: str, x: Operand, scale: Shape, bias: Shape | None, outputs: int = 1, **attrs: Any
) -> Case:
    def compute(data: torch.Tensor, weight: torch.Tensor, shift: Any = 0) -> Any:
        shape = data.shape[attrs.get("axis", -1) :]
        z, mean, inverse_sd = torch.native_layer_norm(data, shape, None, None, epsilon_of(attrs))
        return (z * weight + shift, mean.detach(), inverse_sd.detach())[:outputs]

    inputs = [x, uniform(scale)] + ([] if bias is None else [uniform(bias)])
    return Case("LayerNormalization", covers, compute, inputs, attrs, grad=covers != "non-finite")


def rms_norm(covers: str, x: Operand, scale: Shape, **attrs: Any) -> Case:
    def compute(data: torch.Tensor, weight: torch.Tensor) -> Any:
        shape = data.shape[attrs.get("axis", -1) :]
        return functional.rms_norm(data, shape, eps=epsilon_of(attrs)) * weight

    inputs = [x, uniform(scale)]
    return Case("RMSNormalization", covers, compute, inputs, attrs, grad=covers != "non-finite")


def with_parameters(x: Operand) -> list[Operand]:
    channels = x.shape[1:2] or [1]
    return [x, uniform(channels), uniform(channels)]


def instance_norm(covers: str, x: Operand, **attrs: Any) -> Case:
    def compute(data: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Any:
        return functional.instance_norm(data, weight=weight, bias=bias, eps=epsilon_of(attrs))

    return Case("InstanceNormalization", covers, compute, with_parameters(x), attrs)


def group_norm(covers: str, x: Operand, **attrs: Any) -> Case:
    def compute(data: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Any:
        return functional.group_norm(data, attrs["num_groups"], weight, bias, epsilon_of(attrs))

    return Case("GroupNormalization", covers, compute, with_parameters(x), attrs)


def batch_norm(covers: str, x: Operand, outputs: int = 1, **attrs: Any) -> Case:
    training = bool(attrs.get("training_mode"))
    momentum = float32(attrs.get("momentum", 0.9))

    def compute(data: torch.Tensor, weight: Any, bias: Any, mean: Any, variance: Any) -> Any:
        batch = data if data.dim() > 1 else data.unsqueeze(1)
        # PyTorch's own running variance is the unbiased one, so it updates only copies.
        y = functional.batch_norm(
            batch, mean.clone(), variance.clone(), weight, bias, training, eps=epsilon_of(attrs)
        )
        channels = batch.detach().transpose(0, 1).flatten(1)
        running_mean = torch.lerp(channels.mean(1), mean, momentum)
        running_var = torch.lerp(channels.var(1, correction=0), variance, momentum)
        return (y.reshape(data.shape), running_mean, running_var)[:outputs]

    inputs = with_parameters(x)
    channels = inputs[1].shape
    inputs += [uniform(channels).no_grad(), uniform(channels, 0.1, 3).no_grad()]
    return Case("BatchNormalization", covers, compute, inputs, attrs, grad=covers != "non-finite")


def cases() -> Iterator[Case]:
    yield layer_norm("defaults", uniform([2, 2, 5]), [5], [5])
    yield layer_norm("statistics", uniform([2, 2, 3]), [2, 3], [2, 3], 3, axis=1, epsilon=0.25)
    yield layer_norm("no-bias", uniform([2, 4]), [2, 4], None, 2, axis=-2, stash_type="float32")
    yield layer_norm("broadcast", uniform([2, 2, 4]), [2, 1, 4], [1])
    yield layer_norm("small-variance", uniform([2, 6], -0.02, 0.02), [6], [6])
    yield layer_norm("non-finite", values(NON_FINITE), [4], [4])

    yield rms_norm("defaults", uniform([2, 2, 5]), [5])
    yield rms_norm("two-axes", uniform([2, 2, 3], 0, 3), [2, 3], axis=1, epsilon=0.25)
    yield rms_norm("broadcast", uniform([2, 2, 4]), [4], axis=-3, stash_type="float32")
    yield rms_norm("small-values", uniform([2, 6], -0.02, 0.02), [6])
    yield rms_norm("non-finite", values(NON_FINITE), [4])

    yield instance_norm("defaults", uniform([2, 3, 5]))
    yield instance_norm("image", uniform([2, 2, 2, 3], 0, 3), epsilon=0.25)
    yield instance_norm("volume", uniform([1, 2, 2, 2, 2], -0.02, 0.02))

    yield group_norm("image", uniform([2, 4, 2, 2]), num_groups=2)
    yield group_norm("one-group", uniform([2, 3, 2], 0, 3), num_groups=1, epsilon=0.25)
    yield group_norm("each-channel", uniform([1, 3, 5]), num_groups=3, stash_type="float32")
    yield group_norm("matrix", uniform([2, 8]), num_groups=2)

    yield batch_norm("defaults", uniform([2, 3, 2, 2]))
    yield batch_norm("matrix", uniform([3, 4]), epsilon=0.25)
    yield batch_norm("vector", uniform([5]))
    yield batch_norm("non-finite", values(NON_FINITE))
    yield batch_norm("training", uniform([3, 2, 3], 0, 3), 3, training_mode=1)
    yield batch_norm("momentum", uniform([5, 3]), 3, training_mode=1, momentum=0.3, epsilon=0.25)
    yield batch_norm("training-y-only", uniform([2, 2, 2, 2]), training_mode=1)
