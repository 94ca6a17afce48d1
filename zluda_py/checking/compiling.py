"""The thorough check of kernels: each is compiled to machine code, as its first launch would."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from zluda_py.artifacts import KernelCode, KernelSignature, Target
from zluda_py.checking.kernels import Fault, Variables
from zluda_py.compiler import client, toolchain
from zluda_py.compiler.protocol import Request
from zluda_py.errors import CudaError
from zluda_py.ptx_parser import Module

_USUAL_BLOCK_SIZE = 128


def target_named(name: str) -> Target:
    """Raises if nothing could be compiled for it, which would otherwise be blamed on every kernel."""
    if name == "cpu":
        from zluda_py.cpu_backend.device import open_devices

        target = open_devices()[0].target((1, 1, 1))
    else:
        target = Target("amdgpu", name)
    toolchain.code_generator_stamp(target.backend)
    _compile(b".version 8.0 .target sm_86 .address_size 64 .entry k() { ret; }", "a trifle", "k", target)
    return target


def compile_each(
    target: Target, advance: Callable[[float], None], text: bytes, module: Module
) -> Iterable[Fault]:
    digest, variables = hashlib.sha256(text).hexdigest(), Variables(module)
    threads = ThreadPoolExecutor(client.MOST_WORKERS)
    try:
        jobs = {name: threads.submit(_compile, text, digest, name, target) for name in module.kernel_names}
        for name, job in jobs.items():
            try:
                variables.require(job.result())
            except CudaError as error:
                yield Fault.of(name, error)
            advance(1 / len(jobs))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _compile(text: bytes, digest: str, name: str, target: Target) -> tuple[str, ...]:
    """Gives the kernel's symbols. It passes by the cache, which thousands of kernels would flood."""
    if target.block:
        signature = client.ask(Request(digest, "signature", (name,)), text)
        assert isinstance(signature, KernelSignature)
        size = min(signature.max_threads or _USUAL_BLOCK_SIZE, _USUAL_BLOCK_SIZE)
        target = target._replace(block=signature.required_block or (size, 1, 1))
    code = client.ask(Request(digest, "kernel", (name, target)), text)
    assert isinstance(code, KernelCode)
    return code.symbols
