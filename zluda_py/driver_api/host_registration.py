"""The part of Memory Management that pins the program's own memory."""

from zluda_py.core import registered_memory
from zluda_py.core.registered_memory import RegisterFlags
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.shim import Address, Size


@driver.export("cuMemHostRegister", "cuMemHostRegister_v2")
def cuMemHostRegister(context: CurrentContext, pointer: Address, size: Size, flags: RegisterFlags) -> None:
    registered_memory.register(context, pointer, size, flags)


@driver.export()
def cuMemHostUnregister(pointer: Address) -> None:
    registered_memory.unregister(pointer)
