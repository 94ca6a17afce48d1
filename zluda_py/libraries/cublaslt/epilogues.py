"""What follows a product: a bias, an activation, and their gradients."""

from typing import NamedTuple

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.problems import Activation, Element, Epilogue, Matrix, Product
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublaslt.descriptors import MatmulDesc
from zluda_py.libraries.cublaslt.enums import UNSET_TYPE, EpilogueKind, member_of
from zluda_py.libraries.cublaslt.ones import stored_one
from zluda_py.libraries.cublaslt.type_rules import Types, stored_element

_ACTIVATIONS = {
    "RELU": Activation.RELU,
    "GELU": Activation.GELU,
    "DRELU": Activation.RELU_GRADIENT,
    "DGELU": Activation.GELU_GRADIENT,
}
_MASK_ALIGNMENT = 128  # in bits
_MASK_WORD = 4  # in bytes: the kernels set its bits by atomics
_AUXILIARY_ALIGNMENT = 8  # in elements


class BiasGradient(NamedTuple):
    """`sums` takes the sum of each row of `terms`."""

    terms: Matrix
    sums: Matrix

    def as_product(self, stream: Stream, batch: int) -> Product:
        element = self.terms.element
        ones = Matrix(stored_one(stream, element), element, self.terms.columns, 1, 0, 0)
        compute = Element.F64 if element is Element.F64 else Element.F32
        return Product(compute, 1, self.terms, ones, 0, self.sums, self.sums, batch)


def epilogue_of(
    matmul: MatmulDesc, types: Types, a: Matrix, b: Matrix, d: Matrix, batch: int
) -> tuple[Epilogue | None, BiasGradient | None]:
    kind = member_of(EpilogueKind, matmul.epilogue, "EPILOGUE")
    if kind is EpilogueKind.DEFAULT:
        return None, None
    if kind not in types.epilogues:
        raise unsupported(
            f"the epilogue {kind.name} does not go with A of {types.inputs.name} and D of {types.result.name}"
        )

    # The name lists the steps.
    steps = kind.name.split("_")
    activation = _ACTIVATIONS.get(steps[0])
    bias = auxiliary = gradient = None
    if "BIAS" in steps:
        bias = _bias_vector(matmul, types, d.rows)._replace(columns=d.columns, column_stride=0)
    if "AUX" in steps or activation in (Activation.RELU_GRADIENT, Activation.GELU_GRADIENT):
        auxiliary = _auxiliary(matmul, types, d, is_mask=steps[0].endswith("RELU"))
    if terms := {"BGRAD": d, "BGRADA": a, "BGRADB": b.transposed()}.get(steps[-1]):
        gradient = BiasGradient(terms, _bias_vector(matmul, types, terms.rows))
        if batch > 1 and abs(matmul.bias_batch_stride) < terms.rows:
            raise invalid(f"BIAS_BATCH_STRIDE is {matmul.bias_batch_stride}, so the gradients would overlap")
    return Epilogue(bias, activation, auxiliary) if bias or activation else None, gradient


def _bias_vector(matmul: MatmulDesc, types: Types, length: int) -> Matrix:
    element = _chosen_element(matmul.bias_data_type, "BIAS_DATA_TYPE", types)
    return Matrix(matmul.bias_pointer, element, length, 1, 1, length, matmul.bias_batch_stride)


def _auxiliary(matmul: MatmulDesc, types: Types, d: Matrix, is_mask: bool) -> Matrix:
    if d.row_stride != 1:
        raise unsupported("an epilogue with an auxiliary matrix needs D in column order")
    ld, batch_stride = matmul.epilogue_aux_ld, matmul.epilogue_aux_batch_stride
    unit = _MASK_ALIGNMENT if is_mask else _AUXILIARY_ALIGNMENT
    if ld < d.rows or ld % unit:
        raise invalid(f"EPILOGUE_AUX_LD is {ld}, and must be a multiple of {unit} and at least {d.rows}")
    if batch_stride % unit:
        raise invalid(f"EPILOGUE_AUX_BATCH_STRIDE is {batch_stride}, and must be a multiple of {unit}")
    if is_mask and matmul.epilogue_aux_pointer % _MASK_WORD:
        raise unsupported(f"the mask at EPILOGUE_AUX_POINTER must be aligned to {_MASK_WORD} bytes")
    element = (
        Element.I8
        if is_mask
        else _chosen_element(matmul.epilogue_aux_data_type, "EPILOGUE_AUX_DATA_TYPE", types)
    )
    return Matrix(matmul.epilogue_aux_pointer, element, d.rows, d.columns, 1, ld, batch_stride)


def _chosen_element(data_type: int, attribute: str, types: Types) -> Element:
    if data_type == UNSET_TYPE:
        return types.scale if types.result is Element.I8 else types.result
    element = stored_element(data_type, attribute)
    if element is Element.I8 or element not in (types.result, types.inputs, types.scale):
        raise unsupported(f"{attribute} is {element.name}, which does not go with D of {types.result.name}")
    return element
