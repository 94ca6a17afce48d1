"""Replays tinygrad's kernels as CUDA graphs, whose buffers, scalars and grids change between launches."""

import numpy as np
from tinygrad import Tensor, TinyJit, Variable
from tinygrad.runtime.graph.cuda import CUDAGraph

CALLS = 5  # the first runs as written, the second is recorded, and the rest are replayed

random = np.random.default_rng(0)
replays = []
replay = CUDAGraph.__call__


def counted_replay(graph, *arguments, **keywords):
    replays.append(graph)
    return replay(graph, *arguments, **keywords)


CUDAGraph.__call__ = counted_replay


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def new_buffers():
    @TinyJit
    def softmax_of_product(a, b):
        return (a @ b).softmax().realize()

    for _ in range(CALLS):
        a, b = normal(8, 16), normal(16, 32)
        powers = np.exp(a @ b)
        result = softmax_of_product(Tensor(a), Tensor(b)).numpy()
        np.testing.assert_allclose(result, powers / powers.sum(1, keepdims=True), rtol=1e-4)


def new_sizes():
    """tinygrad makes the nodes with `count` at 0, which leaves a grid empty."""

    @TinyJit
    def sum_of_squares(rows):
        return rows.square().contiguous().sum(0).realize()

    matrix = normal(CALLS + 2, 32)
    whole = Tensor(matrix).realize()
    for count in range(2, CALLS + 2):
        result = sum_of_squares(whole[: Variable("count", 1, len(matrix)).bind(count)]).numpy()
        np.testing.assert_allclose(result, np.square(matrix[:count]).sum(0), rtol=1e-5)


def copies_between_devices():
    @TinyJit
    def there_and_back(x):
        return ((x + 1).to("CUDA:1") * 2).to("CUDA").realize()

    for _ in range(CALLS):
        x = normal(64)
        np.testing.assert_array_equal(there_and_back(Tensor(x)).numpy(), (x + 1) * 2)


for check in (new_buffers, new_sizes, copies_between_devices):
    replays.clear()
    check()
    print(check.__name__, len(replays))
