"""Compiles in a worker process, behind the cache.

LLVM aborts on bad input, and hosts bring LLVMs of their own, so the host process never loads a compiler.
"""

from zluda_py.compiler.program import Program, anticipate, stop_anticipating

__all__ = ["Program", "anticipate", "stop_anticipating"]
