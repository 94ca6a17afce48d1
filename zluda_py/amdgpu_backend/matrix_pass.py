"""Runs products on the matrix unit, and keeps matrices in its layout for as long as nothing looks at them.

Each operand is sought in the native layout: as an earlier product's result, as a phi of such, as a load that
can be done another way, or as arithmetic on those, element by element. Only what is left is shuffled. Any
other use of a result gets it shuffled back, so a program always sees NVIDIA's layout.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from zluda_py.amdgpu_backend import matrix_memory
from zluda_py.amdgpu_backend.convergence import Convergence
from zluda_py.amdgpu_backend.machine import AmdMachine
from zluda_py.amdgpu_backend.matrix_editor import Editor, Place
from zluda_py.amdgpu_backend.matrix_layouts import rearrange
from zluda_py.amdgpu_backend.matrix_machine import is_matrix_instruction
from zluda_py.amdgpu_backend.matrix_memory import Words
from zluda_py.amdgpu_backend.matrix_offsets import move_offsets_last
from zluda_py.amdgpu_backend.matrix_shaping import guard_products, pair_products, split_edges
from zluda_py.amdgpu_backend.matrix_units import Form, Plan, sum_form
from zluda_py.kernel_ir.graph import substitute
from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op, Type
from zluda_py.lowering.passes.simplify import remove_dead_code, simplify
from zluda_py.semantics.value import Value

_ELEMENTWISE = {
    *(Op.FADD, Op.FSUB, Op.FMUL, Op.FMA, Op.FNEG, Op.FABS, Op.FMIN, Op.FMAX, Op.FLUSH),
    *(Op.ADD, Op.SUB, Op.MUL, Op.SMIN, Op.SMAX, Op.INTRINSIC),
}

_plan = functools.cache(Plan)


@dataclass(slots=True, eq=False)
class _Tile:
    """A matrix that now exists only in the native layout."""

    form: Form
    seen: Words
    native: Words


def use_matrix_units(kernel: Kernel, machine: type[AmdMachine]) -> None:
    if not any(map(is_matrix_instruction, kernel.nodes())):
        return
    move_offsets_last(kernel, machine())
    split_edges(kernel)
    convergence = _convergence(kernel, machine)
    groups = [
        group for block in kernel.blocks if block in convergence.whole for group in pair_products(block)
    ]
    _complete_results(kernel, groups)
    tiles = _Rewriter(kernel, Editor(kernel, machine, convergence), groups).run()
    for tile in reversed(tiles):
        for word in tile.seen:
            word.operands = tile.native  # so that only what is still needed stays alive
    remove_dead_code(kernel)
    _convert_back(kernel, Editor(kernel, machine, convergence), tiles)
    _expand_the_rest(kernel, Editor(kernel, machine, convergence))
    simplify(kernel)


def _convergence(kernel: Kernel, machine: type[AmdMachine]) -> Convergence:
    starts_whole = bool(kernel.block and math.prod(kernel.block) % machine.processor.wave_size == 0)
    if not machine.processor.pairs_warps:  # PTX requires the whole warp at each of these instructions
        witnesses = [block for block in kernel.blocks if any(map(is_matrix_instruction, block.body))]
        return Convergence(kernel, starts_whole, witnesses)
    found = Convergence(kernel, starts_whole, ())
    doubtful = [block for block in kernel.blocks if block not in found.whole]
    if guarded := guard_products(kernel, doubtful):
        remove_dead_code(kernel)
        return Convergence(kernel, starts_whole, guarded)
    return found


def _complete_results(kernel: Kernel, groups: list[tuple[Node, ...]]) -> None:
    """Puts an ELEMENT for every word of each result right after its product, unused ones too."""
    lasts = {group[-1]: group for group in groups}
    words = {
        product: [Node(Op.ELEMENT, Type.I32, (product,), i) for i in range(product.detail.word_count("d"))]
        for group in groups
        for product in group
    }
    old = {
        node: words[node.operands[0]][node.detail]
        for node in kernel.nodes()
        if node.op is Op.ELEMENT and node.operands[0] in words
    }
    substitute(kernel, old)
    for block in kernel.blocks:
        body, block.body = block.body, []
        for node in body:
            block.body += [node] * (node not in old)
            block.body += [word for product in lasts.get(node, ()) for word in words[product]]


def _bare(nodes: Words) -> Words:
    return tuple(n.operands[0] if n.op is Op.BITCAST and n.operands[0].type.bits == 32 else n for n in nodes)


def _columns(words: Words) -> Iterator[Words]:
    """The matrices that are the operands of one operation on every element."""
    return map(_bare, zip(*(word.operands for word in words), strict=True))


def _is_elementwise(words: Words) -> bool:
    model = words[0]
    return model.op in _ELEMENTWISE and all(
        word.detail == model.detail and {operand.type for operand in word.operands} == {model.type}
        for word in words
    )


class _Rewriter:
    def __init__(self, kernel: Kernel, editor: Editor, groups: list[tuple[Node, ...]]) -> None:
        self._kernel = kernel
        self._editor = editor
        self._processor = editor.machine.processor
        self._products: dict[tuple[Words, Form], tuple[Node, ...]] = {}  # by their results
        for group in groups:
            block, start = editor.block_of(group[-1]), editor.rank(group[-1])[1] + 1
            result = tuple(block.body[start : start + len(group) * group[0].detail.word_count("d")])
            self._products[result, self._plan(group).forms["d"]] = group
        self._native: dict[tuple[Words, Form], list[Value]] = {}  # good wherever the words themselves are
        self._converted: dict[tuple[Words, Form, Block], tuple[Place, list[Value]]] = {}
        self._tiles: list[_Tile] = []
        self._unfilled: list[_Tile] = []

    def run(self) -> list[_Tile]:
        for (result, form), group in self._products.items():
            self._define(result, form, self._multiply(group))
        stores = [
            node for node in self._kernel.nodes() if node.op is Op.STORE and is_matrix_instruction(node)
        ]
        done = set(filter(self._store, stores))
        while self._unfilled:
            self._fill(self._unfilled.pop())
        self._editor.splice()
        for block in self._kernel.blocks:
            block.body = [node for node in block.body if node not in done]
        for tile in self._tiles:
            block = self._editor.block_of(tile.seen[0])
            block.phis += [word for word in tile.native if tile.seen[0].op is Op.PHI]
        return self._tiles

    def _plan(self, group: tuple[Node, ...]) -> Plan:
        return _plan(self._processor, group[0].detail, len(group) > 1)

    def _define(self, seen: Words, form: Form, native: list[Value]) -> _Tile:
        self._native[seen, form] = native
        self._tiles.append(_Tile(form, seen, tuple(word.node for word in native)))
        return self._tiles[-1]

    def _multiply(self, group: tuple[Node, ...]) -> list[Value]:
        plan, words, start = self._plan(group), {}, 0
        for name in "abc":
            end = start + group[0].detail.word_count(name)
            owners = group[:1] if name == "a" else group
            seen = _bare(tuple(word for product in owners for word in product.operands[start:end]))
            words[name], start = self._seek(seen, plan.forms[name], group[-1]), end
        with self._editor.at(group[-1]):
            return plan.multiply(words, self._editor.lane)

    def _store(self, node: Node) -> bool:
        fragment, seen = node.detail.fragment, _bare(node.operands[2:])
        form = sum_form(self._processor, fragment.shape, fragment.arrangement, fragment.format)
        if self._editor.block_of(node) not in self._editor.convergence.whole:
            return False
        if not self._comes_native(seen, form, set()):
            return False
        matrix_memory.store(self._editor, node, self._seek(seen, form, node), form)
        return True

    def _fill(self, tile: _Tile) -> None:
        sources = zip(self._editor.block_of(tile.seen[0]).predecessors, _columns(tile.seen), strict=True)
        incoming = [self._seek(seen, tile.form, self._editor.end_of(block)) for block, seen in sources]
        for phi, *operands in zip(tile.native, *incoming, strict=True):
            phi.operands = tuple(operand.node for operand in operands)

    def _seek(self, seen: Words, form: Form, use: Place) -> list[Value]:
        """The matrix in the native layout."""
        editor, key = self._editor, (seen, form)
        if key not in self._native and self._comes_native(seen, form, set()):
            if seen[0].op is Op.PHI:
                phis = [Node(Op.PHI, Type.I32) for _ in range(1 << len(form.native.word))]
                self._unfilled.append(self._define(seen, form, list(map(editor.value, phis))))
            elif seen[0].op is Op.ELEMENT:
                self._native[key] = matrix_memory.load(editor, seen, form)
        if key in self._native:
            return self._native[key]
        place = editor.latest(seen, use)
        earlier = self._converted.get((*key, editor.block_of(place)))
        if earlier is None or editor.rank(earlier[0]) > editor.rank(place):
            earlier = self._converted[*key, editor.block_of(place)] = place, self._convert(seen, form, place)
        return earlier[1]

    def _convert(self, seen: Words, form: Form, place: Place) -> list[Value]:
        editor, model = self._editor, seen[0]
        if self._is_filled(seen):
            with editor.at(place):
                return [editor.value(model)] * (1 << len(form.native.word))
        if not self._comes_native(seen, form, set()):
            with editor.at(place):
                return rearrange(list(map(editor.value, seen)), *form, editor.lane, editor.shuffle)
        operands = [self._seek(column, form, place) for column in _columns(seen)]
        with editor.at(place):
            rows = (
                tuple(editor.typed(word, model.type) for word in row) for row in zip(*operands, strict=True)
            )
            return [
                editor.value(editor.machine.builder.pure(model.op, model.type, row, model.detail))
                for row in rows
            ]

    def _is_filled(self, seen: Words) -> bool:
        return len(set(seen)) == 1 and self._editor.convergence.is_uniform(seen[0])

    def _comes_native(self, seen: Words, form: Form, visited: set[Words]) -> bool:
        """Whether some of what it is made from can be had in the native layout for nothing."""
        editor, model = self._editor, seen[0]
        if (seen, form) in self._products or matrix_memory.can_load(editor, seen, form.seen):
            return True
        if seen in visited or any(word.op is not model.op for word in seen):
            return False
        visited.add(seen)
        if model.op is Op.PHI:
            block = editor.block_of(model)
            if any(editor.block_of(word) is not block for word in seen):
                return False
            if not editor.convergence.is_entered_whole(block):
                return False
        elif not _is_elementwise(seen):
            return False
        return any(self._comes_native(column, form, visited) for column in _columns(seen))


def _convert_back(kernel: Kernel, editor: Editor, tiles: list[_Tile]) -> None:
    owners = {word: (tile, index) for tile in reversed(tiles) for index, word in enumerate(tile.seen)}
    for node in kernel.nodes():
        if (source := _bare((node,))[0]) in owners:
            owners[node] = owners[source]
    converted: dict[tuple[_Tile, Place], list[Value]] = {}

    def seen(node: Node, use: Block) -> Node:
        if node not in owners:
            return node
        tile, index = owners[node]
        place = editor.earliest(tile.native, use)
        with editor.at(place):
            if (tile, place) not in converted:
                words, form = list(map(editor.value, tile.native)), tile.form
                converted[tile, place] = rearrange(words, form.native, form.seen, editor.lane, editor.shuffle)
            return editor.typed(converted[tile, place][index], node.type)

    for block in kernel.blocks:
        for phi in block.phis:
            if phi not in owners:
                phi.operands = tuple(map(seen, phi.operands, block.predecessors))
        for node in block.body:
            if node not in owners:
                node.operands = tuple(seen(operand, block) for operand in node.operands)
    editor.splice()
    remove_dead_code(kernel)


def _expand_the_rest(kernel: Kernel, editor: Editor) -> None:
    results = {}
    for node in filter(is_matrix_instruction, kernel.nodes()):
        with editor.at(node):
            results[node] = editor.machine.expand(node, list(map(editor.value, node.operands)))
    editor.splice()
    words = [node for node in kernel.nodes() if node.op is Op.ELEMENT and node.operands[0] in results]
    substitute(kernel, {word: results[word.operands[0]][word.detail].node for word in words})
    gone = {*results, *words}
    for block in kernel.blocks:
        block.body = [node for node in block.body if node not in gone]
