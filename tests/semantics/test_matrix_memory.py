"""wmma, whose fragments come from memory, and ldmatrix, stmatrix and movmatrix."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import matrices
from tests.support.launcher import kernel_text
from tests.support.matrices import BITS, GROUP, IN_GROUP, packed, random_matrix, registers
from tests.support.matrix_forms import REGISTERS, legal_matrix_forms, wmma_fragment
from tests.support.programs import succeed
from tests.support.toolchain import nvcc

SLOT = 4096  # bytes for each matrix


def in_memory(codes, order, format, padding):
    """Gives the slot, and the stride. What is not an element is zero."""
    lines = np.pad(codes if order == "row" else codes.T, [(0, 0), (0, padding * 8 // BITS[format])])
    words = packed(lines.reshape(1, -1), BITS[format])[0]
    return np.pad(words, (0, SLOT // 4 - len(words))), lines.shape[1]


def one_order_each(forms):
    """All orders of A and B share a product, so each form takes the next that is legal for it."""
    by_product = {}
    for form in forms:
        by_product.setdefault(form.replace(".row", "").replace(".col", ""), []).append(form)
    return [orders[index % len(orders)] for index, orders in enumerate(by_product.values())]


@pytest.mark.parametrize("shapes", ["m16n16", "m8n32", "m32n8", "m8n8"])
def test_wmma_from_memory_to_memory(gpu, shapes):
    random = np.random.default_rng(1)
    forms = one_order_each(form for form in legal_matrix_forms() if "wmma.mma" in form and shapes in form)
    lines, given, expected = [REGISTERS], [], []
    for form in forms:
        modifiers, (m, n, k), formats = matrices.parse(form)
        d, *formats = formats if len(formats) == 4 else (formats[0], "f16", "f16", formats[1])
        codes, values = zip(*map(random_matrix, [random] * 3, [(m, k), (k, n), (m, n)], formats), strict=True)
        result = matrices.expected_codes(modifiers, d, *values)
        orders = [*(word for word in modifiers if word in ("row", "col")), *random.choice(["row", "col"], 2)]
        for name, matrix, order, format in zip("abcd", [*codes, result], orders, [*formats, d], strict=True):
            slots, padding, shape = (
                expected if name == "d" else given,
                random.choice([0, 32]),
                f"m{m}n{n}k{k}",
            )
            slot, stride = in_memory(matrix, order, format, padding)
            access = f"{name}.sync.aligned.{order}.{shape}{random.choice(['', '.global'])}.{format}"
            fragment, rest = wmma_fragment(name, shape, format), f", {stride};" if padding else ";"
            if name == "d":
                lines += [form, f"wmma.store.{access} [%out+{SLOT * len(slots)}], {fragment}{rest}"]
            else:
                lines.append(f"wmma.load.{access} {fragment}, [%in+{SLOT * len(slots)}]{rest}")
            slots.append(slot)
    ptx = kernel_text("\n".join(lines), record=(0, 0))
    _, found = gpu.launch(ptx, np.array(given), np.zeros_like(expected))
    assert len(forms) >= 9
    assert [form for form, a, b in zip(forms, found, expected, strict=True) if (a != b).any()] == []


@pytest.mark.parametrize("order", ["row", "col"])
def test_wmma_fragments_of_16_by_16_are_those_of_mma_side_by_side(gpu, order):
    """Libraries rely on this, though the manual does not promise it."""
    matrix = np.arange(256).reshape(16, 16)
    a = matrix[matrices.a_places(16, 16, "f16")]
    b, c = (
        np.hstack([half[places] for half in np.hsplit(matrix, 2)])
        for places in (matrices.b_places(16, "f16"), matrices.c_places(16))
    )
    loads = [
        ("a", "f16", np.hstack([a, a])),
        ("b", "f16", np.hstack([b, b])),
        ("c", "f32", c),
        ("c", "f16", c),
    ]
    lines, given = [REGISTERS], []
    for name, format, _ in loads:
        start, fragment = 32 * len(given), wmma_fragment(name, "m16n16k16", format)
        lines.append(
            f"wmma.load.{name}.sync.aligned.{order}.m16n16k16.{format} {fragment}, [%in+{SLOT * len(given)}];"
        )
        lines += [f"st.u32 [%out+{start + 4 * i}], %{name}{i};" for i in range(fragment.count("%"))]
        given.append(in_memory(matrix, order, format, 0)[0])
    expected = np.hstack([packed(codes, BITS[format]) for _, format, codes in loads])
    ptx = kernel_text("\n".join(lines), record=(0, expected[0].nbytes))
    _, found = gpu.launch(ptx, np.array(given), np.zeros(expected.shape, np.uint32))
    assert found.tolist() == expected.tolist()


def test_old_wmma_saturates_floats(gpu):
    zeros = "{" + ", ".join(["%r9"] * 8) + "}"
    body = f"""{REGISTERS}
        mov.b32 %r9, 0; ld.v4.b32 {registers("c", 4)}, [%in];
        wmma.mma.sync.aligned.row.col.m16n16k16.f16.f16.satfinite
            {registers("d", 4)}, {zeros}, {zeros}, {registers("c", 4)};
        st.v4.b32 [%out], {registers("d", 4)};"""
    given = np.tile(np.float16([np.inf, -np.inf, np.nan, 1.5]), (32, 2))
    ptx = kernel_text(body, record=(16, 16), target="sm_70").replace("8.7", "6.3", 1)
    _, found = gpu.launch(ptx, given, np.ones_like(given))
    assert found.tolist() == [[65504, -65504, 0, 1.5] * 2] * 32


def held(tiles, transposed):
    """What each lane has of some 8 by 8 matrices."""
    places = GROUP, 2 * IN_GROUP + np.arange(2)
    return np.hstack([(tile.T if transposed else tile)[places] for tile in tiles])


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("trans", ["", ".trans"])
def test_ldmatrix_and_stmatrix_take_a_row_address_from_each_lane(gpu, count, trans):
    random = np.random.default_rng(count)
    rows = random.integers(0, 1 << 16, (64, 8), np.uint16)
    sources, targets = random.permutation(64), random.permutation(64)
    given = np.hstack([rows.view(np.uint32), np.uint32([sources, targets, sources, targets]).T * 16])
    form, words = f"sync.aligned.m8n8.x{count}{trans}", registers("d", count)
    body = f"""{REGISTERS}
        .shared .align 16 .b8 tiles[2048];
        mov.u32 %r1, tiles; mad.lo.u32 %r2, %t, 16, %r1;
        ld.v4.u32 {registers("a", 4)}, [%in]; ld.v2.u32 {registers("b", 2)}, [%in+16];
        st.shared.v4.u32 [%r2], {registers("a", 4)}; st.shared.v4.u32 [%r2+1024], {{0, 0, 0, 0}};
        bar.sync 0;
        add.u32 %b0, %b0, %r1; ldmatrix.{form}.shared.b16 {words}, [%b0];
        st.v4.u32 [%out], {registers("d", 4)};
        cvta.shared.u64 %rd1, tiles; mad.wide.u32 %rd1, %b1, 1, %rd1;
        stmatrix.{form}.b16 [%rd1+1024], {words};
        bar.sync 0;
        ld.shared.v4.u32 {registers("a", 4)}, [%r2+1024]; st.v4.u32 [%out+16], {registers("a", 4)};"""
    found = gpu.run(body, given, words=16, dtype=np.uint16, target="sm_90")
    stored = np.zeros_like(rows)
    for first in (0, 32):
        givers = slice(first, first + 8 * count)
        tiles = rows[sources[givers]].reshape(count, 8, 8)
        assert found[first : first + 32, : 2 * count].tolist() == held(tiles, trans).tolist()
        stored[targets[givers]] = rows[sources[givers]]
    assert found[:, 8:].tolist() == stored.tolist()


def test_movmatrix_transposes(gpu):
    tiles = np.random.default_rng(0).integers(0, 1 << 16, (1, 8, 8), np.uint16)
    body = "ld.u32 %r1, [%in]; movmatrix.sync.aligned.m8n8.trans.b16 %r2, %r1; st.u32 [%out], %r2;"
    assert gpu.run(body, held(tiles, False), words=2, dtype=np.uint16).tolist() == held(tiles, True).tolist()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("matrices") / "matrices"
    nvcc("-O2", "-arch=compute_86", "-cudart=shared", Path(__file__).with_name("matrices.cu"), "-o", built)
    return built


def test_products_compiled_by_nvcc(device, program):
    assert succeed(device, program).splitlines() == ["wmma: 0 wrong", "mma: 0 wrong"]
