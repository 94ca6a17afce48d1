import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from zluda_py.artifacts import Target
from zluda_py.compiler import Program, client, toolchain, worker
from zluda_py.compiler.protocol import Failure
from zluda_py.errors import CudaError, InvalidPtx, Position, PtxError, UnsupportedPtx
from zluda_py.status import Status

PTX = b""".version 8.4
.target sm_86
.address_size 64
.global .u32 counter = 7;
.visible .entry store(.param .u32 value, .param .u64 out)
{
    .reg .u32 %r;
    .reg .u64 %rd;
    ld.param.u32 %r, [value];
    ld.param.u64 %rd, [out];
    st.global.u32 [%rd], %r;
    ret;
}
"""
GFX1100 = Target("amdgpu", "gfx1100")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def asked(monkeypatch):
    """The questions that reach the worker."""
    questions, ask = [], client.ask

    def record(request, ptx):
        questions.append(request.question)
        return ask(request, ptx)

    monkeypatch.setattr(client, "ask", record)
    return questions


def test_answers_every_question():
    program = Program(PTX)
    assert program.summary() == (("store",), ("counter",), 84, 86)
    assert program.check() is None
    assert program.signature("store").parameters == ((0, 4), (8, 8))
    assert program.variable("counter").initial.rstrip(b"\0") == b"\7"
    assert program.kernel("store", GFX1100).binary.startswith(b"\x7fELF")


def test_one_worker_serves_both_backends():
    from zluda_py.cpu_backend.device import open_devices

    targets = [open_devices()[0].target((32, 1, 1)), GFX1100, open_devices()[0].target((64, 1, 1))]
    assert [Program(PTX).kernel("store", target).name for target in targets] == ["store"] * 3


def test_invalid_ptx_is_reported_with_its_place_every_time():
    program = Program(PTX.replace(b"[%rd], %r;", b"[%rd] %r;"))
    for _ in range(2):
        with pytest.raises(InvalidPtx) as failure:
            program.check()
        assert (failure.value.status, failure.value.position) == (Status.INVALID_PTX, (11, 25))


@pytest.mark.parametrize(
    "error",
    [
        CudaError(Status.NOT_FOUND),
        CudaError(Status.NO_BINARY_FOR_GPU, "why"),
        PtxError(Status.UNSUPPORTED_PTX_VERSION, "why", Position(1, 2)),
        InvalidPtx("why"),
        UnsupportedPtx("why", Position(3, 4)),
    ],
    ids=repr,
)
def test_an_error_crosses_the_socket_whole(error):
    copy = pickle.loads(pickle.dumps(Failure.of(error))).error()
    assert (type(copy), vars(copy), str(copy)) == (type(error), vars(error), str(error))


def test_a_module_that_the_worker_has_dropped_is_sent_again():
    first = Program(PTX)
    first.summary()
    for number in range(worker.MODULES_KEPT):
        assert Program(PTX.replace(b"store", b"k%d" % number)).summary().kernels == (f"k{number}",)
    assert first.signature("store").size == 16


def test_the_key_holds_text_target_and_code_generator(asked, monkeypatch):
    code = Program(PTX).kernel("store", GFX1100)
    assert Program(PTX).kernel("store", GFX1100) == code
    assert len(asked) == 1
    assert Program(PTX.replace(b"[%rd]", b"[%rd+4]")).kernel("store", GFX1100) != code
    assert Program(PTX).kernel("store", Target("amdgpu", "gfx942")) != code
    monkeypatch.setattr(toolchain, "code_generator_stamp", lambda backend: "another comgr")
    Program(PTX).kernel("store", GFX1100)
    assert len(asked) == 4


def test_a_corrupt_entry_is_rebuilt(asked, cache_folder):
    summary = Program(PTX).summary()
    [entry] = cache_folder.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"store", b"stare"))
    assert Program(PTX).summary() == Program(PTX).summary() == summary
    assert len(asked) == 2


def test_a_warm_start_loads_no_compiler_until_our_source_is_edited(tmp_path):
    package = Path(shutil.copytree(toolchain.PACKAGE, tmp_path / "zluda_py", symlinks=True))
    script = f"""
import sys
from zluda_py.artifacts import Target
from zluda_py.compiler import Program
program = Program({PTX!r})
program.check(), program.summary(), program.kernel("store", {GFX1100!r})
heavy = "lark", "llvmlite", "numpy", "zluda_py.amdgpu_backend.comgr", "zluda_py.compiler.client"
print(*(name for name in heavy if name in sys.modules))
"""

    def imported():
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()

    assert imported() == ["zluda_py.compiler.client"]
    assert imported() == []
    os.utime(package / "ptx_parser/ptx.lark")
    assert imported() == ["zluda_py.compiler.client"]


def test_the_constant_size_counts_only_defined_constants():
    text = b""".version 8.0\n.target sm_70\n.address_size 64
        .const .f64 table[10]; .const .u16 open[] = {1, 2, 3}; .extern .const .u32 theirs; .global .u32 other;
    """
    assert Program(text).constant_size() == 86


@pytest.mark.parametrize(("used", "size"), [("fixed", 40), ("dynamic", 48)])
def test_shared_memory_is_padded_only_before_dynamic_memory(used, size):
    text = f""".version 8.0\n.target sm_70\n.address_size 64
        .shared .u32 fixed[10]; .extern .shared .align 16 .b8 dynamic[];
        .entry k() {{ st.shared.u32 [fixed], 1; st.shared.u32 [{used}], 2; }}
    """
    assert Program(text.encode()).kernel("k", Target("amdgpu", "gfx1100")).shared_size == size
