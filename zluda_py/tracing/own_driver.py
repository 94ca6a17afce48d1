"""Traces a program on our own libraries. When a trace is asked for, the shim resolves each export here."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from zluda_py import config, log
from zluda_py.shim import library
from zluda_py.shim.marshalling import cffi, words_of
from zluda_py.tracing import work
from zluda_py.tracing.recording import OpenCall, Recorder, Traced, harmless
from zluda_py.tracing.writing import Writer

_recorder = Recorder(Writer(Path(os.environ[config.TRACE]).absolute(), driver=None))


def callback_address(soname: str, name: str) -> int:
    return library.callback_address(soname, name, around=functools.partial(_traced, soname, name))


def _traced(soname: str, name: str, entry: Callable[..., object]) -> Callable[..., object]:
    function, begin, end = _describe(soname, name), _begin, _end
    if function is None:
        return entry

    def traced(*raws: object) -> object:
        call = begin(function, raws)
        result = entry(*raws)
        if call:
            end(call, result)
        return result

    return traced


@harmless
def _describe(soname: str, name: str) -> Traced:
    export = library.libraries[soname].find(name, soname)
    return Traced(soname, name, export.function if export else None)


@harmless
def _begin(function: Traced, raws: Sequence[Any]) -> OpenCall:
    raws = [raw if isinstance(raw, int | float) else bytes(cffi.buffer(raw.words)) for raw in raws]
    arguments = function.signature.arguments(raws) if function.signature else {}
    return _recorder.begin(function, raws, arguments, **work.kernel_among(arguments))


@harmless
def _end(call: OpenCall, result: Any) -> None:
    signature = call.function.signature
    if not signature:
        call.messages[:] = [f"{call.function.name} is not implemented"]  # which stderr gets only once
    elif signature.result and signature.result.is_record:
        result = bytes(words_of(signature.result.storage)(*result[0]))
    _recorder.end(call, _recorder.outcome(call, result))


@harmless
def _note_message(entry: log.Entry) -> None:
    if (call := _recorder.current) and not entry.text.startswith(f"{call.function.name} returns error"):
        call.messages.append(entry.text.removeprefix(f"{call.function.name}: "))


log.listeners.append(_note_message)
work.watch(_recorder)
