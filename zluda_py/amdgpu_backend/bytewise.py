"""`prmt`, `dp4a` and `dp2a` on AMD's byte permutation and dot products."""

from zluda_py.amdgpu_backend.native import intrinsic
from zluda_py.amdgpu_backend.targets import Feature, Processor
from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.types import PRED, S32, U32
from zluda_py.semantics.value import Value

# A selector of v_perm_b32 is a byte: 0 to 7 pick a byte, 8 to 11 the sign of byte 1, 3, 5 or 7.
_SIGN_OF_ODD, _ZERO = 8, 0x0C
_EACH_BYTE = 0x01010101
_SIGN_BITS = 0x80 * _EACH_BYTE
_SIGN_MODES = 0x8888


def _word(*selectors: int) -> int:
    return int.from_bytes(bytes(selectors), "little")


def _pick(low: Value, high: Value | int, selectors: Value | int) -> Value:
    return intrinsic("amdgcn.perm", low.like(high), low, low.like(selectors))


def permute(low: Value, high: Value, control: Value) -> Value:
    if control.known is not None:
        nibbles = [control.known >> shift & 15 for shift in range(0, 16, 4)]
        if (picked := _permute_by_constant(low, high, nibbles)) is not None:
            return picked
    spread = _pick(control, control >> 4, _word(0, 4, 1, 5))
    picked = _pick(low, high, spread & 7 * _EACH_BYTE)
    mask = control.node.operands[1] if control.node.op is Op.AND else control.node
    if mask.op is Op.CONSTANT and not mask.detail & _SIGN_MODES:  # as in __byte_perm
        return picked
    return picked ^ ((picked ^ _signs(picked)) & _signs(spread << 4))


def _signs(word: Value) -> Value:
    return _pick(word << 8, word, _word(8, 10, 9, 11))


def _permute_by_constant(low: Value, high: Value, nibbles: list[int]) -> Value | None:
    if not any(nibble >= 8 and nibble % 2 == 0 for nibble in nibbles):
        return _pick(low, high, _word(*(n if n < 8 else _SIGN_OF_ODD + n % 8 // 2 for n in nibbles)))
    if len({nibble & 4 for nibble in nibbles}) > 1:
        return None
    # Only one word is read, so the other can bring its even bytes to odd places.
    word = high if nibbles[0] & 4 else low
    return _pick(word, word << 8, _word(*(n % 4 if n < 8 else (10, 8, 11, 9)[n % 4] for n in nibbles)))


def has_dot_products(processor: Processor) -> bool:
    return processor.has(Feature.UNSIGNED_DOT4)


def byte_product(processor: Processor, a: Value, b: Value, total: Value) -> Value:
    no, yes = (total.machine.constant(PRED, truth) for truth in (False, True))
    if not (a.type.signed or b.type.signed):
        return intrinsic("amdgcn.udot4", a, b, total, no, type=total.type)
    if processor.has(Feature.MIXED_DOT4):
        a_sign, b_sign = (yes if word.type.signed else no for word in (a, b))
        return intrinsic("amdgcn.sudot4", a_sign, a, b_sign, b, total, no, type=total.type)
    if a.type.signed and b.type.signed:
        return intrinsic("amdgcn.sdot4", a, b, total, no, type=total.type)
    # An unsigned byte is a signed one, less -128.
    unsigned, signed = (b, a) if a.type.signed else (a, b)
    offset = byte_product(processor, signed.like(_SIGN_BITS), signed, total.like(0))
    return byte_product(processor, (unsigned ^ _SIGN_BITS).view(S32), signed, total) - offset


def short_product(processor: Processor, a: Value, b: Value, first: int, total: Value) -> Value:
    def facing_b(low: int, high: int) -> Value:
        return _pick(a, a, _word(*[_ZERO] * first, low, high, *[_ZERO] * (2 - first)))

    upper = byte_product(processor, facing_b(1, 3), b, total.like(0))
    return byte_product(processor, facing_b(0, 2).view(U32), b, total) + (upper << 8)
