"""The forms of the matrix instructions that ptxas accepts, out of a generous superset."""

import functools
import re
import tempfile
from itertools import product
from pathlib import Path

from tests.support.legal_forms import legal_forms
from tests.support.matrices import BITS, parse, registers

_SHAPES = [f"m{m}n8k{1 << k}" for m in (8, 16) for k in range(2, 10)]
_WMMA_SHAPES = ["m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8", "m8n8k4", "m8n8k32", "m8n8k128", "m16n8k16"]
_ORDERS = [f"{a}.{b}" for a in ("row", "col") for b in ("row", "col")]
_FACTORS = [(a, b) for a in BITS for b in BITS if BITS[a] == BITS[b] and not {a, b} & {"f32", "s32"}]
_SPACES = ["", ".global", ".shared", ".shared::cta", ".local"]
# ptxas checks loosely at first, and these get through. The manual gives them no meaning.
_MEANINGLESS = re.compile(
    r"""mma\S*[us]4\S*popc | wmma\S*k(8|16)\S*f64  # these compile, in some shapes
    | mma\.sync\S*k16\S*tf32 | wmma\S*k16\S*[us]4  # the rest fail in its later stages
    | wmma\S*k8\S*(\.f16|s32) | wmma\S*k(32|128)\S*\.f16""",
    re.VERBOSE,
)


def _sums_and_options(factor):
    if factor == "f64":
        return product([("f64", "f64")], ["", ".rn", ".rz", ".rm", ".rp", ".satfinite"])
    if factor[0] in "us" or factor == "b1":
        return product([("s32", "s32")], ["", ".satfinite", ".xor.popc", ".and.popc", ".xor.popc.satfinite"])
    return product(product(["f16", "f32"], repeat=2), ["", ".satfinite", ".rn"])


def fragment(name, elements, format):
    """A vector of registers for a matrix of that many elements, or None if it would be absurd."""
    count = elements * min(BITS[format], 32) // 1024
    return registers(name + "d" * (format == "f64"), count) if 0 < count <= 8 else None


def wmma_fragment(name, shape, format):
    m, n, k = parse(shape)[1]
    if name in "ab" and format == "f16":
        return registers(name, 8)
    return fragment(name, {"a": m * k, "b": k * n}.get(name, m * n), format)


def _statement(form, *operands):
    return None if None in operands else f"{form} {', '.join(operands)};"


def _mma():
    for sparsity, shape, (a, b) in product(["", ".sp", ".sp::ordered_metadata"], _SHAPES, _FACTORS):
        m, n, k = parse(shape)[1]
        copies = 4 if (shape, a) == ("m8n8k4", "f16") else 1
        sizes = {"d": m * n, "a": m * k // (2 if sparsity else 1), "b": k * n, "c": m * n}
        for (d, c), option in _sums_and_options(a):
            operands = map(fragment, sizes, [size * copies for size in sizes.values()], (d, a, b, c))
            operands = [*operands, *["%e0", "0"] * bool(sparsity)]
            for orders in ["row.col"] if option else _ORDERS:
                yield _statement(
                    f"mma{sparsity}.sync.aligned.{shape}.{orders}.{d}.{a}.{b}.{c}{option}", *operands
                )


def _wmma_products():
    for shape, orders, (a, b) in product(_WMMA_SHAPES, _ORDERS, _FACTORS):
        for (d, c), option in _sums_and_options(a):
            formats = f"{d}.{c}" if a == b == "f16" else f"{d}.{a}.{b}.{c}"
            operands = map(wmma_fragment, "dabc", [shape] * 4, (d, a, b, c))
            yield _statement(f"wmma.mma.sync.aligned.{orders}.{shape}.{formats}{option}", *operands)


def _wmma_accesses():
    for name, order, shape, space, format in product("abcd", ["row", "col"], _WMMA_SHAPES, _SPACES, BITS):
        operands = [wmma_fragment(name, shape, format), "[%in]"][:: -1 if name == "d" else 1]
        form = (
            f"wmma.{'store' if name == 'd' else 'load'}.{name}.sync.aligned.{order}.{shape}{space}.{format}"
        )
        for stride in [[]] if space else [[], ["%r1"], ["128"]]:
            yield _statement(form, *operands, *stride)


def _moves():
    for count, trans, space, type in product([1, 2, 4, 8], ["", ".trans"], _SPACES, ["b8", "b16", "b32"]):
        modifiers = f"sync.aligned.m8n8.x{count}{trans}{space}.{type}"
        yield _statement(f"ldmatrix.{modifiers}", registers("d", count), "[%in]")
        yield _statement(f"stmatrix.{modifiers}", "[%in]", registers("d", count))
    for trans in ("", ".trans"):
        yield _statement(f"movmatrix.sync.aligned.m8n8{trans}.b16", "%d0", "%a0")


REGISTERS = ".reg .b32 %a<8>, %b<8>, %c<8>, %d<8>, %e<1>; .reg .f64 %ad<8>, %bd<8>, %cd<8>, %dd<8>;"


@functools.cache
def legal_matrix_forms():
    """For sm_90, which has those of sm_89, and adds stmatrix and the larger shapes of f64."""
    candidates = [*_mma(), *_wmma_products(), *_wmma_accesses(), *_moves()]
    with tempfile.TemporaryDirectory() as folder:
        accepted = legal_forms(list(filter(None, candidates)), "sm_90", Path(folder), REGISTERS)
        return [form for form in accepted if not _MEANINGLESS.match(form)]
