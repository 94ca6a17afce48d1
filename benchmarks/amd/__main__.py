"""Counts the instructions that our code and native HIP's execute on the simulator, and checks the targets."""

import argparse
import itertools
import runpy
import sys
from pathlib import Path

from benchmarks.amd import results, tables
from benchmarks.amd.cases import CASES

TARGETS = ("gfx1100", "gfx942")
COLUMN = 80


def parse_options():
    parser = argparse.ArgumentParser("python -m benchmarks.amd", description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--target", action="append", help=f"repeatable; default: {' and '.join(TARGETS)}")
    parser.add_argument("--cases", type=Path, metavar="FILE", help="take the cases that this file declares")
    parser.add_argument("--any-block", action="store_true", help="count our code for any shape of block")
    parser.add_argument("--assembly", type=Path, metavar="FOLDER", help="write both sides' assembly there")
    parser.add_argument("--mnemonics", action="store_true", help="list the instructions whose counts differ")
    parser.add_argument("--markdown", action="store_true", help="print the table of docs/amd-code.md")
    options = parser.parse_args()
    if options.cases:
        CASES.clear()
        runpy.run_path(str(options.cases))
    if unknown := [name for name in options.kernels if name not in CASES]:
        parser.error(f"no kernel is named {', '.join(unknown)}")
    return options


def write_assembly(folder, target, pairs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, pair in results.complete(pairs).items():
        columns = ([f"; {side}", *each.assembly.splitlines()] for side, each in pair._asdict().items())
        rows = itertools.zip_longest(*columns, fillvalue="")
        text = "".join(f"{ours:{COLUMN}} | {native}\n" for ours, native in rows)
        (folder / f"{name}.{target}.txt").write_text(text)


def print_details(target, pairs, with_mnemonics):
    print(f"Executed instructions on a simulated {target}: counts, not times. A pair is ours / native.\n")
    print(tables.counts(pairs), tables.classes(pairs), sep="\n")
    for name, pair in results.complete(pairs).items() if with_mnemonics else ():
        print(name, tables.mnemonics(pair), sep="\n")


def main():
    options = parse_options()
    names, files = options.kernels or list(CASES), [options.cases.resolve()] if options.cases else []
    wanted = results.Options(assembly=bool(options.assembly), any_block=options.any_block)
    by_target = {}
    for target in options.target or TARGETS:
        pairs = dict(results.compare(f"sim:{target}", names, wanted, case_files=files))
        by_target[target] = pairs
        if options.assembly:
            write_assembly(options.assembly, target, pairs)
        if not options.markdown:
            print_details(target, pairs, options.mnemonics)
        for which, failure in results.failures_in(pairs).items():
            print(f"{which}, on {target}: {failure.reason}\n{failure.output}", file=sys.stderr)
    if options.markdown:
        print(tables.summary(by_target))
    misses = {target: results.misses_in(pairs) for target, pairs in by_target.items()}
    for target, missed in misses.items():
        print(f"Targets on {target}: {'MISSED' if missed else 'met'}", *missed, sep="\n  ")
    sys.exit(any(misses.values()))


if __name__ == "__main__":
    main()
