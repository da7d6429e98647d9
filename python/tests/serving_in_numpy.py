"""A plugin with the serving ops, written from their owners' descriptions and computed in double."""

import numpy as np

import opconform

np.seterr(all="ignore")


def softmax(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def attend(q, k, v, sink, bias=0, *, num_heads, scale, softcap, local_window_size):
    """q is [tokens, width], and k and v are [groups, tokens, size]."""
    q = q.astype(float).reshape(len(q), num_heads, k.shape[2]).swapaxes(0, 1)
    k, v = (x.astype(float).repeat(num_heads // len(x), 0) for x in (k, v))
    scores = q @ k.swapaxes(1, 2) * (scale or k.shape[2] ** -0.5)
    scores = (np.tanh(scores / softcap) * softcap if softcap else scores) + bias
    seen = np.tri(*scores.shape[1:], k.shape[1] - q.shape[1], bool)
    if local_window_size > 0:
        seen &= ~np.tri(*seen.shape, k.shape[1] - q.shape[1] - local_window_size, bool)
    extra = np.full((*scores.shape[:2], 1), -np.inf)
    if sink is not None:
        extra[:] = sink.astype(float)[:, None, None]
    weights = softmax(np.concatenate([np.where(seen, scores, -np.inf), extra], -1))[..., :-1]
    return (weights @ v).swapaxes(0, 1).reshape(q.shape[1], num_heads * k.shape[2])


@opconform.op("com.microsoft.GroupQueryAttention")
def group_query_attention(
    q,
    k,
    v,
    past_k,
    past_v,
    last,
    total,
    cos,
    sin,
    ids,
    bias,
    sink,
    *,
    kv_num_heads,
    smooth_softmax,
    **rest,
):
    batch, given, _ = q.shape
    room = max(int(total), 0 if past_k is None else past_k.shape[2])
    caches = np.zeros((2, batch, kv_num_heads, room, k.shape[2] // kv_num_heads), q.dtype)
    y = np.zeros(q.shape, q.dtype)
    if smooth_softmax == 1 and sink is None:
        sink = np.zeros(rest["num_heads"])
    for b, end in enumerate(last + 1):
        old = 0 if given == total else end - given
        for cache, past, new in zip(caches, (past_k, past_v), (k, v), strict=True):
            if old:
                cache[b, :, :old] = past[b, :, :old]
            cache[b, :, old:end] = (
                new[b, : end - old].reshape(end - old, kv_num_heads, -1).swapaxes(0, 1)
            )
        own = 0 if bias is None else bias[b % len(bias), :, : end - old, :end].astype(float)
        y[b, : end - old] = attend(q[b, : end - old], *caches[:, b, :, :end], sink, own, **rest)
    return y, *caches


@opconform.op("com.microsoft.PagedAttention")
def paged_attention(
    q, k, v, keys, values, starts, old, table, cos, sin, slots, sink, *, kv_num_heads, **rest
):
    caches = np.stack([keys, values])
    y = np.zeros(q.shape, q.dtype)
    for b, pages in enumerate(table):
        own = slice(starts[b], starts[b + 1])
        page, slot = np.divmod(np.arange(old[b] + own.stop - own.start), keys.shape[1])
        fresh = np.stack([k[own], v[own]]).reshape(2, own.stop - own.start, *keys.shape[2:])
        caches[:, pages[page[old[b] :]], slot[old[b] :]] = fresh
        y[own] = attend(q[own], *caches[:, pages[page], slot].swapaxes(1, 2), sink, **rest)
    return y, *caches


@opconform.op("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_norm(x, skip, gamma, bias, *, epsilon):
    total = x.astype(float) + skip.astype(float) + (0 if bias is None else bias.astype(float))
    factor = (np.mean(total**2, -1, keepdims=True) + epsilon) ** -0.5
    y = total * factor * gamma.astype(float)
    return (
        y.astype(x.dtype),
        np.zeros(factor.shape, "f4"),
        factor.astype("f4"),
        total.astype(x.dtype),
    )


def layer(x, weights, bias, experts):
    y = (weights.astype(float)[experts] @ x[..., None])[..., 0]
    return y if bias is None else y + bias.astype(float)[experts]


@opconform.op("com.microsoft.MoE")
def moe(
    x,
    scores,
    w1,
    b1,
    w2,
    b2,
    *,
    k,
    activation_type,
    normalize_routing_weights,
    swiglu_fusion,
    activation_alpha,
    activation_beta,
    swiglu_limit=None,
):
    experts = np.argsort(-scores.astype(float), 1, kind="stable")[:, :k]
    shares = np.take_along_axis(softmax(scores.astype(float)), experts, 1)
    if normalize_routing_weights:
        shares /= shares.sum(1, keepdims=True)
    h = layer(x.astype(float).reshape(len(scores), 1, -1), w1, b1, experts)
    if activation_type == "swiglu":
        gate, linear = (h[..., ::2], h[..., 1::2]) if swiglu_fusion == 1 else np.split(h, 2, -1)
        limit = np.inf if swiglu_limit is None else swiglu_limit
        gate = np.minimum(gate, limit)
        h = (
            gate
            / (1 + np.exp(-activation_alpha * gate))
            * (linear.clip(-limit, limit) + activation_beta)
        )
    else:
        gelu = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        h = {"identity": h, "relu": h.clip(0), "silu": h / (1 + np.exp(-h)), "gelu": gelu}[
            activation_type
        ]
    return (shares[..., None] * layer(h, w2, b2, experts)).sum(1).reshape(x.shape).astype(x.dtype)


@opconform.op("ggml.ssm_scan")
def ssm_scan(s, x, dt, a, b, c, ids):
    state = s[ids].astype(float)
    steps = np.logaddexp(0, dt.astype(float))[..., None, None]
    b, c = (each.astype(float).repeat(x.shape[2] // b.shape[2], 2)[..., None, :] for each in (b, c))
    y = np.zeros(x.shape, x.dtype)
    for t in range(x.shape[1]):
        drive = steps[:, t] * x[:, t, ..., None].astype(float) * b[:, t]
        state = state * np.exp(steps[:, t] * a.astype(float)[:, None]) + drive
        y[:, t] = (state * c[:, t]).sum(-1)
    return y, state.astype(x.dtype)


@opconform.op("TopKTopP")
def top_k_top_p(logits, k, p):
    y = logits.astype(float)
    for number, row in enumerate(y):
        if k is not None:
            row[row < np.sort(row)[-min(k[number], row.size)]] = -np.inf
        if p is not None and p[number] < 1:
            order = np.argsort(-row)
            row[order[1:][softmax(row[order]).cumsum()[:-1] >= p[number]]] = -np.inf
    return y.astype(logits.dtype)
