"""What AMD's compiler makes of the tiled product."""

import re
from unittest import mock

import pytest

from zluda_py import ptx_parser
from zluda_py.amdgpu_backend import codegen
from zluda_py.artifacts import Target
from zluda_py.libraries.blas import kernels
from zluda_py.libraries.blas.kernels import launching, products
from zluda_py.libraries.blas.problems import Activation, Element, Epilogue, Matrix, Product


def assembly(problem, processor):
    stream = mock.Mock(**{"context.device.info.multiprocessors": 48})
    stream.context.device.target.return_value = Target("amdgpu", processor)
    with (
        mock.patch.object(launching, "CodeLibrary") as library,
        mock.patch.object(products._tiled_product, "_variants", {}),
        mock.patch.object(products.tensor_product, "_variants", {}),
    ):
        kernels.submit(stream, problem)
    module = ptx_parser.Module(library.call_args.args[0]())
    return codegen.emit(module, list(module.kernel_names), processor, "asm").decode()


@pytest.mark.parametrize("processor", ["gfx1100", "gfx942"])
@pytest.mark.parametrize(
    "element", [Element.F32, Element.BF16, Element.C64], ids=lambda element: element.name
)
def test_a_large_product_keeps_its_sums_in_registers_and_loads_ahead(element, processor):
    matrix = Matrix(256, element, 4096, 4096, 1, 4096)
    compute, epilogue = element, None
    if element is Element.BF16:
        compute, epilogue = Element.F32, Epilogue(matrix, Activation.GELU, matrix)
    text = assembly(Product(compute, 1, matrix, matrix, 1, matrix, matrix, 1, epilogue), processor)
    assert re.findall(r"\.(?:[sv]gpr_spill_count|private_segment_fixed_size): +(\d+)", text) == ["0"] * 3
    assert bool(re.search("v_wmma|v_mfma", text)) == (element is Element.BF16)
    assert "s_swappc" not in text

    # From the first load of an operand to the first read of shared memory, nothing waits for those loads.
    fetching = re.search(r"global_load.*?ds_(load|read)", text, re.DOTALL)[0]
    assert fetching.count("global_load") >= 8
    assert "vmcnt" not in fetching
