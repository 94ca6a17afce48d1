"""Atomic operations and fences."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zluda_py.errors import InvalidPtx
from zluda_py.kernel_ir.nodes import Block, Space
from zluda_py.semantics.instructions import floating
from zluda_py.semantics.instructions.floating import BFLOATS, HALVES
from zluda_py.semantics.instructions.memory import SCOPES, SHARED, is_in_window
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.rounding import flush
from zluda_py.semantics.spelling import Meaning, instruction
from zluda_py.semantics.types import F32, F64, PRED, U32, PtxType, integer
from zluda_py.semantics.value import Value

_CHOICES = {"sem": "relaxed acquire release acq_rel", "scope": " ".join(SCOPES), "ss": f"global {SHARED}"}
_NATIVE = {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}
_SWAMPS_SUBNORMALS = 2.0**-100  # a sum with this much or more is not subnormal, nor changed by one


def _atom_and_red(modifiers: str, operand: str = "b", **choices: str) -> Callable[[Meaning], Meaning]:
    """`red` is `atom` without the result."""
    head = f"{{.sem}}{{.scope}}{{.ss}}{{.L2::cache_hint}}.op{modifiers}.type"

    def register(meaning: Meaning) -> Meaning:
        instruction(f"red{head} [a], {operand}{{, policy:any}}", **_CHOICES, **choices)(meaning)
        return instruction(f"atom{head} d, [a], {operand}{{, policy:any}}", **_CHOICES, **choices)(meaning)

    return register


@contextmanager
def ordered(m: Machine, sem: str | None, scope: str) -> Iterator[None]:
    if sem in ("release", "acq_rel"):
        m.fence("release", scope)
    yield
    if sem in ("acquire", "acq_rel"):
        m.fence("acquire", scope)


def update(m: Machine, place: Pointer, type: PtxType, change: Callable[[Value], Value], scope: str) -> Value:
    """Changes a value atomically by retrying, and gives the old one. It may be part of a word."""
    word_type = integer(max(type.bits, 32))
    word = Pointer(place.space, place.address & -word_type.size)
    shift = (place.address - word.address) << 3 if type.bits < 32 else 0
    mask = m.constant(word_type, integer(type.bits).highest) << shift
    seen = m.cell(word.load(word_type, ordering="monotonic", scope=scope))
    with m.loop() as leave_if:
        expected = seen.get()
        changed = change((expected >> shift).field(0, type)).bits.to(word_type) << shift
        seen.set(word.atomic("cmpxchg", expected, (expected & ~mask) | changed, scope=scope))
        leave_if(seen.get().eq(expected))
    return (seen.get() >> shift).field(0, type)


def _add_single(m: Machine, a: Pointer, b: Value, scope: str) -> Value:
    """Global memory flushes subnormals and shared memory does not."""
    if a.space is Space.SHARED:
        return a.atomic("fadd", b, scope=scope)
    flushes = ~is_in_window(m, Space.SHARED, a.address) if a.space is Space.GENERIC else m.constant(PRED, 1)
    may_underflow, old = flushes & (abs(b) < _SWAMPS_SUBNORMALS), m.cell(b)
    after = Block()
    with m.when(may_underflow):
        old.set(_add_flushing(m, a, flush(b), scope))
        m.builder.jump(after)
    old.set(a.atomic("fadd", b, scope=scope))
    m.builder.fall_into(after)
    return old.get()


def _add_flushing(m: Machine, a: Pointer, b: Value, scope: str) -> Value:
    """Adds a tiny number. It is mostly zero, and then there is seldom anything to write."""

    def add(old: Value) -> Value:
        return flush(flush(old) + b)

    old = m.cell(a.load(U32, ordering="monotonic", scope=scope).view(F32))
    with m.when(add(old.get()).bits.ne(old.get().bits)):
        old.set(update(m, a, F32, add, scope))
    return old.get()


def _modify(m: Machine, op: str, a: Pointer, b: Value, scope: str) -> Value:
    if b.type is F32:
        return _add_single(m, a, b, scope)
    if b.type is F64:
        return a.atomic("fadd", b, scope=scope)
    if "f16" in b.type.name:
        if op == "add":
            return update(m, a, b.type, lambda old: floating.arithmetic(m, op, "rn", old, b), scope)
        return update(m, a, b.type, lambda old: floating.extreme(m, op, old, b), scope)
    unsigned = "u" if op in ("min", "max") and not b.type.signed else ""
    return a.atomic(unsigned + _NATIVE.get(op, op), b, scope=scope)


@_atom_and_red("", op="and or xor", type="b32 b64")
@_atom_and_red("", op="add", type="u32 s32 u64 s64 f32 f64")
@_atom_and_red("", op="min max", type="u32 s32 u64 s64")
@_atom_and_red("", op="inc dec", type="u32")
@_atom_and_red(".noftz", op="add", type=f"{HALVES} {BFLOATS}")
@instruction(
    "atom{.sem}{.scope}{.ss}{.L2::cache_hint}.op.type d, [a], b{, policy:any}",
    **_CHOICES,
    op="exch",
    type="b32 b64",
)
def read_modify_write(m: Machine, sem: str | None, scope: str | None, op: str, a: Pointer, b: Value) -> Value:
    reach = SCOPES[scope or "gpu"]
    with ordered(m, sem, reach):
        return _modify(m, op, a, b, reach)


@_atom_and_red(".vec", "b[]", op="add", vec="v2 v4", type="f32")
@_atom_and_red(".noftz.vec", "b[]", op="add min max", vec="v2 v4 v8", type=f"{HALVES} {BFLOATS}")
def read_modify_write_vector(
    m: Machine, sem: str | None, scope: str | None, op: str, vec: str, a: Pointer, b: list[Value]
) -> list[Value]:
    """Each element is atomic by itself."""
    if len(b) != int(vec[1]):
        raise InvalidPtx(f"expected {vec[1]} values, but found {len(b)}")
    reach = SCOPES[scope or "gpu"]
    with ordered(m, sem, reach):
        return [_modify(m, op, a + index * x.type.size, x, reach) for index, x in enumerate(b)]


@instruction("atom{.sem}{.scope}{.ss}.cas.type d, [a], b, c", **_CHOICES, type="b16 b32 b64")
def compare_and_swap(m: Machine, sem: str | None, scope: str | None, a: Pointer, b: Value, c: Value) -> Value:
    reach = SCOPES[scope or "gpu"]
    with ordered(m, sem, reach):
        if b.type.bits < U32.bits:
            return update(m, a, b.type, lambda old: old.eq(b).select(c, old), reach)
        return a.atomic("cmpxchg", b, c, scope=reach)


@instruction("fence{.sem}.scope", sem="sc acq_rel acquire release", scope=_CHOICES["scope"])
def fence(m: Machine, sem: str | None, scope: str) -> None:
    m.fence("seq_cst" if sem == "sc" else sem or "acq_rel", SCOPES[scope])


@instruction("membar.level", level="cta gl sys")
def memory_barrier(m: Machine, level: str) -> None:
    fence(m, "sc", "gpu" if level == "gl" else level)


@instruction("fence|membar.proxy.alias")
@instruction("fence.proxy.async{.ss}", ss=f"global {SHARED}")
def proxy_fence(m: Machine) -> None:
    fence(m, "sc", "sys")
