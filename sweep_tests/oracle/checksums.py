"""Checksums of what a form with one 32-bit operand must give, at about a second for all 2^32 of them.

The rest of the oracle is too slow for that, so each such form is said again here as one C expression of `a`.
"""

import ctypes
from functools import cache

import numpy as np

from sweep_tests import native
from sweep_tests.formats import FORMATS, Column, is_signed, limits, ones, width
from sweep_tests.forms import Form
from sweep_tests.kernels import BLOCK, MIXER, ROTATION, RUN
from sweep_tests.oracle.floating import rounding_of

_MODES = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}
_TO_WHOLE = {"rni": "rintf", "rzi": "truncf", "rmi": "floorf", "rpi": "ceilf"}
_OF_WORDS = {
    "mov": "a",
    "not": "~a",
    "cnot": "a == 0",
    "popc": "__builtin_popcount(a)",
    "clz": "leading_zeros(a)",
    "brev": "reversed(a)",
    "abs": "a & SIGN ? -a : a",
    "neg": "-a",
}
_OF_SINGLES = {"cvt": "{}", "abs": "fabsf({})", "neg": "-{}", "rcp": "1 / {}", "sqrt": "sqrtf({})"}
_CLASSES = {
    "finite": "(a & ~SIGN) < INFINITE",
    "infinite": "(a & ~SIGN) == INFINITE",
    "number": "(a & ~SIGN) <= INFINITE",
    "notanumber": "(a & ~SIGN) > INFINITE",
    "normal": "((a & ~SIGN) < INFINITE) & (bits_of(flush(single(a))) == a)",
    "subnormal": "bits_of(flush(single(a))) != a",
}


def _float_code(form: Form, x: str) -> str:
    to = form.types[0]
    if to == "f32" and "ftz" in form:
        x = f"flush({x})"
    if "sat" in form or "relu" in form:
        x = f"{'saturate' if 'sat' in form else 'rectify'}({x})"
    if to in ("f32", "f64"):
        return f"{to}_code({x})"
    format = FORMATS[to]
    rounding = f"{rounding_of(form).upper()}, {int('satfinite' in form)}"
    return f"narrow({x}, {format.exponent_bits}, {format.fraction_bits}, {rounding}) << {format.padding}"


def _from_single(form: Form) -> str:
    to = form.types[0]
    x = _OF_SINGLES[form.opcode].format("flush(single(a))" if "ftz" in form else "single(a)")
    if whole := form.choice(" ".join(_TO_WHOLE)):
        x = f"{_TO_WHOLE[whole]}({x})"
    if to in FORMATS:
        return _float_code(form, x)
    lowest, highest = (f"{limit & ones(max(width(to), 32))}u" for limit in limits(to))
    return f"to_{to if width(to) >= 32 else 's32'}({x}, {lowest}, {highest}, {(width(to) == 64) << 63}u)"


def _from_word(form: Form) -> str:
    to, source = form.types
    cast = "(int32_t)" if is_signed(source) else "(uint32_t)"
    if to in ("f32", "f64"):
        return _float_code(form, f"{cast}a")
    if to in FORMATS:
        return _float_code(form, f"{cast}sticky(a, {int(is_signed(source))})")
    lowest, highest = max(limits(to)[0], limits(source)[0]), min(limits(to)[1], limits(source)[1])
    return f"MAX(MIN({cast}a, {cast}{highest}), {cast}{lowest})" if "sat" in form else f"{cast}a"


def _expression(form: Form) -> str:
    """The bits of all the destinations together."""
    source = form.types[-1]
    if source.endswith("x2"):
        return "low[(row & 0xffff) + lane] | high[row >> 16]"
    if form.opcode == "testp":
        return _CLASSES[form.modifiers[0]]
    if form.opcode == "bfind":
        word = "(a & SIGN ? ~a : a)" if is_signed(source) else "a"
        return f"{word} ? leading_zeros({word}) : -1" if "shiftamt" in form else f"31 - leading_zeros({word})"
    if source == "f32" and form.opcode != "mov":
        return _from_single(form)
    return _from_word(form) if form.opcode == "cvt" else _OF_WORDS[form.opcode]


@cache
def _library(mode: str, next_sum: str) -> ctypes.CDLL:
    constants = {"BLOCK": BLOCK, "RUN": RUN, "MIXER": MIXER, "ROTATION": ROTATION}
    source = f'#include "checksums.c"\nDEFINE_CHECKSUMS({mode}, {next_sum})'
    return native.build(source, *(f"-D{name}={value}u" for name, value in constants.items()))


def expect(form: Form, firsts: Column, tables: Column) -> Column:
    """A row of BLOCK checksums for each first operand. `tables` is for a packed operand: see checksums.c."""
    next_sum, start = "sum", 0
    for bits in map(width, form.destinations.values()):
        for word in range(start, start + bits, 32):
            whole = f"({'uint64_t' if bits == 64 else 'uint32_t'})({_expression(form)})"
            next_sum = f"mix({next_sum}, {whole} >> {word} & {ones(min(bits, 32))}u)"
        start += bits
    sums = np.zeros((len(firsts), BLOCK), np.uint32)
    library = _library(_MODES.get(rounding_of(form), "FE_TONEAREST"), next_sum)
    library.checksums(len(firsts), *map(native.address, (firsts, tables, sums)))
    return sums
