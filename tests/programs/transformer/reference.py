"""The transformer of model.h, in numpy and float64. An activation is indexed by sequence, position, channel.

Each function gives its result and a function that takes the result's derivative back to the input.
"""

import math

import numpy as np

VOCABULARY, POSITIONS, SEQUENCES, LAYERS, HEADS, HEAD_WIDTH, HIDDEN = 13, 8, 2, 2, 2, 8, 32
WIDTH = HEADS * HEAD_WIDTH
STEPS = 12
NORM_EPSILON = 1e-5
LEARNING_RATE, BETA_1, BETA_2, WEIGHT_DECAY, ADAM_EPSILON = 0.02, 0.9, 0.99, 0.1, 1e-4


def _shapes():
    def norm(name):
        return {f"{name}.gain": (WIDTH,), f"{name}.bias": (WIDTH,)}

    def linear(name, inputs, outputs):
        return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}

    shapes = {"token_embedding": (VOCABULARY, WIDTH), "position_embedding": (POSITIONS, WIDTH)}
    for i in range(LAYERS):
        shapes |= norm(f"{i}.attention_norm")
        shapes |= linear(f"{i}.qkv", WIDTH, 3 * WIDTH) | linear(f"{i}.merge", WIDTH, WIDTH)
        shapes |= norm(f"{i}.mlp_norm")
        shapes |= linear(f"{i}.up", WIDTH, HIDDEN) | linear(f"{i}.down", HIDDEN, WIDTH)
    return shapes | norm("final_norm")


SHAPES = _shapes()
WEIGHT_COUNT = sum(map(math.prod, SHAPES.values()))


def named(flat):
    """Views of all the weights, or of their gradients."""
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in SHAPES.values()])[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(SHAPES.items(), parts, strict=True)}


def softmax(x):
    powers = np.exp(x)
    return powers / powers.sum(-1, keepdims=True)


def gelu(x):
    slope, cubic = math.sqrt(2 / math.pi), 0.044715
    t = np.tanh(slope * (x + cubic * x**3))
    return x * (1 + t) / 2, lambda d: d * (1 + t + x * (1 - t**2) * slope * (1 + 3 * cubic * x**2)) / 2


def attention(qkv):
    q, k, v = np.moveaxis(qkv.reshape(SEQUENCES, POSITIONS, HEADS, 3, HEAD_WIDTH), 3, 0)
    scores = np.einsum("sqhc,skhc->shqk", q, k) / math.sqrt(HEAD_WIDTH)
    shares = softmax(np.where(np.tri(POSITIONS, dtype=bool), scores, -np.inf))

    def back(d):
        d = d.reshape(v.shape)
        d_shares = np.einsum("sqhc,skhc->shqk", d, v)
        d_scores = shares * (d_shares - (shares * d_shares).sum(-1, keepdims=True)) / math.sqrt(HEAD_WIDTH)
        dq, dk = np.einsum("shqk,skhc->sqhc", d_scores, k), np.einsum("shqk,sqhc->skhc", d_scores, q)
        return np.stack([dq, dk, np.einsum("shqk,sqhc->skhc", shares, d)], axis=3).reshape(qkv.shape)

    return np.einsum("shqk,skhc->sqhc", shares, v).reshape(SEQUENCES, POSITIONS, WIDTH), back


def chain(*stages):
    def run(x):
        backs = []
        for stage in stages:
            x, back = stage(x)
            backs.append(back)

        def back_through_all(d):
            for back in reversed(backs):
                d = back(d)
            return d

        return x, back_through_all

    return run


def residual(*stages):
    def run(x):
        y, back = chain(*stages)(x)
        return x + y, lambda d: d + back(d)

    return run


def loss_and_gradients(flat_weights, tokens):
    """`tokens` has one more position than the model. The weights may be complex."""
    flat_gradients = np.zeros_like(flat_weights)
    weights, gradients = named(flat_weights), named(flat_gradients)

    def linear(name):
        def run(x):
            def back(d):
                gradients[f"{name}.weight"] += np.einsum("spi,spo->io", x, d)
                gradients[f"{name}.bias"] += d.sum((0, 1))
                return d @ weights[f"{name}.weight"].T

            return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"], back

        return run

    def norm(name):
        def run(x):
            centred = x - x.mean(-1, keepdims=True)
            deviation = np.sqrt((centred**2).mean(-1, keepdims=True) + NORM_EPSILON)

            def back(d):
                gradients[f"{name}.gain"] += (d * centred / deviation).sum((0, 1))
                gradients[f"{name}.bias"] += d.sum((0, 1))
                d = d * weights[f"{name}.gain"]
                d = d / deviation - centred * (d * centred).mean(-1, keepdims=True) / deviation**3
                return d - d.mean(-1, keepdims=True)

            return centred / deviation * weights[f"{name}.gain"] + weights[f"{name}.bias"], back

        return run

    blocks = []
    for i in range(LAYERS):
        blocks += [
            residual(norm(f"{i}.attention_norm"), linear(f"{i}.qkv"), attention, linear(f"{i}.merge")),
            residual(norm(f"{i}.mlp_norm"), linear(f"{i}.up"), gelu, linear(f"{i}.down")),
        ]
    inputs, targets = np.eye(VOCABULARY)[tokens[:, :-1]], np.eye(VOCABULARY)[tokens[:, 1:]]
    embedding = weights["token_embedding"]
    final, back = chain(*blocks, norm("final_norm"))(inputs @ embedding + weights["position_embedding"])
    predicted = softmax(final @ embedding.T)

    d_logits = (predicted - targets) / (SEQUENCES * POSITIONS)
    d_embedded = back(d_logits @ embedding)
    gradients["token_embedding"] += np.einsum("spv,spc->vc", d_logits, final)
    gradients["token_embedding"] += np.einsum("spv,spc->vc", inputs, d_embedded)
    gradients["position_embedding"] += d_embedded.sum(0)
    return -np.log((predicted * targets).sum(-1)).mean(), flat_gradients


def train(weights, batches):
    """Gives each step's loss, the first step's gradients, and the final weights."""
    losses, all_gradients, mean, mean_square = [], [], 0, 0
    for step, tokens in enumerate(batches, 1):
        loss, gradients = loss_and_gradients(weights, tokens)
        losses.append(loss)
        all_gradients.append(gradients)
        mean = BETA_1 * mean + (1 - BETA_1) * gradients
        mean_square = BETA_2 * mean_square + (1 - BETA_2) * gradients**2
        size = np.sqrt(mean_square / (1 - BETA_2**step)) + ADAM_EPSILON
        weights = (
            weights * (1 - LEARNING_RATE * WEIGHT_DECAY) - LEARNING_RATE * mean / (1 - BETA_1**step) / size
        )
    return np.array(losses), all_gradients[0], weights
