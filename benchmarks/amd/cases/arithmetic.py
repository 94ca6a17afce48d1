"""Kernels that mostly compute."""

import math

import numpy as np

from benchmarks.amd.case import Launch, Shape, case, close_to


def matmul(setting, small_side, tile, block):
    side, depth = setting.size((small_side, 512), (4096, 1024))
    a, b = setting.floats(side, depth), setting.floats(depth, side)
    arguments = (np.zeros((side, side), np.float32), a, b, side, depth)
    return Launch(Shape((side // tile, side // tile), block), arguments, close_to(a @ b))


@case()
def tiled_matmul(setting):
    return matmul(setting, 32, 16, (16, 16))


@case()
def register_matmul(setting):
    return matmul(setting, 128, 128, 256)


@case(fast_math=True)
def option_prices(setting):
    count, rate, volatility = setting.size(1 << 12, 1 << 25), 0.02, 0.3
    spot, strike, years = 1.25 + setting.floats(3, count)
    points = np.linspace(-8, 8, 1 << 14)
    normal = [math.erfc(-point / math.sqrt(2)) / 2 for point in points]
    spread, discounted = volatility * np.sqrt(years), strike * np.exp(-rate * years)
    d = (np.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    call = spot * np.interp(d, points, normal) - discounted * np.interp(d - spread, points, normal)
    expected = np.stack([call, call + discounted - spot], 1)
    arguments = (np.zeros((count, 2), np.float32), spot, strike, years, rate, volatility, count)
    return Launch(Shape(count // 256, 256), arguments, close_to(expected))


@case()
def mandelbrot(setting):
    side, limit = setting.size(64, 4096), 256
    sampled = np.s_[:: side // 64, :: side // 64]
    y, x = np.mgrid[:side, :side] * (3 / side)
    c = (x - 2 + 1j * (y - 1.5))[sampled]
    z, expected = np.zeros_like(c), np.zeros(c.shape, int)
    for _ in range(limit):
        inside = abs(z) <= 2
        expected += inside
        z[inside] = z[inside] ** 2 + c[inside]

    def is_right(steps):
        """Rounding moves a few points on the set's edge."""
        return np.mean(steps[sampled] == expected) > 0.995

    arguments = (np.zeros((side, side), np.int32), side, limit)
    return Launch(Shape((side // 16, side // 16), (16, 16)), arguments, is_right)


@case()
def nbody_f64(setting):
    count = setting.size(256, 1 << 15)
    bodies, sampled = setting.random.random((count, 4)), np.s_[:: count // 256]
    apart = bodies[None, :, :3] - bodies[sampled, None, :3]
    pulls = bodies[:, 3] / ((apart**2).sum(2) + 0.01) ** 1.5
    is_close = close_to((pulls[..., None] * apart).sum(1), 1e-12)
    arguments = (np.zeros((count, 3)), bodies, count)
    return Launch(Shape(count // 128, 128), arguments, lambda result: is_close(result[sampled]))
