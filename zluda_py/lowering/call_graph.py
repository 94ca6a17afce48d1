"""Which functions can call which, and so which of them are inlined."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from zluda_py.errors import InvalidPtx
from zluda_py.lowering.declarations import is_open, size_of, static_variables, walk
from zluda_py.lowering.initializers import addresses_in
from zluda_py.ptx_parser import Module, ast

# A function that grows past this many instructions is shared between its callers instead of being copied.
_LARGEST_COPIED = 3000
# The threads of a warp or block must meet at these, which one copy shared by several callers would upset.
_COLLECTIVE = {"bar", "barrier", "shfl", "vote", "match", "redux", "activemask", "elect", "mma", "wmma"}
_COLLECTIVE |= {"ldmatrix", "stmatrix", "movmatrix"}


class Call(NamedTuple):
    results: tuple[ast.Operand, ...]
    target: ast.Name
    arguments: tuple[ast.Operand, ...]
    prototype: ast.Operand | None  # or a list of targets

    @property
    def is_indirect(self) -> bool:
        return self.prototype is not None

    def has_counts_of(self, function: ast.Function | ast.CallPrototype) -> bool:
        """A last parameter of unknown size may be left out."""
        count = len(function.parameters)
        least = count - any(map(is_open, function.parameters))
        return len(self.results) == len(function.returns) and least <= len(self.arguments) <= count

    @staticmethod
    def of(instruction: ast.Instruction) -> "Call":
        operands = list(instruction.operands)

        def take_list() -> tuple[ast.Operand, ...]:
            first = operands[0] if operands else None
            if not isinstance(first, ast.Arguments):
                return ()
            del operands[0]
            return first.items

        results = take_list()
        target = operands.pop(0) if operands else None
        arguments = take_list()
        if not isinstance(target, ast.Name) or len(operands) > 1:
            raise InvalidPtx("a call takes (results), a function, (arguments)", instruction.position)
        if not all(isinstance(result, ast.Name) and not result.selector for result in results):
            raise InvalidPtx("a call's results must be registers or parameters", instruction.position)
        return Call(results, target, arguments, operands[0] if operands else None)


def instructions_of(function: ast.Function) -> Iterator[ast.Instruction]:
    return (s for s in walk(function.body or ast.Scope(())) if isinstance(s, ast.Instruction))


def shape_of(function: ast.Function | ast.CallPrototype) -> tuple[list[int], list[int]]:
    return list(map(size_of, function.returns)), list(map(size_of, function.parameters))


class CallGraph:
    """Covers the functions that one kernel can reach."""

    def __init__(self, module: Module, kernel: ast.Function) -> None:
        self._module = module
        self._callees: dict[str, list[str]] = {}
        pending = [kernel.name]
        while pending:
            name = pending.pop()
            if name not in self._callees:
                self._callees[name] = list(self._called_by(module.function(name)))
                pending += self._callees[name]
        self.functions = self._callees.keys()
        self._call_sites = Counter(callee for callees in self._callees.values() for callee in callees)
        self._sizes: dict[str, int] = {}
        self._reach: dict[str, set[str]] = {}

    def is_recursive(self, name: str) -> bool:
        return name in self._reachable_from(name)

    def is_inlined(self, name: str) -> bool:
        if self.is_recursive(name):
            return False
        return self._call_sites[name] == 1 or self._size(name) <= _LARGEST_COPIED or self._is_collective(name)

    def may_share(self, caller: str, callee: str) -> bool:
        """Whether several calls may jump to one copy of a callee that is not inlined.

        The code between such calls becomes part of a loop, where threads that should meet miss each other.
        """
        return not self._is_collective(caller) or caller in self._reachable_from(callee)

    def indirect_targets(self, call: Call) -> list[ast.Function]:
        return list(filter(call.has_counts_of, self._address_taken))

    @cached_property
    def _address_taken(self) -> list[ast.Function]:
        """Any kernel may have stored a pointer that this one calls, so the whole module is searched."""
        module = self._module
        everyone = list(map(module.function, (*module.kernel_names, *module.function_names)))
        variables = chain(map(module.variable, module.variable_names), *map(static_variables, everyone))
        mentioned = {
            operand.name
            for function in everyone
            for instruction in instructions_of(function)
            for operand in instruction.operands
            if instruction.opcode != "call" and isinstance(operand, ast.Name)
        } | {name for variable in variables for name in addresses_in(variable.initializer)}
        functions = (module.function(name) for name in module.function_names if name in mentioned)
        return list({function.name: function for function in functions if function.body}.values())

    def _called_by(self, function: ast.Function) -> Iterator[str]:
        for call in (Call.of(i) for i in instructions_of(function) if i.opcode == "call"):
            if call.is_indirect:
                yield from (target.name for target in self.indirect_targets(call))
            elif call.target.name in self._module.function_names:
                yield self._module.function(call.target.name).name

    def _reachable_from(self, name: str) -> set[str]:
        if name not in self._reach:
            reached = self._reach[name] = set()
            pending = list(self._callees[name])
            while pending:
                callee = pending.pop()
                if callee not in reached:
                    reached.add(callee)
                    pending += self._callees[callee]
        return self._reach[name]

    def _size(self, name: str) -> int:
        if name not in self._sizes:
            own = sum(1 for _ in instructions_of(self._module.function(name)))
            self._sizes[name] = own + sum(self._size(c) for c in self._callees[name] if self.is_inlined(c))
        return self._sizes[name]

    def _is_collective(self, name: str) -> bool:
        return not self._collective.isdisjoint({name} | self._reachable_from(name))

    @cached_property
    def _collective(self) -> set[str]:
        return {
            name
            for name in self._callees
            if any(i.opcode in _COLLECTIVE for i in instructions_of(self._module.function(name)))
        }
