"""Comparison and selection."""

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.formats import unpack
from zluda_py.semantics.instructions.bitwise import BITS, LOGIC, logic
from zluda_py.semantics.instructions.integer import INTEGERS
from zluda_py.semantics.rounding import flush
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import F16, F32, PRED, PtxType, integer
from zluda_py.semantics.value import Value, join

_ORDERED = "eq ne lt le gt ge"
_UNSIGNED_NAMES = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_UNORDERED = {f"{name}u": f"u{name}" for name in _ORDERED.split()} | {"num": "ord", "nan": "uno"}
_FLOAT_RELATIONS = f"{_ORDERED} {' '.join(_UNORDERED)}"
_SCALARS = f"{BITS} {INTEGERS} f32 f64"
_ONE = {"f32": 0x3F800000, "f16": 0x3C00, "f16x2": 0x3C00, "bf16": 0x3F80, "bf16x2": 0x3F80}

# The types, their relations, whether they take .ftz, and the types that `set` can give for them.
_COMPARABLE = (
    (BITS, "eq ne", "", "u32 s32 f32 f16 bf16"),
    ("s16 s32 s64", _ORDERED, "", "u32 s32 f32 f16 bf16"),
    ("u16 u32 u64", f"{_ORDERED} {' '.join(_UNSIGNED_NAMES)}", "", "u32 s32 f32 f16 bf16"),
    ("f32", _FLOAT_RELATIONS, "{.ftz}", "u32 s32 f32 f16 bf16"),
    ("f64", _FLOAT_RELATIONS, "", "u32 s32 f32 f16 bf16"),
    ("f16", _FLOAT_RELATIONS, "{.ftz}", "u16 s16 u32 s32 f16 bf16"),
    ("bf16", _FLOAT_RELATIONS, "", "u16 s16 u32 s32 bf16"),
    ("f16x2", _FLOAT_RELATIONS, "{.ftz}", "u32 s32 f16x2"),
    ("bf16x2", _FLOAT_RELATIONS, "", "u32 s32 bf16x2"),
)


def _compare(relation: str, ftz: bool, a: Value, b: Value) -> list[Value]:
    def holds(a: Value, b: Value) -> Value:
        if a.type is F16:
            a, b = flush(a, ftz).to(F32), flush(b, ftz).to(F32)
        else:
            a, b = flush(a, ftz), flush(b, ftz)
        if relation in _UNORDERED:
            return a.apply(Op.FCMP, b, type=PRED, detail=_UNORDERED[relation])
        return a.compare(_UNSIGNED_NAMES.get(relation, relation), b)

    return list(map(holds, unpack(a), unpack(b)))


def _combine(results: list[Value], op: str | None, c: Value | None) -> list[Value]:
    return results if op is None or c is None else [logic(op, result, c) for result in results]


def set_predicates(
    relation: str, a: Value, b: Value, ftz: bool = False, op: str | None = None, c: Value | None = None
) -> list[Value]:
    """The second is the opposite of the first, or for a packed type the result of the upper halves."""
    results = _compare(relation, ftz, a, b)
    return _combine(results if len(results) == 2 else [results[0], ~results[0]], op, c)


def set_register(
    relation: str,
    dtype: PtxType,
    a: Value,
    b: Value,
    ftz: bool = False,
    op: str | None = None,
    c: Value | None = None,
) -> Value:
    results = _combine(_compare(relation, ftz, a, b), op, c)
    true = a.machine.constant(integer(dtype.bits // len(results)), _ONE.get(dtype.name, -1))
    return join([result.select(true, 0) for result in results])


for _types, _relations, _ftz, _results in _COMPARABLE:
    for _op, _c in (("", ""), (".op", ", c:pred")):
        _choices = {"relation": _relations, "op": " ".join(LOGIC), "type": _types, "dtype": _results}
        instruction(f"setp.relation{_op}{_ftz}.type p{{|q}}, a, b{_c}", **_choices)(set_predicates)
        instruction(f"set.relation{_op}{_ftz}.dtype.type d, a, b{_c}", **_choices)(set_register)


@instruction("selp.type d, a, b, c:pred", type=_SCALARS)
def select(a: Value, b: Value, c: Value) -> Value:
    return c.select(a, b)


@instruction("slct.type.ctype d, a, b, c:ctype", type=_SCALARS, ctype="s32")
@instruction("slct{.ftz}.type.ctype d, a, b, c:ctype", type=_SCALARS, ctype="f32")
def select_by_sign(a: Value, b: Value, c: Value, ftz: bool = False) -> Value:
    return (flush(c, ftz) >= 0).select(a, b)
