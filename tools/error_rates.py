"""Measures how often benchrun's verdicts are wrong, with real kernels on the first OpenCL device."""

import argparse
import csv
import io
import itertools
import multiprocessing
import random
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

SPARSE = Path(__file__).parent.parent / "specs/sparse.toml"
PROBLEM_COLUMNS = ("workload", "input", "size", "type")
RIVAL_COLUMNS = ("device_id", "format", "kernel")
DEVICE = ("--device", "opencl:0", "--no-peaks")

Row = dict[str, str]

# Each of a few work-items takes an equal share of the rows, and then goes on round its share for
# EXTRA percent more. So the extra work is like the rest, and is spread as evenly over the cores.
SOURCE = """
__kernel void multiply(uint rows, uint extra, __global const uint *offsets,
                       __global const uint *columns, __global const T *values,
                       __global const T *x, __global T *y) {
  const size_t begin = rows * get_global_id(0) / get_global_size(0);
  const size_t end = rows * (get_global_id(0) + 1) / get_global_size(0);
  size_t row = begin;
  for (size_t left = (end - begin) * (100 + extra) / 100; left > 0; left--) {
    T sum = 0;
    for (uint at = offsets[row]; at < offsets[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
    row = row + 1 < end ? row + 1 : begin;
  }
}
"""


def spec(sizes: str, extras: dict[str, int], keys: str = "") -> str:
    """A spec whose kernels each do so many percent of extra work, each in a program of its own."""
    kernels = (
        f'[[workload.kernel]]\nname = "{name}"\nsource = "spmv.cl"\ndefines.{name.upper()} = 1\n'
        f'[[workload.kernel.launch]]\nentry = "multiply"\ngroups = "compute_units"\n'
        f'args = ["rows", {extra}, "row_offsets", "col_indices", "values", "x", "y"]\n'
        for name, extra in extras.items()
    )
    return f'{keys}\n[[workload]]\nname = "spmv"\nkernels = []\nsizes = {sizes}\n{"".join(kernels)}'


@dataclass
class Runner:
    binary: Path
    folder: Path

    def status(self, *arguments: str | Path) -> int:
        """Runs benchrun, and returns its exit status if that is 0 or 1."""
        done = subprocess.run(
            [self.binary, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, 1):
            raise SystemExit(f"benchrun failed:\n{done.stderr}")
        return done.returncode

    def compared(self, report: str, *flags: str) -> list[Row]:
        command: list[str | Path] = [self.binary, "compare", report, "--format", "csv", *flags]
        output = subprocess.check_output(command, cwd=self.folder, text=True)
        return list(csv.DictReader(io.StringIO(output)))

    def against_original(self, name: str, sizes: str, extra: int, keys: str = "") -> list[Row]:
        """Times a rival that does some extra work, and returns its row for each problem."""
        (self.folder / "pair.toml").write_text(spec(sizes, {"original": 0, "rival": extra}, keys))
        self.status("pair.toml", *DEVICE, "-o", f"{name}.csv")
        rows = self.compared(f"{name}.csv", "--baseline", "kernel=original")
        return [row for row in rows if row["kernel"] == "rival"]


def tally(rows: list[Row]) -> str:
    counts = Counter(row["verdict"] or row["status"] for row in rows)
    ratio = statistics.median(1 / float(row["speedup"]) for row in rows if row["speedup"])
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    return f"{verdicts}; the rival takes {ratio:.3f} times as long"


def hundred_problems(name: str, extra: int) -> Callable[[Runner], str]:
    sizes = "{ from = 10000, to = 19900, step = 100 }"
    return lambda runner: tally(runner.against_original(name, sizes, extra))


def one_percent(runner: Runner) -> str:
    keys = 'margin = 0.5\nbudget = "10s"'
    tries = (runner.against_original(f"one-{count}", "15000", 1, keys) for count in range(10))
    return tally(list(itertools.chain(*tries)))


def sparse(runner: Runner) -> str:
    """Two runs contradict each other if one's winner is among the other's slower rivals."""
    runner.status(SPARSE, "--set", "rounds=1", "-o", "warm.csv")
    lines, winners, losers = [], defaultdict(set), defaultdict(set)
    for count in range(5):
        start = time.monotonic()
        runner.status(SPARSE, "-b", "cpu,opencl", "-o", f"sparse-{count}.csv")
        seconds, conclusions = time.monotonic() - start, {}
        for row in runner.compared(f"sparse-{count}.csv"):
            problem = tuple(row[column] for column in PROBLEM_COLUMNS)
            rival = tuple(row[column] for column in RIVAL_COLUMNS)
            conclusions[problem] = row["conclusion"]
            if row["tied_for_best"] != "true":
                losers[problem].add(rival)
            elif row["conclusion"] == "winner":
                winners[problem].add(rival)
        counts = Counter(conclusions.values())
        settled = len(conclusions) - counts["undecided"]
        lines.append(f"{settled} settled, {counts['winner']} with a winner, in {seconds:.0f} s")
    contradicted = sum(bool(rivals & losers[problem]) for problem, rivals in winners.items())
    pairs = list(itertools.permutations((f"sparse-{count}.csv" for count in range(5)), 2))
    trips = sum(runner.status("compare", *pair, "--fail-on-regression") for pair in pairs)
    return (
        f"{'; '.join(lines)}. Problems with a contradiction: {contradicted}. "
        f"Between two of the runs, --fail-on-regression trips in {trips} of {len(pairs)}"
    )


def gate(extra: int, runs: int) -> Callable[[Runner], str]:
    def measure(runner: Runner) -> str:
        identity = ("-c", "user.name=benchrun", "-c", "user.email=benchrun@example.invalid")
        (runner.folder / "gate.toml").write_text(spec("15000", {"mine": 0}))
        for command in ("init -q", "add gate.toml spmv.cl", "commit -q --allow-empty -m before"):
            subprocess.run(["git", *identity, *command.split()], cwd=runner.folder, check=True)
        (runner.folder / "gate.toml").write_text(spec("15000", {"mine": extra}))
        flags = ("--against", "HEAD", "--fail-on-regression", *DEVICE)
        reports = (f"gate-{extra}-{count}.csv" for count in range(runs))
        trips = sum(runner.status("gate.toml", *flags, "-o", report) for report in reports)
        return f"trips in {trips} of {runs} runs"

    return measure


EXPERIMENTS: dict[str, tuple[str, Callable[[Runner], str]]] = {
    "twins": ("A kernel against its copy", hundred_problems("twins", 0)),
    "twice": ("Twice the work", hundred_problems("twice", 100)),
    "five": ("5% more work", hundred_problems("five", 5)),
    "one": ("1% more work, with a margin of 0.5% and a budget of 10 s", one_percent),
    "sparse": ("Five runs of specs/sparse.toml", sparse),
    "unchanged": ("--against an unchanged kernel", gate(0, 100)),
    "slowdown": ("--against a kernel that now does 10% more work", gate(10, 20)),
}


def be_busy_half_of_the_time() -> None:
    """Bursts and pauses are random, so that no rhythm of the runner's can avoid them."""
    while True:
        end = time.monotonic() + random.uniform(0.01, 0.2)
        while time.monotonic() < end:
            pass
        time.sleep(random.uniform(0.01, 0.2))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/error-rates", description=__doc__)
    names = ", ".join(EXPERIMENTS)
    parser.add_argument("experiments", nargs="*", help=f"any of {names} (default: all)")
    parser.add_argument("--loaded", action="store_true", help="run beside a half-busy process")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave the reports in a new folder"
    )
    parser.add_argument("--benchrun", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.experiments) - EXPERIMENTS.keys():
        parser.error(f"there is no experiment {min(unknown)}; choose from {names}")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists already")
    if args.loaded:
        multiprocessing.Process(target=be_busy_half_of_the_time, daemon=True).start()
    with TemporaryDirectory() as scratch:
        runner = Runner(args.benchrun.resolve(), args.keep or Path(scratch))
        runner.folder.mkdir(parents=True, exist_ok=True)
        (runner.folder / "spmv.cl").write_text(SOURCE)
        for name in args.experiments or EXPERIMENTS:
            title, measure = EXPERIMENTS[name]
            start, result = time.monotonic(), measure(runner)
            print(f"{title}: {result}. That took {time.monotonic() - start:.0f} s.", flush=True)


if __name__ == "__main__":
    main()
