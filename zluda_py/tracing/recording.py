"""Records the calls of one process, whichever driver serves them."""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from zluda_py import log
from zluda_py.shim import host
from zluda_py.tracing import statuses
from zluda_py.tracing.decoding import Fields, Signature
from zluda_py.tracing.writing import Writer

# Their declarations cannot tell that C's `void` is no status.
_RETURN_NOTHING = ("__cudaRegister", "__cudaUnregister", "cublasXerbla")


class Traced:
    """A C function. One that we do not implement has no declaration, so its arguments are unknown."""

    def __init__(self, soname: str, name: str, declaration: Callable[..., object] | None) -> None:
        self.soname, self.name = soname, name
        self.signature = Signature(declaration) if declaration else None
        self.status_names = statuses.names_for(soname)


class OpenCall(NamedTuple):
    function: Traced
    pid: int
    id: int
    raws: Sequence[Any]
    arguments: Fields
    messages: list[str]


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[OpenCall] = []


class Recorder:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._ids = itertools.count(1)
        self._thread = _Thread()

    @property
    def current(self) -> OpenCall | None:
        """The innermost call that this thread is in."""
        calls = self._thread.calls
        return calls[-1] if calls and calls[-1].pid == self.writer.pid else None

    @property
    def current_id(self) -> int | None:
        return call.id if (call := self.current) else None

    def begin(self, function: Traced, raws: Sequence[Any], arguments: Fields, **more: object) -> OpenCall:
        call = OpenCall(function, self.writer.pid, next(self._ids), raws, arguments, [])
        if not function.signature:
            more["declared"] = False
        self.writer.write(
            "call",
            id=call.id,
            parent=self.current_id,
            thread=threading.get_native_id(),
            time=time.monotonic_ns(),
            library=function.soname,
            name=function.name,
            arguments=arguments,
            **more,
        )
        self._thread.calls.append(call)
        return call

    @staticmethod
    def outcome(call: OpenCall, result: Any) -> Fields:
        """The result is a number, the bytes of a struct, or None if its type is unknown."""
        fields: Fields = {"id": call.id, "time": time.monotonic_ns()}
        function, signature = call.function, call.function.signature
        failed = False
        if signature and signature.result:
            fields["result"] = signature.show_result(result)
        elif result is not None and not function.name.startswith(_RETURN_NOTHING):
            fields |= {"status": result, "status_name": function.status_names.get(result)}
            failed = result != 0
        fields["outputs"] = signature.outputs(call.raws, call.arguments) if signature and not failed else {}
        if call.messages:
            fields["message"] = "\n".join(call.messages)
        return fields

    def end(self, call: OpenCall, outcome: Fields) -> None:
        calls = self._thread.calls
        while calls and calls.pop() is not call:  # a callback may have left an inner call by longjmp
            pass
        if call.pid == self.writer.pid:
            self.writer.write("return", **outcome)


def harmless(step: Callable[..., Any]) -> Callable[..., Any]:
    """A fault in tracing must not fail the program's call. The step then gives None."""
    is_finalizing, anything = sys.is_finalizing, BaseException  # bound now: finalisation clears the globals

    def guarded(*arguments: object) -> Any:
        try:
            return step(*arguments)
        except anything as error:
            if is_finalizing():
                return None
            if isinstance(error, Exception):
                log.say_once(f"the trace is incomplete; please report it: {error!r}")
            else:
                host.raise_after_call(error)
            return None

    return guarded
