"""Lets the processor do the flushes of code built for fast math, which has one on every operand and result.

x86 can read subnormal operands as zero (DAZ). A kernel runs so if every operation that would notice has
flushed operands anyway. Results are then left as they are until something other than arithmetic looks at
them. x86's flush of results (FTZ) is not used: it also takes some that round up to the least normal number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from zluda_py.cpu_backend.vectors import ATTRIBUTES, Module, VectorBuilder, i32
from zluda_py.kernel_ir.folding import is_never_subnormal
from zluda_py.kernel_ir.graph import loops, sort_blocks, users_of
from zluda_py.kernel_ir.nodes import PURE, Block, Kernel, Node, Op, Type
from zluda_py.lowering.passes.simplify import remove_dead_code

_ARITHMETIC = frozenset((Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV, Op.FMA, Op.SQRT))
_SENSITIVE = _ARITHMETIC | {Op.FMIN, Op.FMAX, Op.FCMP, Op.FLOOR, Op.CEIL, Op.FPEXT}
_MOVING = frozenset((Op.PHI, Op.SELECT, Op.BITCAST, Op.SHUFFLE, Op.FNEG, Op.FABS))
_FOLDABLE = PURE | {Op.SHUFFLE}
_WORTHWHILE = 16  # flushes outside loops that pay for changing the mode twice a block
_DEFAULT_MODE = 0x1F80
_DENORMALS_ARE_ZERO = 0x40


def leave_flushes_to_processor(kernel: Kernel) -> bool:
    """Says whether the kernel must now be entered through `define_zeroing_entry`."""
    if any(map(_needs_subnormals, kernel.nodes())):
        return False
    depth = Counter(block for _, blocks in loops(kernel) for block in blocks)
    flushes = [block for block in kernel.blocks for node in block.body if node.op is Op.FLUSH]
    if len(flushes) < _WORTHWHILE and not any(depth[block] for block in flushes):
        return False
    for node in _blind_to_subnormals(kernel):
        node.operands = tuple(map(_unflushed, node.operands))
    remove_dead_code(kernel)
    _sink_flushes(kernel, depth)
    return True


def define_zeroing_entry(module: Module, entry: str) -> str:
    """Gives the name of a function that calls `entry` in that mode. LLVM moves nothing across the call."""
    code, name = VectorBuilder(module), f"zeroing.{entry}"
    sets_mode = module.isa.architecture.sets_float_mode
    assert sets_mode
    parameters = ", ".join(f"ptr %p{index}" for index in range(4))
    code.start_block("entry")
    word = code.emit("ptr", "alloca i32")

    def set_mode(mode: int) -> None:
        code.store(i32(mode), word, 4)
        code.call("void", sets_mode, word)

    set_mode(_DEFAULT_MODE | _DENORMALS_ARE_ZERO)
    code.do(f"call void @{entry}({parameters}) noinline")
    set_mode(_DEFAULT_MODE)
    code.do("ret void")
    module.definitions[name] = code.definition(f"void @{name}({parameters}) {ATTRIBUTES}")
    return name


def _unflushed(value: Node) -> Node:
    is_needless = value.op is Op.FLUSH and value.operands[0].op is not Op.CONSTANT
    return value.operands[0] if is_needless else value


def _needs_subnormals(node: Node) -> bool:
    if node.op is Op.ATOMIC:
        return bool(node.detail.operation == "fadd")
    if node.op in _SENSITIVE:  # an f16 is widened first, and is then normal
        return any(each.type is not Type.F16 and not is_never_subnormal(each) for each in node.operands)
    if node.op is Op.CALL:
        return any(map(_needs_subnormals, node.detail.body))
    return node.op is Op.INTRINSIC and any(each.type.is_float for each in (node, *node.operands))


def _blind_to_subnormals(kernel: Kernel) -> list[Node]:
    """The moves and operations that need no flush of their operands: only a flush of theirs is ever used.

    That makes it harmless if LLVM reduces an operation to one of its operands.
    """
    users, literal = users_of(kernel), _perhaps_literal(kernel)
    blind = {
        node
        for node in kernel.nodes()
        if node.op in _MOVING or (node.op in _ARITHMETIC and node not in literal)
    }
    pending = list(blind)
    while pending:
        node = pending.pop()
        if node in blind and not all(
            user.op is Op.FLUSH or (user in blind and _only_moves(user, node)) for user in users[node]
        ):
            blind.remove(node)
            pending += node.operands
    return list(blind)


def _only_moves(user: Node, value: Node) -> bool:
    return user.op in _MOVING and not (user.op is Op.SHUFFLE and user.operands[1] is value)


def _perhaps_literal(kernel: Kernel) -> set[Node]:
    """Values that LLVM may work out itself, on some path. It does that with subnormals kept."""
    literal: set[Node] = set()
    always: set[Node] = set()  # a shuffle of one of these is none at all
    for node in kernel.nodes():
        known = [each.op is Op.CONSTANT or each in literal for each in node.operands]
        if node.op is Op.PHI or (node.op is Op.SELECT and any(known)) or (node.op in PURE and all(known)):
            literal.add(node)
        inputs = node.operands[:1] if node.op is Op.SHUFFLE else node.operands
        if node.op in _FOLDABLE and all(each.op is Op.CONSTANT or each in always for each in inputs):
            always.add(node)
            literal.add(node)
    return literal


def _sink_flushes(kernel: Kernel, depth: Counter[Block]) -> None:
    """A flush that is wanted only after its loop is done there, once."""
    for block in list(kernel.blocks):
        for index, source in enumerate(block.predecessors):
            if depth[block] < depth[source] and any(phi.operands[index].op is Op.FLUSH for phi in block.phis):
                edge = block.predecessors[index] = Block(successors=[block], predecessors=[source])
                source.successors[source.successors.index(block)] = edge
                depth[edge] = depth[block]
    sort_blocks(kernel)
    wanted_in: dict[Node, set[Block]] = defaultdict(set)
    for block, operand in _uses(kernel):
        if operand.op is Op.FLUSH:
            wanted_in[operand].add(block)
    for block in kernel.blocks:
        for node in [node for node in block.body if len(wanted_in.get(node, ())) == 1]:
            (later,) = wanted_in[node]
            if depth[later] < depth[block]:
                block.body.remove(node)
                later.body.insert(0, node)


def _uses(kernel: Kernel) -> Iterator[tuple[Block, Node]]:
    for block in kernel.blocks:
        for phi in block.phis:
            yield from zip(block.predecessors, phi.operands, strict=True)
        yield from ((block, operand) for node in block.body for operand in node.operands)
