"""Keeps what became of each mutant, reads the list of harmless survivors, and counts them."""

import json
import tomllib
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

from .choice import Mutant, identify, plain

COLUMNS = {
    "caught": "Caught",
    "sanitized": "Caught only by `--sanitize`",
    "same": "Compute the same",
    "survived": "Unexplained",
}


class Result(NamedTuple):
    fate: Literal["unbuilt", "caught", "sanitized", "survived"]
    evidence: str


def read(path: Path) -> dict[str, Result]:
    """The last result of each mutant."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {name: Result(*rest) for name, *rest in map(json.loads, lines)}


def append(path: Path, mutant: Mutant, result: Result) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(json.dumps([mutant.id, *result]), file=file)


def equivalents() -> set[str]:
    """The ids of the mutants that are known to compute the same as the original."""
    listed = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text())
    return {
        identify(entry["file"], entry["line"], entry.get("occurrence", 1), entry["becomes"])
        for entry in listed.get("mutant", [])
        if entry["reason"]
    }


def entry(mutant: Mutant) -> str:
    """The mutant as equivalent.toml would list it, with the reason left to fill in."""
    keys: dict[str, object] = {"file": mutant.line.file, "line": plain(mutant.line.code)}
    if mutant.occurrence > 1:
        keys["occurrence"] = mutant.occurrence
    keys |= {"becomes": plain(mutant.becomes), "reason": ""}
    return "[[mutant]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def table(heading: str, fates: list[tuple[str, str]]) -> str:
    """Counts, in Markdown, the fates of the mutants that built. Each comes with its row's name."""
    counts = Counter(fates) + Counter(("All", fate) for _, fate in fates)
    rows = [[heading, "Built", *COLUMNS.values()], ["---", *["---:"] * (len(COLUMNS) + 1)]]
    for name in [*sorted({name for name, _ in fates}), "All"]:
        cells = [counts[name, fate] for fate in COLUMNS]
        rows.append([name, str(sum(cells)), *map(str, cells)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
