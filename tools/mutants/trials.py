"""Pairs the problems of trials.toml with the built-in kernels, and says what to run on a mutant."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .reach import KERNELS, Line, reached

Table = dict[str, Any]

MOST_TRIALS = 4
"""A shared header is in dozens of programs, and each costs a build. So after this many trials, a
mutant meets only one for each other source that includes it."""


@dataclass(frozen=True)
class Step:
    """One run of benchrun."""

    stage: str
    spec: str


@dataclass(frozen=True, eq=False)
class Trial:
    """One built-in kernel on one workload in one type."""

    table: Table
    source: str
    workload: str
    element: str
    problems: Table
    lines: set[Line]

    def step(self, stage: str) -> Step:
        keys = {"name": self.workload, "types": self.element, "kernels": self.table["name"]}
        if "format" in self.table:
            keys["formats"] = self.table["format"]
        workloads = (f"[[workload]]\n{toml(keys | problem)}" for problem in self.problems[stage])
        return Step(stage, "".join(workloads))


def toml(keys: Table, prefix: str = "") -> str:
    """The keys as lines of TOML, whose numbers, strings and lists are written as in JSON."""
    return "".join(
        toml(value, f"{key}.")
        if isinstance(value, dict)
        else f"{prefix}{key} = {json.dumps(value)}\n"
        for key, value in keys.items()
    )


def entries(launches: list[Table]) -> Iterator[str]:
    for launch in launches:
        yield from entries(launch["launch"]) if "repeat" in launch else [launch["entry"]]


def lines_run(table: Table, source: str, workload: str, element: str) -> set[Line]:
    macros = (
        "__OPENCL_VERSION__=120",
        f"T_BYTES={int(element[1:]) // 8}",
        f"WORKLOAD_{workload.upper().replace('-', '_')}",
    )
    launched = list(entries(table.get("setup", []) + table["launch"]))
    # A table's macro can depend on the size, so both sides of an `#if` on it count.
    settings = [tuple(f"{name}={value}" for name in table.get("defines", ())) for value in (0, 1)]
    return set().union(*(reached(source, macros + more, launched) for more in settings))


def load() -> list[Trial]:
    """Every trial, in the order in which a mutant should meet those that reach it."""
    tables = [
        (table, f"{path.parent.name}/{table['source']}")
        for path in sorted(KERNELS.glob("*/[cg]pu.toml"))
        for table in tomllib.loads(path.read_text())["kernel"]
    ]
    listed = tomllib.loads(Path(__file__).with_name("trials.toml").read_text())["trial"]
    problems = {workload: entry for entry in listed for workload in entry["workloads"]}
    if missing := {name for table, _ in tables for name in table["workloads"]} - problems.keys():
        raise LookupError(f"trials.toml has no problems for {min(missing)}")
    ranked = []
    users: Counter[str] = Counter()
    for workload, entry in problems.items():
        for table, source in tables:
            if workload not in table["workloads"]:
                continue
            # A source's workloads take turns at the types, so that a few trials cover both.
            types = entry.get("types", ["f32", "f64"])
            for index, element in enumerate(types):
                lines = lines_run(table, source, workload, element)
                rank = ((index - users[source]) % len(types), users[source])
                ranked.append((rank, Trial(table, source, workload, element, entry, lines)))
            users[source] += 1
    return [trial for _, trial in sorted(ranked, key=lambda pair: pair[0])]


def steps(trials: list[Trial]) -> list[Step]:
    """What to run on a mutant that these trials reach. The cheapest, which catches most, is first."""
    chosen = trials[:MOST_TRIALS]
    others = {trial.source: trial for trial in reversed(trials[MOST_TRIALS:])}
    later = [trial for source, trial in others.items() if all(it.source != source for it in chosen)]
    return [
        chosen[0].step("run"),
        *(trial.step("check") for trial in chosen),
        chosen[0].step("sanitize"),
        *(trial.step("check") for trial in later),
        *(trial.step("large") for trial in chosen[:2] if "large" in trial.problems),
    ]
