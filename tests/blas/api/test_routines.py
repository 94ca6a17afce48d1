"""Every routine against numpy, and against each argument that it must refuse."""

import functools
import re
from pathlib import Path

import pytest

from tests.blas.api.client import remote
from tests.blas.api.prototypes import prototypes
from tests.blas.api.references import FAMILIES, names_in
from tests.blas.api.trial import Trial
from tests.support.symbols import exports_of
from zluda_py import config
from zluda_py.libraries.cublas import cublas

NOT_INITIALIZED, INVALID_VALUE = 1, 7
families = pytest.mark.parametrize("family", FAMILIES)


@functools.cache
def _exported():
    """Apart from the interface of before CUDA 4."""
    return exports_of(config.NATIVE_LIBRARIES / "libcublas.so.13") & set(prototypes())


@families
@remote
def test_results(cuda, family):
    reference, _ = FAMILIES[family]
    for name in names_in(family, _exported()):
        reference(first := Trial(cuda, name, 0))
        for number in range(1, 2 if name.endswith("_64") else first.combinations):
            reference(Trial(cuda, name, number, on_device=bool(number.bit_count() % 2)))
        if not name.endswith("_64"):
            scalars = [each for each in ("alpha", "beta") if each in first.arguments]
            twists = [*dict.fromkeys(first.sizes), *scalars, "large"]
            for twist in twists:
                for on_device in (False,) if twist == "large" else (False, True):
                    number = int(first.random.integers(first.combinations))
                    reference(Trial(cuda, name, number, twist, on_device))


class _Refused(Trial):
    def run(self, **expected):
        changes = {name: value for name, value in self.illegal.items() if name in self.parameters}
        # A vector with a step below 1 is empty to some routines, and then they look at no pointer.
        if self.arguments.get("incx", 1) < 0 and "incx" not in changes and "y" not in self.parameters:
            self.arguments["incx"] = 1
        assert self.call(handle=0)[0] == NOT_INITIALIZED
        for name, value in changes.items():
            status, before = self.call(**{name: value})
            assert status == INVALID_VALUE and self.is_unchanged(before), (
                f"{self}: {name}={value} gave {status}"
            )
            assert self.cuda.last_message.startswith(f"{self.name}: {name} is "), self.cuda.last_message
        raise _Done


class _Done(Exception):
    pass


@pytest.mark.parametrize("device", ["cpu"])  # no such call reaches a device
@remote
def test_illegal_arguments_are_named_and_change_nothing(cuda):
    for family, (reference, _) in FAMILIES.items():
        for name in names_in(family, _exported()):
            with pytest.raises(_Done):
                reference(_Refused(cuda, name, len(name)))


class _Captured(Trial):
    def launch(self, *arguments):
        cuda = self.cuda
        stream = cuda.make_stream(0)
        cuda.blas("cublasSetStream_v2", cuda.handle, stream)
        self.cuda.runtime("cudaStreamBeginCapture", stream, 0)
        status = super().launch(*arguments)
        graph = cuda.end_capture(stream)
        assert self.device_is_unchanged(), f"{self}: the work was done at once"
        executable = cuda.make("cudaGraphInstantiate", graph, 0)
        cuda.runtime("cudaGraphLaunch", executable, stream)
        cuda.runtime("cudaStreamSynchronize", stream)
        cuda.runtime("cudaGraphExecDestroy", executable)
        cuda.runtime("cudaGraphDestroy", graph)
        cuda.runtime("cudaStreamDestroy", stream)
        return status


@families
@remote
def test_capture_into_a_graph(cuda, family):
    reference, _ = FAMILIES[family]
    for name in names_in(family, _exported()):
        if re.fullmatch("cublas(S|Is).*(?<!_64)", name):
            reference(_Captured(cuda, name, 1, on_device=True))
            if "alpha" in prototypes()[name]:
                reference(_Captured(cuda, name, 1))


def test_every_implemented_function_is_tested():
    in_families = [name for family in FAMILIES for name in names_in(family, _exported())]
    assert len(in_families) == len(set(in_families))
    words = set(re.findall(r"\w+", " ".join(map(Path.read_text, Path(__file__).parents[1].rglob("test_*")))))
    for name in set(cublas.exports["libcublas.so.13"]) - set(in_families):
        untyped = re.sub("^cublas[SDCZ](?=[a-z]+Batched)", "", name)
        assert {name.removesuffix("_64"), untyped} & words, f"no test calls {name}"
