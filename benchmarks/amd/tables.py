"""The benchmark's tables. They are Markdown, padded so that they also read well as they are."""

import statistics
from collections import Counter

from benchmarks.amd.results import complete

RESOURCE_HEADINGS = ("VGPRs", "SGPRs", "Spills", "Scratch", "LDS", "Occupancy")


def table(headings, rows):
    cells = [[str(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in cells]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "".join(f"| {line} |\n" for line in lines)


def both(ours, native):
    return f"{ours:g}" if ours == native else f"{ours:g} / {native:g}"


def mean_of(ratios):
    ratios = list(ratios)
    return f"{statistics.geometric_mean(ratios):.3f}" if ratios else "none"


def resource_cells(pair):
    return map(both, pair.ours.resources, pair.native.resources)


def counts(pairs):
    pairs = complete(pairs)
    rows = [
        (name, *(side.counts["total"] for side in pair), f"{pair.count_ratio:.2f}", *resource_cells(pair))
        for name, pair in pairs.items()
    ]
    mean = mean_of(pair.count_ratio for pair in pairs.values())
    rows.append(("geometric mean", "", "", mean, *[""] * len(RESOURCE_HEADINGS)))
    return table(("Kernel", "Ours", "Native", "Ratio", *RESOURCE_HEADINGS), rows)


def classes(pairs):
    totals = {name: [side.counts["classes"] for side in pair] for name, pair in complete(pairs).items()}
    used = {kind: None for sides in totals.values() for side in sides for kind in side if side[kind]}
    rows = [(name, *(both(ours[k], native[k]) for k in used)) for name, (ours, native) in totals.items()]
    return table(("Kernel", *used), rows)


def mnemonics(pair):
    """Those that differ, by how much."""
    ours, native = (Counter(side.counts["mnemonics"]) for side in pair)
    excess = {name: ours[name] - native[name] for name in ours | native if ours[name] != native[name]}
    rows = [(name, ours[name], native[name], f"{excess[name]:+}") for name in sorted(excess, key=excess.get)]
    return table(("Instruction", "Ours", "Native", "Excess"), reversed(rows))


def times(pairs):
    def microseconds(pair, field):
        return [f"{1e6 * getattr(side.times, field):.1f}" for side in pair]

    pairs = complete(pairs)
    rows = [
        (
            *(name, *microseconds(pair, "kernel"), f"{pair.time_ratio:.2f}"),
            *(" / ".join(microseconds(pair, "queueing")), *resource_cells(pair)),
        )
        for name, pair in pairs.items()
    ]
    mean = mean_of(pair.time_ratio for pair in pairs.values())
    rows.append(("geometric mean", "", "", mean, *[""] * (1 + len(RESOURCE_HEADINGS))))
    return table(("Kernel", "Ours, us", "Native, us", "Ratio", "Queueing, us", *RESOURCE_HEADINGS), rows)


def summary(pairs_by_target):
    """For the manual: the ratios alone, with a column for each target."""
    ratios = [
        {name: p.count_ratio for name, p in complete(each).items()} for each in pairs_by_target.values()
    ]
    rows = [
        (f"`{name}`", *(f"{column[name]:.2f}" if name in column else "failed" for column in ratios))
        for name in next(iter(pairs_by_target.values()))
    ]
    rows.append(("Geometric mean", *(mean_of(column.values()) for column in ratios)))
    return table(("Kernel", *pairs_by_target), rows)
