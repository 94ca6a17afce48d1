"""The same C, compiled by hiprtc for the simulator and by the host's compiler for the host."""

import ctypes
import functools

import numpy as np
import pytest

from tests.simulator.harness import TARGETS, Module
from tests.simulator.samples import TYPES, assert_same_bits, operands
from tests.support.toolchain import cc

INTEGERS = [name for name in TYPES if not name.startswith("f")]

# T is the type, U its unsigned twin and W its width. `x`, `y` and `z` are `a`, `b` and `c` widened to u64.
# No sum follows the unsigned 24-bit product: LLVM 19 would emit `v_mad_u64_u32` and lose the masks.
EXPRESSIONS = [
    "x + y", "x - y", "x * y", "x * y + z", "x + y + z", "x - 1000", "x * 12345",
    "(x << 3) + y", "(x + y) << 2",
    "x & y", "x | y", "x ^ y", "~x", "x & ~y", "x | ~y", "~(x & y)", "~(x | y)", "~(x ^ y)",
    "x | y | z", "x ^ y ^ z", "(x & y) | z", "(x ^ y) + z", "(x & y) | (~x & z)",
    "x << y % W", "a >> y % W", "(U)a >> y % W | x << -y % W", "a >> 3 & 15", "(T)(x << 2) >> 5",
    "(U)a >> y % W & ((1ul << z % 8) - 1)", "((1ul << x % W) - 1) << y % W", "x | 1ul << y % W",
    "b && b != (T)-1 ? a / b : 0", "b && b != (T)-1 ? a % b : 0", "a / 7", "a % 10",
    "(__int128)a * b >> W", "(x & 0xffffff) * (y & 0xffffff)", "(i64)(i32)a * (i32)b + z",
    "(i64)((i32)(x << 8) >> 8) * ((i32)(y << 8) >> 8)",
    "a < b", "a <= b", "a == b", "a != b", "a > 100", "a >= b ? c : 5",
    "(a < b) + (b < c) + x", "x - (a < c)",
    "MIN(a, b)", "MAX(a, b)", "MIN(MIN(a, b), c)", "MAX(MAX(a, b), c)",
    "MAX(MIN(a, b), c)", "MIN(MAX(a, b), c)",
    "MAX(MIN(a, b), MIN(MAX(a, b), c))", "a < 0 ? -x : x", "a > b ? x - y : y - x",
    "(U)(x + y) < (U)x ? (U)-1 : x + y", "(U)a > (U)b ? x - y : 0",
    "__builtin_popcountl((U)a)", "a ? __builtin_clzl((U)a) : 64", "a ? __builtin_ctzl((U)a) : 64",
    "__builtin_bswap64(x) >> (64 - W)", "(i8)a", "(i16)a", "(x & 0xff00) | (y >> 16 & 0xff)",
]  # fmt: skip

COUNT = 2048

# Without optimisation, LLVM 21 compiles the 64-bit swap with 16-bit moves, and loses half of the bytes.
SWAP_BY_WORDS = "-D__builtin_bswap64(x)=((u64)__builtin_bswap32(x)<<32|__builtin_bswap32(x>>32))"


def source(entry, loop):
    """One function for each type. Row r of `out` gets expression r."""
    lines = ["#define MIN(a, b) ((a) < (b) ? (a) : (b))", "#define MAX(a, b) ((a) > (b) ? (a) : (b))"]
    for name in INTEGERS:
        lines += [
            f"{entry} on_{name}({name} *__restrict out, const {name} *__restrict in) {{ {loop} {{",
            f"typedef {name} T; typedef u{name[1:]} U; enum {{ W = {name[1:]}, N = {COUNT} }};",
            "T a = in[i], b = in[N + i], c = in[2 * N + i]; u64 x = a, y = b, z = c;",
            *(f"out[{row} * N + i] = {expression};" for row, expression in enumerate(EXPRESSIONS)),
            "} }",
        ]
    return "\n".join(lines)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    names = "".join(f"typedef {'u' * (n[0] == 'u')}int{n[1:]}_t {n};\n" for n in INTEGERS)
    (folder / "host.c").write_text(
        f"#include <stdint.h>\n{names}" + source("void", f"for (int i = 0; i < {COUNT}; i++)")
    )
    cc("-shared", "-fPIC", "-w", folder / "host.c", "-o", folder / "host.so")
    return ctypes.CDLL(str(folder / "host.so"))


# An index that is the same in all lanes makes the compiler use the scalar unit.
BUILDS = {
    **{f"{target} vector": (target, "INDEX", 64, ()) for target in TARGETS},
    **{f"{target} scalar": (target, "blockIdx.x", 1, ()) for target in TARGETS},
    "wave64": ("gfx1100", "INDEX", 128, ("-mwavefrontsize64",)),
    "unoptimised": ("gfx1100", "INDEX", 64, ("-O0", SWAP_BY_WORDS)),
}


@functools.cache
def module_for(build):
    target, index, _, options = BUILDS[build]
    return Module(source("KERNEL", f"u32 i = {index};"), *options, target=target)


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("build", BUILDS)
def test_expressions_match_the_host(host, build, name):
    inputs = np.stack(operands(name, name, name, count=COUNT))
    actual, expected = np.zeros((2, len(EXPRESSIONS), COUNT), TYPES[name])
    block = BUILDS[build][2]
    module_for(build).run(f"on_{name}", COUNT // block, block, actual, inputs)
    host[f"on_{name}"](ctypes.c_void_p(expected.ctypes.data), ctypes.c_void_p(inputs.ctypes.data))
    for row, expression in enumerate(EXPRESSIONS):
        assert_same_bits(actual[row], expected[row], np.full(COUNT, expression), *inputs)
