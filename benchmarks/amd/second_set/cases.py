"""A second set of kernels, to show how far tuning for the first carries. They have only a small size."""

from pathlib import Path

import numpy as np

from benchmarks.amd.case import Launch, Shape, case, close_to, equal_to

here = case(folder=Path(__file__).parent)
COUNT = 2048
FLAT = Shape(COUNT // 256, 256)


@here
def strided_copy(setting):
    whole = setting.floats(4, 8, 4, 16)
    view = whole.transpose(2, 0, 3, 1)
    description = np.array([view.shape, view.strides]) // [[1], [4]]
    return Launch(FLAT, (np.zeros(view.shape, np.float32), whole, description, COUNT), equal_to(view))


@here
def image_to_columns(setting):
    image = setting.floats(2, 16, 16)
    expected = np.lib.stride_tricks.sliding_window_view(np.pad(image, [[0], [1], [1]]), (16, 16), (1, 2))
    arguments = (np.zeros(expected.shape, np.float32), image, 2, 16, 3)
    return Launch(Shape(18, 256), arguments, equal_to(expected))


@here
def gelu(setting):
    halves = (3 * setting.floats(COUNT)).astype(np.float16)
    x = halves.astype(float)
    expected = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return Launch(FLAT, (np.zeros_like(halves), halves, COUNT), close_to(expected, 1e-3))


@here
def rotary(setting):
    pairs = setting.floats(32, 128).view(np.complex64)
    expected = pairs * np.exp(1j * np.outer(np.arange(32), 1e4 ** (-np.arange(64) / 64)))
    return Launch(Shape(32, 64), (np.zeros_like(pairs), pairs, 1e4), close_to(expected))


@here
def adam(setting):
    weights, gradients, first, second = abs(setting.floats(4, COUNT))
    step = (0.9 * first + 0.1 * gradients) / 0.5 / np.sqrt((0.99 * second + 0.01 * gradients**2) / 0.5)
    return Launch(FLAT, (weights, gradients, first, second, 0.1, 0.5, COUNT), close_to(weights - 0.1 * step))


@here
def quantise(setting):
    x = setting.floats(COUNT // 32, 32)
    arguments = (np.zeros(x.shape, np.int8), np.zeros(len(x), np.float16), x)
    return Launch(FLAT, arguments, close_to(127 * x / abs(x).max(1, keepdims=True), 0.501 / 127))


@here
def argmax(setting):
    x = setting.floats(8, 1000)
    return Launch(Shape(8, 32), (np.zeros(8, np.int32), x, 1000), equal_to(x.argmax(1)))


@here
def bitonic_sort(setting):
    keys = setting.random.integers(0, 1 << 32, (2, 256), np.uint32)
    return Launch(Shape(2, 256, shared=1024), (keys,), equal_to(np.sort(keys)))


@here
def blur(setting):
    image, taps = setting.random.integers(0, 256, (32, 32, 4), np.uint8), [1, 4, 6, 4, 1]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, [[2], [2], [0]], "edge"), (5, 5), (0, 1))
    expected = (windows * np.outer(taps, taps)).sum((3, 4)) // 256
    return Launch(Shape((2, 2), (16, 16)), (np.zeros_like(image), image, 32), equal_to(expected))


@here
def counter_random(setting):
    left, right, word = np.arange(COUNT, dtype=np.uint64), 0, 0xFFFFFFFF
    for key in range(7, 10 * 0x9E3779B9, 0x9E3779B9):
        high, low = divmod(left * 0xD256D193, 1 << 32)
        left, right = high ^ key & word ^ right, (low << 7 | low >> 25) & word
    return Launch(FLAT, (np.zeros((COUNT, 2), np.uint32), 7), equal_to(np.stack([left, right], 1)))


@here
def compact(setting):
    values = setting.random.integers(-99, 99, COUNT, np.int32)
    kept = np.sort(values[values > 0])
    arguments = (np.zeros_like(kept), np.zeros(1, np.int32), values)
    return Launch(FLAT, arguments, lambda result: np.array_equal(np.sort(result), kept))


@here
def scatter_add(setting):
    rows, tokens = setting.floats(8, 768), setting.random.integers(0, 6, 8, np.int32)
    arguments = (np.zeros((6, 768), np.float32), rows, tokens, 768)
    return Launch(Shape(8, 256), arguments, close_to(np.eye(6)[tokens].T @ rows))


@here
def hash_insert(setting):
    keys = np.sort(setting.random.integers(1, 1 << 63, COUNT, np.uint64))
    arguments = (np.zeros(4 * COUNT, np.uint64), keys, 4 * COUNT - 1)
    return Launch(FLAT, arguments, lambda table: np.array_equal(np.sort(table[table > 0]), keys))


@here
def nearest(setting):
    points = setting.floats(256, 3)
    expected = np.sort(((points[:, None] - points) ** 2).sum(2))[:, 7]
    return Launch(Shape(2, 128), (np.zeros(256, np.float32), points, 256), close_to(expected))


@here
def log_likelihood(setting):
    x = setting.random.normal(size=(16, 256))
    return Launch(Shape(1, 256), (np.zeros(256), x, 16), close_to(np.logaddexp(0, x).sum(0), 1e-13))


@here
def binary_search(setting):
    ordered, wanted = np.sort(setting.floats(50000)), setting.floats(COUNT)
    arguments = (np.zeros(COUNT, np.int32), ordered, wanted, len(ordered))
    return Launch(FLAT, arguments, equal_to(np.searchsorted(ordered, wanted)))


@here
def rms_half8(setting):
    x = setting.floats(8, 4096).astype(np.float16)
    expected = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True))
    return Launch(Shape(8, 32), (np.zeros_like(x), x, 512), close_to(expected, 1e-3))


@here
def silu_gate(setting):
    x, gate = 4 * setting.floats(2, COUNT, 4)
    return Launch(FLAT, (np.zeros_like(x), x, gate), close_to(gate * x / (1 + np.exp(-x))))


@here
def cross_entropy(setting):
    p, q = 1.01 + setting.floats(2, 8, 1024)
    return Launch(Shape(8, 32), (np.zeros(8, np.float32), p, q, 1024), close_to(-(p * np.log(q)).sum(1)))


@here
def nbody_f32(setting):
    bodies = setting.floats(256, 4)
    apart = bodies[None, :, :3] - bodies[:, None, :3]
    pulls = bodies[:, 3] / ((apart**2).sum(2) + 0.01) ** 1.5
    arguments = (np.zeros((256, 3), np.float32), bodies, 256)
    return Launch(Shape(2, 128), arguments, close_to((pulls[..., None] * apart).sum(1)))


@here
def fourier(setting):
    data, twiddles = setting.floats(4, 512).view(np.complex64), np.exp(-1j * np.pi * np.arange(128) / 128)
    return Launch(Shape(4, 128), (data, twiddles.astype(np.complex64)), close_to(np.fft.fft(data)))


@here
def lookup_dequantise(setting):
    levels = np.array([-120, -99, -80, -63, -48, -35, -24, -15, 0, 9, 20, 33, 48, 65, 84, 105])
    codes, scales = setting.random.integers(0, 256, (COUNT, 4), np.uint8), setting.floats(COUNT // 4)
    expected = levels[np.hstack([codes & 15, codes >> 4])] * scales.repeat(4)[:, None]
    return Launch(FLAT, (np.zeros((COUNT, 8), np.float16), codes, scales), close_to(expected, 1e-3))


@here
def volatile_reduction(setting):
    values = setting.random.integers(0, 99, (8, 128), np.int32)
    return Launch(Shape(8, 128), (np.zeros(8, np.int32), values), equal_to(values.sum(1)))


@here
def batched_dot(setting):
    rows = setting.floats(8, 1024)
    expected = [row @ (rows[0] if number % 2 else row) for number, row in enumerate(rows)]
    return Launch(
        Shape(8, 32, shared=4096), (np.zeros(8, np.float32), rows, 1024), close_to(np.array(expected))
    )


@here
def edit_distance(setting):
    words = setting.random.integers(0, 4, (128, 24), np.int8)
    row = np.tile(np.arange(25), (128, 1)).T
    for letters in words.T:
        above, row = row, row + 1
        for b, wanted in enumerate(words[0]):
            row[b + 1] = np.min([row[b] + 1, row[b + 1], above[b] + (letters != wanted)], 0)
    return Launch(Shape(2, 64), (np.zeros(128, np.int32), words, words[0], 24), equal_to(row[-1]))


@here
def bilinear(setting):
    image, places = setting.floats(20, 20), np.arange(32) / 2
    weights = np.maximum(1 - abs(places[:, None] - np.arange(20)), 0)
    arguments = (np.zeros((32, 32), np.float32), image, 20, 0.5)
    return Launch(Shape((2, 2), (16, 16)), arguments, close_to((weights @ image @ weights.T).clip(0, 1)))


@here
def mix_words(setting):
    state = setting.random.integers(0, 1 << 64, 256, np.uint64)
    a, b = state, ~state
    for _ in range(32):
        a = a + b
        b = (b << 13 | b >> 51) ^ a
        a = (a << 32 | a >> 32) + (b & ~a)
    return Launch(Shape(1, 256), (state, 32), equal_to(a ^ b))


@here
def moments_f64(setting):
    x = setting.floats(8192)
    expected = np.array([(x.astype(float) ** power).sum() for power in (1, 2)])
    return Launch(Shape(2, 256), (np.zeros(2), x, len(x)), close_to(expected, 1e-12))


@here
def weighted_bins(setting):
    x = setting.random.random(8192, np.float32)
    expected = np.bincount((64 * x).astype(int), x)
    return Launch(Shape(1, 256), (np.zeros(64, np.float32), x, len(x)), close_to(expected))
