"""Matrix products, convolutions and attention."""

import torch
from torch import Tensor
from torch.nn import functional

from opconform import Call
from opconform.backends.torch.bridge import Ints, maps, require
from opconform.backends.torch.movement import last_axis_first


@maps("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch.matmul(a, b)


@maps("Gemm")
def gemm(
    a: Tensor, b: Tensor, c: Tensor | None, *, alpha: float, beta: float, transA: int, transB: int
) -> Tensor:
    require(a.ndim == 2, "Gemm whose A is not a matrix")
    a, b = (a.T if transA else a), (b.T if transB else b)
    if c is None and alpha == 1:
        return torch.mm(a, b)
    if not a.is_floating_point():
        require(alpha.is_integer() and beta.is_integer(), "Gemm of integers by a fraction")
        alpha, beta = int(alpha), int(beta)
    if c is None:
        c, beta = a.new_zeros(()), 0
    return torch.addmm(c, a, b, beta=beta, alpha=alpha)


@maps("torch.scaled_mm")
def scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    *,
    scale_recipe_a: str,
    scale_recipe_b: str,
    output_dtype: torch.dtype,
) -> Tensor:
    recipes = (scale_recipe_a, scale_recipe_b)
    require(set(recipes) <= {"TensorWise", "RowWise"}, "block scales, whose order is the device's")
    left, right = (getattr(functional.ScalingType, name) for name in recipes)
    # Matrix units take the first factor by rows, and the second by columns.
    a, b = a.contiguous(), b.T.contiguous().T
    return functional.scaled_mm(
        a, b, scale_a, left, scale_b, right, bias=bias, output_dtype=output_dtype
    )


def _with_aligned_rows(x: Tensor) -> Tensor:
    """The same values, in rows that start a multiple of 16 bytes apart."""
    length = x.shape[-1]
    return functional.pad(x, (0, -length % (16 // x.element_size())))[..., :length]


@maps("GroupedMatMul")
def grouped_matmul(
    x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None, *, transB: int
) -> Tensor:
    require(bias is None, "GroupedMatMul with a bias")
    # PyTorch takes each group's rows together, and at least one row after the last group's.
    order = groups.flatten().argsort(stable=True)
    ends = groups.flatten().bincount(minlength=len(weights)).cumsum(0).int()
    rows = functional.pad(x.repeat_interleave(groups.shape[1], 0)[order], (0, 0, 0, 1))
    rows, weights = _with_aligned_rows(rows), _with_aligned_rows(weights)
    y = functional.grouped_mm(rows, weights.mT if transB else weights, offs=ends)
    if y.requires_grad:
        y.register_hook(_with_aligned_rows)
    return y[order.argsort()].unflatten(0, groups.shape)


@maps("Conv")
def conv(
    x: Tensor,
    w: Tensor,
    b: Tensor | None,
    *,
    pads: Ints,
    strides: Ints,
    dilations: Ints,
    group: int,
) -> Tensor:
    rank = x.ndim - 2
    before, after = pads[:rank], pads[rank:]
    if before != after:  # PyTorch pads both ends alike.
        x, before = functional.pad(x, last_axis_first(before, after)), (0,) * rank
    return getattr(functional, f"conv{rank}d")(x, w, b, strides, before, dilations, group)


@maps("ConvTranspose")
def conv_transpose(
    x: Tensor,
    w: Tensor,
    b: Tensor | None,
    *,
    pads: Ints,
    strides: Ints,
    dilations: Ints,
    group: int,
    output_padding: Ints,
) -> Tensor:
    rank = x.ndim - 2
    before, after = pads[:rank], pads[rank:]
    # PyTorch crops both ends alike and then adds to the far one. The rest is cut off afterwards.
    both = [max(min(ends), 0) for ends in zip(before, after, strict=True)]
    surplus = [output_padding[i] + both[i] - after[i] for i in range(rank)]
    added = [max(length, 0) for length in surplus]
    y = getattr(functional, f"conv_transpose{rank}d")(
        x, w, b, strides, both, added, group, dilations
    )
    kept = [slice(before[i] - both[i], min(surplus[i], 0) or None) for i in range(rank)]
    return y[:, :, *kept]


def _split_heads(x: Tensor, heads: int | None) -> Tensor:
    return x if x.ndim == 4 else x.unflatten(2, (heads, -1)).transpose(1, 2)


@maps("Attention")
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    *,
    is_causal: int,
    q_num_heads: int | None,
    kv_num_heads: int | None,
    scale: float,
    call: Call,
) -> tuple[Tensor, ...]:
    require(call.outputs[3] is None, "Attention with the output qk_matmul_output")
    has_joined_heads = q.ndim == 3
    q, k, v = (
        _split_heads(q, q_num_heads),
        _split_heads(k, kv_num_heads),
        _split_heads(v, kv_num_heads),
    )
    if past_key is not None and past_value is not None:
        require(not is_causal, "causal Attention with a past, which PyTorch does not align to")
        k, v = torch.cat([past_key, k], 2), torch.cat([past_value, v], 2)
    if mask is not None:
        require(not is_causal, "causal Attention with a mask")
        require(mask.shape[-1:] == k.shape[2:3], "Attention with a mask shorter than the keys")
        mask = torch.atleast_2d(mask)
    y = functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=bool(is_causal), scale=scale, enable_gqa=q.shape[1] != k.shape[1]
    )
    return (y.transpose(1, 2).flatten(2) if has_joined_heads else y), k, v
