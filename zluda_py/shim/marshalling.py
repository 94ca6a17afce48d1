"""How a value of each annotated type crosses between C and Python."""

import ctypes
import enum
import functools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, Union, get_args, get_origin

# cffi's own core. Its front end would import a C parser, which takes longer than the rest of our start.
import _cffi_backend

from zluda_py.errors import CudaError
from zluda_py.shim.c_types import BY_VALUE, Converted, Shown
from zluda_py.shim.handles import Handle
from zluda_py.shim.text import read_text, static_text
from zluda_py.status import Status

T = TypeVar("T")
Conversion = Callable[[Any], Any]

POINTER = ctypes.c_size_t

cffi: Any = _cffi_backend  # its published stubs make optional arguments mandatory


class Codec(NamedTuple):
    """`decode` and `encode` go from and to a number, or to an instance of `storage` if that is a record."""

    storage: Any  # a ctypes type
    decode: Conversion | None = None
    encode: Conversion | None = None

    @property
    def is_record(self) -> bool:
        return not issubclass(self.storage, ctypes._SimpleCData)


class _Pointer(Generic[T]):
    __slots__ = ("address",)

    address: int
    # `_pointer_decoder` makes a subclass with these for each type.
    _element: Codec
    _store: Callable[[int, T], None]


class In(_Pointer[T]):
    """A pointer that the function reads through."""

    __slots__ = ()

    def get(self) -> T:
        return self.get_all(1)[0]

    def get_all(self, count: int) -> list[T]:
        storage, decode, _ = self._element
        values: list[Any] = (storage * max(count, 0)).from_address(self.address)[:]
        return list(map(decode, values)) if decode else values


class Out(_Pointer[T]):
    """A pointer that the function writes through."""

    __slots__ = ()

    def set(self, value: T) -> None:
        self._store(self.address, value)

    def set_all(self, values: Iterable[T]) -> None:
        storage, _, encode = self._element
        encoded = list(map(encode, values) if encode else values)
        (storage * len(encoded)).from_address(self.address)[:] = encoded


class InOut(In[T], Out[T]):
    """A pointer that the function reads and then writes through."""

    __slots__ = ()


@functools.cache
def codec_for(hint: Any, per_thread: bool = False) -> Codec:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        mark = arguments[-2] if isinstance(arguments[-1], Shown) else arguments[-1]
        return _annotated(arguments[0], mark, per_thread)
    if origin in (Union, types.UnionType) and arguments[1:] == (types.NoneType,):
        return _nullable(codec_for(arguments[0], per_thread))
    if origin in (In, Out, InOut):
        return Codec(POINTER, _pointer_decoder(origin, element_codec(arguments[0], per_thread)))
    if origin is Callable:
        return _callback(*arguments)
    if hint is str:
        return Codec(POINTER, read_text, static_text)
    if hint is bool:
        return Codec(ctypes.c_int, bool)
    if _is_subclass(hint, enum.IntEnum | enum.IntFlag):
        return _enumeration(hint)
    if _is_subclass(hint, Handle):
        return Codec(POINTER, hint.from_handle, operator.attrgetter("handle"))
    if _is_subclass(hint, ctypes.Structure | ctypes.Union):
        return Codec(POINTER, lambda address: hint.from_address(_not_null(address)), ctypes.addressof)
    raise TypeError(f"{hint!r} does not name a C type")


def _pointer_decoder(kind: Any, element: Codec) -> Conversion:
    members = {"__slots__": (), "_element": element, "_store": staticmethod(_storer(element))}
    pointer_type = type(kind.__name__, (kind,), members)

    def decode(address: int) -> Any:
        if not address:
            raise CudaError(Status.INVALID_VALUE)
        pointer = pointer_type()
        pointer.address = address
        return pointer

    return decode


def _storer(element: Codec) -> Callable[[int, Any], None]:
    storage, _, encode = element
    at = (storage * 1 if element.is_record else storage).from_address

    def store_record(address: int, value: Any) -> None:
        at(address)[0] = encode(value) if encode else value

    def store_number(address: int, value: Any) -> None:
        at(address).value = encode(value) if encode else value

    return store_record if element.is_record else store_number


def _is_subclass(hint: Any, bases: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, bases)


def _not_null(address: int) -> int:
    if not address:
        raise CudaError(Status.INVALID_VALUE)
    return address


def _annotated(python_type: Any, mark: Any, per_thread: bool) -> Codec:
    if isinstance(mark, Converted):
        convert = mark.per_thread if per_thread and mark.per_thread else mark.convert
        return Codec(POINTER, convert, operator.attrgetter("handle"))
    if mark != BY_VALUE:
        return Codec(mark)
    if get_origin(python_type) is tuple:
        return Codec(ctypes.c_uint * len(get_args(python_type)), tuple)
    return Codec(python_type)


def element_codec(hint: Any, per_thread: bool = False) -> Codec:
    """Behind a pointer a struct is the struct itself: `In[S]` is `S *`, and `In[In[S]]` is `S **`."""
    return Codec(hint) if _is_subclass(hint, ctypes.Structure | ctypes.Union) else codec_for(hint, per_thread)


def _nullable(codec: Codec) -> Codec:
    storage, decode, encode = codec
    return Codec(
        storage,
        lambda raw: (decode(raw) if decode else raw) if raw else None,
        lambda value: 0 if value is None else encode(value) if encode else value,
    )


def _enumeration(members: Any) -> Codec:
    is_flags = issubclass(members, enum.IntFlag)
    by_value = {member.value: member for member in members.__members__.values()}
    known_bits = functools.reduce(operator.or_, by_value, 0)

    def decode(value: int) -> Any:
        if value in by_value:
            return by_value[value]
        if is_flags and not value & ~known_bits:
            return members(value)
        raise CudaError(Status.INVALID_VALUE)

    return Codec(ctypes.c_uint if is_flags else ctypes.c_int, decode)


def decoded(members: type[T], value: int) -> T:
    """The member of an IntEnum or IntFlag, for a field of a struct. Any other value is INVALID_VALUE."""
    hint: Any = members
    decode: Any = codec_for(hint).decode
    member: T = decode(value)
    return member


def _callback(parameters: list[Any], result: Any) -> Codec:
    result_storage = None if result in (None, types.NoneType) else codec_for(result).storage
    signature = function_type([codec_for(hint).storage for hint in parameters], result_storage)
    return Codec(POINTER, lambda address: cffi.cast(signature, _not_null(address)))


def function_type(parameters: Iterable[Any], result: Any) -> Any:
    """cffi's type for a C function, from ctypes types."""
    return cffi.new_function_type(tuple(map(_cffi_type, parameters)), _cffi_type(result), False)


def words_of(record: Any) -> Any:
    """The array type that the calling convention cannot tell from a struct of integers."""
    word = getattr(ctypes, f"c_uint{8 * ctypes.alignment(record)}")
    return word * (ctypes.sizeof(record) // ctypes.sizeof(word))


@functools.cache
def _cffi_type(storage: Any) -> Any:
    if storage is None:
        return cffi.new_void_type()
    if Codec(storage).is_record:
        words = words_of(storage)
        array = cffi.new_array_type(cffi.new_pointer_type(_cffi_type(words._type_)), words._length_)
        record = cffi.new_struct_type(storage.__name__)
        cffi.complete_struct_or_union(record, [("words", array, -1)])
        return record
    if storage in (ctypes.c_float, ctypes.c_double):
        return cffi.new_primitive_type(storage.__name__.removeprefix("c_"))
    sign = "u" if storage(-1).value > 0 else ""
    return cffi.new_primitive_type(f"{sign}int{8 * ctypes.sizeof(storage)}_t")
