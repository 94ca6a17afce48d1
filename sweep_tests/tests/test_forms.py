import re
from collections import defaultdict

from sweep_tests import exhaustive, kernels, sampled
from sweep_tests.forms import LEGAL_FORMS, legal_forms
from sweep_tests.legality import describe_legal_forms
from sweep_tests.variants import variants
from tests.support.toolchain import cuda_tool, run_tool


def test_the_list_of_legal_forms_is_what_ptxas_says():
    assert LEGAL_FORMS.read_text() == describe_legal_forms(cuda_tool("ptxas")), (
        "run `python -m sweep_tests.legality`"
    )


def test_ptxas_compiles_the_kernels(tmp_path):
    """So NVIDIA's driver should too. The first and last form of each kernel stand for the rest."""
    texts = [
        kernels.answering_kernel([batch[0], batch[-1]])
        for batch in sampled.batches(legal_forms(), sampled.QUICK)
    ]
    texts += [kernels.checksum_kernel(batch[:1]) for batch in exhaustive.batches(legal_forms())]
    entries = (text[text.index(".visible") :].replace("sweep", f"sweep{i}") for i, text in enumerate(texts))
    (tmp_path / "k.ptx").write_text(kernels.header("sm_120a") + "".join(entries))
    run_tool(cuda_tool("ptxas"), "-arch=sm_120a", "-O0", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin")


def test_each_scalar_video_opcode_meets_every_selector():
    seen = defaultdict(set)
    for form in legal_forms():
        if form.is_video and not form.opcode.endswith(("2", "4")):
            for variant in variants(form, sampled.QUICK.variants):
                seen[form.opcode].update(re.findall(r"[ab]\.\w+", variant.operands))
    parts = {f"{name}.{part}" for name in "ab" for part in ("b0", "b1", "b2", "b3", "h0", "h1")}
    assert list(seen.values()) == [parts] * 9


def test_simd_video_meets_every_mask_and_each_source_in_each_lane():
    for count in (2, 4):
        masks, picks = set(), set()
        for form in legal_forms():
            if form.is_video and form.opcode.endswith(str(count)):
                mask, *sources = re.findall(
                    r"\.[bh](\d+)", variants(form, sampled.QUICK.variants)[-1].operands
                )
                masks.add(mask)
                picks.update(enumerate("".join(sources)))
        assert (len(masks), len(picks)) == (2**count - 1, (2 * count) ** 2)
