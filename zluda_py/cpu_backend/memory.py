"""Loads, stores and atomics. Idle lanes never fault, and never write what other threads can see.

By the shape of its address, an access is one scalar access a run, one masked vector access a run, a gather,
or a loop over the lanes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from zluda_py.cpu_backend import atomics, rows, short_rows
from zluda_py.cpu_backend.addressing import Reference, accessed_type
from zluda_py.cpu_backend.helpers import (
    VALUES,
    call_helper,
    lane_slot,
    put_vectors,
    take_vectors,
)
from zluda_py.cpu_backend.indices import guess_consecutive
from zluda_py.cpu_backend.machine import MATRICES
from zluda_py.cpu_backend.prefetch import CACHE_LINE, prefetch_for_run
from zluda_py.cpu_backend.runs import MAX_STRIDE, Runs, does_not_wrap
from zluda_py.cpu_backend.scattered import Act, ScatteredAddress, WholeWarp, unrolled
from zluda_py.cpu_backend.shapes import Shape
from zluda_py.cpu_backend.tiles import Tile
from zluda_py.cpu_backend.trails import Run
from zluda_py.cpu_backend.vectors import ALL_LANES, Lanes, VectorBuilder, i32, run_mask, varying
from zluda_py.kernel_ir.nodes import WARP_SIZE, Access, Node, Op, Space
from zluda_py.llvm_ir import Operand, type_name
from zluda_py.llvm_ir.operations import overload

_MAX_GAP_FACTOR = 4  # a strided access is done as a wide one if that is at most so many times the size

Transfer = Callable[[Sequence[Operand]], list[Operand]]


def emit_fence(code: VectorBuilder, access: Access) -> None:
    """A block runs on one thread, so within it only the compiler needs holding back."""
    if access.scope == "block" or access.ordering == "monotonic":
        code.do('fence syncscope("singlethread") acq_rel')
    else:
        code.do(f"fence {access.ordering}")


class Windows(NamedTuple):
    starts: Mapping[Space, Operand]
    block: Operand  # the `struct block`, which may always be read


class MemoryAccess:
    def __init__(
        self, code: VectorBuilder, windows: Windows, mask: Operand, node: Node, address: Lanes, sorts: bool
    ) -> None:
        self.striding_runs: list[Run] = []  # what it has loaded, if it is in a grid-stride loop
        self._sorts = sorts
        reference: Reference = node.detail
        self._code = code
        self._windows = windows
        self._mask = mask
        self._address = address
        self._access, self._displacement = reference.access, reference.displacement
        self._may_guess = not reference.is_looked_up and self._access.space is not Space.LOCAL
        self._reference = reference
        self._is_indivisible = reference.is_indivisible
        self._window = windows.starts.get(self._access.space)
        self._type = accessed_type(node)
        self._size = self._type.bits // 8
        self._count = self._access.count
        self._is_load, self._is_store = node.op is Op.LOAD, node.op is Op.STORE
        self._has_rows = self._size == 4 and self._count == rows.ROW_WORDS
        is_short = self._size * self._count <= short_rows.LONGEST_ROW
        self._has_short_rows = is_short and node.op is Op.LOAD

    def load(self, shape: Shape) -> list[Lanes]:
        if self._access.operation == MATRICES:
            return self._load_matrices()
        with self._ordered():
            if shape.varies:
                return [varying(self._type, vector) for vector in self._transfer(())]
            return [Lanes(self._type, shape, column) for column in zip(*self._load_once_a_run(), strict=True)]

    def store(self, values: Sequence[Lanes]) -> None:
        with self._ordered():
            if self._address.shape.is_uniform and not self._is_indivisible:
                self._store_one_lane(values)
            else:
                self._transfer([self._code.vector(value) for value in values])

    def atomic(self, values: Sequence[Lanes]) -> Lanes:
        code, type, access = self._code, self._type, self._access
        put_vectors(code, type, [code.vector(value) for value in values])
        is_contended = self._window is None
        name = f"{access.operation}.{type.llvm}.{access.ordering if is_contended else 'private'}"
        if self._address.shape.is_uniform:

            def write_body(helper: VectorBuilder, pointer: Operand, mask: Operand) -> None:
                atomics.update_one_address(helper, access, type, is_contended, pointer, mask)

            call_helper(
                code, f"{name}.together", write_body, self._pointer(self._address.parts[0]), self._mask
            )
        else:

            def update(helper: VectorBuilder, pointer: Operand, lane: Operand) -> None:
                atomics.update(helper, access, type, is_contended, pointer, lane)

            def tally(helper: VectorBuilder, pointer_of: rows.PointerOf) -> None:
                atomics.tally(helper, access, type, pointer_of, is_alike)

            is_alike = all(value.shape.is_uniform for value in values)
            if is_contended or self._reference.is_used:
                self._for_each_lane(name, update)
            else:
                self._for_each_lane(f"{name}.tally{'.alike' * is_alike}", update, tally)
        return varying(type, take_vectors(code, type, 1)[0])

    def _load_matrices(self) -> list[Lanes]:
        ways = (partial(way, self._count) for way in (short_rows.load_matrix_row, short_rows.load_matrices))
        self._for_each_lane(f"matrices.{self._count}", *ways)
        return [varying(self._type, vector) for vector in take_vectors(self._code, self._type, self._count)]

    @contextmanager
    def _ordered(self) -> Iterator[None]:
        """Vector accesses cannot be atomic, but each aligned element of one is; fences give the order."""
        ordering = self._access.ordering if self._window is None else None
        if ordering and self._is_store:
            emit_fence(self._code, self._access)
        yield
        if ordering and (not self._is_store or ordering == "seq_cst"):
            emit_fence(self._code, self._access)

    def _pointer(self, address: Operand) -> Operand:
        code = self._code
        # An idle lane may put a run's base before the window, so the offset is signed.
        start = code.offset(self._window, address) if self._window else code.cast("inttoptr", address, "ptr")
        return code.offset(start, self._displacement)

    # One address for a run of lanes

    def _load_once_a_run(self) -> Iterator[list[Operand]]:
        code, shape = self._code, self._address.shape
        for run, base in enumerate(self._address.bases):
            pointer = self._pointer(base)
            if shape.runs > 1 and self._mask != ALL_LANES:
                lanes = code.binary("and", self._mask, run_mask(shape, run))
                pointer = code.select(code.any_of(lanes), pointer, self._windows.block)
            places = (code.offset(pointer, index * self._size) for index in range(self._count))
            yield [code.load(self._type.llvm, place, self._size) for place in places]

    def _store_one_lane(self, values: Sequence[Lanes]) -> None:
        code, pointer = self._code, self._pointer(self._address.parts[0])
        for index, value in enumerate(values):
            if value.shape.is_uniform:
                scalar = value.parts[0]
            else:
                scalar = code.extract(code.vector(value), code.first_lane(self._mask))
            code.store(scalar, code.offset(pointer, index * self._size), self._size)

    # An address for each lane. These store `values`, or load if there are none.

    def _transfer(self, values: Sequence[Operand]) -> list[Operand]:
        code, address, mask = self._code, self._address, self._mask
        if self._has_rows and address.shape.varies and not values and self._access.space is Space.SHARED:
            tile = code.once((Tile, address, mask), lambda: Tile(code, address, mask))
            return tile.load(self._pointer, self._type, otherwise=lambda: self._lane_by_lane(()))
        if self._is_indivisible or (self._has_rows and address.shape.varies):
            return self._lane_by_lane(values)
        prefers_rows = self._has_rows or (self._has_short_rows and self._count > 1 and address.shape.varies)
        can_gather = code.isa.has_gather and self._size >= 4 and not prefers_rows
        scattered = self._gather if can_gather else self._lane_by_lane
        if not address.shape.varies:
            return self._in_runs(values, address, [], scattered)
        guess = guess_consecutive(code, address, self._count * self._size) if self._may_guess else None
        if guess is None:
            return scattered(values)
        consecutive, differing = guess
        is_right = code.compare("eq", code.binary("and", differing, mask), 0)
        return self._in_runs(values, consecutive, [is_right], scattered)

    def _in_runs(
        self, values: Sequence[Operand], address: Lanes, conditions: list[Operand], scattered: Transfer
    ) -> list[Operand]:
        """`address` is right if the conditions hold."""
        code, shape, mask = self._code, address.shape, self._mask
        span, misfit = divmod(shape.stride, self._size)
        has_gaps = span > self._count
        is_dense = not misfit and self._count <= span <= _MAX_GAP_FACTOR * self._count
        can_mask = self._type.bits in (code.isa.masked_stores if self._is_store else code.isa.masked_loads)
        is_private = self._access.space in (Space.SHARED, Space.LOCAL) and not code.isa.has_mask_registers
        if not is_dense or shape.stride > MAX_STRIDE or (has_gaps and not (can_mask or is_private)):
            return scattered(values)

        runs = Runs(code, address, self._pointer, self._type, self._count, self._sorts)
        if self._is_load and not self._window:
            self._prefetch(runs.pointers, shape.width * shape.stride)
        if not (self._window or has_gaps or conditions):
            if self._is_store:
                may_stream = self._reference.may_stream and not shape.width * shape.stride % CACHE_LINE
                runs.store_staged(values, mask, self._windows.block if may_stream else None)
                return []
            if not (code.isa.has_mask_registers and (self._sorts or not shape.wrap)):
                return runs.load_staged(mask)

        conditions = conditions + does_not_wrap(code, address)
        if is_private:
            move = partial(runs.store_private, values) if self._is_store else runs.load_private
        else:
            move = partial(runs.store_masked, values) if self._is_store else runs.load_masked
            if not can_mask and mask != ALL_LANES:
                conditions.append(code.compare("eq", mask, ALL_LANES))
                mask = ALL_LANES
        if not conditions:
            return move(mask)
        otherwise = scattered if self._address.shape.varies else self._lane_by_lane
        return code.either(conditions, lambda: move(mask), lambda: otherwise(values))

    def _prefetch(self, starts: Sequence[Operand], size: int) -> None:
        for start in dict.fromkeys(starts):
            if self._reference.strides_over_grid:
                self.striding_runs.append(Run(start, size))
            else:
                prefetch_for_run(self._code, start, size, self._reference.block_step)

    def _gather(self, values: Sequence[Operand]) -> list[Operand]:
        code, type = self._code, type_name(self._type, WARP_SIZE)
        pointers_type, addresses = f"<{WARP_SIZE} x ptr>", code.vector(self._address)
        suffix = f"{overload(self._type, WARP_SIZE)}.v{WARP_SIZE}p0"
        results = []
        for index in range(self._count):
            displacement = self._displacement + index * self._size
            if self._window:
                start = code.offset(self._window, displacement)
                pointers = code.emit(pointers_type, f"getelementptr i8, {start}, {addresses}")
            else:
                pointers = code.cast("inttoptr", code.binary("add", addresses, displacement), pointers_type)
            where = (pointers, i32(1), code.predicate(self._mask))
            if self._is_store:
                code.call("void", f"llvm.masked.scatter.{suffix}", values[index], *where)
            else:
                results.append(
                    code.call(type, f"llvm.masked.gather.{suffix}", *where, Operand(type, "zeroinitializer"))
                )
        return results

    def _lane_by_lane(self, values: Sequence[Operand]) -> list[Operand]:
        type, count, is_store = self._type, self._count, self._is_store

        def copy(helper: VectorBuilder, pointer: Operand, lane: Operand) -> None:
            """All of a lane's values move in one instruction."""
            element, whole = f"i{type.bits}", f"<{count} x i{type.bits}>"
            slots = [lane_slot(helper, VALUES, type, lane, index) for index in range(count)]
            if is_store:
                parts = [helper.load(f"<1 x {element}>", slot) for slot in slots]
                helper.do(f"store volatile {helper.concatenate(parts)}, {pointer}, align 1")
            else:
                loaded = helper.emit(whole, f"load volatile {whole}, {pointer}, align 1")
                for index, slot in enumerate(slots):
                    helper.store(helper.extract(loaded, i32(index)), slot)

        if self._has_short_rows:
            self._for_each_lane(f"load.{count}x{type.bits}", copy, partial(short_rows.load, type, count))
            return take_vectors(self._code, type, count)

        put_vectors(self._code, type, values)
        move_rows = rows.store_rows if is_store else rows.load_rows if self._window else rows.load_global_rows
        whole_warp = move_rows if self._has_rows else unrolled(copy)
        self._for_each_lane(f"{'store' if is_store else 'load'}.{count}x{type.bits}", copy, whole_warp)
        return [] if is_store else take_vectors(self._code, type, count)

    def _for_each_lane(self, name: str, act: Act, whole_warp: WholeWarp | None = None) -> None:
        address = ScatteredAddress(self._code, self._address, self._window, self._displacement)
        may_repeat = self._is_load and not self._access.operation
        address.for_each_lane(name, self._mask, act, whole_warp, may_repeat)
