"""Regrouping an address changes none of its values."""

import random

from zluda_py.amdgpu_backend.matrix_machine import MatrixAccess
from zluda_py.amdgpu_backend.matrix_offsets import move_offsets_last
from zluda_py.kernel_ir.folding import Folder
from zluda_py.kernel_ir.nodes import Kernel, Op, Space, constant
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import S32, U16, U32, U64


def random_address(m, draw, depth):
    if not depth:
        return m.pure(Op.THREAD_ID, U32, detail=draw.randrange(3))
    a, b = (random_address(m, draw, draw.randrange(depth)) for _ in range(2))
    number, count = draw.choice([1, 4, 6, 16, 48, 2112, -8]), draw.randrange(7)
    plain = [
        a + b,
        a - b,
        a | b,
        a * b,
        a + number,
        a * number,
        a & number,
        a | number,
        a << count,
        a >> count,
    ]
    wide = ((a.view(S32).to(U64) + number << count) + b.to(U64)).to(U32)
    return draw.choice(
        [*plain, wide, (a.to(U16) + number).to(U32), a << count | number, (a << count) + 8 | 4]
    )


def evaluate(node, ids):
    if node.op in (Op.CONSTANT, Op.THREAD_ID):
        return node if node.op is Op.CONSTANT else constant(node.type, ids[node.detail])
    return Folder().pure(
        node.op, node.type, tuple(evaluate(each, ids) for each in node.operands), node.detail
    )


def test_random_addresses_keep_their_values():
    draw = random.Random(0)
    for _ in range(500):
        m = Machine()
        address = random_address(m, draw, 5)
        m.do(Op.STORE, address, address, detail=MatrixAccess(Space.SHARED))
        kernel = Kernel("k", [m.builder.block])
        move_offsets_last(kernel, Machine())
        regrouped, original = kernel.blocks[0].body[-1].operands
        for _ in range(4):
            ids = [draw.getrandbits(32) for _ in range(3)]
            assert evaluate(regrouped, ids).detail == evaluate(original, ids).detail
