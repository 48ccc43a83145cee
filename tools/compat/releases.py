"""Exports, builds and runs the two releases."""

import csv
import os
import subprocess
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

ROOT = Path(__file__).parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
# Such settings would give both releases the same kernels, plugins or build folder.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("BENCHRUN_")}

BRIEFLY = ("--no-peaks", "--set", "rounds=1", "--set", "repetitions=1", "--set", "warmup=0")
CASE_COLUMNS = (
    *("workload", "input", "size", "type", "options", "cache"),
    *("backend", "device_id", "format", "kernel", "tuning"),
)

Row = dict[str, str]
Findings = Iterator[str | None]
"""For each thing that a check compares, what differs, or None if nothing does."""


class RunError(Exception):
    """A program did not do what a check needs in order to go on."""


def export(revision: str) -> Path:
    """The revision's files, which are kept for later runs."""
    git = ("git", "-C", str(ROOT))
    name = (*git, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    tree = TARGET / "compat" / subprocess.check_output(name, text=True).strip()
    if not tree.exists():
        tree.parent.mkdir(parents=True, exist_ok=True)
        # It is renamed into place, so that an export that was cut short is not taken for whole.
        with TemporaryDirectory(dir=tree.parent) as folder:
            archive = subprocess.check_output((*git, "archive", "--prefix=tree/", tree.name))
            subprocess.run(("tar", "-x", "-C", folder), input=archive, check=True)
            Path(folder, "tree").rename(tree)
    return tree


def build(tree: Path, target: Path) -> Path:
    command = ("cargo", "build", "--release", "--locked", "--target-dir", str(target))
    subprocess.run(command, cwd=tree, env=ENVIRONMENT, check=True)
    return target / "release/benchrun"


def build_export(tree: Path) -> Path:
    kept = tree / "target/release/benchrun"
    return kept if kept.exists() else build(tree, tree / "target")


def build_working_tree() -> Path:
    return build(ROOT, TARGET)


@dataclass(frozen=True)
class Binary:
    age: str
    path: Path
    folder: Path
    """Where it runs."""

    def start(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        # Help pages show the name that the program was started under.
        return subprocess.Popen(
            ("benchrun", *arguments),
            executable=self.path,
            cwd=self.folder,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def attempt(self, *arguments: str | Path) -> tuple[int, bytes, bytes]:
        """Its exit status, standard output and standard error."""
        with self.start(*arguments) as process:
            output, notices = process.communicate()
        return process.returncode, output, notices

    def output(self, *arguments: str | Path, allow: Container[int] = (0,)) -> str:
        status, output, notices = self.attempt(*arguments)
        if status not in allow:
            raise self.failure(arguments, status, notices)
        return output.decode()

    def failure(self, arguments: Iterable[str | Path], status: int, notices: bytes) -> RunError:
        command, said = " ".join(map(str, arguments)), notices.decode(errors="replace")
        reason = " ".join(said[max(said.find("error"), 0) :].split())
        return RunError(f"the {self.age} `{command:.80}` exits with {status}: {reason:.200}")


@dataclass(frozen=True)
class Pair:
    old: Binary
    new: Binary
    tree: Path
    """The old release's files."""
    scratch: Path

    def __iter__(self) -> Iterator[Binary]:
        return iter((self.old, self.new))

    def empty_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def shipped(self, *patterns: str) -> list[Path]:
        found = (path for pattern in patterns for path in self.tree.glob(pattern))
        return sorted(path.relative_to(self.tree) for path in found)

    def specs(self) -> list[Path]:
        return self.shipped("specs/**/*.toml")

    def stored_reports(self) -> list[Path]:
        found = self.shipped("reports/examples/*.csv", "runner/tests/fixtures/report-*.csv")
        return [path for path in found if not path.name.endswith(".samples.csv")]


def rows_of(text: str) -> list[Row]:
    return list(csv.DictReader(text.splitlines(keepends=True), restval=""))


def case_name(row: Row) -> str:
    return " ".join(row[column] for column in CASE_COLUMNS if row[column])


def kept(old: Iterable[str], new: Container[str], place: str = "") -> Findings:
    return (None if item in new else f"{place}{item} is gone" for item in old)
