"""Makes a C function out of an annotated Python one."""

import ctypes
import sys
import types
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

from zluda_py import log
from zluda_py.shim import host
from zluda_py.shim.c_types import Supplied
from zluda_py.shim.marshalling import Codec, Conversion, Out, cffi, codec_for, function_type, words_of
from zluda_py.shim.text import static_text
from zluda_py.status import Status

Around = Callable[[Callable[..., object]], Callable[..., object]]  # wraps a function of raw C values

# Written out for each function, so that a call runs no loop and converts only what needs it.
_TEMPLATE = """
def entry({parameters}):
    try:
        {guard}
        result = function({arguments})
        return {result}
    except BaseException as error:
        return failed(error)
"""


def entry_point(
    function: Callable[..., object],
    guard: Callable[[], object] | None,
    report: Callable[[BaseException], int],
    per_thread: bool,
    around: Around | None = None,
) -> Any:
    """A cffi callback, valid while the object lives. `report` turns an exception into a result code."""
    hints = get_type_hints(function, include_extras=True)
    result_hint = hints.pop("return")
    scope: dict[str, Any] = {"function": function, "guard": guard}
    c_parameters: dict[str, Any] = {}
    arguments = []
    for index, hint in enumerate(hints.values()):
        mark = getattr(hint, "__metadata__", [None])[-1]
        if isinstance(mark, Supplied):
            scope[f"supply{index}"] = mark.per_thread if per_thread and mark.per_thread else mark.supply
            arguments.append(f"supply{index}()")
        else:
            codec = codec_for(hint, per_thread)
            c_parameters[f"raw{index}"] = codec.storage
            scope[f"decode{index}"] = decode = _argument_decoder(codec)
            arguments.append(f"decode{index}(raw{index})" if decode else f"raw{index}")

    returns_status = result_hint is types.NoneType
    result = Codec(ctypes.c_int) if returns_status else codec_for(result_hint)
    failure_value = _failure_value(result_hint, result)
    scope["encode"] = _result_encoder(result)
    scope["failed"] = lambda error: failure_value(report(error))
    source = _TEMPLATE.format(
        parameters=", ".join(c_parameters),
        guard="guard()" if guard else "",
        arguments=", ".join(arguments),
        result="0" if returns_status else "encode(result)",
    )
    exec(compile(source, f"<entry point of {function.__name__}>", "exec"), scope)
    signature = function_type(c_parameters.values(), result.storage)
    entry = around(scope["entry"]) if around else scope["entry"]
    # Without this value, cffi returns 0, which is success, when `failed` itself fails.
    return cffi.callback(signature, entry, failure_value(Status.UNKNOWN), _last_resort)


def with_result(
    body: Callable[..., object], like: Callable[..., object], result: object
) -> Callable[..., object]:
    """Gives `body` the parameters of another function."""
    body.__annotations__ = get_type_hints(like, include_extras=True) | {"return": result}
    return body


def memo_layout(function: Callable[..., object]) -> tuple[list[int], dict[int, int]]:
    """The size of each C argument, or 0 for an output; and by their positions, the sizes of the outputs."""
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    inputs: list[int] = []
    outputs = {}
    for hint in hints.values():
        if isinstance(getattr(hint, "__metadata__", [None])[-1], Supplied):
            continue
        if output := next((each for each in (hint, *get_args(hint)[:1]) if get_origin(each) is Out), None):
            outputs[len(inputs)] = ctypes.sizeof(codec_for(get_args(output)[0]).storage)
        inputs.append(0 if output else ctypes.sizeof(codec_for(hint).storage))
    return inputs, outputs


def address_of(callback: Any) -> int:
    return int(cffi.cast(cffi.new_primitive_type("uintptr_t"), callback))


def _last_resort(
    kind: type,
    error: BaseException,
    traceback: object,
    is_finalizing: Callable[[], bool] = sys.is_finalizing,  # bound now: finalisation clears the globals
) -> None:
    if is_finalizing():
        return
    if isinstance(error, Exception):
        log.say(f"internal error; please report it: {error!r}")
    else:
        host.raise_after_call(error)


def _argument_decoder(codec: Codec) -> Conversion | None:
    storage, decode, _ = codec
    if not codec.is_record:
        return decode
    if decode is tuple:
        return lambda record: tuple(record.words)
    return lambda record: storage.from_buffer_copy(cffi.buffer(record.words))


def _result_encoder(codec: Codec) -> Conversion:
    if codec.is_record:
        return lambda record: [list(words_of(codec.storage).from_buffer_copy(record))]
    return codec.encode or (lambda value: value)


def _failure_value(hint: Any, codec: Codec) -> Callable[[int], object]:
    if hint is str:
        return lambda code: static_text(f"CUDA error {code}")
    if codec.is_record:
        return lambda code: _result_encoder(codec)(codec.storage())
    if codec.storage in (ctypes.c_int, ctypes.c_uint):
        return int
    return lambda code: 0
