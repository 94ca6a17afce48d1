"""Trains a small network with tinygrad, and holds its loss at each step to numpy's."""

import numpy as np
from tinygrad import Context, Tensor
from tinygrad.nn.optim import SGD

STEPS = 12
RATE = 0.3

random = np.random.default_rng(0)
inputs = random.normal(size=(32, 8)).astype(np.float32)
targets = np.tanh(inputs[:, :2] * inputs[:, 2:4])
initial = [random.normal(scale=0.3, size=shape).astype(np.float32) for shape in [(8, 16), (16, 2)]]


def losses_by_tinygrad():
    first, second = (Tensor(weights.copy()) for weights in initial)
    optimizer = SGD([first, second], lr=RATE)
    x, y = Tensor(inputs), Tensor(targets)
    with Context(TRAINING=1):
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss = ((x @ first).tanh() @ second - y).square().mean()
            yield loss.backward().item()
            optimizer.step()


def losses_by_numpy():
    first, second = initial
    for _ in range(STEPS):
        hidden = np.tanh(inputs @ first)
        error = hidden @ second - targets
        yield np.mean(error**2)
        gradient = 2 * error / error.size
        first = first - RATE * inputs.T @ (gradient @ second.T * (1 - hidden**2))
        second = second - RATE * hidden.T @ gradient


losses = list(losses_by_tinygrad())
np.testing.assert_allclose(losses, list(losses_by_numpy()), rtol=1e-4)
assert losses[-1] < 0.6 * losses[0], losses
print(f"trained on {Tensor(inputs).device}")
