"""Alternates benchrun with its peers, and prints Markdown tables of speed ratios.

Exits with 1 if a target is missed, and with 2 if a program fails.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from .programs import Problem, ProgramError, Programs, Times
from .ratios import markdown
from .table import WORKS, Work


def select(words: list[str]) -> list[Work]:
    """The works, each with only the targets whose names hold every word."""
    works = []
    for work in WORKS:
        names = {t: f"{work.name} {t.backend} {t.format} {t.peer}" for t in work.targets}
        if targets := tuple(t for t in names if all(word in names[t] for word in words)):
            works.append(replace(work, targets=targets))
    return works


def alternate(programs: Programs, work: Work, problem: Problem, count: int) -> list[Times]:
    """Every other round runs in reverse, so that a drift in the machine favours neither side."""
    peers = dict.fromkeys(target.peer for target in work.targets)
    turns: list[Callable[[], Times]] = [
        partial(programs.time_peer, problem, peer) for peer in peers
    ]
    turns.insert(len(turns) // 2, partial(programs.time_benchrun, problem, work.targets))
    rounds = []
    for number in range(1, count + 1):
        times = {program: variants for turn in turns for program, variants in turn().items()}
        for program, variants in times.items():
            figures = "  ".join(f"{name} {1e3 * time:.3g}" for name, time in variants.items())
            where = f"{work.name} {problem.title}, round {number}, {program}"
            print(f"{where} (ms): {figures}", file=sys.stderr)
        rounds.append(times)
        turns.reverse()
    return rounds


def measure(programs: Programs, work: Work, rounds: int) -> dict[str, list[Times]]:
    problems = {}
    for workload, element in product(work.workloads, work.types):
        with TemporaryDirectory(dir=programs.compiled) as folder:
            problem = programs.prepare(work, workload, element, Path(folder))
            problems[problem.title] = alternate(programs, work, problem, rounds)
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/peers", description=__doc__)
    parser.add_argument("words", nargs="*", help="keep rows with all of these, as in: spmv mkl")
    parser.add_argument("--rounds", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--benchrun", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--compiled", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (works := select(args.words)):
        parser.error("no row has all those words; tools/peers/table.py lists the rows")
    programs = Programs(args.benchrun, args.compiled)
    all_met = True
    for work in works:
        try:
            table, met = markdown(measure(programs, work, args.rounds), work.targets)
        except (ProgramError, OSError) as error:
            print(f"peers: {error}", file=sys.stderr)
            return 2
        print(f"### {work.name}\n\n{table}\n", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
