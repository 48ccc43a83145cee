"""Makes mutants of the built-in OpenCL kernels, and counts those that benchrun catches.

Exits with 1 if a mutant survives that tools/mutants/equivalent.toml does not list, and with 2 if
benchrun cannot run or fails an unchanged kernel.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from compat.releases import TARGET, RunError, build_working_tree

from . import results, trials
from .checker import Checker
from .choice import Mutant, every_mutant, plain, sample
from .results import Result

SAVED = TARGET / "mutants/results.jsonl"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/mutants", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=470, help="how many mutants to draw (default: %(default)s)")
    add("--seed", type=int, default=1, help="chooses the mutants (default: %(default)s)")
    add("--family", action="append", help="keep only the drawn mutants of this family; repeats")
    add("--mutant", action="append", metavar="ID", help="run only this mutant; repeats")
    add("--list", action="store_true", help="show the mutants, and run nothing")
    add("--resume", action="store_true", help="keep earlier results, except unlisted survivors'")
    add("--binary", type=Path, help="use this instead of building the working tree")
    cores = len(os.sched_getaffinity(0))
    add("--jobs", type=int, default=cores, help="how many mutants run at once (default: the cores)")
    return parser.parse_args()


def choose(args: argparse.Namespace) -> list[Mutant]:
    mutants = list(every_mutant(trials.load()))
    families = sorted({mutant.family for mutant in mutants})
    if unknown := set(args.family or ()) - set(families):
        raise LookupError(f"there is no family {min(unknown)}; choose from {', '.join(families)}")
    if unknown := set(args.mutant or ()) - {mutant.id for mutant in mutants}:
        raise LookupError(f"there is no mutant {min(unknown)}; --list shows the ids")
    if args.mutant:
        return [mutant for mutant in mutants if mutant.id in args.mutant]
    drawn = sample(mutants, args.seed, args.count)
    return [mutant for mutant in drawn if mutant.family in (args.family or families)]


def title(mutant: Mutant) -> str:
    return f"{mutant.id} {mutant.kind} {mutant.line.file}:{mutant.line.number}"


def run_all(mutants: list[Mutant], checker: Checker, jobs: int) -> dict[str, Result]:
    """Judges the mutants, and saves each result as it arrives."""
    found = {}
    pool = ThreadPoolExecutor(max(jobs, 1))
    try:
        pending = {pool.submit(checker.judge, mutant): mutant for mutant in mutants}
        for number, future in enumerate(as_completed(pending), 1):
            mutant, result = pending[future], future.result()
            found[mutant.id] = result
            results.append(SAVED, mutant, result)
            progress = f"{number}/{len(mutants)} {title(mutant)} {result.fate} {result.evidence}"
            print(progress[:200].rstrip(), file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def measure(mutants: list[Mutant], args: argparse.Namespace) -> int:
    listed = results.equivalents()
    earlier = results.read(SAVED) if args.resume else {}
    known = {name: old for name, old in earlier.items() if old.fate != "survived" or name in listed}
    checker = Checker((args.binary or build_working_tree()).resolve(strict=True))
    known |= run_all([mutant for mutant in mutants if mutant.id not in known], checker, args.jobs)

    fates: list[tuple[Mutant, str]] = []
    for mutant in mutants:
        fate, evidence = known[mutant.id]
        if mutant.id in listed and fate in ("caught", "sanitized"):
            print(f"{title(mutant)} is listed as computing the same, but failed {evidence}\n")
        if mutant.id not in listed and fate == "survived":
            print(f"# {title(mutant)} survived.\n{results.entry(mutant)}")
        fates.append((mutant, "same" if mutant.id in listed and fate == "survived" else fate))
    print(results.table("Kind", [(mutant.kind, fate) for mutant, fate in fates]))
    print(results.table("Family", [(mutant.family, fate) for mutant, fate in fates]), end="")
    return int(any(fate == "survived" for _, fate in fates))


def main() -> int:
    args = parse_arguments()
    try:
        mutants = choose(args)
        if not args.list:
            return measure(mutants, args)
        for mutant in mutants:
            print(f"{title(mutant)}\n- {plain(mutant.line.code)}\n+ {plain(mutant.becomes)}")
        return 0
    except (RunError, LookupError, OSError, subprocess.CalledProcessError) as error:
        print(f"mutants: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
