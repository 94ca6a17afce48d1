"""Turns a seed into a CUDA C++ program that has one right answer.

Every function has the same variables. `h` is a hash of the path taken and the values met, and becomes the
output. `a`, `b` and `f` are free. `t` is the thread's rank in its block, `u` a value that the block agrees
on, and `p` a word of memory that is the thread's own.

A scope knows which threads are sure to be in it together. Barriers need the block, and shuffles the warp. A
jump may leave a construct only if that leaves its promise true. Between exchanges, a thread touches no word
of shared memory but its own.
"""

import math
from dataclasses import dataclass, field
from random import Random

from tests.random_programs.expressions import Agreement, Expressions, inputs

THREAD, WARP, BLOCK = Agreement

BLOCKS = [
    *((x, 1, 1) for x in (1, 7, 32, 33, 48, 64, 70, 96, 128, 160)),
    *((x, y, 1) for x, y in ((8, 8), (16, 5), (32, 3), (5, 9), (1, 40), (40, 2))),
    *((4, 4, 4), (3, 5, 7), (2, 1, 33), (16, 2, 3)),
]
# A program has only some features, so that it can be small and still combine them densely.
FEATURES = {"barriers": 0.35, "warps": 0.25, "floats": 0.3, "calls": 0.3, "arrays": 0.15, "atomics": 0.15}
STATEMENTS = {5: 35, 7: 40, 10: 19, 16: 5, 40: 1}  # how many, and how often
DEBUG_EVERY = 50
DEEPEST = 5


@dataclass(frozen=True)
class Program:
    seed: int
    source: str
    blocks: int
    block: tuple[int, int, int]
    inputs: list[int]

    @property
    def kernel(self):
        return f"kernel{self.seed}"

    @property
    def is_debug_build(self):
        return self.seed % DEBUG_EVERY == DEBUG_EVERY - 1


@dataclass(frozen=True)
class Scope:
    together: Agreement
    jumps: dict[str, Agreement]  # each statement that leaves, and who must take it together
    counters: dict[str, Agreement] = field(default_factory=dict)
    depth: int = 0

    def inner(self, agreement, jumps=(), counter=None):
        together = min(self.together, agreement)
        counters = self.counters | ({counter: together} if counter else {})
        return Scope(together, self.jumps | dict.fromkeys(jumps, together), counters, self.depth + 1)


def generate(seed):
    return _Generator(seed).program()


def _braced(head, lines, tail=""):
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), f"}}{tail}"]


class _Generator:
    def __init__(self, seed):
        self.seed = seed
        self.random = Random(seed)
        self.block = self.random.choice(BLOCKS)
        self.threads = math.prod(self.block)
        self.features = {name for name, chance in FEATURES.items() if self.chance(chance)}
        self.make = Expressions(self.random, self.block, "floats" in self.features)
        self.functions = {}  # each name, and who must call it together
        self.definitions = []
        self.names = 0

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def program(self):
        # Barriers do not wait for threads that have exited, but a shuffle cannot read from them.
        scope = Scope(BLOCK, {"return finish(own, h);": WARP if "warps" in self.features else THREAD})
        x, y, _ = self.block
        lines = [
            f"const u32 t = threadIdx.x + {x} * (threadIdx.y + {y} * threadIdx.z), u = integer(blockIdx.x);",
            f"u32 *own = out + TOTALS + 2 * (blockIdx.x * {self.threads} + t), *p = own + 1;",
            "u32 a = integer(t), b = u, h = a + t;",
            *(["slots[t] = a;", "__syncthreads();"] if "barriers" in self.features else []),
            *self.function_body(scope, self.make.pick(STATEMENTS)),
            "finish(own, h);",
        ]
        kernel = _braced(f"KERNEL kernel{self.seed}(const u32 *in, u32 *out)", lines)
        source = "\n".join([*self.definitions, *kernel, ""])
        return Program(self.seed, source, self.random.choice((1, 2, 3)), self.block, inputs(self.random))

    def function_body(self, scope, size):
        lines = ["float f = single(a);"] if "floats" in self.features else []
        if "arrays" in self.features:
            lines.append("u32 array[4] = {a, t, u, 1};")
        lines += self.statements(scope, size)
        if "arrays" in self.features:
            lines.append("MIX(array[h & 3]);")
        return [*lines, "MIX(a ^ b);"]

    def statements(self, scope, size):
        lines = []
        while size > 0:
            if size > 1 and scope.depth < DEEPEST and self.chance(0.85):
                part = self.random.randint(max(2, size // 2), size)
                lines += self.compound(scope, part - 1)
                if scope.together > THREAD or self.chance(0.3):  # where the threads must have come together
                    lines += self.simple(scope)
            else:
                part = 1
                lines += self.simple(scope)
            size -= part
        return lines

    def body(self, scope, size):
        return [self.mark(), *self.statements(scope, size)]

    def mark(self):
        """Records that a thread came this way. KEEP stops nvcc from turning the branch into selects."""
        return f"MIX({self.random.randrange(1, 1000)});" + (" KEEP;" if self.chance(0.7) else "")

    def split(self, size):
        first = self.random.randint(0, size)
        return first, size - first

    def agreement(self, scope):
        """For a new construct. Programs with barriers or shuffles need room for them."""
        weights = {THREAD: 4, WARP: 1 + 4 * ("warps" in self.features)}
        weights[BLOCK] = 1 + 5 * ("barriers" in self.features)
        return self.make.pick(weights if scope.together > THREAD else {THREAD: 6, BLOCK: 1})

    # ---- Statements that hold others

    def compound(self, scope, size):
        kinds = {self.branch: 5, self.loop: 6, self.switch: 1, self.skip: 1, self.tangled_loop: 1}
        kinds[self.new_function] = 6 * ("calls" in self.features)
        return self.make.pick(kinds)(scope, self.agreement(scope), size)

    def branch(self, scope, agreement, size):
        head, inner = f"if ({self.make.condition(scope.counters, agreement)})", scope.inner(agreement)
        if self.chance(0.5):
            return _braced(head, self.body(inner, size))
        taken, other = self.split(size)
        return _braced(head, self.body(inner, taken))[:-1] + _braced("} else", self.body(inner, other))

    def trips(self, scope, agreement):
        if agreement == THREAD and self.chance(0.2):
            agreement = BLOCK  # then only jumps part the threads
        return f"({self.make.variable(agreement, scope.counters)} & 3) + {self.make.pick({0: 1, 1: 2})}"

    def loop(self, scope, agreement, size):
        i = self.fresh("i")
        body = self.body(scope.inner(agreement, ("break;", "continue;"), i), size)
        if self.chance(0.3):
            loop = _braced("do", body, f" while (++{i} < {i}_end);")
        else:
            loop = _braced(f"for (; {i} < {i}_end; {i}++)", body)
        pragma = [] if size < 3 and self.chance(0.1) else ["#pragma unroll 1"]
        start = f"u32 {i} = 0, {i}_end = {self.trips(scope, agreement)};"
        return _braced("", [start, *pragma, *loop, *([f"b += {i};"] if self.chance(0.4) else [])])

    def tangled_loop(self, scope, agreement, size):
        """It has two entries, so it is irreducible."""
        i, top, middle = self.fresh("i"), self.fresh("top"), self.fresh("middle")
        inner = scope.inner(THREAD, counter=i)
        first, second = self.split(size)
        lines = [
            f"u32 {i} = 0, {i}_end = {self.trips(scope, agreement)};",
            f"if ({self.make.condition(scope.counters, agreement)}) goto {middle};",
            *_braced(f"{top}:", self.body(inner, first)),
            *_braced(f"{middle}:", self.body(inner, second)),
            f"if ({i}++ < {i}_end) goto {top};",
        ]
        return _braced("", lines)

    def switch(self, scope, agreement, size):
        inner = scope.inner(agreement, ["break;"])
        first, rest = self.split(size)
        cases = [f"case {value}:" for value in self.random.sample(range(4), 2)] + ["default:"]
        lines = []
        for case, part in zip(cases, (first, *self.split(rest)), strict=True):
            lines += _braced(case, self.body(inner, part), " break;" if self.chance(0.6) else "")
        return _braced(f"switch ({self.make.variable(agreement, scope.counters)} & 3)", lines)

    def skip(self, scope, agreement, size):
        label = self.fresh("skip")
        inner = scope.inner(agreement, [f"goto {label};"])
        return _braced("", self.statements(inner, size), f" {label}:;")

    def new_function(self, scope, agreement, size):
        name = f"{self.fresh('function')}_{self.seed}"
        recursive = self.chance(0.3)
        together = THREAD if recursive else min(scope.together, agreement)
        inner = Scope(together, {"return h;": together}, depth=scope.depth + 1)
        lines = self.function_body(inner, size)
        if recursive:
            lines.insert(-1, f"if (depth > 0) a += {name}(in, out, t, u, p, a, b, h + 1, depth - 1);")
        inlining = "__noinline__" if recursive or self.chance(0.6) else "__forceinline__"
        self.definitions += _braced(f"__device__ {inlining} u32 {name}(PARAMETERS)", [*lines, "return h;"])
        self.functions[name] = together
        return self.call(scope, name)

    # ---- Statements that stand alone

    def simple(self, scope):
        has = self.features.__contains__
        kinds = {
            self.assignment: 2,
            self.jump: 3 * len(self.possible_jumps(scope)),
            self.rounding: 8 * has("floats"),
            self.array_access: 5 * has("arrays"),
            self.atomic: 5 * has("atomics"),
            self.indirect_call: has("calls"),
            self.call: 5 * bool(self.callable_functions(scope)),
            self.exchange: 20 * (has("barriers") and scope.together == BLOCK),
            self.warp_operation: 20 * (has("warps") and scope.together >= WARP),
        }
        return self.make.pick(kinds)(scope)

    def assignment(self, scope):
        value = self.make.integer(scope.counters)
        agreed = self.make.integer(scope.counters, BLOCK)
        return [self.random.choice([f"a += {value};", f"b ^= {value};", f"b = {agreed};", f"*p += {value};"])]

    def possible_jumps(self, scope):
        return [jump for jump, needed in scope.jumps.items() if scope.together >= needed]

    def jump(self, scope):
        jump = self.make.pick({jump: 3 if "goto" in jump else 1 for jump in self.possible_jumps(scope)})
        return [f"if ({self.make.condition(scope.counters, scope.jumps[jump])}) {jump}", self.mark()]

    def rounding(self, scope):
        if self.chance(0.15):
            return [f"MIX(bits({self.make.double()}));"]
        return [f"f = {self.make.single()}; MIX(bits(f));"]

    def array_access(self, scope):
        element = f"array[{self.make.variable(self.make.pick({THREAD: 3, BLOCK: 1}), scope.counters)} & 3]"
        return [self.random.choice([f"{element} += h;", f"{element} = h;", f"MIX({element});"])]

    def atomic(self, scope):
        """Each total meets one operation only, and nobody reads it, so the order does not matter."""
        total, operation = self.random.choice(list(enumerate(("Add", "Xor", "Max", "Sub"))))
        address = f"out + {2 * total}" + self.random.choice(("", " + (h & 1)"))
        return [f"atomic{operation}({address}, {self.make.integer(scope.counters)});"]

    def callable_functions(self, scope):
        return [name for name, needed in self.functions.items() if scope.together >= needed]

    def call(self, scope, name=None):
        name = name or self.random.choice(self.callable_functions(scope))
        places = {"p": 1, "&array[h & 3]": 2 * ("arrays" in self.features)}
        places["&slots[t]"] = "barriers" in self.features and self.functions[name] < BLOCK
        place = self.make.pick(places)
        if place != "p" and self.chance(0.4):
            place = f"(a & 2) ? p : {place}"
        return [f"h = {name}(in, out, t, u, {place}, b, a, h, h % 3);"]

    def indirect_call(self, scope):
        return [f"h = steps[{self.make.variable(self.agreement(scope), scope.counters)} % 3](h, a);"]

    def exchange(self, scope):
        other = self.random.choice([f"(t + {self.random.randrange(1, 70)})", "h", "u"])
        other = f"slots[{other} % {self.threads}]"
        vote = self.random.choice(("count", "and", "or"))
        forms = {
            f"slots[t] = h; __syncthreads(); MIX({other}); __syncthreads();": 6,
            f"__syncthreads(); atomicAdd(&{other}, a); __syncthreads(); MIX(slots[t]);": 1,
            f"MIX(__syncthreads_{vote}({self.make.condition(scope.counters)}));": 1,
        }
        return [self.make.pick(forms)]

    def warp_operation(self, scope):
        whole = self.threads % 32 == 0
        lanes = "32" if whole else f"min(32u, {self.threads} - t / 32 * 32)"
        members = "~0u" if whole else f"~0u >> (32 - {lanes})"
        step, width = self.random.randrange(1, 8), self.random.choice((8, 16, 32, 32))
        condition = self.make.condition(scope.counters)
        forms = {
            f"__shfl_sync({members}, h, a & 31 & ({lanes} - 1), 32)": 2,
            f"__shfl_up_sync({members}, h, {step}, {width})": 1,
            f"__shfl_down_sync({members}, h, {step}, {width})": whole,
            f"__shfl_xor_sync({members}, h, {step}, {width})": 2 * whole,
            f"__ballot_sync({members}, {condition})": 2,
            f"__any_sync({members}, {condition})": 0.5,
            f"__all_sync({members}, {condition})": 0.5,
        }
        return [f"MIX({self.make.pick(forms)});"]
