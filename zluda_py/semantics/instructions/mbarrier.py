"""Barrier objects in shared memory, at which threads arrive and wait in separate steps."""

from zluda_py.kernel_ir.nodes import Space
from zluda_py.semantics.instructions.memory import SHARED
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import U32, U64
from zluda_py.semantics.value import Value

# From its lowest bit, an object holds the pending arrivals, the expected ones, the phase's parity, and the
# bytes of pending transactions. Those come last because they can be negative.
_EXPECTED, _PHASE, _TRANSACTIONS = 20, 40, 41
_COUNT_MASK = (1 << _EXPECTED) - 1
_WHERE = {"scope": "cta cluster", "ss": SHARED}


def _change(m: Machine, barrier: Pointer, difference: Value) -> Value:
    """Gives the state before. The thread that leaves nothing pending starts the next phase."""
    barrier = barrier.within(Space.SHARED)
    m.fence("release", "block")
    before = barrier.atomic("add", difference, scope="block")
    after = before + difference
    with m.when(((after & _COUNT_MASK) | (after >> _TRANSACTIONS)).eq(0)):
        barrier.atomic("xor", ((after >> _EXPECTED) & _COUNT_MASK) | (1 << _PHASE), scope="block")
    return before


@instruction("mbarrier.init{.ss}.b64 [a], count:u32", **_WHERE)
def initialize(a: Pointer, count: Value) -> None:
    a.within(Space.SHARED).store(count.to(U64) | (count.to(U64) << _EXPECTED))


@instruction("mbarrier.inval{.ss}.b64 [a]", **_WHERE)
def invalidate() -> None:
    """An object is plain memory, so there is nothing to give back."""


@instruction(
    "mbarrier.op{.kind}{.sem}{.scope}{.ss}.b64 d, [a]{, count:u32}",
    op="arrive arrive_drop",
    kind="noComplete expect_tx",
    sem="release relaxed",
    **_WHERE,
)
def arrive(m: Machine, op: str, kind: str | None, a: Pointer, count: Value | None) -> Value:
    one = m.constant(U64, 1)
    given = one if count is None else count.to(U64)
    arrivals, transactions = (one, given << _TRANSACTIONS) if kind == "expect_tx" else (given, one.like(0))
    dropped = arrivals << _EXPECTED if op == "arrive_drop" else 0
    return _change(m, a, transactions - arrivals - dropped)


@instruction("mbarrier.op{.relaxed}{.scope}{.ss}.b64 [a], count:u32", op="expect_tx complete_tx", **_WHERE)
def count_transactions(m: Machine, op: str, a: Pointer, count: Value) -> None:
    difference = count.to(U64) << _TRANSACTIONS
    _change(m, a, difference if op == "expect_tx" else -difference)


@instruction("cp.async.mbarrier.arrive{.noinc}{.ss}.b64 [a]", **_WHERE)
def arrive_after_copies(m: Machine, noinc: bool, a: Pointer) -> None:
    """The copies have finished. Without .noinc the arrival only cancels its own increment."""
    if noinc:
        _change(m, a, m.constant(U64, -1))


_WAITS = {"op": "test_wait try_wait", "sem": "acquire relaxed", **_WHERE}


@instruction("mbarrier.op{.sem}{.scope}{.ss}.b64 p, [a], state:b64{, patience:u32}", **_WAITS)
@instruction("mbarrier.op.parity{.sem}{.scope}{.ss}.b64 p, [a], state:u32{, patience:u32}", **_WAITS)
def has_completed(m: Machine, a: Pointer, state: Value, parity: bool = False) -> Value:
    now = a.within(Space.SHARED).load(U64, ordering="monotonic", scope="block")
    m.fence("acquire", "block")
    return now.bit(_PHASE) ^ state.bit(0 if parity else _PHASE)


@instruction("mbarrier.pending_count.b64 d, state:b64")
def pending_count(state: Value) -> Value:
    return (state & _COUNT_MASK).to(U32)
