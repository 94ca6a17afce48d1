"""Layers of neural networks."""

import numpy as np

from benchmarks.amd.case import Launch, Shape, case, close_to


def softmax_of(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@case()
def softmax(setting):
    rows, width = setting.size(4, 1 << 14), 4096
    scores = 4 * setting.floats(rows, width)
    return Launch(Shape(rows, 256), (np.zeros_like(scores), scores, width), close_to(softmax_of(scores)))


@case()
def layer_norm(setting):
    rows, width = setting.size(16, 1 << 16), 768
    x, (weight, bias) = setting.floats(rows, width), setting.floats(2, width)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias
    return Launch(Shape(rows // 4, 128), (np.zeros_like(x), x, weight, bias, rows, width), close_to(expected))


@case()
def attention(setting):
    heads, length = setting.size((1, 256), (256, 512))
    q, k, v = setting.floats(3, heads, length, 32)
    scores = np.where(np.tri(length, dtype=bool), q @ k.swapaxes(1, 2) / 2, -np.inf)
    arguments = (np.zeros_like(q), q, k, v, length, 0.5)
    return Launch(Shape((length // 64, heads), 64), arguments, close_to(softmax_of(scores) @ v))


@case()
def quantised_dot(setting):
    rows, groups = setting.size(32, 1 << 16), 128
    matrix = np.zeros((rows, groups), [("scale", "f2"), ("nibbles", "u1", 16)])
    matrix["scale"] = setting.floats(rows, groups)
    matrix["nibbles"] = setting.random.integers(0, 256, (rows, groups, 16), np.uint8)
    vector = np.zeros(groups, [("scale", "f2"), ("sum", "f2"), ("bytes", "i1", 32)])
    vector["scale"] = setting.floats(groups) / 8
    vector["bytes"] = setting.random.integers(-127, 128, (groups, 32))
    vector["sum"] = vector["scale"] * vector["bytes"].sum(1)
    weights = np.concatenate([matrix["nibbles"] & 15, matrix["nibbles"] >> 4], 2)
    dots = np.einsum("rgi,gi->rg", weights, vector["bytes"], dtype=np.int32)
    expected = (matrix["scale"] * (dots * vector["scale"] - 8 * vector["sum"])).sum(1)
    arguments = (np.zeros(rows, np.float32), matrix, vector, groups)
    return Launch(Shape(rows // 4, (32, 4)), arguments, close_to(expected))


@case()
def half2_filter(setting):
    steps, pairs = 64, setting.size(256, 1 << 18)
    x, gate = setting.floats(2, steps, 2 * pairs).astype(np.float16)
    taps = setting.floats(4, 2 * pairs).astype(np.float16)
    padded = np.pad(x.astype(np.float32), ((3, 0), (0, 0)))
    expected = sum(tap * padded[3 - lag :][:steps] for lag, tap in enumerate(taps)) * gate + x
    arguments = (np.zeros_like(x), x, taps, gate, steps, pairs)
    return Launch(Shape(pairs // 128, 128), arguments, close_to(expected, 2e-3))
