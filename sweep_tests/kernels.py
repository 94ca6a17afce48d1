"""Writes the PTX that applies many forms to the same operands.

Memory holds 32-bit words only. Each block of threads has a tile, with a row for each word of an operand.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sweep_tests.formats import FORMATS, Column, element, join, lane_count, split, width
from sweep_tests.forms import OPERAND, Form

BLOCK = 128
RUN = 1 << 12  # the inputs that go into one checksum
MIXER = 0x9E3779B1
ROTATION = 13


def header(target: str) -> str:
    return f".version 9.0\n.target {target}\n.address_size 64\n"


def word_count(types: Iterable[str]) -> int:
    return sum((width(type) + 31) // 32 for type in types)


def to_tiles(columns: Sequence[Column], types: Iterable[str]) -> Column:
    rows = [
        word
        for column, type in zip(columns, types, strict=True)
        for word in split(column, 32, word_count([type]))
    ]
    return np.stack([row.reshape(-1, BLOCK) for row in rows], axis=1).astype(np.uint32)


def from_tiles(tiles: Column, forms: Sequence[Form]) -> list[list[Column]]:
    """For each form, a column for each destination."""
    rows = (row.ravel() for row in tiles.swapaxes(0, 1))
    return [
        [join([next(rows) for _ in range(word_count([type]))], 32) for type in form.destinations.values()]
        for form in forms
    ]


def _register(name: str, type: str) -> str:
    return f"%{name}{width(type)}"


def _from_words(register: str, bits: int) -> str:
    return {
        1: f"setp.ne.b32 {register}, %word0, 0;",
        32: f"mov.b32 {register}, %word0;",
        64: f"mov.b64 {register}, {{%word0, %word1}};",
    }.get(bits, f"cvt.u{bits}.u32 {register}, %word0;")


def _to_words(name: str, type: str) -> tuple[list[str], list[str]]:
    """Statements, and the 32-bit registers in which they leave a destination."""
    register, bits = _register(name, type), width(type)
    if bits == 32:
        return [], [register]
    if bits == 64:
        return [f"mov.b64 {{%word0, %word1}}, {register};"], ["%word0", "%word1"]
    widen = f"selp.b32 %word0, 1, 0, {register};" if bits == 1 else f"cvt.u32.u{bits} %word0, {register};"
    return [widen], ["%word0"]


def _apply(form: Form) -> list[str]:
    types = form.sources | form.destinations
    statement = f"{form.name} {OPERAND.sub(lambda name: _register(name[0], types[name[0]]), form.operands)};"
    if not form.uses_carry:
        return [statement]
    return [
        "selp.b32 %word0, 1, 0, %k1; add.cc.u32 %word0, %word0, -1;",
        statement,
        "addc.u32 %word0, 0, 0; setp.ne.b32 %n1, %word0, 0;",
    ]


def _kernel(forms: Sequence[Form], rows_in: int, rows_out: int, body: list[str]) -> str:
    operands = {
        (name, width(type)) for form in forms for name, type in (form.sources | form.destinations).items()
    }
    lines = [
        ".visible .entry sweep(.param .u64 in, .param .u64 out) {",
        ".reg .b32 %word<2>, %tile, %lane; .reg .b64 %in, %out;",
        *(f".reg .{'pred' if bits == 1 else f'b{bits}'} %{name}{bits};" for name, bits in sorted(operands)),
        "mov.u32 %tile, %ctaid.x; mov.u32 %lane, %tid.x;",
    ]
    for name, rows in (("in", rows_in), ("out", rows_out)):
        lines += [
            f"ld.param.u64 %{name}, [{name}];",
            f"mad.wide.u32 %{name}, %tile, {4 * BLOCK * rows}, %{name};",
            f"mad.wide.u32 %{name}, %lane, 4, %{name};",
        ]
    return header(forms[0].target) + "\n".join([*lines, *body, "ret;", "}\n"])


def answering_kernel(forms: Sequence[Form]) -> str:
    """Reads the sources, which the forms share, and writes every destination."""
    body, rows_in, rows_out = [], 0, 0
    for name, type in forms[0].sources.items():
        for word in range(word_count([type])):
            body.append(f"ld.global.b32 %word{word}, [%in+{4 * BLOCK * rows_in}];")
            rows_in += 1
        body.append(_from_words(_register(name, type), width(type)))
    for form in forms:
        body += _apply(form)
        for name, type in form.destinations.items():
            statements, words = _to_words(name, type)
            body += statements
            for register in words:
                body.append(f"st.global.b32 [%out+{4 * BLOCK * rows_out}], {register};")
                rows_out += 1
    return _kernel(forms, rows_in, rows_out, body)


def _make_nans_canonical(type: str) -> list[str]:
    format, bits, register = FORMATS[element(type)], width(type), _register("d", type)
    statements = []
    for shift in range(0, bits, bits // lane_count(type)):
        sign, last, nan = (x << shift for x in (format.sign, format.last_before_nans, format.canonical_nan))
        others = ((1 << bits) - 1) ^ (2 * sign - (1 << shift))
        statements += [
            f"{{ .reg .b{bits} %spare; and.b{bits} %spare, {register}, {sign - (1 << shift)};",
            f"setp.gt.u{bits} %test, %spare, {last};",
            f"and.b{bits} %spare, {register}, {others}; or.b{bits} %spare, %spare, {nan};",
            f"selp.b{bits} {register}, %spare, {register}, %test; }}",
        ]
    return statements


def checksum_kernel(forms: Sequence[Form]) -> str:
    """A thread reads its first operand, counts on in steps of BLOCK, and writes a checksum for each form."""
    body = [
        f".reg .b32 %sum<{len(forms)}>, %step; .reg .pred %test;",
        *(f"mov.b32 %sum{index}, 0;" for index in range(len(forms))),
        "ld.global.b32 %a32, [%in]; mov.b32 %step, 0;",
        "next:",
    ]
    for index, form in enumerate(forms):
        body += _apply(form)
        if form.allows_any_nan:
            body += _make_nans_canonical(form.destinations["d"])
        for name, type in form.destinations.items():
            statements, words = _to_words(name, type)
            body += statements
            for register in words:
                body += [
                    f"shf.l.wrap.b32 %sum{index}, %sum{index}, %sum{index}, {ROTATION};",
                    f"mad.lo.u32 %sum{index}, %sum{index}, {MIXER}, {register};",
                ]
    body += [
        f"add.u32 %a32, %a32, {BLOCK}; add.u32 %step, %step, 1;",
        f"setp.lt.u32 %test, %step, {RUN}; @%test bra next;",
        *(f"st.global.b32 [%out+{4 * BLOCK * index}], %sum{index};" for index in range(len(forms))),
    ]
    return _kernel(forms, 1, len(forms), body)
