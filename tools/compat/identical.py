"""For a change that users should not see, the two releases print the same bytes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import zip_longest
from os.path import commonprefix
from pathlib import Path

from .interface import help_pages, workloads
from .releases import Binary, Findings, Pair

Command = tuple[str | Path, ...]


def difference(what: str, old: bytes, new: bytes) -> str | None:
    """Shows the first place where they part."""
    lines = zip_longest(old.splitlines(True), new.splitlines(True), fillvalue=b"")
    for number, (was, now) in enumerate(lines, 1):
        if was != now:
            start = max(len(commonprefix([was, now])) - 20, 0)
            before, after = (
                line[start : start + 60].decode(errors="replace") for line in (was, now)
            )
            return f"line {number} of {what} had {before!r} and has {after!r}"
    return None


def same_output(binaries: Iterable[Binary], command: Command) -> str | None:
    (old_status, *old), (new_status, *new) = (binary.attempt(*command) for binary in binaries)
    shown = f"`{' '.join(map(str, command))}`"
    if old_status != new_status:
        return f"{shown} exited with {old_status} and exits with {new_status}"
    return difference(shown, old[0], new[0]) or difference(
        f"the notices of {shown}", old[1], new[1]
    )


def dry_runs(pair: Pair) -> Findings:
    for spec in pair.specs():
        yield from (same_output(pair, (mode, spec, "--dry-run")) for mode in ("run", "check"))


def helps(pair: Pair) -> Findings:
    for name in help_pages(pair.old):
        yield from (same_output(pair, (*name.split(), flag)) for flag in ("--help", "-h"))


def lists(pair: Pair) -> Findings:
    for name in ("", *(workload["name"] for workload in workloads(pair.old))):
        yield from (same_output(pair, ("list", *name.split(), *form)) for form in ((), ("--json",)))


def starters(pair: Pair) -> Findings:
    for name in ("custom", *(workload["name"] for workload in workloads(pair.old))):
        for backend in ("opencl", "cuda"):
            binaries = [replace(binary, folder=pair.empty_folder()) for binary in pair]
            yield same_output(binaries, ("new", name, "--backend", backend))
            old, new = (
                {path.name: path.read_bytes() for path in binary.folder.iterdir()}
                for binary in binaries
            )
            for file in sorted((old.keys() | new.keys()) - {"benchrun.schema.json"}):
                yield difference(f"{file} for {backend}", old.get(file, b""), new.get(file, b""))


def comparisons(pair: Pair) -> Findings:
    for report in pair.stored_reports():
        for against in ((), ("--baseline", "backend=cpu"), (report,)):
            for form in ("table", "markdown", "csv", "json"):
                yield same_output(pair, ("compare", report, *against, "--format", form))


def pages(pair: Pair) -> Findings:
    for report in pair.stored_reports():
        yield same_output(pair, ("report", report, "--out", "-"))


CHECKS: dict[str, Callable[[Pair], Findings]] = {
    "same-dry-run": dry_runs,
    "same-help": helps,
    "same-list": lists,
    "same-new": starters,
    "same-compare": comparisons,
    "same-page": pages,
}
