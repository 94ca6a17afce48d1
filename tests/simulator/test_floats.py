"""Floating point as hiprtc compiles it, against numpy."""

import functools

import numpy as np
import pytest

from tests.simulator.harness import TARGETS, Module
from tests.simulator.samples import TYPES, assert_same_bits, corners, operands

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("target", TARGETS),
]

FLOATS = ["f16", "f32", "f64"]
SUFFIX = {"f16": "f16", "f32": "f", "f64": ""}


def fused(a, b, c):
    """Exact in integers, then rounded to odd in a long double, which leaves the last rounding to numpy."""
    result = a.astype(np.longdouble) * b + c
    for i in np.flatnonzero(np.isfinite(result) & (a != 0) & (b != 0)):
        (p, q), (r, s), (t, u) = (float(x[i]).as_integer_ratio() for x in (a, b, c))
        numerator, power = p * r * u + t * q * s, (q * s * u).bit_length() - 1
        # numpy takes a long double to f16 by way of f32, so that must be exact too.
        dropped = max(abs(numerator).bit_length() - (24 if a.itemsize == 2 else 62), 0)
        kept = numerator >> dropped | (numerator % (1 << dropped) != 0)
        result[i] = np.ldexp(np.longdouble(np.int64(kept)), dropped - power)
    return result


def truncated(values, name):
    limits = np.iinfo(TYPES[name])
    return np.where((values > limits.min / 2) & (values < limits.max / 2), values, 0).astype(TYPES[name])


def exponent_from(b):
    return b.view(f"u{b.itemsize}").astype(np.uint8).astype(np.int32) - 128


# `@` stands for the suffix of the type's builtins. These have one right answer.
EXACT = {
    "a + b": lambda a, b, c: a + b,
    "a - b": lambda a, b, c: a - b,
    "a * b": lambda a, b, c: a * b,
    "a / b": lambda a, b, c: a / b,
    "-a * __builtin_fabs@(c)": lambda a, b, c: -a * abs(c),
    "b * (T)0.5 + (T)10": lambda a, b, c: b * 0.5 + 10,
    "__builtin_fma@(a, b, c)": fused,
    "__builtin_sqrt@(a)": lambda a, b, c: np.sqrt(a),
    "__builtin_floor@(a)": lambda a, b, c: np.floor(a),
    "__builtin_ceil@(a)": lambda a, b, c: np.ceil(a),
    "__builtin_trunc@(a)": lambda a, b, c: np.trunc(a),
    "__builtin_rint@(a)": lambda a, b, c: np.rint(a),
    "__builtin_copysign@(a, b)": lambda a, b, c: np.copysign(a, b),
    "__builtin_fmin@(a, b) + (T)0": lambda a, b, c: np.fmin(a, b) + 0,
    "__builtin_fmax@(__builtin_fmax@(a, b), c) + (T)0": lambda a, b, c: np.fmax(np.fmax(a, b), c) + 0,
    "__builtin_fmin@(__builtin_fmax@(a * b, 0), 1) + (T)0": lambda a, b, c: np.fmin(np.fmax(a * b, 0), 1) + 0,
    "__builtin_ldexp@(a, __builtin_bit_cast(U, b) % 256 - 128)": lambda a, b, c: np.ldexp(
        a, exponent_from(b)
    ),
    "__builtin_frexp@(a, &exponent)": lambda a, b, c: np.frexp(a)[0],
    "exponent": lambda a, b, c: np.where(np.isfinite(a), np.frexp(a)[1], 0),
    "a < b ? b : -c": lambda a, b, c: np.where(a < b, b, -c),
    "!(a <= b)": lambda a, b, c: ~(a <= b),
    "a == b": lambda a, b, c: a == b,
    "__builtin_islessgreater(a, b)": lambda a, b, c: (a < b) | (a > b),
    "__builtin_isunordered(a, b)": lambda a, b, c: np.isnan(a) | np.isnan(b),
    "__builtin_isnormal(a)": lambda a, b, c: np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny),
    "(f32)a": lambda a, b, c: a.astype(np.float32),
    "(f16)(f32)c": lambda a, b, c: c.astype(np.float32).astype(np.float16),
    "a > -0x1p30 && a < 0x1p30 ? (i32)a : 0": lambda a, b, c: truncated(a.astype(float), "i32"),
    "a > 0 && a < 0x1p63 ? (u64)a : 0": lambda a, b, c: truncated(a.astype(float), "u64"),
    "__builtin_bit_cast(U, a)": lambda a, b, c: a.view(f"u{a.itemsize}"),
    "__builtin_bit_cast(I, a)": lambda a, b, c: a.view(f"i{a.itemsize}"),
}

# Division turns denormals on for its middle steps, by writing to the mode register.
FLUSHED = ("a + b", "a * b", "a / b", "a == b")

# AMD's maths library, with a bound in units of the last place. It leans on the transcendental
# instructions, and for large angles on `v_trig_preop_f64`.
LIBRARY = {
    "sin": 2, "cos": 2, "tan": 3, "exp": 2, "exp2": 2, "expm1": 2, "log": 3, "log2": 2, "log1p": 2,
    "cbrt": 2, "tanh": 2, "sinh": 2, "asin": 3, "atan": 3, "acosh": 2,
}  # fmt: skip


def kernel(name, type_name, expressions):
    stores = (
        f"out[{row} * n + i] = {text.replace('@', SUFFIX[type_name])};"
        for row, text in enumerate(expressions)
    )
    return f"""KERNEL {name}_{type_name}({type_name} *out, const {type_name} *in, u64 n) {{
        typedef {type_name} T; typedef u{type_name[1:]} U; typedef i{type_name[1:]} I;
        u32 i = INDEX; int exponent;
        T a = in[i], b = in[n + i], c = in[2 * n + i];
        {"".join(stores)}
    }}
    """


@functools.cache
def module(target, flushes):
    if flushes:
        source, options = kernel("exact", "f32", FLUSHED), ["-fgpu-flush-denormals-to-zero"]
    else:
        source, options = "", []
        for name in FLOATS:
            source += kernel("exact", name, EXACT) + kernel("divide", name, ["a / b"])
        for name in FLOATS[1:]:
            source += kernel("library", name, [f"{function}@(a)" for function in LIBRARY])
    return Module(source, "-ffp-contract=off", *options, target=target)


def evaluate(target, name, rows, inputs, flushes=False):
    count = len(inputs[0])
    out = np.zeros((rows, count), inputs[0].dtype)
    module(target, flushes).run(f"{name}_f{8 * out.itemsize}", count // 64, 64, out, np.stack(inputs), count)
    return out


@functools.cache
def exact_results(name):
    inputs = operands(name, name, name, count=16384)
    return inputs, [reference(*inputs).astype(TYPES[name]) for reference in EXACT.values()]


@pytest.mark.parametrize("name", FLOATS)
def test_operations_are_bit_exact(target, name):
    inputs, references = exact_results(name)
    results = evaluate(target, "exact", len(EXACT), inputs)
    for text, actual, expected in zip(EXACT, results, references, strict=True):
        assert_same_bits(actual, expected, np.full(actual.size, text), *inputs)


@pytest.mark.parametrize("name", FLOATS[1:])
def test_division_is_correctly_rounded_over_the_whole_range(target, name):
    a, b = operands(name, name, count=1 << 18)
    # Denormal quotients that are ties, or nearly, come from few significant bits.
    short_a, short_b = (np.ldexp(np.round(np.frexp(x)[0] * 16), np.frexp(x)[1] - 4) for x in (a, b))
    edges = np.resize(corners(a.dtype), a.size)
    for x, y in [(a, b), (short_a, short_b), (a, short_b), (edges, b), (a, edges), (a * edges, a)]:
        assert_same_bits(evaluate(target, "divide", 1, [x, y, y])[0], x / y, x, y)


def test_the_descriptor_can_ask_for_denormals_to_be_flushed(target):
    def flushed(x):
        return np.where(abs(x) < np.finfo(np.float32).tiny, np.copysign(np.float32(0), x), x)

    a, b, c = operands("f32", "f32", "f32", count=16384)
    results = evaluate(target, "exact", len(FLUSHED), [a, b, c], flushes=True)
    for text, actual in zip(FLUSHED, results, strict=True):
        expected = flushed(EXACT[text](flushed(a), flushed(b), c).astype(np.float32))
        assert_same_bits(actual, expected, np.full(a.size, text), a, b)


@pytest.mark.parametrize("name", FLOATS[1:])
def test_the_maths_library_keeps_its_accuracy(target, name):
    (a,) = operands(name)
    for actual, (function, bound) in zip(
        evaluate(target, "library", len(LIBRARY), [a] * 3), LIBRARY.items(), strict=True
    ):
        exact = getattr(np, function.replace("a", "arc", function[0] == "a"))(a.astype(np.longdouble))
        rounded = exact.astype(a.dtype)
        close = abs(actual - exact) <= bound * abs(np.spacing(rounded)).astype(np.longdouble)
        assert_same_bits(np.where(close, rounded, actual), rounded, np.full(a.size, function), a)
