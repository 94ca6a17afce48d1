"""The four kinds of descriptor, their attributes, and the functions that make them.

No release gives an attribute's number another meaning, so one table serves them all.
"""

from typing import Annotated

from zluda_py.libraries.cublaslt.enums import FILL_MODE_FULL, REDUCTION_SCHEME_MASK, UNSET_TYPE, EpilogueKind
from zluda_py.libraries.cublaslt.library import SONAMES, cublaslt
from zluda_py.libraries.cublaslt.storage import Attribute, Descriptor, descriptor
from zluda_py.shim import Address, Float, Int, Int64, Out, Size, UChar, UInt, UInt64


@descriptor
class MatrixLayout(Descriptor):
    type: Annotated[UInt, Attribute(0)]
    order: Annotated[Int, Attribute(1)]
    rows: Annotated[UInt64, Attribute(2)]
    cols: Annotated[UInt64, Attribute(3)]
    ld: Annotated[Int64, Attribute(4)]
    batch_count: Annotated[Int, Attribute(5, default=1)]
    batch_mode: Annotated[UInt, Attribute(8)]
    strided_batch_offset: Annotated[Int64, Attribute(6)]
    plane_offset: Annotated[Int64, Attribute(7)]


@descriptor
class MatmulDesc(Descriptor):
    compute_type: Annotated[Int, Attribute(0)]
    scale_type: Annotated[Int, Attribute(1)]
    pointer_mode: Annotated[Int, Attribute(2)]
    transa: Annotated[Int, Attribute(3)]
    transb: Annotated[Int, Attribute(4)]
    transc: Annotated[Int, Attribute(5)]
    fill_mode: Annotated[Int, Attribute(6, default=FILL_MODE_FULL)]
    epilogue: Annotated[UInt, Attribute(7, default=EpilogueKind.DEFAULT)]
    bias_pointer: Annotated[Address, Attribute(8)]
    bias_batch_stride: Annotated[Int64, Attribute(10)]
    epilogue_aux_pointer: Annotated[Address, Attribute(11)]
    epilogue_aux_ld: Annotated[Int64, Attribute(12)]
    epilogue_aux_batch_stride: Annotated[Int64, Attribute(13)]
    alpha_vector_batch_stride: Annotated[Int64, Attribute(14)]
    sm_count_target: Annotated[Int, Attribute(15)]
    a_scale_pointer: Annotated[Address, Attribute(17)]
    b_scale_pointer: Annotated[Address, Attribute(18)]
    c_scale_pointer: Annotated[Address, Attribute(19)]
    d_scale_pointer: Annotated[Address, Attribute(20)]
    amax_d_pointer: Annotated[Address, Attribute(21)]
    epilogue_aux_data_type: Annotated[Int, Attribute(22, default=UNSET_TYPE)]
    epilogue_aux_scale_pointer: Annotated[Address, Attribute(23)]
    epilogue_aux_amax_pointer: Annotated[Address, Attribute(24)]
    fast_accum: Annotated[UChar, Attribute(25)]
    bias_data_type: Annotated[Int, Attribute(26, default=UNSET_TYPE)]
    # Only in CUDA 12.
    atomic_sync_in_counters_pointer: Annotated[Address, Attribute(29)]
    atomic_sync_out_counters_pointer: Annotated[Address, Attribute(30)]
    atomic_sync_num_chunks_d_rows: Annotated[Int, Attribute(27)]
    atomic_sync_num_chunks_d_cols: Annotated[Int, Attribute(28)]
    # Since CUDA 12.
    a_scale_mode: Annotated[Int, Attribute(31)]
    b_scale_mode: Annotated[Int, Attribute(32)]
    c_scale_mode: Annotated[Int, Attribute(33)]
    d_scale_mode: Annotated[Int, Attribute(34)]
    epilogue_aux_scale_mode: Annotated[Int, Attribute(35)]
    d_out_scale_pointer: Annotated[Address, Attribute(36)]
    d_out_scale_mode: Annotated[Int, Attribute(37)]
    # Since CUDA 13.
    emulation_descriptor: Annotated[Address, Attribute(38)]


@descriptor
class MatrixTransformDesc(Descriptor):
    scale_type: Annotated[Int, Attribute(0)]
    pointer_mode: Annotated[Int, Attribute(1)]
    transa: Annotated[Int, Attribute(2)]
    transb: Annotated[Int, Attribute(3)]


@descriptor
class MatmulPreference(Descriptor):
    max_workspace_bytes: Annotated[UInt64, Attribute(1)]
    impl_mask: Annotated[UInt64, Attribute(12, default=2**64 - 1)]
    search_mode: Annotated[UInt, Attribute(0)]
    reduction_scheme_mask: Annotated[UInt, Attribute(3, default=REDUCTION_SCHEME_MASK)]
    min_alignment_a_bytes: Annotated[UInt, Attribute(5, default=256)]
    min_alignment_b_bytes: Annotated[UInt, Attribute(6, default=256)]
    min_alignment_c_bytes: Annotated[UInt, Attribute(7, default=256)]
    min_alignment_d_bytes: Annotated[UInt, Attribute(8, default=256)]
    max_waves_count: Annotated[Float, Attribute(9)]
    # Only in CUDA 11.
    math_mode_mask: Annotated[UInt, Attribute(2, default=1)]
    pointer_mode_mask: Annotated[UInt, Attribute(10, default=3)]
    epilogue_mask: Annotated[UInt, Attribute(11, default=EpilogueKind.DEFAULT)]
    gaussian_mode_mask: Annotated[UInt, Attribute(4, default=1)]
    sm_count_target: Annotated[Int, Attribute(13)]


# The size of each kind's opaque struct, by release: a program may copy that much of one that we created.
STORAGE: dict[type[Descriptor], dict[int, int]] = {
    MatrixLayout: {11: 64, 12: 64, 13: 64},
    MatmulDesc: {11: 184, 12: 256, 13: 256},
    MatrixTransformDesc: {11: 64, 12: 64, 13: 64},
    MatmulPreference: {11: 80, 12: 64, 13: 64},
}


@cublaslt.export()
def cublasLtMatrixLayoutInit_internal(
    layout: Address, size: Size, type: UInt, rows: UInt64, cols: UInt64, ld: Int64
) -> None:
    MatrixLayout.initialize(layout, size, type=type, rows=rows, cols=cols, ld=ld)


@cublaslt.export()
def cublasLtMatmulDescInit_internal(matmul: Address, size: Size, compute_type: Int, scale_type: Int) -> None:
    MatmulDesc.initialize(matmul, size, compute_type=compute_type, scale_type=scale_type)


@cublaslt.export()
def cublasLtMatrixTransformDescInit_internal(transform: Address, size: Size, scale_type: Int) -> None:
    MatrixTransformDesc.initialize(transform, size, scale_type=scale_type)


@cublaslt.export()
def cublasLtMatmulPreferenceInit_internal(preference: Address, size: Size) -> None:
    MatmulPreference.initialize(preference, size)


def _export_creation(release: int) -> None:
    export = cublaslt.export(only=SONAMES[release])

    def create(kind: type[Descriptor], **values: int) -> int:
        return kind.create(STORAGE[kind][release], **values)

    @export
    def cublasLtMatrixLayoutCreate(
        layout: Out[Address], type: UInt, rows: UInt64, cols: UInt64, ld: Int64
    ) -> None:
        layout.set(create(MatrixLayout, type=type, rows=rows, cols=cols, ld=ld))

    @export
    def cublasLtMatmulDescCreate(matmul: Out[Address], compute_type: Int, scale_type: Int) -> None:
        matmul.set(create(MatmulDesc, compute_type=compute_type, scale_type=scale_type))

    @export
    def cublasLtMatrixTransformDescCreate(transform: Out[Address], scale_type: Int) -> None:
        transform.set(create(MatrixTransformDesc, scale_type=scale_type))

    @export
    def cublasLtMatmulPreferenceCreate(preference: Out[Address]) -> None:
        preference.set(create(MatmulPreference))


def _export_access(kind: type[Descriptor]) -> None:
    @cublaslt.export(f"cublasLt{kind.__name__}Destroy")
    def destroy(address: Address) -> None:
        kind.destroy(address)

    @cublaslt.export(f"cublasLt{kind.__name__}SetAttribute")
    def set_attribute(address: Address, attribute: Int, buffer: Address, size: Size) -> None:
        kind.set_attribute(address, attribute, buffer, size)

    @cublaslt.export(f"cublasLt{kind.__name__}GetAttribute")
    def get_attribute(
        address: Address, attribute: Int, buffer: Address, size: Size, written: Out[Size] | None
    ) -> None:
        kind.get_attribute(address, attribute, buffer, size, written)


for _release in SONAMES:
    _export_creation(_release)
for _kind in STORAGE:
    _export_access(_kind)
