"""libcublasLt: matrix products with layouts and epilogues.

storage, descriptors    attributes, which live in the descriptor's own memory
operands, type_rules    layouts as matrices, factors, and the types that go together
epilogues, ones         bias, activations and their gradients
matmul, transform       the work, as problems of `blas`
algorithm, heuristics   our one algorithm, and how programs find it
"""

from zluda_py.libraries.cublaslt.library import cublaslt

__all__ = ["cublaslt"]
