"""mma and mma.sp against numpy, and the translation of every matrix form that ptxas accepts."""

from typing import NamedTuple

import numpy as np
import pytest

from tests.support import matrices
from tests.support.launcher import kernel_text
from tests.support.legal_forms import untranslated
from tests.support.matrices import BITS, GROUP, IN_GROUP, packed, random_matrix, registers
from tests.support.matrix_forms import REGISTERS, legal_matrix_forms
from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module


class Case(NamedTuple):
    statement: str
    given: dict  # each lane's words, by the name of their registers
    expected: np.ndarray


def dense_case(random, statement):
    modifiers, (m, n, k), (d, *formats) = matrices.parse(statement)
    if (m, k, formats[0]) == (8, 4, "f16"):
        orders = [modifier for modifier in modifiers if modifier in ("row", "col")]
        places = list(map(matrices.quartered_places, "abcc", [*orders, formats[2], d]))
    else:
        own = [
            matrices.a_places(m, k, formats[0]),
            matrices.b_places(k, formats[1]),
            *[matrices.c_places(m)] * 2,
        ]
        places = [(0, *place) for place in own]
    count = np.max(places[0][0]) + 1
    shapes = [(count, m, k), (count, k, n), (count, m, n)]
    codes, values = zip(*map(random_matrix, [random] * 3, shapes, formats), strict=True)
    result = np.array([matrices.expected_codes(modifiers, d, *each) for each in zip(*values, strict=True)])
    given = {name: packed(codes[i][places[i]], BITS[formats[i]]) for i, name in enumerate("abc")}
    return Case(statement, given, packed(result[places[3]], BITS[d]))


def sparse_case(random, statement):
    modifiers, (m, n, k), (d, *formats) = matrices.parse(statement)
    shapes = [(m, k // 2), (k, n), (m, n)]
    codes, (stored, b, c) = zip(*map(random_matrix, [random] * 3, shapes, formats), strict=True)
    bits = BITS[formats[0]]
    chunk = {32: 2, 16: 4, 8: 4, 4: 8}[bits]
    meaningful = [0b0100, 0b1110] if bits == 32 else [0b0100, 0b1000, 0b1001, 0b1100, 0b1101, 0b1110]
    unordered = [0b0001, 0b0010, 0b0110, 0b0011, 0b0111, 0b1011] * ("sp" in modifiers and bits != 32)
    nibbles = random.choice(meaningful + unordered, (m, k // chunk))
    a = np.zeros((m, k), stored.dtype)
    for (row, number), nibble in np.ndenumerate(nibbles):
        first, second = nibble & 3, nibble >> 2
        kept = {
            2: [first // 2],
            4: [first, second],
            8: [2 * first, 2 * first + 1, 2 * second, 2 * second + 1],
        }
        a[row, number * chunk + np.array(kept[chunk])] = stored[row].reshape(-1, chunk // 2)[number]

    holders = k // chunk // 4
    selector = random.integers(4 // holders)
    holder, i = IN_GROUP % holders, np.arange(8)
    if bits >= 16:  # a word has four chunks of a row, and then those of the row eight below
        metadata = nibbles[GROUP + 8 * (i // 4), 4 * holder + i % 4]
    else:
        metadata = nibbles[GROUP + 8 * (holder % 2), 8 * (holder // 2) + i]
    places = [
        matrices.a_places(m, k // 2, formats[0]),
        matrices.b_places(k, formats[1]),
        matrices.c_places(m),
    ]
    given = {name: packed(codes[i][places[i]], BITS[formats[i]]) for i, name in enumerate("abc")}
    given["e"] = packed(np.where(IN_GROUP // holders == selector, metadata, 15 - metadata), 4)
    result = matrices.expected_codes(modifiers, d, a, b, c)
    return Case(statement.replace(", 0;", f", {selector};"), given, packed(result[places[2]], BITS[d]))


def run_cases(gpu, cases):
    """In one kernel. The lanes' words lie side by side in memory, which compiles fastest."""
    lines, given, expected = [REGISTERS], [], []

    def move(opcode, name, words, columns, pointer):
        size = 8 if ".f64" in case.statement else 4
        for index, start in enumerate(range(0, words.shape[1], size // 4)):
            operands = [f"%{name}{'d' * (size == 8)}{index}", f"[{pointer}{size}+{128 * len(columns)}]"]
            lines.append(
                f"{opcode}.global.b{8 * size} {', '.join(operands[:: 1 if opcode == 'ld' else -1])};"
            )
            columns += list(words[:, start : start + size // 4].reshape(-1, 32))

    lines.append("mov.u32 %r1, %laneid; .reg .b64 %in4, %in8, %out4, %out8;")
    for name, size in [("in", 4), ("in", 8), ("out", 4), ("out", 8)]:
        lines.append(f"mad.wide.u32 %{name}{size}, %r1, {size}, %{name};")
    for case in cases:
        for name, words in case.given.items():
            move("ld", name, words, given, "%in")
        lines.append(case.statement)
        move("st", "d", case.expected, expected, "%out")
    ptx = kernel_text("\n".join(lines), record=(0, 0), target="sm_90")
    _, found = gpu.launch(ptx, np.array(given), np.zeros_like(expected), block=64)
    return found, np.array(expected)


def wrong_cases(gpu, cases):
    found, expected = run_cases(gpu, cases)
    owners = [case.statement for case in cases for _ in range(case.expected.shape[1])]
    return sorted({owners[index] for index in np.flatnonzero((found != expected).any(1))})


def is_worth_running(form):
    """Each product takes long to compile, and some differ only in choices that do not interact."""
    modifiers, (m, _, _), (d, a, b, _) = matrices.parse(form)
    if a == "f64":
        return m == 8 or not {"rn", "rz", "rm", "rp"}.intersection(modifiers)
    if a in ("e4m3", "e5m2"):
        return (d, a, b) in [("f32", "e4m3", "e5m2"), ("f16", "e5m2", "e4m3")]
    return a[0] not in "us" or a != b or m == 8


def test_every_legal_form_translates():
    forms = legal_matrix_forms()
    assert {form.partition(".")[0] for form in forms} == {"mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"}
    assert len(forms) > 1000
    assert list(untranslated(forms, "sm_90", REGISTERS)) == []


@pytest.mark.parametrize("bits", [1, 4, 8, 16, 32, 64])
def test_products(gpu, bits):
    random = np.random.default_rng(bits)
    forms = [form for form in legal_matrix_forms() if form.startswith("mma") and is_worth_running(form)]
    cases = [
        (sparse_case if form.startswith("mma.sp") else dense_case)(random, form)
        for form in forms
        if BITS[matrices.parse(form)[2][1]] == bits
    ]
    assert len(cases) >= 6
    assert wrong_cases(gpu, cases) == []


def inexact_case(flushes=False):
    """Gives too the sum of the sizes of each element's terms."""
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float16) for shape in [(16, 16), (16, 8)])
    a[0], a[1, 0], b[:, 1] = 2.0**-24, np.inf, 2.0**-20  # subnormals count
    d = c = random.standard_normal((16, 8)).astype(np.float32) * (np.arange(16) > 0)[:, None]
    left, right = (np.where(flushes & (abs(x) < 2.0**-14), 0, x).astype(np.float32) for x in (a, b))
    with np.errstate(invalid="ignore"):
        for k in range(16):
            d = d + np.outer(left[:, k], right[k])
    given = {
        "a": packed(a.view(np.uint16)[matrices.a_places(16, 16, "f16")], 16),
        "b": packed(b.view(np.uint16)[matrices.b_places(16, "f16")], 16),
        "c": c.view(np.uint32)[matrices.c_places(16)],
    }
    operands = ", ".join(map(registers, "dabc", [4, 4, 2, 4]))
    statement = f"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {operands};"
    sizes = abs(c) + abs(a).astype(np.float64) @ abs(b)
    return Case(statement, given, d.view(np.uint32)[matrices.c_places(16)]), sizes[matrices.c_places(16)]


@pytest.mark.parametrize("device", ["cpu", "sim:gfx1030"])
def test_without_a_matrix_unit_floats_are_summed_from_c_in_the_order_of_k(gpu):
    assert wrong_cases(gpu, [inexact_case()[0]]) == []


def test_floats_are_summed_in_f32_in_some_order(gpu, device):
    """The manual leaves the order and the rounding open. This allows each of 16 additions one ulp."""
    case, sizes = inexact_case(flushes=device == "sim:gfx90a")  # as docs/precision.md says
    found, expected = (words.view(np.float32).T for words in run_cases(gpu, [case]))
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    assert np.all(abs(found[finite] - expected[finite]) <= 16 * 2.0**-23 * sizes[finite])


@pytest.mark.parametrize(
    ("form", "counts", "more", "error", "message"),
    [
        ("m16n8k8.col.row.f32.f16.f16.f32", "4214", "", InvalidPtx, "must be .row.col"),
        ("m16n8k8.row.col.f32.f16.f16.f32", "4224", "", InvalidPtx, "'b' must have 1 elements"),
        ("sp.m16n8k32.row.col.s32.s8.s8.s32", "4224", ", %e0, 2", InvalidPtx, "selector must be below 2"),
        ("m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e3m2.f32", "4424", "", UnsupportedPtx, "6-bit floats"),
        (
            "m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0",
            "4424",
            ", %r1, {0, 0}, %r2, {0, 0}",
            UnsupportedPtx,
            "block scaling",
        ),
    ],
)
def test_refusals(form, counts, more, error, message):
    operands = ", ".join(map(registers, "dabc", map(int, counts)))
    text = kernel_text(f"{REGISTERS} mma.sync.aligned.{form} {operands}{more};", target="sm_120a")
    with pytest.raises(error, match=message):
        lower(Module(text), "k")
