"""Accesses whose lanes lie close together, as one vector for each run of lanes.

AVX2's masks are costly, so there an access is written for a whole warp. Any other warp does it on an *image*,
a buffer laid out like the memory, which a helper fills or empties.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from zluda_py.cpu_backend import rows
from zluda_py.cpu_backend.abi import BlockField
from zluda_py.cpu_backend.helpers import call_helper, each_lane, lane_address
from zluda_py.cpu_backend.prefetch import CACHE_LINE, LONG_RUN
from zluda_py.cpu_backend.vectors import ALL_LANES, Lanes, VectorBuilder, i32, run_mask
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name
from zluda_py.llvm_ir.operations import overload

MAX_STRIDE = 32
IMAGE = Operand("ptr", "%image")
_PAGE = 4096
_GROUP = 8  # lanes that a helper stores together, if they are all running

PointerAt = Callable[[Operand], Operand]


def allocate_image(code: VectorBuilder) -> None:
    code.do(f"{IMAGE.text} = alloca [{WARP_SIZE * MAX_STRIDE} x i8], align {CACHE_LINE}")


def does_not_wrap(code: VectorBuilder, address: Lanes) -> list[Operand]:
    """The conditions under which each run's addresses follow the stride."""
    shape = address.shape
    needed = shape.wrap.step * (shape.width - 1) if shape.wrap else 0
    return [code.compare("uge", room, needed) for room in dict.fromkeys(address.rooms)]


class Runs:
    """Each lane has `span` elements of its run's vector, and uses the first `count`."""

    def __init__(
        self, code: VectorBuilder, address: Lanes, pointer_at: PointerAt, type: Type, count: int, sorts: bool
    ) -> None:
        """Unless it `sorts`, the values are pieces of memory as they come: see `elementwise`."""
        self._sorts = sorts
        self._code = code
        self._address = address
        self._shape = shape = address.shape
        self._type = type
        self._count = count
        self._span = shape.stride * 8 // type.bits
        self._length = shape.width * self._span
        self._has_rows = (
            sorts and type.bits == 32 and count == self._span == rows.ROW_WORDS and code.isa.lanes == 8
        )
        pointers = {base: pointer_at(base) for base in dict.fromkeys(address.bases)}
        self.pointers = [pointers[base] for base in address.bases]

    # With the processor's masks

    def load_masked(self, mask: Operand) -> list[Operand]:
        if self._is_whole(mask):
            return self._load(self.pointers)
        code, type = self._code, type_name(self._type, self._length)
        intrinsic = f"llvm.masked.load.{overload(self._type, self._length)}.p0"
        loads = (
            code.call(type, intrinsic, pointer, i32(1), predicate, Operand(type, "zeroinitializer"))
            for pointer, predicate in zip(self.pointers, self._predicates(mask), strict=True)
        )
        # Without the freeze, LLVM 22.1 merges the load into a later select by the same mask, past any store.
        return self._joined([self._dealt(code.freeze(loaded)) for loaded in loads])

    def store_masked(self, values: Sequence[Operand], mask: Operand) -> list[Operand]:
        vectors = self._interleaved(values)
        if self._is_whole(mask):
            return self._store(vectors, self.pointers)
        intrinsic = f"llvm.masked.store.{overload(self._type, self._length)}.p0"
        for vector, pointer, predicate in zip(vectors, self.pointers, self._predicates(mask), strict=True):
            self._code.call("void", intrinsic, vector, pointer, i32(1), predicate)
        return []

    # In this thread's own memory, which has margins. Idle lanes' places may be read and rewritten.

    def load_private(self, mask: Operand) -> list[Operand]:
        return self._load(self._pointers_of_running(mask))

    def store_private(self, values: Sequence[Operand], mask: Operand) -> list[Operand]:
        code, vectors = self._code, self._interleaved(values)
        if self._is_whole(mask):
            return self._store(vectors, self.pointers)
        pointers = self._pointers_of_running(mask)
        for vector, pointer, predicate in zip(vectors, pointers, self._predicates(mask), strict=True):
            code.store(code.select(predicate, vector, code.freeze(code.load(vector.type, pointer))), pointer)
        return []

    # By way of the image, unless all goes well. These need lanes with no gaps between them.

    def load_staged(self, mask: Operand) -> list[Operand]:
        def fill_image() -> list[Operand]:
            self._call(_fill_image, mask)
            return self._image_pointers()

        conditions = self._is_plain(mask)
        if not conditions:
            return self._load(self.pointers)
        return self._load(self._code.either(conditions, lambda: self.pointers, fill_image))

    def store_staged(self, values: Sequence[Operand], mask: Operand, block: Operand | None) -> None:
        """With the `struct block`, the store may bypass the cache. It is counted there if it does not."""
        code = self._code
        can_mask = self._type.bits in code.isa.masked_stores
        vectors = self._interleaved(values)

        def directly() -> list[Operand]:
            return self.store_masked(values, mask) if can_mask else self._store(vectors, self.pointers)

        def by_image() -> list[Operand]:
            self._store(vectors, self._image_pointers())
            self._call(_empty_image, mask)
            return []

        def through_cache() -> list[Operand]:
            if block:
                stored, size = code.offset(block, BlockField.STORED.value), WARP_SIZE * self._shape.stride
                code.store(code.binary("add", code.load("i64", stored, 8), size), stored, 8)
            conditions = self._is_plain(ALL_LANES if can_mask else mask)
            return code.either(conditions, directly, by_image) if conditions else directly()

        def past_cache() -> list[Operand]:
            for vector, pointer in zip(vectors, self.pointers, strict=True):
                code.do(f"store {vector}, {pointer}, align {CACHE_LINE}, !nontemporal !{{i32 1}}")
            return []

        if block is None:
            through_cache()
            return
        streams = code.load("i32", code.offset(block, BlockField.STREAMS.value), 4)
        starts = reduce(partial(code.binary, "or"), self._starts())
        is_aligned = code.compare("eq", code.binary("and", starts, CACHE_LINE - 1), 0)
        can_stream = reduce(
            partial(code.binary, "and"), [code.any_of(streams), is_aligned, *self._is_plain(mask)]
        )
        code.either([code.compare("eq", can_stream, 0)], through_cache, past_cache)

    def _is_plain(self, mask: Operand) -> list[Operand]:
        is_whole = [] if mask == ALL_LANES else [self._code.compare("eq", mask, ALL_LANES)]
        return is_whole + does_not_wrap(self._code, self._address)

    def _image_pointers(self) -> list[Operand]:
        shape = self._shape
        return [self._code.offset(IMAGE, run * shape.width * shape.stride) for run in range(shape.runs)]

    def _starts(self) -> list[Operand]:
        return [self._code.cast("ptrtoint", pointer, "i64") for pointer in self.pointers]

    def _call(self, body: Callable[[VectorBuilder, Lanes, Operand, Operand], None], mask: Operand) -> None:
        def write_body(helper: VectorBuilder, image: Operand, mask: Operand, *parts: Operand) -> None:
            body(helper, Lanes(Type.I64, self._shape, parts), image, mask)

        name = f"{body.__name__} {tuple(self._shape._replace(zeros=0))}"
        call_helper(self._code, name, write_body, IMAGE, mask, *self._starts(), *self._address.rooms)

    # Between the lanes' values and the runs' vectors

    def _is_whole(self, mask: Operand) -> bool:
        return mask == ALL_LANES and self._span == self._count

    def _predicates(self, mask: Operand) -> list[Operand]:
        slots = range(self._span)
        owners = [lane if slot < self._count else None for lane in range(WARP_SIZE) for slot in slots]
        return self._code.cut(self._code.predicate(mask, owners), self._shape.runs)

    def _pointers_of_running(self, mask: Operand) -> list[Operand]:
        if mask == ALL_LANES or self._shape.runs == 1:
            return self.pointers
        return _unless_idle(self._code, self._address, self.pointers, mask, IMAGE)

    def _load(self, pointers: Sequence[Operand]) -> list[Operand]:
        loaded = {pointer: self._load_run(pointer) for pointer in dict.fromkeys(pointers)}
        return self._joined([loaded[pointer] for pointer in pointers])

    def _load_run(self, pointer: Operand) -> list[Operand]:
        code, shape = self._code, self._shape
        if not self._has_rows:
            return self._dealt(self._load_in_order(pointer))
        registers = [
            rows.load_register_of_rows(code, lambda lane: code.offset(pointer, lane * shape.stride), first)
            for first in range(0, shape.width, code.isa.lanes)
        ]
        whole = type_name(self._type, shape.width)
        return [code.cast("bitcast", code.concatenate(word), whole) for word in zip(*registers, strict=True)]

    def _load_in_order(self, pointer: Operand) -> Operand:
        """LLVM would scramble the pieces of a long run, and hide from the processor where it is heading."""
        code, size = self._code, self._shape.width * self._shape.stride
        piece = 4 * code.isa.lanes
        if size < LONG_RUN or size.bit_count() > 1:
            return code.load(type_name(self._type, self._length), pointer)
        type = type_name(self._type, 8 * piece // self._type.bits)
        places = (code.offset(pointer, at) for at in range(0, size, piece))
        return code.concatenate(
            [code.emit(type, f"load volatile {type}, {place}, align 1") for place in places]
        )

    def _dealt(self, vector: Operand) -> list[Operand]:
        return self._code.deal(vector, self._span)[: self._count] if self._sorts else [vector]

    def _joined(self, by_run: Sequence[Sequence[Operand]]) -> list[Operand]:
        joined = [self._code.concatenate(pieces) for pieces in zip(*by_run, strict=True)]
        return joined if self._sorts else self._code.cut(joined[0], self._count)

    def _interleaved(self, values: Sequence[Operand]) -> list[Operand]:
        code, count = self._code, self._count
        if self._has_rows:
            whole = type_name(self._type, WARP_SIZE * count)
            wide = code.cast("bitcast", code.concatenate(rows.rows_of(code, values)), whole)
        else:
            wide = code.concatenate(values)
            if self._span > 1 and self._sorts:
                slots = range(self._span)
                order = (slot % count * WARP_SIZE + lane for lane in range(WARP_SIZE) for slot in slots)
                wide = code.pick(wide, order)
        return code.cut(wide, self._shape.runs)

    def _store(self, vectors: Sequence[Operand], pointers: Sequence[Operand]) -> list[Operand]:
        for vector, pointer in zip(vectors, pointers, strict=True):
            self._code.store(vector, pointer)
        return []


def _unless_idle(
    code: VectorBuilder, address: Lanes, pointers: Sequence[Operand], mask: Operand, spare: Operand
) -> list[Operand]:
    return [
        code.select(code.any_of(code.binary("and", mask, run_mask(address.shape, run))), pointer, spare)
        for run, pointer in enumerate(pointers)
    ]


# The helpers. Their addresses are whole ones, with the displacement.


def _fill_image(code: VectorBuilder, address: Lanes, image: Operand, mask: Operand) -> None:
    """What idle lanes point to can be read if it shares a page with a running lane."""
    shape = address.shape
    size = shape.width * shape.stride
    fits = [code.compare("ule", code.binary("and", base, _PAGE - 1), _PAGE - size) for base in address.bases]

    def by_runs() -> list[Operand]:
        pointers = [code.cast("inttoptr", base, "ptr") for base in address.bases]
        for run, pointer in enumerate(_unless_idle(code, address, pointers, mask, image)):
            _copy(code, pointer, code.offset(image, run * size), size)
        return []

    def by_lanes() -> list[Operand]:
        with each_lane(code, mask) as lane:
            _copy(code, *_places_of_lane(code, address, image, lane), shape.stride)
        return []

    code.either(fits + does_not_wrap(code, address), by_runs, by_lanes)


def _empty_image(code: VectorBuilder, address: Lanes, image: Operand, mask: Operand) -> None:
    shape, is_regular = address.shape, does_not_wrap(code, address)

    def store_group(first: int, rest: Operand) -> Operand:
        lanes = i32((1 << _GROUP) - 1 << first)

        def store() -> list[Operand]:
            start = code.cast("inttoptr", address.bases[first // shape.width], "ptr")
            place = code.offset(start, first % shape.width * shape.stride)
            _copy(code, code.offset(image, first * shape.stride), place, _GROUP * shape.stride)
            return [code.binary("xor", rest, lanes)]

        is_full = code.compare("eq", code.binary("and", mask, lanes), lanes)
        return code.either([is_full, *is_regular], store, lambda: [rest])[0]

    rest = mask
    for first in range(0, WARP_SIZE, _GROUP):
        rest = store_group(first, rest)
    code.branch(code.any_of(rest), "lanes", "done")
    code.start_block("lanes")
    with each_lane(code, rest) as lane:
        memory, slot = _places_of_lane(code, address, image, lane)
        _copy(code, slot, memory, shape.stride)
    code.jump("done")
    code.start_block("done")


def _places_of_lane(
    code: VectorBuilder, address: Lanes, image: Operand, lane: Operand
) -> tuple[Operand, Operand]:
    memory = code.cast("inttoptr", lane_address(code, address, lane), "ptr")
    return memory, code.offset(image, code.binary("mul", lane, address.shape.stride))


def _copy(code: VectorBuilder, source: Operand, destination: Operand, size: int) -> None:
    """A register at a time, since a helper must save each one that it uses."""
    step = min(size, 4 * code.isa.lanes)
    for at in range(0, size, step):
        type = f"<{step // 4} x i32>" if step > 8 else f"i{8 * step}"
        code.store(code.load(type, code.offset(source, at)), code.offset(destination, at))
