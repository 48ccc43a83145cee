"""Runs benchrun and the peers, and reads their times."""

import csv
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .table import BEST, Target, Work

# Both sides see PoCL alone, with pinned threads, and OpenBLAS chooses its own kernels.
ENVIRONMENT = {
    name: value
    for name, value in {"OCL_ICD_VENDORS": "pocl.icd", "POCL_AFFINITY": "1", **os.environ}.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}

Times = dict[str, dict[str, float]]
"""Median wall seconds, by backend and format or by peer and variant."""


class ProgramError(Exception):
    """A program failed, so there is nothing to compare."""


@dataclass(frozen=True)
class Problem:
    title: str
    type: str
    spec: Path
    arrays: Path
    """The folder of its inputs, as benchrun generated them."""


def output_of(*command: str | Path) -> list[str]:
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise ProgramError(f"`{words}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.splitlines()


@dataclass(frozen=True)
class Programs:
    benchrun: Path
    compiled: Path
    """The folder of the peers that are not Python."""

    def _run(self, spec: Path, *flags: str | Path) -> list[dict[str, str]]:
        return list(csv.DictReader(output_of(self.benchrun, "run", spec, "--out", "-", *flags)))

    def prepare(self, work: Work, workload: str, element: str, folder: Path) -> Problem:
        """Writes a problem's spec and inputs into `folder`."""
        spec = folder / "spec.toml"
        spec.write_text(f'types = "{element}"\nrounds = 1\n\n[[workload]]\n{workload}\n')
        once = ["--backend", "cpu", "--set", "repetitions=1", *work.dump]
        self._run(spec, *once, "--dump", folder)
        found = next(folder.rglob("case.json"))
        case = json.loads(found.read_text())
        words = (case.get(column) for column in ("input", "options", "type"))
        return Problem(" ".join(filter(None, words)), element, spec, found.parent)

    def time_benchrun(self, problem: Problem, targets: Sequence[Target]) -> Times:
        backends = sorted({target.backend for target in targets})
        formats = sorted({target.format for target in targets})
        flags = ["--backend", ",".join(backends)]
        if BEST not in formats:
            flags += ["--only", f"format={','.join(formats)}"]
        times: Times = {backend: {} for backend in backends}
        for row in self._run(problem.spec, *flags):
            if row["status"] == "ok":
                # Of several kernels for one format, the fastest stands for it.
                seconds, known = float(row["wall_median_s"]), times[row["backend"]]
                known[row["format"]] = min(seconds, known.get(row["format"], seconds))
        return times

    def time_peer(self, problem: Problem, peer: str) -> Times:
        if (self.compiled / peer).exists():
            lines = output_of(self.compiled / peer, problem.arrays, problem.type)
        else:
            lines = output_of(sys.executable, "-m", "peers.host", peer, problem.arrays)
        return {peer: {variant: float(seconds) for variant, seconds in csv.reader(lines)}}
