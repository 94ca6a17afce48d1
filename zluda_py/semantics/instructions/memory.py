"""Moves, loads, stores and addresses."""

from zluda_py.errors import InvalidPtx
from zluda_py.kernel_ir.nodes import Space
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import B32, B64, B128, PRED, U8, U32, U64, PtxType
from zluda_py.semantics.value import Value

SHARED = "shared shared::cta shared::cluster"  # without clusters, a block is a cluster of one
SCOPES = {"cta": "block", "cluster": "block", "gpu": "device", "sys": "system"}

_REGISTER_TYPES = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64"
_CHOICES = {
    "type": f"b8 u8 s8 b128 {_REGISTER_TYPES}",
    "vec": "v2 v4 v8",
    "scope": " ".join(SCOPES),
    "l1": "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate",
    "l2": "L2::evict_normal L2::evict_first L2::evict_last",
    "prefetch": "L2::64B L2::128B L2::256B",
}
_HINTS = "{.cop}{.l1}{.l2}{.L2::cache_hint}"
_LOADS = _CHOICES | {
    "sem": "weak volatile relaxed acquire",
    "ss": f"const global local param param::entry param::func {SHARED}",
    "cop": "ca cg cs lu cv",
}
_STORES = _CHOICES | {
    "sem": "weak volatile relaxed release",
    "ss": f"global local param param::func {SHARED}",
    "cop": "wb cg cs wt",
}
_WINDOWS = f"const global local param param::entry {SHARED}"


@instruction("mov.type d, a", type=f"pred {_REGISTER_TYPES}")
def move(a: Value) -> Value:
    return a


@instruction("mov.vec.type d, a[]", vec="v2 v4", type=_CHOICES["type"])
@instruction("mov.type d, a[]", type="b128")
def move_vector(type: PtxType, a: list[Value], vec: str | None = None) -> list[Value]:
    if len(a) != _count(vec, type):
        raise InvalidPtx(f"expected {_count(vec, type)} values to move, but found {len(a)}")
    return a


def _access(sem: str | None, scope: str | None, cop: str | None, space: Space) -> dict[str, object]:
    """Besides the strong accesses, those that bypass a cache are how older code sees other blocks' writes."""
    if space in (Space.LOCAL, Space.ARGUMENTS) or (sem in (None, "weak") and cop not in ("cv", "wt")):
        return {}
    return {"ordering": "monotonic", "scope": SCOPES[scope or "sys"]}


def _count(vec: str | None, type: PtxType) -> int:
    return (int(vec[1]) if vec else 1) * (2 if type is B128 else 1)


@instruction(
    f"ld{{.mmio}}{{.sem}}{{.scope}}{{.ss}}{{.nc}}{_HINTS}{{.prefetch}}{{.vec}}.type d, [a]{{, policy:b64}}",
    **_LOADS,
)
@instruction("ldu{.ss}{.vec}.type d, [a]", **_LOADS | {"ss": "global"})
def load(
    m: Machine,
    space: Space,
    type: PtxType,
    a: Pointer,
    ss: str | None,
    vec: str | None = None,
    sem: str | None = None,
    scope: str | None = None,
    cop: str | None = None,
    nc: bool = False,
) -> Value | list[Value]:
    values = a.load_vector(
        type, _count(vec, type), invariant=nc or ss == "const", **_access(sem, scope, cop, space)
    )
    if sem == "acquire":
        m.fence("acquire", SCOPES[scope or "sys"])
    return values if len(values) > 1 else values[0]


@instruction(f"st{{.mmio}}{{.sem}}{{.scope}}{{.ss}}{_HINTS}{{.vec}}.type [a], b[]{{, policy:b64}}", **_STORES)
def store(
    m: Machine,
    space: Space,
    type: PtxType,
    a: Pointer,
    b: list[Value | None],
    vec: str | None,
    sem: str | None,
    scope: str | None,
    cop: str | None,
) -> None:
    if len(b) != _count(vec, type):
        raise InvalidPtx(f"expected {_count(vec, type)} values to store, but found {len(b)}")
    if isinstance(a, Pointer) and a.space is Space.ARGUMENTS:
        raise InvalidPtx("a kernel's parameters cannot be written")
    if sem == "release":
        m.fence("release", SCOPES[scope or "sys"])
    access = _access(sem, scope, cop, space)
    values = [value for value in b if value is not None]
    if len(values) == len(b):
        a.store_vector(values, **access)
    elif len(b) * type.bits != 256 or not isinstance(a, Pointer):
        raise InvalidPtx("only a store of 256 bits can leave out elements with '_'")
    else:
        for index, value in enumerate(b):
            if value is not None:
                (a + index * type.size).store(value, **access)


@instruction("cvta.ss.type d, a", ss=_WINDOWS, type="u32 u64")
def to_generic(m: Machine, ss: str, space: Space, a: Value) -> Value:
    return Pointer(space, m.constant_address(a) if ss == "const" else a).generic.to(a.type)


@instruction("cvta.to.ss.type d, a", ss=_WINDOWS, type="u32 u64")
def from_generic(space: Space, a: Value) -> Value:
    return Pointer(Space.GENERIC, a).within(space).address.to(a.type)


def is_in_window(m: Machine, space: Space, address: Value) -> Value:
    return address - m.window(space) < m.window_size(space).to(address.type)


@instruction("isspacep.ss p, a:any", ss=_WINDOWS)
def is_in_space(m: Machine, ss: str, space: Space, a: Value) -> Value:
    """Constant variables lie in global memory, and count as global."""
    a = a.bits.to(U64)
    if ss == "const":
        return m.constant(PRED, 0)
    if space is Space.GLOBAL:
        return ~(is_in_window(m, Space.SHARED, a) | is_in_window(m, Space.LOCAL, a))
    return is_in_window(m, space, a)


@instruction("prefetch{.ss}.level [a]", ss="global local", level="L1 L2 L2::evict_last L2::evict_normal")
@instruction("prefetch{.ss}.tensormap [a]", ss="const param")
@instruction("prefetchu.L1 [a]")
@instruction("applypriority{.ss}.L2::evict_normal [a], size:imm", ss="global")
@instruction("discard{.ss}.L2 [a], size:imm", ss="global")
def cache_hint() -> None:
    """A hint changes no result."""


_PRIORITIES = {
    "primary": "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged",
    "secondary": "L2::evict_first L2::evict_unchanged",
}


@instruction(
    "createpolicy.range{.ss}.primary{.secondary}.b64 d, [a], b:u32, c:u32", ss="global", **_PRIORITIES
)
@instruction("createpolicy.fractional.primary{.secondary}.b64 d{, fraction:f32}", **_PRIORITIES)
@instruction("createpolicy.cvt.L2.b64 d, a:b64")
def create_policy(m: Machine) -> Value:
    """A policy is opaque, and only ever a hint."""
    return m.constant(B64, 0)


@instruction(
    "cp.async.cop.ss.global{.L2::cache_hint}{.prefetch}"
    " [a], [b]:global, size:imm{, filled:any}{, policy:b64}",
    cop="ca cg",
    ss="shared shared::cta",
    prefetch=_CHOICES["prefetch"],
)
def copy_at_once(m: Machine, a: Pointer, b: Pointer, size: int, filled: Value | None) -> None:
    """Finishing early is allowed. `filled` is how many bytes to read, or a predicate to read none."""
    if size not in (4, 8, 16):
        raise InvalidPtx("the size of a copy must be 4, 8 or 16")
    if filled is None or filled.type.bits == 64:  # that is the cache policy
        filled = m.u32(size)
    length = filled.select(0, m.u32(size)) if filled.type is PRED else filled.to(U32)
    with m.when(length >= size):
        a.store_vector(b.load_vector(B32, size // 4))
    with m.when(length < size):
        a.store_vector([m.u32(0)] * (size // 4))
        index = m.cell(m.u32(0))
        with m.loop() as leave_if:
            leave_if(index.get() >= length)
            (a + index.get()).store((b + index.get()).load(U8))
            index.set(index.get() + 1)


@instruction("cp.async.commit_group")
@instruction("cp.async.wait_group count:imm")
@instruction("cp.async.wait_all")
def wait_for_copies() -> None:
    """Every copy has already finished."""


@instruction("stacksave.type d", type="u32 u64")
def save_stack(m: Machine, type: PtxType) -> Value:
    return m.stack_pointer.get().to(type)


@instruction("stackrestore.type a", type="u32 u64")
def restore_stack(m: Machine, a: Value) -> None:
    m.stack_pointer.set(a.to(U32))


@instruction("alloca.type d, size{, alignment:imm}", type="u32 u64")
def allocate_on_stack(m: Machine, size: Value, alignment: int | None) -> Value:
    alignment = alignment or 8
    if alignment < 0 or alignment.bit_count() != 1:
        raise InvalidPtx(f"an alignment must be a power of two, not {alignment}")
    m.layout.local.alignment = max(m.layout.local.alignment, alignment)
    return m.push(size, alignment).to(size.type)
