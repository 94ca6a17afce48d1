"""From a vector to one number. The order of the operations depends only on the vector's length."""

import math
import threading
from collections.abc import Sequence

from zluda_py.core import workspaces
from zluda_py.core.operations import LibraryCall
from zluda_py.core.streams import Stream
from zluda_py.device import Queue
from zluda_py.libraries.blas.kernels.launching import THREADS, Template, Thread, pieces
from zluda_py.libraries.blas.kernels.numbers import Number, arithmetic, part_types
from zluda_py.libraries.blas.kernels.operands import View
from zluda_py.libraries.blas.kernels.ptx import Code, Shared, Type, Value
from zluda_py.libraries.blas.problems import Element, Fold, Matrix, Reduction

_BLOCK_SHARE = 16 * THREADS  # elements that make another block worth its while
_MOST_BLOCKS = 1024
_FIELD_SIZE = 8
_STATE_SIZE = 3 * _FIELD_SIZE
_two_steps = threading.RLock()  # no other thread's reduction may come between them in a queue

State = Sequence[Value]  # what is known of some of the elements


def reduce(stream: Stream, problem: Reduction) -> None:
    fold, compute, x, y, address, element = problem
    compute = arithmetic(compute, x)
    result = Matrix(address, element, 1, 1, 0, 0)
    blocks = min(pieces(x.rows, _BLOCK_SHARE), _MOST_BLOCKS)
    if blocks == 1:
        _reduction.launch(stream, (1, 1, 1), fold, compute, x.rows, THREADS, 0, x, y, result)
        return
    context = stream.context

    def run(queue: Queue) -> None:
        """Only now is the queue known, and with it memory that no other stream or graph is using."""
        states = workspaces.address_for(context, queue, _MOST_BLOCKS * _STATE_SIZE)
        launches = _reduction.prepare(
            context, (blocks, 1, 1), fold, compute, x.rows, blocks * THREADS, states, x, y, None
        )
        launches += _reduction.prepare(
            context, (1, 1, 1), fold, compute, blocks, THREADS, states, None, None, result
        )
        with _two_steps:
            for launch in launches:
                launch.enqueue(queue)

    stream.submit(LibraryCall("blas_reduction", run, problem))


class _Sum:
    """A fold. This one is the dot product."""

    def __init__(self, code: Code, compute: Element) -> None:
        self._code, self._compute, self._type = code, compute, part_types(compute)[0]

    def empty(self) -> State:
        return Number.constant(self._code, self._compute).parts

    def single(self, index: Value, x: Number, y: Number | None) -> State:
        assert y
        return (x * y).parts

    def merge(self, a: State, b: State) -> State:
        return list(map(Value.__add__, a, b))

    def result(self, state: State) -> Number:
        return Number(self._compute, state)


class _AbsoluteSum(_Sum):
    def empty(self) -> State:
        return super().empty()[:1]

    def single(self, index: Value, x: Number, y: Number | None) -> State:
        return [_size(x)]

    def result(self, state: State) -> Number:
        return Number(self._compute.real, state)


class _Norm(_Sum):
    """Sums the squares at three scales, and at the end takes one that stayed in range."""

    def __init__(self, code: Code, compute: Element) -> None:
        super().__init__(code, compute)
        self._scale, self._too_small = (
            (2.0**86, 2.0**-90) if self._type is Type.F32 else (2.0**600, 2.0**-900)
        )

    def empty(self) -> State:
        return [self._code.constant(self._type, 0) for _ in range(3)]

    def single(self, index: Value, x: Number, y: Number | None) -> State:
        sums = self.empty()
        for total, scale in zip(sums, (1, self._scale, 1 / self._scale), strict=True):
            for part in x.parts:
                scaled = part * scale
                total.accumulate(scaled, scaled)
        return sums

    def result(self, state: State) -> Number:
        plain, raised, lowered = state
        small, large = plain < self._too_small, plain.equals(math.inf)
        root = raised.where(small, lowered.where(large, plain)).apply("sqrt.rn")
        root = (root * (1 / self._scale)).where(small, (root * self._scale).where(large, root))
        return Number(self._compute.real, [root])


class _Largest(_Sum):
    """The state is a key and an index. As in the reference BLAS, a NaN wins if it is first, or never."""

    sign = 1

    def empty(self) -> State:
        return [self._code.constant(self._type, -math.inf), self._code.constant(Type.S64, (1 << 63) - 1)]

    def single(self, index: Value, x: Number, y: Number | None) -> State:
        key = _size(x) * self.sign
        for_nan = self._code.constant(self._type, math.inf).where(index.equals(0), -math.inf)
        return [key.where(key.equals(key), for_nan), index]

    def merge(self, a: State, b: State) -> State:
        a_wins = (a[0] > b[0]) | (a[0].equals(b[0]) & (a[1] < b[1]))
        return [ours.where(a_wins, theirs) for ours, theirs in zip(a, b, strict=True)]

    def result(self, state: State) -> Number:
        return Number(Element.I64, [state[1] + 1])


class _Smallest(_Largest):
    sign = -1


_FOLDS = {
    Fold.DOT: _Sum,
    Fold.ABSOLUTE_SUM: _AbsoluteSum,
    Fold.NORM: _Norm,
    Fold.LARGEST: _Largest,
    Fold.SMALLEST: _Smallest,
}


def _size(x: Number) -> Value:
    return abs(x.real) + abs(x.parts[1]) if x.element.is_complex else abs(x.real)


@Template
def _reduction(
    thread: Thread,
    kind: Fold,
    compute: Element,
    length: Value,
    threads: Value,
    states: Value,
    x: View | None,
    y: View | None,
    result: View | None,
) -> None:
    """Without `x` it reads an earlier launch's `states`, and without `result` a block writes one."""
    code, fold = thread.code, _FOLDS[kind](thread.code, compute)
    state, zero = fold.empty(), code.constant(Type.S64, 0)

    def absorb(other: State) -> None:
        for field, merged in zip(state, fold.merge(state, other), strict=True):
            field.set(merged)

    def fields_at(index: Value) -> list[tuple[Value, str]]:
        address = index.times_plus(_STATE_SIZE, states)
        return [(field, f"[{address}+{number * _FIELD_SIZE}]") for number, field in enumerate(state)]

    with code.loop(thread.x.times_plus(THREADS, thread.number.to(Type.S64)), length, threads) as i:
        if x:
            absorb(fold.single(i, x.load(i, zero).to(compute), y.load(i, zero).to(compute) if y else None))
        else:
            absorb([code.compute(each.type, f"ld.global.{each.type}", place) for each, place in fields_at(i)])

    shared, active = Shared(code, [field.type for field in state], THREADS), code.constant(Type.S32, THREADS)
    with code.repeat(lambda: active > 1):
        shared.store(thread.number, state)
        code.barrier()
        active.set(active >> 1)
        with code.when(thread.number < active):
            absorb(shared.load(thread.number + active))
        code.barrier()
    with code.when(thread.number.equals(0)):
        if result:
            result.store(zero, zero, fold.result(state))
        else:
            for field, place in fields_at(thread.x):
                code.emit(f"st.global.{field.type}", place, field)
