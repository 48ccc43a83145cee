"""The old release's specs give the same cases, with the same ids and inputs."""

import hashlib
import json
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from .releases import BRIEFLY, Binary, Findings, Pair, Row, RunError, case_name, kept, rows_of

MIB = 2**20
UNITS = {"B": 1, "KiB": 2**10, "MiB": MIB, "GiB": 2**30, "TiB": 2**40}
DUMP_BYTES = 512 * MIB
"""About how much of the operands is on the disk at once."""

SMALL_SIZES = "sizes=257,61x67"
"""Each workload takes those that fit it."""

LEAD = """[[workload]]
name = "map-abs"
backends = "cpu"
sizes = { from = 2, to = 300, step = 1 }
"""
"""Tiny cases that come before a spec's own, so that a run is interrupted among them."""


@cache
def listed(binary: Binary, spec: Path) -> dict[str, float]:
    """The cases of `--dry-run`, each with the bytes of its operands."""
    heading, *lines = binary.output(spec, "--dry-run").split("\n\n")[0].splitlines()
    rival_at = heading.index(heading.split()[1])
    rows: list[list[str]] = []
    for line in lines:
        rival, _, rest = line[rival_at:].partition("  ")
        # A long problem or rival goes on in a line that has no memory and no status.
        if rest:
            rows.append(["", "", rest])
        rows[-1][0] += f" {line[:rival_at]}"
        rows[-1][1] += f" {rival}"

    def memory(cells: str) -> float:
        found = re.search(rf"([\d.]+) ({'|'.join(UNITS)})", cells)
        return float(found[1]) * UNITS[found[2]] if found else 0

    return {" ".join((problem + rival).split()): memory(rest) for problem, rival, rest in rows}


@cache
def interrupted(pair: Pair, binary: Binary, spec: Path) -> list[Row]:
    """A row for each of the spec's cases, from a run that is interrupted as soon as it begins.

    A signal that came too early would leave no report, so it waits for the first case's dump. One
    that comes late only costs time, as every case gets its row whether or not it ran.
    """
    folder = pair.empty_folder()
    lead, dump, report = folder / "lead.toml", folder / "dump", folder / "report.csv"
    lead.write_text(LEAD)
    arguments = ("run", lead, spec, *BRIEFLY, "--dump", dump, "--out", report)
    with binary.start(*arguments) as process:
        while process.poll() is None and not any(dump.glob("*")):
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.01)
        process.terminate()
        _, notices = process.communicate()
    if not report.exists():
        raise binary.failure((spec,), process.returncode, notices)
    return [row for row in rows_of(report.read_text()) if row["spec"] == str(spec)]


def specs(pair: Pair) -> Findings:
    for spec in pair.specs():
        old = listed(pair.old, spec)
        try:
            yield from kept(old, listed(pair.new, spec), f"{spec}: ")
        except RunError as error:
            yield str(error)


def case_ids(pair: Pair) -> Findings:
    for spec in pair.specs():
        old, new = (
            {case_name(row): row["case_id"] for row in interrupted(pair, binary, spec)}
            for binary in pair
        )
        if len(old) != len(listed(pair.old, spec)):
            raise RunError(f"the old report of {spec} lacks cases that its dry run lists")
        for name, was in old.items():
            now = new.get(name, "gone")
            yield None if now == was else f"{spec}: {name} was {was} and is {now}"


CORRECTED_INPUTS = ("a of fma-peak ", "b of fma-peak ")
"""These differ on purpose: the first release's values let a kernel skip nearly all its steps."""


def dumped(pair: Pair, binary: Binary, spec: Path, flags: list[str]) -> dict[str, bytes]:
    """A hash of each scalar and input of each case."""
    folder, hashes = pair.empty_folder(), {}
    binary.output("run", spec, *BRIEFLY, *flags, "--dump", folder, "--out", "-", allow=(0, 1))
    for path in sorted(folder.glob("*/*.npy")):
        if not path.name.endswith((".got.npy", ".expected.npy")):
            name = case_name(json.loads(path.with_name("case.json").read_text()))
            with path.open("rb") as file:
                hashes[f"{path.stem} of {name}"] = hashlib.file_digest(file, "sha256").digest()
    shutil.rmtree(folder)
    return hashes


def at_small_sizes(pair: Pair, spec: Path) -> list[str]:
    """Inputs do not depend on the backend, so the quickest does unless the spec has kernels."""
    blocks = tomllib.loads((pair.tree / spec).read_text())["workload"]
    has_kernels = any("kernel" in block for block in blocks)
    return ["--set", SMALL_SIZES, *([] if has_kernels else ["--set", "backends=cpu"])]


def at_own_sizes(pair: Pair, spec: Path, limit: int) -> Iterator[list[str]]:
    """Chooses one case for each problem and format within the limit, a few at a time."""
    chosen: dict[str, tuple[str, float]] = {}
    rows, sizes = interrupted(pair, pair.old, spec), listed(pair.old, spec).values()
    for row, size in zip(rows, sizes, strict=True):
        if row["status"] != "skipped" and size <= limit:
            operands = case_name(
                row | dict.fromkeys(("backend", "device_id", "kernel", "tuning"), "")
            )
            chosen.setdefault(operands, (row["case_id"], size))
    batches: dict[float, list[str]] = {}
    total = 0.0
    for case_id, size in chosen.values():
        total += size
        batches.setdefault(total // DUMP_BYTES, []).append(case_id)
    return (["--only", f"case_id={','.join(ids)}"] for ids in batches.values())


def inputs(pair: Pair, own_sizes_mib: int | None) -> Findings:
    for spec in pair.specs():
        own = at_own_sizes(pair, spec, own_sizes_mib * MIB) if own_sizes_mib else ()
        for flags in (at_small_sizes(pair, spec), *own):
            old, new = (dumped(pair, binary, spec, flags) for binary in pair)
            if not old:
                yield f"{spec}: the old binary dumps nothing, so a device may be missing"
            for name, digest in old.items():
                change = "differs" if name in new else "is gone"
                is_corrected = name in new and name.startswith(CORRECTED_INPUTS)
                yield (
                    None if is_corrected or new.get(name) == digest else f"{spec}: {name} {change}"
                )
