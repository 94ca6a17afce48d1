"""Plane rotations, plain and modified."""

from collections.abc import Callable
from typing import NamedTuple

from zluda_py.core.operations import LibraryCall
from zluda_py.device import Queue
from zluda_py.libraries.blas.problems import Element, Factor, Mixing, Stored
from zluda_py.libraries.cublas import givens, scalars, submission
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.level1 import REAL_FACTOR, computed_in, require_types
from zluda_py.libraries.cublas.parameters import DataType, Index, Pointer, Scalar
from zluda_py.libraries.cublas.routines import REAL, STANDARD, Work, routine
from zluda_py.libraries.cublas.status import invalid
from zluda_py.libraries.cublas.storage import conjugate, result_vector
from zluda_py.shim import Address

# fmt: off
_SLOT_SIZE = 48  # in a handle's scratch memory


class _Place(NamedTuple):
    """Where a parameter points."""

    name: str
    address: int
    element: Element
    length: int = 1
    is_written: bool = True

    def get(self, index: int = 0) -> complex:
        return scalars.read(self.address + index * self.element.size, self.element)

    def set(self, value: complex, index: int = 0) -> None:
        scalars.write(self.address + index * self.element.size, self.element, value)


def _on_host(handle: BlasHandle, name: str, compute: Callable[..., None], *places: _Place) -> None:
    """Calls `compute(*places)` now, or in device pointer mode on copies of them, in the stream's order."""
    _refuse_null(**{place.name: place.address for place in places})
    if not handle.pointer_mode:
        compute(*places)
        return
    stream = handle.stream

    def run(queue: Queue) -> None:
        for place, copy in zip(places, copies, strict=True):
            queue.copy(copy.address, place.address, place.length * place.element.size)
        queue.call(lambda: compute(*copies))
        for place, copy in zip(places, copies, strict=True):
            if place.is_written:
                queue.copy(place.address, copy.address, place.length * place.element.size)

    with handle.scratch_lock:
        scratch = handle.scratch(stream)
        copies = [place._replace(address=scratch + index * _SLOT_SIZE) for index, place in enumerate(places)]
        stream.submit(LibraryCall(name, run, places))


def _refuse_null(**addresses: int) -> None:
    for name, address in addresses.items():
        if not address:
            raise invalid(f"{name} is null")


@routine("{}rot_v2", real=("c",))
@routine("{}rot_v2", REAL_FACTOR, real=("c", "s"))
def rot(t: Element, n: Index, x: Pointer, incx: Index, y: Pointer, incy: Index, c: Scalar, s: Scalar) -> Work:
    first, second = result_vector(x, t, n, "incx", incx), result_vector(y, t, n, "incy", incy)
    return [Mixing(computed_in(t), first, second, (c, s, conjugate(s), c), negate_yx=True)]


@routine("RotEx")
def rot_ex(
    handle: BlasHandle, n: Index, x: Pointer, xtype: DataType, incx: Index, y: Pointer, ytype: DataType,
    incy: Index, c: Address, s: Address, cstype: DataType, executiontype: DataType,
) -> Work:
    require_types(
        xtype, ytype=(ytype, xtype), cstype=(cstype, xtype, xtype.real),
        executiontype=(executiontype, computed_in(xtype)),
    )
    return rot(xtype, n, x, incx, y, incy, handle.factor("c", c, cstype.real), handle.factor("s", s, cstype))


def _set_up_rotation(a: _Place, b: _Place, c: _Place, s: _Place) -> None:
    results: tuple[complex, ...]
    if a.element.is_complex:
        places, results = [a, c, s], givens.complex_rotation(a.get(), b.get())
    else:
        places, results = [a, b, c, s], givens.real_rotation(a.get().real, b.get().real)
    for place, result in zip(places, results, strict=True):
        place.set(result)


@routine("{}rotg_v2", has_64=False)
def rotg(handle: BlasHandle, t: Element, a: Address, b: Address, c: Address, s: Address) -> Work:
    places = _Place("a", a, t), _Place("b", b, t), _Place("c", c, t.real), _Place("s", s, t)
    _on_host(handle, "rotg", _set_up_rotation, *places)
    return []


@routine("RotgEx", has_64=False)
def rotg_ex(
    handle: BlasHandle, a: Address, b: Address, abtype: DataType, c: Address, s: Address, cstype: DataType,
    executiontype: DataType,
) -> Work:
    require_types(
        abtype, abtype=(abtype, *STANDARD.values()), cstype=(cstype, abtype),
        executiontype=(executiontype, abtype),
    )
    return rotg(handle, abtype, a, b, c, s)


def _whole_matrix(param: _Place) -> list[float]:
    flag, *stored = (param.get(index).real for index in range(param.length))
    return givens.whole_matrix(flag, stored)


def _expand(param: _Place) -> None:
    for index, entry in enumerate(_whole_matrix(param)):
        param.set(entry, index)


@routine("{}rotm_v2", REAL)
def rotm(
    handle: BlasHandle, t: Element, n: Index, x: Address, incx: Index, y: Address, incy: Index, param: Address
) -> Work:
    if n <= 0:
        return []
    _refuse_null(x=x, y=y, param=param)
    first, second = result_vector(x, t, n, "incx", incx), result_vector(y, t, n, "incy", incy)
    place = _Place("param", param, t, length=5, is_written=False)
    with handle.scratch_lock:
        h: list[Factor]
        if handle.pointer_mode:
            _on_host(handle, "rotm", _expand, place)
            h = [Stored(handle.scratch(handle.stream) + index * t.size, t) for index in range(4)]
        else:
            h = [*_whole_matrix(place)]
        submission.submit(handle, [Mixing(t, first, second, (h[0], h[2], h[1], h[3]))], None)
    return []


@routine("RotmEx")
def rotm_ex(
    handle: BlasHandle, n: Index, x: Address, xtype: DataType, incx: Index, y: Address, ytype: DataType,
    incy: Index, param: Address, paramtype: DataType, executiontype: DataType,
) -> Work:
    _require_one_real_type(xtype=xtype, ytype=ytype, paramtype=paramtype, executiontype=executiontype)
    return rotm(handle, xtype, n, x, incx, y, incy, param)


def _set_up_modified_rotation(d1: _Place, d2: _Place, x1: _Place, y1: _Place, param: _Place) -> None:
    *results, flag, h = givens.modified_rotation(*(place.get().real for place in (d1, d2, x1, y1)))
    for place, result in zip((d1, d2, x1, param), (*results, flag), strict=True):
        place.set(result)
    for index in givens.stored_entries(flag):
        param.set(h[index], 1 + index)


@routine("{}rotmg_v2", REAL, has_64=False)
def rotmg(
    handle: BlasHandle, t: Element, d1: Address, d2: Address, x1: Address, y1: Address, param: Address
) -> Work:
    _on_host(
        handle, "rotmg", _set_up_modified_rotation, _Place("d1", d1, t), _Place("d2", d2, t),
        _Place("x1", x1, t), _Place("y1", y1, t, is_written=False), _Place("param", param, t, length=5),
    )
    return []


@routine("RotmgEx", has_64=False)
def rotmg_ex(
    handle: BlasHandle, d1: Address, d1type: DataType, d2: Address, d2type: DataType,
    x1: Address, x1type: DataType, y1: Address, y1type: DataType, param: Address, paramtype: DataType,
    executiontype: DataType,
) -> Work:
    _require_one_real_type(
        d1type=d1type, d2type=d2type, x1type=x1type, y1type=y1type, paramtype=paramtype,
        executiontype=executiontype,
    )
    return rotmg(handle, d1type, d1, d2, x1, y1, param)


def _require_one_real_type(**types: Element) -> None:
    first = next(iter(types.values()))
    allowed = [first] if first in REAL.values() else []
    require_types(first, **{name: (given, *allowed) for name, given in types.items()})
