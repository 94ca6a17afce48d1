"""Each report prints its figures, and returns whether they meet their target."""

import statistics

from benchmarks.translate.timing import PEER, Result

FIXED_BUDGET, BUDGET_AN_INSTRUCTION = 50e-3, 1e-3
AVX512, AVX2, MOST_FOR_AVX2 = "x86-64-v4", ("znver3", "haswell"), 2.0
# Growth counts as linear while an instruction of the large kernel costs at most this many of the small one's.
MOST_GROWTH = 1.5
WORST_SHOWN = 5


def share_of_budget(*results: Result) -> float:
    budget = sum(FIXED_BUDGET + BUDGET_AN_INSTRUCTION * result.instructions for result in results)
    return _seconds(*results) / budget


def report_stage(stage: str, results: list[Result]) -> bool:
    for result in results:
        if result.failure:
            print(f"{stage}: {result.kernel}: {result.failure}")
    passed = [result for result in results if not result.failure]
    if not passed:
        return False
    seconds = [result.seconds for result in passed]
    instructions = sum(result.instructions for result in passed)
    print(
        f"{stage}: {len(passed):,} of {len(results):,} kernels, {instructions:,} instructions, "
        f"{sum(seconds):.1f} s, {1e6 * sum(seconds) / max(instructions, 1):.0f} µs an instruction; "
        f"a kernel's median {statistics.median(seconds):.2f} s, worst {max(seconds):.1f} s"
    )
    over = sorted((r for r in passed if share_of_budget(r) > 1), key=share_of_budget, reverse=True)
    met = len(passed) == len(results) and (stage == PEER or not over)
    print(
        f"  {len(passed) - len(over):,} within the budget; together {share_of_budget(*passed):.2f} of it"
        + ("" if stage == PEER else _verdict(met))
    )
    for result in over[: 0 if stage == PEER else WORST_SHOWN]:
        print(f"  {share_of_budget(result):5.2f} of it: {_describe(result)}")
    return met


def report_comparisons(results: dict[str, list[Result]]) -> bool:
    met = True
    for stage in results:
        if PEER in results and stage != PEER and (pairs := _pairs(results[stage], results[PEER])):
            print(f"{stage} takes {_ratio(*pairs):.2f} times as long as {PEER}")
    for stage in AVX2:
        if pairs := _pairs(results.get(stage, []), results.get(AVX512, [])):
            over = sorted((pair for pair in pairs if _ratio(pair) > MOST_FOR_AVX2), key=_ratio, reverse=True)
            is_within = _ratio(*pairs) <= MOST_FOR_AVX2
            print(
                f"{stage} takes {_ratio(*pairs):.2f} times as long as {AVX512}, of at most {MOST_FOR_AVX2:g}"
                f"{_verdict(is_within)}; {len(over)} of {len(pairs)} kernels take longer than that"
            )
            for pair in over[:WORST_SHOWN]:
                print(f"  {_ratio(pair):5.2f} times: {_describe(pair[0])}")
            met &= is_within
    return met


def report_growth(shape: str, small: Result, large: Result) -> bool:
    if failure := small.failure or large.failure:
        print(f"{small.stage}: {shape}: {failure}")
        return False
    growth = (large.seconds / large.instructions) / (small.seconds / small.instructions)
    sizes = (f"{r.instructions:6,} in {r.seconds:5.2f} s ({share_of_budget(r):.2f})" for r in (small, large))
    met = growth <= MOST_GROWTH and max(share_of_budget(small), share_of_budget(large)) <= 1
    verdict = "" if small.stage == PEER else _verdict(met)
    print(f"  {small.stage:10} {shape:10} {', '.join(sizes)}; growth {growth:.2f}{verdict}")
    return met or small.stage == PEER


def _pairs(ours: list[Result], theirs: list[Result]) -> list[tuple[Result, Result]]:
    others = {result.kernel: result for result in theirs if not result.failure}
    return [(r, others[r.kernel]) for r in ours if not r.failure and r.kernel in others]


def _ratio(*pairs: tuple[Result, Result]) -> float:
    ours, theirs = zip(*pairs, strict=True)
    return _seconds(*ours) / _seconds(*theirs)


def _seconds(*results: Result) -> float:
    return sum(result.seconds for result in results)


def _describe(result: Result) -> str:
    return f"{result.seconds:.2f} s for {result.instructions:,} instructions, {result.kernel}"


def _verdict(met: bool) -> str:
    return ": met" if met else ": MISSED"
