"""Runs benchrun on a mutant until a step catches it."""

import csv
import io
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from compat.releases import ENVIRONMENT, Row, RunError

from .choice import Mutant
from .reach import KERNELS
from .results import Result
from .trials import Step, steps

COMMANDS = {
    "run": ("run", "--no-peaks", "--set", "rounds=2", "--set", "repetitions=2"),
    "check": ("check",),
    "sanitize": ("check", "--sanitize"),
    "large": ("run", "--no-peaks", "--set", "repetitions=1", "--set", "warmup=0"),
}
PATIENCE = 60
"""The seconds that a build or a launch of an unchanged kernel may take."""


def failures(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["status"] not in ("ok", "skipped")]


def describe(row: Row) -> str:
    case = (row[column] for column in ("workload", "size", "type", "options", "format", "kernel"))
    return f"{' '.join(filter(None, case))}: {row['status']}: {row['message']}"


@dataclass
class Checker:
    binary: Path
    timeouts: dict[Step, int] = field(default_factory=dict)

    def run(self, step: Step, folder: Path, kernels: Path, timeout: int) -> list[Row]:
        (folder / "spec.toml").write_text(f'timeout = "{timeout}s"\n{step.spec}')
        command = [str(self.binary), *COMMANDS[step.stage], "spec.toml", "-b", "opencl", "-o", "-"]
        # Hundreds of programs that are used once do not belong in the user's cache.
        scratch = {"BENCHRUN_KERNELS": str(kernels), "POCL_CACHE_DIR": str(folder / "pocl")}
        done = subprocess.run(
            command,
            cwd=folder,
            env=ENVIRONMENT | scratch,
            capture_output=True,
            errors="replace",
            check=False,
        )
        rows = list(csv.DictReader(io.StringIO(done.stdout)))
        if done.returncode not in (0, 1) or all(row["status"] == "skipped" for row in rows):
            raise RunError(f"benchrun ran no case of\n{step.spec}{done.stderr}")
        return rows

    def timeout(self, step: Step) -> int:
        """Runs the step once on the unchanged kernels, as a failure means nothing unless they pass.

        The timeout follows from how long that took, so a slow build is not taken for a hang.
        """
        if step not in self.timeouts:
            start = time.monotonic()
            with TemporaryDirectory() as folder:
                failed = failures(self.run(step, Path(folder), KERNELS, PATIENCE))
            if failed:
                raise RunError(f"an unchanged kernel failed: {describe(failed[0])}")
            self.timeouts[step] = min(PATIENCE, round(5 + 3 * (time.monotonic() - start)))
        return self.timeouts[step]

    def judge(self, mutant: Mutant) -> Result:
        with TemporaryDirectory() as name:
            folder = Path(name)
            kernels = shutil.copytree(KERNELS, folder / "kernels")
            lines = (kernels / mutant.line.file).read_text().split("\n")
            lines[mutant.line.number - 1] = mutant.becomes
            (kernels / mutant.line.file).write_text("\n".join(lines))
            for step in steps(mutant.trials):
                failed = failures(self.run(step, folder, kernels, self.timeout(step)))
                if unbuilt := [row for row in failed if row["status"] == "build-failed"]:
                    return Result("unbuilt", describe(unbuilt[0]))
                if failed:
                    is_sanitized = step.stage == "sanitize"
                    return Result("sanitized" if is_sanitized else "caught", describe(failed[0]))
        return Result("survived", "")
