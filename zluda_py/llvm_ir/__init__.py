"""Writes LLVM IR as text, in the subset that every LLVM from 17 on reads."""

from zluda_py.llvm_ir.builder import FunctionBuilder, Operand, literal, type_name
from zluda_py.llvm_ir.operations import emit_pure

__all__ = ["FunctionBuilder", "Operand", "emit_pure", "literal", "type_name"]
