"""Declares a routine once, for all its types and both widths of integer.

    @routine("{}axpy_v2")
    def axpy(t: Element, n: Index, alpha: Scalar, x: Operand, incx: Index, y: Pointer, incy: Index) -> Work:

exports cublasSaxpy_v2 to cublasZaxpy_v2_64. The function gives the problems that do the routine's work.

Its parameters are cuBLAS's, in lower case, without the handle, and of the kinds in `parameters`. Before
them it may ask for `handle`, for the routine's type `t`, and for `width`, the type of its integers, in that
order. Keyword-only parameters get the decorator's other keywords.

Modules of routines are laid out by hand, since the formatter would give each of twenty parameters a line.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from zluda_py.libraries.blas.problems import Call, Element, Problem, Product
from zluda_py.libraries.cublas import logger, submission
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.library import cublas
from zluda_py.libraries.cublas.parameters import Kind, c_type_of, check_of, kind_of
from zluda_py.libraries.cublas.status import invalid
from zluda_py.libraries.cublas.storage import is_surely_not_zero

Work = Sequence[Problem]
Definition = TypeVar("Definition", bound=Callable[..., Work])

# A routine's types, by what stands for `{}` in its name.
REAL = {"S": Element.F32, "D": Element.F64}
COMPLEX = {"C": Element.C32, "Z": Element.C64}
STANDARD = REAL | COMPLEX


def routine(
    pattern: str,
    types: Mapping[str, Element] = STANDARD,
    *,
    real: tuple[str, ...] = (),
    has_64: bool = True,
    **options: object,
) -> Callable[[Definition], Definition]:
    """`real` names the real scalars of a complex routine. A pattern without `{}` is of the type F32."""

    def register(definition: Definition) -> Definition:
        signature = _signature_of(definition)
        bound = functools.partial(definition, **options) if options else definition
        for letters, element in types.items() if "{}" in pattern else [("", Element.F32)]:
            for wide in (False, True) if has_64 else (False,):
                name = f"cublas{pattern.format(letters)}{'_64' * wide}"
                cublas.export(name)(signature.export(name, bound, element, real, wide))
        return definition

    return register


class _Signature:
    def __init__(self, definition: Callable[..., Work]) -> None:
        code = definition.__code__
        positional = code.co_varnames[: code.co_argcount]
        self._home = definition.__module__
        self._asked_for = [name for name in positional if name in ("handle", "t", "width")]
        self._names = positional[len(self._asked_for) :]
        hints = [definition.__annotations__[name] for name in self._names]
        self._kinds = list(map(kind_of, hints))
        self._checks = [
            (index, self._names[index], check) for index, check in enumerate(map(check_of, hints)) if check
        ]
        self._c_types = {
            wide: {"handle": BlasHandle}
            | {name: c_type_of(hint, wide) for name, hint in zip(self._names, hints, strict=True)}
            | {"return": None}
            for wide in (False, True)
        }
        self._pointers = self._positions(Kind.POINTER) + self._positions(Kind.OPERAND)
        self._steps = [index for index, name in enumerate(self._names) if name in ("incx", "incy")]
        self._scalars = self._positions(Kind.SCALAR)

    def _positions(self, wanted: Kind) -> list[int]:
        return [index for index, kind in enumerate(self._kinds) if kind is wanted]

    def export(
        self, name: str, definition: Callable[..., Work], element: Element, real: tuple[str, ...], wide: bool
    ) -> Callable[..., None]:
        names, checks, pointers, steps = self._names, self._checks, self._pointers, self._steps
        scalars = [(at, names[at], element.real if names[at] in real else element) for at in self._scalars]
        constants = {"t": element, "width": Element.I64 if wide else Element.I32}
        leading = [constants[each] for each in self._asked_for if each in constants]
        takes_handle = "handle" in self._asked_for
        # NVIDIA gave a second version to just the routines of standard BLAS.
        standard_name = name.removeprefix("cublas").partition("_v2")[0].lower() if "_v2" in name else None
        submit = submission.reduce if "result" in names else submission.submit

        def run(handle: BlasHandle, *given: int) -> None:
            if logger.outlets:
                logger.record(name, dict(zip(names, given, strict=True)))
            arguments: list[Any] = list(given)
            for index, parameter, check in checks:
                arguments[index] = check(parameter, given[index])
            for index, parameter, scalar_type in scalars:
                arguments[index] = handle.factor(parameter, given[index], scalar_type)
            if takes_handle:
                problems = definition(handle, *leading, *arguments)
            else:
                problems = definition(*leading, *arguments)
            for index in pointers:
                if not given[index] and _needs(self._kinds[index], problems):
                    raise invalid(f"{names[index]} is null")
            call = None
            # Libraries differ in what they make of a step of zero.
            if standard_name and all(given[index] for index in steps):
                call = Call(standard_name, dict(zip(names, arguments, strict=True)))
            submit(handle, problems, call)

        run.__name__, run.__module__, run.__annotations__ = name, self._home, self._c_types[wide]
        return run


_signature_of = functools.cache(_Signature)


def _needs(kind: Kind | None, problems: Work) -> bool:
    """Whether the problems are sure to use a pointer of this kind."""
    return any(
        kind is Kind.POINTER or _reads_operands(each) for each in problems if submission.has_work(each)
    )


def _reads_operands(problem: Problem) -> bool:
    if isinstance(problem, Product) and not problem.a.columns:
        return False
    return is_surely_not_zero(getattr(problem, "alpha", 1))
