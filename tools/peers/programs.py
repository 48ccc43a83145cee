"""Runs benchrun and the peers, and reads their times."""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .table import BEST, Work

# Both sides see PoCL alone, with pinned threads, and OpenBLAS chooses its own kernels.
ENVIRONMENT = {
    name: value
    for name, value in {"OCL_ICD_VENDORS": "pocl.icd", "POCL_AFFINITY": "1", **os.environ}.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}

# benchrun samples for about as long as the peers do. Its own default, a few milliseconds a round,
# would let one disturbance move a median.
ROUND_SECONDS = 0.1
MIN_SAMPLES = 5
MAX_SAMPLES = 1000

Times = dict[str, dict[str, float]]
"""Median wall seconds, by backend and format or by peer and variant."""


class ProgramError(Exception):
    """A program failed, so there is nothing to compare."""


@dataclass(frozen=True)
class Problem:
    title: str
    workload: str
    type: str
    samples: int
    """How many benchrun takes in each round."""
    arrays: Path
    """The folder of its inputs, as benchrun generated them."""


def output_of(*command: str | Path) -> list[str]:
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise ProgramError(f"`{words}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.splitlines()


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def blocks(work: Work, workload: str) -> str:
    """A `[[workload]]` for each backend, with only the formats that its targets need."""
    text = ""
    for backend in sorted({target.backend for target in work.targets}):
        formats = {target.format for target in work.targets if target.backend == backend}
        if BEST in formats and work.contenders:
            formats = formats - {BEST} | set(work.contenders)
        text += f'[[workload]]\n{workload}\nbackends = "{backend}"\n'
        if BEST not in formats:
            text += f"formats = {json.dumps(sorted(formats))}\n"
    return text


@dataclass(frozen=True)
class Programs:
    benchrun: Path
    compiled: Path
    """The folder of the peers that are not Python."""

    def _run(self, folder: Path, spec: str, *flags: str | Path) -> list[dict[str, str]]:
        """The cases that passed. Their samples are left in `report.samples.csv`."""
        source, report = folder / "spec.toml", folder / "report.csv"
        source.write_text(spec)
        output_of(self.benchrun, "run", source, "--no-peaks", "--out", report, *flags)
        return [row for row in read_csv(report) if row["status"] == "ok"]

    def prepare(self, work: Work, workload: str, element: str, folder: Path) -> Problem:
        """Writes a problem's inputs into `folder`."""
        spec = f'types = "{element}"\nrounds = 1\nrepetitions = 3\n[[workload]]\n{workload}\n'
        if not (rows := self._run(folder, spec, "--backend", "cpu", *work.dump, "--dump", folder)):
            raise ProgramError(f"benchrun skipped this problem:\n{spec}")
        title = " ".join(filter(None, (rows[0][name] for name in ("input", "options", "type"))))
        samples = round(ROUND_SECONDS / float(rows[0]["min_s"]))
        samples = min(max(samples, MIN_SAMPLES), MAX_SAMPLES)
        return Problem(title, workload, element, samples, next(folder.rglob("case.json")).parent)

    def time_benchrun(self, work: Work, problem: Problem, count: int) -> list[Times]:
        """`count` rounds from one run, which validates once and starts fresh workers for each."""
        folder, backends = problem.arrays.parent, {target.backend for target in work.targets}
        spec = f'types = "{problem.type}"\nrounds = {count}\n'
        spec += f"repetitions = {count * problem.samples}\n{blocks(work, problem.workload)}"
        rows = self._run(folder, spec, "--backend", ",".join(backends))
        samples = defaultdict(list)
        for sample in read_csv(folder / "report.samples.csv"):
            samples[sample["case_id"], int(sample["round"])].append(float(sample["wall_s"]))
        rounds: list[Times] = [{backend: {} for backend in sorted(backends)} for _ in range(count)]
        for row in rows:
            for number, times in enumerate(rounds, 1):
                # Of several kernels for one format, the fastest stands for it.
                seconds, known = median(samples[row["case_id"], number]), times[row["backend"]]
                known[row["format"]] = min(seconds, known.get(row["format"], seconds))
        return rounds

    def time_peer(self, problem: Problem, peer: str) -> dict[str, float]:
        if (self.compiled / peer).exists():
            lines = output_of(self.compiled / peer, problem.arrays, problem.type)
        else:
            lines = output_of(sys.executable, "-m", "peers.host", peer, problem.arrays)
        return {variant: float(seconds) for variant, seconds in csv.reader(lines)}
