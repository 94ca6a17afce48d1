"""Levels 1 and 2. CBLAS takes cuBLAS's arguments in the same order, so most routines go by name."""

import math
from typing import NamedTuple, cast

from zluda_py.libraries.blas.host import cblas, tiles
from zluda_py.libraries.blas.host.cblas import LARGEST_INT, LETTERS, Argument, Result, Scalar
from zluda_py.libraries.blas.host.library import Launch
from zluda_py.libraries.blas.problems import Call, Element, Factor, Fold, Matrix, Reduction, Stored

_ELEMENT_COST = 8  # of reading one from memory, in multiplications
_SIZES = ("m", "n", "k", "kl", "ku", "lda", "incx", "incy")
_ENUMS = {  # by cuBLAS's values
    "uplo": (cblas.LOWER, cblas.UPPER),
    "trans": (cblas.AS_STORED, cblas.TRANSPOSED, cblas.CONJUGATE_TRANSPOSED),
    "diag": (cblas.NON_UNIT, cblas.UNIT),
}


class _Division(NamedTuple):
    """A size along which threads can share the work, and the stride along it of each operand that has it."""

    size: str
    strides: dict[str, str | None]  # None for a stride of one


class _Routine(NamedTuple):
    element: Element
    is_level_2: bool
    has_real_scalars: bool
    divisions: tuple[_Division, ...]  # for each value of `trans`


_X = _Division("n", {"x": "incx"})
_X_AND_Y = _Division("n", {"x": "incx", "y": "incy"})
_ROWS = _Division("m", {"a": None, "y": "incy"})
_COLUMNS = _Division("n", {"a": "lda", "y": "incy"})


def _family(
    letters: str, stems: str, *divisions: _Division, level: int = 2, real: bool = False
) -> dict[str, _Routine]:
    return {
        letter + stem: _Routine(element, level == 2, real, divisions)
        for element, letter in LETTERS.items()
        if letter in letters
        for stem in stems.split()
    }


# sgemv is missing because it does better as a skinny product.
_ROUTINES = {
    **_family("sdcz", "axpy copy swap", _X_AND_Y, level=1),
    **_family("sdcz", "scal", _X, level=1),
    **_family("c", "sscal", _X, level=1, real=True),
    **_family("z", "dscal", _X, level=1, real=True),
    **_family("dcz", "gemv", _ROWS, _COLUMNS, _COLUMNS),
    **_family("sd", "ger", _COLUMNS),
    **_family("cz", "geru gerc", _COLUMNS),
    **_family("sdcz", "gbmv trmv tbmv tpmv trsv tbsv tpsv"),
    **_family("sd", "symv sbmv spmv syr spr syr2 spr2"),
    **_family("cz", "hemv hbmv hpmv her2 hpr2"),
    **_family("cz", "her hpr", real=True),
}


def plan_call(call: Call, threads: int) -> Launch | None:
    routine = _ROUTINES.get(call.routine)
    integers = cast(dict[str, int], call.arguments)
    if not routine or any(abs(integers.get(name, 0)) > LARGEST_INT for name in _SIZES):
        return None
    if 0 in (integers.get("incx"), integers.get("incy")):
        return None
    alpha = call.arguments.get("alpha")
    if call.routine.endswith("scal") and (alpha == 0 or isinstance(alpha, Stored)):
        return None  # OpenBLAS keeps NaNs that are scaled by zero
    scalar = routine.element.real if routine.has_real_scalars else routine.element
    order = [cblas.COLUMN_MAJOR] if routine.is_level_2 else []
    calls = [
        [*order, *(_argument(name, value, scalar) for name, value in (call.arguments | changes).items())]
        for changes in _shares(routine, integers, threads)
    ]
    return cblas.launch_of(call.routine, calls)


def _argument(name: str, value: Factor, scalar: Element) -> Argument:
    if name in ("alpha", "beta"):
        return Scalar(value, scalar)
    assert isinstance(value, int)
    return _ENUMS[name][value] if name in _ENUMS else value


def _shares(routine: _Routine, given: dict[str, int], threads: int) -> list[dict[str, int]]:
    """The arguments that differ, for each thread."""
    if not routine.divisions:
        return [{}]
    size, names = routine.divisions[given.get("trans", 0)]
    strides = {
        operand: (given[name] if name else 1) * routine.element.size for operand, name in names.items()
    }
    if min(strides.values()) < 0:
        return [{}]
    work = _ELEMENT_COST * math.prod(given.get(name, 1) for name in ("m", "n"))
    return [
        {size: length} | {operand: given[operand] + start * stride for operand, stride in strides.items()}
        for start, length in tiles.spans(given[size], work, threads)
    ]


def plan_reduction(problem: Reduction) -> Launch | None:
    fold, compute, x, y, address, result_element = problem
    element, vectors = x.element, [x, y] if y else [x]
    if element not in LETTERS or compute.real is not element.real or x.rows > LARGEST_INT:
        return None
    if not all(each.element is element and 0 < each.row_stride <= LARGEST_INT for each in vectors):
        return None
    letter = LETTERS[element]
    arguments: list[int | Matrix] = [x.rows, *(part for each in vectors for part in (each, each.row_stride))]
    if fold in (Fold.LARGEST, Fold.SMALLEST):
        name = f"i{letter}{'amax' if fold is Fold.LARGEST else 'amin'}"
        return cblas.launch_of(name, [arguments], result=Result(address, result_element.size, is_index=True))
    if result_element is not (element if y else element.real) or (y and y.conjugated):
        return None
    if y and element.is_complex:
        return cblas.launch_of(f"{letter}dot{'c' if x.conjugated else 'u'}_sub", [[*arguments, address]])
    stem = {Fold.DOT: "dot", Fold.NORM: "nrm2", Fold.ABSOLUTE_SUM: "asum"}[fold]
    name = LETTERS[element.real] + letter * element.is_complex + stem
    return cblas.launch_of(name, [arguments], result=Result(address, result_element.size))
