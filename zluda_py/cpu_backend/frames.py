"""What a suspended warp keeps. A variable that is live wherever a warp goes on has its only home here."""

from collections.abc import Hashable
from enum import Enum, auto

from zluda_py.cpu_backend.shapes import Shape
from zluda_py.cpu_backend.vectors import NO_LANES, Lanes, VectorBuilder, part_types
from zluda_py.kernel_ir.nodes import WARP_SIZE, Node, Type
from zluda_py.llvm_ir import Operand
from zluda_py.semantics.layout import aligned

FRAME = Operand("ptr", "%frame")
_CACHE_LINE = 64


class Word(Enum):
    """The frame's own 32-bit fields."""

    RESUME_AT = auto()
    STOPPED = auto()  # the lanes that were left when the warp was suspended
    # The rest start as zero.
    IMPATIENCE = auto()
    LAST_PAUSED = auto()  # the lanes that ran the last PAUSE
    SPINNING = auto()  # lanes at the gate that stopped at a PAUSE
    STALLED = auto()  # those, and the ones that wait for them at a WARP_SYNC
    LATE = auto()  # lanes that were spinning at the last suspension


class Frame:
    def __init__(self, code: VectorBuilder, words: list[Hashable], shapes: dict[Node, Shape]) -> None:
        self._code = code
        self._words = {word: 4 * index for index, word in enumerate(words)}
        self._shapes = shapes
        self._offsets: dict[Node, int] = {}
        size = 4 * len(words)
        for node in sorted(shapes, key=self._part_size):
            size = self._offsets[node] = aligned(size, self._alignment(node))
            size += self._part_size(node) * len(part_types(node.type, shapes[node]))
        # An odd number of lines spreads the warps' copies of a variable over the sets of the cache.
        self.size = aligned(size, _CACHE_LINE) | _CACHE_LINE

    def __contains__(self, node: Node) -> bool:
        return node in self._offsets

    def clear(self) -> None:
        for word in self._words:
            if word not in (Word.RESUME_AT, Word.STOPPED):
                self.set(word, NO_LANES)

    def get(self, word: Hashable) -> Operand:
        return self._code.load("i32", self._code.offset(FRAME, self._words[word]), 4)

    def set(self, word: Hashable, value: Operand) -> None:
        self._code.store(value, self._code.offset(FRAME, self._words[word]), 4)

    def add_lanes(self, word: Hashable, mask: Operand) -> None:
        self.set(word, self._code.binary("or", self.get(word), mask))

    def read(self, node: Node) -> Lanes:
        shape, alignment = self._shapes[node], self._alignment(node)
        types = part_types(node.type, shape)
        return Lanes(
            node.type,
            shape,
            tuple(self._code.load(t, self._place(node, i), alignment) for i, t in enumerate(types)),
        )

    def write(self, node: Node, value: Lanes) -> None:
        for index, part in enumerate(value.parts):
            self._code.store(part, self._place(node, index), self._alignment(node))

    def _place(self, node: Node, index: int) -> Operand:
        return self._code.offset(FRAME, self._offsets[node] + index * self._part_size(node))

    def _part_size(self, node: Node) -> int:
        if self._shapes[node].varies:
            return WARP_SIZE * node.type.bits // 8
        return 8 if node.type.bits > Type.I32.bits else 4

    def _alignment(self, node: Node) -> int:
        return min(self._part_size(node), _CACHE_LINE)
