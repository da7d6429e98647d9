"""Matrix products, convolutions and attention."""

import jax.numpy as jnp
from jax import Array, lax, nn

from opconform import Call
from opconform.backends.jax.bridge import Ints, by_channel, composed, is_floating, maps, require


def pairs_of(pads: Ints) -> list[tuple[int, int]]:
    """The pads before and after each axis."""
    half = len(pads) // 2
    return list(zip(pads[:half], pads[half:], strict=True))


@maps("MatMul")
def matmul(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b)


@maps("MatMulInteger")
def matmul_integer(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.int32)


def _scaled(x: Array, factor: float) -> Array:
    if factor == 1:
        return x
    composed(x)
    require(is_floating(x), "Gemm of integers with alpha or beta")
    return x * factor


@maps("Gemm")
def gemm(
    a: Array, b: Array, c: Array | None, *, alpha: float, beta: float, transA: int, transB: int
) -> Array:
    product = jnp.matmul(a.mT if transA and a.ndim > 1 else a, b.mT if transB else b)
    y = _scaled(product, alpha)
    return y if c is None or beta == 0 else y + _scaled(c, beta)


def _with_bias(y: Array, b: Array | None) -> Array:
    return y if b is None else y + by_channel(b, y)


@maps("Conv")
def conv(
    x: Array, w: Array, b: Array | None, *, pads: Ints, strides: Ints, dilations: Ints, group: int
) -> Array:
    y = lax.conv_general_dilated(
        x, w, strides, pairs_of(pads), rhs_dilation=dilations, feature_group_count=group
    )
    return _with_bias(y, b)


@maps("ConvInteger")
def conv_integer(
    x: Array, w: Array, *, pads: Ints, strides: Ints, dilations: Ints, group: int
) -> Array:
    window = (strides, pairs_of(pads), None, dilations)
    return lax.conv_general_dilated(
        x, w, *window, feature_group_count=group, preferred_element_type=jnp.int32
    )


@maps("ConvTranspose")
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None,
    *,
    pads: Ints,
    strides: Ints,
    dilations: Ints,
    group: int,
    output_padding: Ints,
) -> Array:
    # lax.conv_transpose is this call, and has no groups.
    channels, filters, *kernel = w.shape
    grouped = w.reshape(group, channels // group, filters, *kernel).swapaxes(1, 2)
    turned = grouped.reshape(group * filters, channels // group, *kernel)
    reaches = [(length - 1) * step for length, step in zip(kernel, dilations, strict=True)]
    padding = [
        (reach - before, reach - after + added)
        for reach, (before, after), added in zip(
            reaches, pairs_of(pads), output_padding, strict=True
        )
    ]
    flipped = jnp.flip(turned, range(2, w.ndim))
    y = lax.conv_general_dilated(
        x, flipped, [1] * len(kernel), padding, strides, dilations, feature_group_count=group
    )
    return _with_bias(y, b)


def _positions_first(x: Array, heads: int | None) -> Array:
    """JAX's order: batch, position, head, element."""
    if x.ndim == 4:
        return x.swapaxes(1, 2)
    assert heads is not None
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads)


def _window(left: int | None, right: int | None, longest: int) -> tuple[int, ...] | None:
    sizes = [longest if size is None or size < 0 else min(size, longest) for size in (left, right)]
    return None if min(sizes) == longest else tuple(sizes)


@maps("Attention")
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    key_counts: Array | None,
    *,
    is_causal: int,
    q_num_heads: int | None,
    kv_num_heads: int | None,
    scale: float,
    left_window_size: int | None,
    right_window_size: int | None,
    call: Call,
) -> tuple[Array, ...]:
    require(call.outputs[3] is None, "Attention with the output qk_matmul_output")
    has_joined_heads = q.ndim == 3
    q = _positions_first(q, q_num_heads)
    k, v = _positions_first(k, kv_num_heads), _positions_first(v, kv_num_heads)
    if past_key is not None and past_value is not None:
        k = jnp.concatenate([past_key.swapaxes(1, 2), k], 1)
        v = jnp.concatenate([past_value.swapaxes(1, 2), v], 1)
    window = _window(left_window_size, right_window_size, q.shape[1] + k.shape[1])
    require(
        not (is_causal or window) or (past_key is None and key_counts is None),
        "causal or windowed Attention whose queries have an offset, which JAX does not take",
    )
    masks = {}
    if mask is not None:
        require(mask.shape[-1:] == k.shape[1:2], "Attention with a mask shorter than the keys")
        masks["bias" if is_floating(mask) else "mask"] = mask
    if key_counts is not None:
        masks["key_value_seq_lengths"] = key_counts.astype(jnp.int32)
    y = nn.dot_product_attention(
        q, k, v, scale=scale, is_causal=bool(is_causal), local_window_size=window, **masks
    )
    y = lax.collapse(y, 2) if has_joined_heads else y.swapaxes(1, 2)
    return (y, k.swapaxes(1, 2), v.swapaxes(1, 2)) if any(call.outputs[1:]) else (y,)
