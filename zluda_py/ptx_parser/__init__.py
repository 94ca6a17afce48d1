"""PTX text to a typed syntax tree, one function or variable at a time."""

from zluda_py.ptx_parser.module import Module

__all__ = ["Module"]
