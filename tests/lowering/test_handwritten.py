"""PTX as people and older compilers write it. ptxas must accept each text."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.lowering.test_errors import ptxas_accepts

EXPECTATION = re.compile(r"(?m)^(.*;.*) // = (\w+)$")
WHOLE_PROGRAM = ()  # as `-c` would refuse old versions


def test_the_rest_of_the_language(gpu, tmp_path):
    source = Path(__file__).with_name("handwritten.ptx").read_text()
    lines, expected = zip(*EXPECTATION.findall(source), strict=True)
    text = EXPECTATION.sub(r"\1 st.global.u32 [results], x; add.u64 results, results, 4;", source)
    assert ptxas_accepts(text, "sm_100", tmp_path, WHOLE_PROGRAM)
    record = np.void(np.int16([1, 2, -3]).tobytes())
    (out,) = gpu.launch(text, np.zeros(len(lines), np.uint32), np.uint32(0), record, block=1, shared=16)
    assert list(zip(lines, out.tolist(), strict=True)) == [
        (line, int(number, 0)) for line, number in zip(lines, expected, strict=True)
    ]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (".version 1.4 .target sm_13", [0, 0, 1]),
        (".version 2.3 .target sm_13", [0, 0, 0]),
        (".version 3.1 .target sm_20", [2, 3, 1]),
    ],
)
def test_the_first_targets_flush_subnormals(gpu, header, expected, tmp_path):
    """ptxas makes the same code of these as of the forms with and without `.ftz` that give these results."""
    text = f"""{header} .entry k(.param .u64 data) {{
        .reg .u64 a; .reg .f32 x, y; .reg .f64 d; .reg .pred p; .reg .u32 r;
        ld.param.u64 a, [data]; ld.global.f32 x, [a];
        add.f32 y, x, x; st.global.f32 [a], y;
        mad.f32 y, x, 2.0, x; st.global.f32 [a+4], y;
        cvt.f64.f32 d, x; setp.ne.f64 p, d, 0.0; selp.u32 r, 1, 0, p; st.global.u32 [a+8], r;
    }}"""
    assert ptxas_accepts(text, "sm_86", tmp_path, WHOLE_PROGRAM)
    assert gpu.launch(text, np.uint32([1, 9, 9]), block=1)[0].tolist() == expected
