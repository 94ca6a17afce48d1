"""The long run, and a closer look at one seed. docs/testing.md describes both."""

import functools
import json
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from tests.random_programs.comparison import Batch, Runners
from tests.random_programs.generator import generate

BATCH_SIZE = 250


def check(seeds, runners, folder):
    batch = Batch(list(map(generate, seeds)), folder, runners)
    expected = batch.run_on_host()
    batch.compile_to_ptx()
    failures = [
        f"seed {seed} on {device}: {what}"
        for device in ("cpu", "sim")
        for seed, what in batch.disagreements(device, expected).items()
    ]
    return {"first": seeds[0], "failures": failures, "instructions": batch.instruction_counts()}


def check_in_scratch(runners, first):
    with tempfile.TemporaryDirectory() as folder:
        return check(range(first, first + BATCH_SIZE), runners, Path(folder))


def conclude(results):
    sizes = [size for result in results for size in result["instructions"]]
    failures = [failure for result in results for failure in result["failures"]]
    print(*failures, f"programs: {len(sizes)}, disagreements: {len(failures)}", sep="\n")
    if len(sizes) > 1:
        cuts = statistics.quantiles(sizes, n=100)
        percentiles = ", ".join(f"{percent}%: {cuts[percent - 1]:.0f}" for percent in (10, 50, 90, 99))
        print(f"PTX instructions: {sum(sizes)} in all, least {min(sizes)}, {percentiles}, most {max(sizes)}")
    sys.exit(bool(failures))


@click.group()
def main():
    pass


@main.command()
@click.option("--first", default=0, help=f"The first batch of {BATCH_SIZE} seeds.")
@click.option("--batches", default=40)
@click.option("--jobs", default=1)
@click.option(
    "--journal", type=Path, help="Saves results here, and skips the batches that it shows as passed."
)
def run(first, batches, jobs, journal):
    """Compare many programs."""
    saved = map(json.loads, journal.read_text().splitlines()) if journal and journal.exists() else ()
    results = {result["first"]: result for result in saved}
    starts = range(first * BATCH_SIZE, (first + batches) * BATCH_SIZE, BATCH_SIZE)
    pending = [start for start in starts if start not in results or results[start]["failures"]]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(functools.partial(check_in_scratch, Runners(Path(folder))), pending):
            results[result["first"]] = result
            print(f"from seed {result['first']}: {len(result['failures'])} disagreements", flush=True)
            if journal:
                with journal.open("a") as file:
                    print(json.dumps(result), file=file)
    conclude([results[start] for start in starts])


@main.command()
@click.argument("seed", type=int)
@click.option("--keep", type=Path, help="Leaves the sources and the PTX in this folder.")
def show(seed, keep):
    """Print one program, and compare it."""
    program = generate(seed)
    build = "with -G" if program.is_debug_build else "optimised"
    print(f"// {program.blocks} blocks of {program.block}, built {build}\n{program.source}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        conclude([check([seed], Runners(folder), folder)])


if __name__ == "__main__":
    main()
