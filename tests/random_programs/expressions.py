"""Random expressions. None has a side effect, and each is defined for every input."""

from enum import IntEnum

INPUT_WORDS = 128  # a quarter integers, a quarter floats, half doubles; program.h reads them


class Agreement(IntEnum):
    """The threads that are sure to have the same value, or to take the same path."""

    THREAD = 0
    WARP = 1
    BLOCK = 2


_INTEGER_FORMS = {
    "({} + {})": 6,
    "({} - {})": 3,
    "({} * {})": 3,
    "({} ^ {})": 5,
    "({} | {})": 1,
    "({} << ({} & 7))": 1,
    "({} >> ({} & 7))": 1,
    "u32(int({}) >> ({} & 7))": 1,
    "min({}, {})": 1,
    "__umulhi({}, {} | 0x40000000)": 1,
    "(u32(__popc({})) + {})": 1,
    "({} % ({} | 1))": 0.2,
    "(u32(short({})) + {})": 1,
    "integer({})": 2,
}
_ROUNDINGS = ("rn", "rz", "ru", "rd")
_FLOAT_FORMS = {
    "__fadd_{r}({}, {})": 3,
    "__fmul_{r}({}, {})": 3,
    "__fmaf_{r}({}, {}, {})": 1,
    "__fdiv_{r}({}, {})": 0.5,
    "__fsqrt_{r}(fabsf({}))": 0.5,
    "add_{r}_ftz({}, {})": 3,
    "mul_{r}_ftz({}, {})": 3,
    "fma_{r}_ftz({}, {}, {})": 1,
    "({} - {})": 1,
    "({} * {})": 1,
    "__uint2float_{r}(h)": 1,
}
_DOUBLE_FORMS = {
    "__dadd_{r}({}, {})": 4,
    "__dmul_{r}({}, {})": 2,
    "__fma_{r}({}, {}, {})": 0.2,
    "__ddiv_{r}({}, {})": 0.2,
    "__dsqrt_{r}(fabs({}))": 0.2,
    "double(__double2float_{r}({}))": 2,
}


class Expressions:
    def __init__(self, random, block, has_floats):
        self._random = random
        self._block = block
        self._has_floats = has_floats

    def pick(self, weights):
        return self._random.choices(list(weights), list(weights.values()))[0]

    def variable(self, agreement, counters):
        """`counters` gives the agreement of each loop counter in scope."""
        weights = {
            Agreement.BLOCK: {"u": 3},
            Agreement.WARP: {"(u + t / 32)": 3},
            Agreement.THREAD: {"h": 4, "a": 4, "b": 4, "t": 2, "threadIdx.x": 1, "threadIdx.y": 0.3, "u": 1},
        }[agreement]
        return self.pick(weights | {name: 2 for name, its in counters.items() if its >= agreement})

    def integer(self, counters, agreement=Agreement.THREAD):
        first, second = (self.variable(agreement, counters) for _ in range(2))
        if first == second or self._random.random() < 0.3:
            second = f"{self._random.getrandbits(self._random.choice((3, 8, 32))) | 1}u"
        return first if self._random.random() < 0.4 else self.pick(_INTEGER_FORMS).format(first, second)

    def condition(self, counters, agreement=Agreement.THREAD):
        random = self._random
        bit = f"({self.variable(agreement, counters)} & {1 << random.randrange(2)})"
        if agreement > Agreement.THREAD:
            return bit
        axis = random.choice([axis for axis, size in enumerate(self._block) if size > 1] or [0])
        position = f"threadIdx.{'xyz'[axis]} {random.choice(('<', '>=', '!='))} "
        return self.pick(
            {
                bit: 4,
                f"(h & {1 << random.randrange(3, 12)})": 4,
                "a < h": 1,
                "int(a) > int(h)": 1,
                position + str(random.randrange(self._block[axis])): 2,
                f"{bit} {random.choice(('&&', '||'))} (a & 64)": 1,
                f"f < single({self.variable(agreement, counters)})": self._has_floats,
            }
        )

    def single(self):
        return self._rounded(_FLOAT_FORMS, ["f", "single(h >> 4)", "single(t)"])

    def double(self):
        return self._rounded(_DOUBLE_FORMS, ["wide(h >> 4)", "double(f)", "wide(t)"])

    def _rounded(self, forms, operands):
        self._random.shuffle(operands)
        return self.pick(forms).format(*operands, r=self._random.choice(_ROUNDINGS))


def inputs(random):
    """Floats gather near 1 and near the subnormals, where roundings and flushes show."""

    def number(exponent_bits, fraction_bits):
        bias = (1 << exponent_bits - 1) - 1
        exponent = random.choice([0, 0, 0, 1, 1, 2, bias // 2, 2 * bias, *range(bias - 4, bias + 4)])
        magnitude = exponent << fraction_bits | random.getrandbits(fraction_bits)
        if random.random() < 0.06:
            infinity = 2 * bias + 1 << fraction_bits
            magnitude = random.choice([0, bias << fraction_bits, infinity, infinity | 1 << fraction_bits - 1])
        return random.getrandbits(1) << exponent_bits + fraction_bits | magnitude

    each = range(INPUT_WORDS // 4)
    doubles = [number(11, 52) for _ in each]
    halves = [half for double in doubles for half in (double & 0xFFFFFFFF, double >> 32)]
    return [random.getrandbits(32) for _ in each] + [number(8, 23) for _ in each] + halves
