"""Alternates benchrun with its peers, and prints Markdown tables of speed ratios.

Exits with 1 if a target is missed, and with 2 if a program fails.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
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


def alternate(programs: Programs, work: Work, problem: Problem, count: int) -> Iterator[Times]:
    """Peers, benchrun, benchrun, peers, so that a drift in the machine favours neither side."""
    peers = list(dict.fromkeys(target.peer for target in work.targets))

    def time_peers() -> Times:
        peers.reverse()
        return {peer: programs.time_peer(problem, peer) for peer in peers}

    for done in range(0, count, 2):
        before = time_peers()
        first, *rest = programs.time_benchrun(work, problem, min(2, count - done))
        yield first | before
        yield from (second | time_peers() for second in rest)


def show(where: str, times: Times) -> None:
    for program, variants in times.items():
        figures = "  ".join(f"{name} {1e3 * time:.3g}" for name, time in variants.items())
        print(f"{where}, {program} (ms): {figures}", file=sys.stderr)


def measure(programs: Programs, work: Work, rounds: int) -> dict[str, list[Times]]:
    problems: dict[str, list[Times]] = {}
    for workload, element in product(work.workloads, work.types):
        with TemporaryDirectory(dir=programs.compiled) as folder:
            problem = programs.prepare(work, workload, element, Path(folder))
            for number, times in enumerate(alternate(programs, work, problem, rounds), 1):
                show(f"{work.name} {problem.title}, round {number}", times)
                problems.setdefault(problem.title, []).append(times)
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
