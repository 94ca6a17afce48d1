"""Does `ldmatrix`, `wmma.load` and `wmma.store` in the matrix unit's layout, which saves the shuffles."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from zluda_py.amdgpu_backend.matrix_editor import Editor
from zluda_py.amdgpu_backend.matrix_layouts import WARP, Layout, Names, Position, Setting, pick, settings
from zluda_py.amdgpu_backend.matrix_machine import MatrixAccess
from zluda_py.amdgpu_backend.matrix_offsets import without_offset
from zluda_py.amdgpu_backend.matrix_units import Form
from zluda_py.kernel_ir.nodes import PURE, WARP_SIZE, Node, Op, Space
from zluda_py.semantics.fragments import WIDTHS, WORD, number
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import U32, integer
from zluda_py.semantics.value import Value, join

_WIDEST = 128
_KEEPS_MEMORY = PURE | {Op.LOAD, Op.CALL, Op.SHUFFLE, Op.BALLOT, Op.WARP_INTRINSIC}

Words = tuple[Node, ...]


class _Stored(NamedTuple):
    contiguous: Names  # the bits of the index that count elements in memory, from the lowest
    locate: Callable[[Setting], Pointer]  # this lane's element of that index


def can_load(editor: Editor, words: Words, seen: Layout) -> bool:
    """Whether these words are loaded in a way that `load` can repeat."""
    if not all(word.op is Op.ELEMENT and isinstance(word.operands[0].detail, MatrixAccess) for word in words):
        return False
    loads = sorted({word.operands[0] for word in words}, key=editor.rank)
    block, access = editor.block_of(loads[0]), loads[0].detail
    if block not in editor.convergence.whole or block is not editor.block_of(loads[-1]):
        return False
    if any(load.detail.fragment for load in loads):
        is_in_order = [word.detail for word in words] == list(range(access.count))
        return len(loads) == 1 and is_in_order and WIDTHS[access.fragment.format] == seen.width
    between = block.body[editor.rank(loads[0])[1] : editor.rank(loads[-1])[1]]
    return (
        all(load.detail.transposed == access.transposed for load in loads)
        and (seen.width == 16 or not access.transposed)
        and all(node.op in _KEEPS_MEMORY for node in between)
    )


def load(editor: Editor, words: Words, form: Form) -> list[Value]:
    last = max((word.operands[0] for word in words), key=editor.rank)
    with editor.at(last):
        stored = _fragment(editor, last, form) if last.detail.fragment else _rows(editor, words, last, form)
        width, places = _pieces(stored, form.native)
        if width >= WORD:
            return [word for place in places for word in place.load_vector(U32, width // WORD)]
        pieces, step = [place.load(integer(width)) for place in places], WORD // width
        return [join(pieces[i : i + step]) for i in range(0, len(pieces), step)]


def store(editor: Editor, node: Node, words: list[Value], form: Form) -> None:
    with editor.at(node):
        width, places = _pieces(_fragment(editor, node, form), form.native)
        pieces = [piece for word in words for piece in word.split(integer(min(width, WORD)))]
        step = max(width // WORD, 1)
        for index, place in enumerate(places):
            place.store_vector(pieces[index * step : (index + 1) * step])


def _pieces(stored: _Stored, layout: Layout) -> tuple[int, Iterator[Pointer]]:
    """The width of the widest accesses that will do, and their addresses."""
    own, run = layout.within + layout.word, 0
    while run < len(own) and own[: run + 1] == stored.contiguous[: run + 1] and layout.width << run < _WIDEST:
        run += 1
    return layout.width << run, map(stored.locate, settings(own[run:]))


def _fragment(editor: Editor, node: Node, form: Form) -> _Stored:
    access: MatrixAccess = node.detail
    assert access.fragment
    holders = {"l": form.seen.lane, "e": form.seen.within + form.seen.word}
    rows, columns = (tuple(holders[at[0]][int(at[1])] for at in axis) for axis in access.fragment.lines)
    base, offset = without_offset(node.operands[0])
    stride, zero = node.operands[1], editor.machine.u32(0)

    def locate(bits: Setting) -> Pointer:
        start, step = (_of_warp(editor, value, bits, node) for value in (base, stride))

        def distance(position: Position) -> Value:
            row, column = (
                number([position[n] for n in axis], zero).to(start.type) for axis in (rows, columns)
            )
            return (row * step.to(start.type) + column) * (form.seen.width // 8)

        of_lane, of_element = form.native.position(editor.lane, {}), form.native.position(zero, bits)
        return Pointer(access.space, start + distance(of_lane) + distance(of_element) + offset)

    return _Stored(columns, locate)


def _of_warp(editor: Editor, node: Node, bits: Setting, use: Node) -> Value:
    """A value that PTX requires to be the same throughout each warp."""
    if WARP not in bits:
        return editor.value(node)
    return editor.in_lane(node, editor.machine.u32(bits[WARP] * WARP_SIZE), use)


def _rows(editor: Editor, words: Words, last: Node, form: Form) -> _Stored:
    """Word q of `ldmatrix` comes from rows of 16 bytes, whose addresses are in the lanes from 8q on."""
    seen, zero = form.seen, editor.machine.u32(0)
    rows, columns = seen.lane[2:5], seen.within + seen.lane[:2]
    if last.detail.transposed:
        rows, columns = columns, rows
    addresses = [without_offset(word.operands[0].operands[0]) for word in words]

    least = min(offset for _, offset in addresses)
    pattern = tuple(
        (word.detail, base, offset - least) for word, (base, offset) in zip(words, addresses, strict=True)
    )

    def compute(bits: Setting) -> Value:
        position, first = form.native.position(editor.lane, bits), seen.word_at(bits)

        def chosen(choice: Callable[[int], Value]) -> Value:
            return pick(seen.word, position, lambda own: choice(seen.word_at(own)))

        row = number([position[name] for name in rows], zero) | bits.get(WARP, 0) * WARP_SIZE
        base, offset = addresses[first]
        if all(other is base for other, _ in addresses):
            start = editor.in_lane(base, chosen(lambda i: zero.like(8 * words[i].detail)) | row, last)
        else:
            start = chosen(lambda i: editor.in_lane(addresses[i][0], row | 8 * words[i].detail, last))
        start += chosen(lambda i: zero.like(addresses[i][1] - offset))
        column = number([position[name] for name in columns], zero)
        return start + column * (seen.width // 8) + (offset - least)

    def locate(bits: Setting) -> Pointer:
        key = form, rows, pattern, tuple(bits.items())
        return Pointer(Space.SHARED, editor.once(key, last, lambda: compute(bits)) + least)

    return _Stored(columns, locate)
