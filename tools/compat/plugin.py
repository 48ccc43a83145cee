"""A plugin that was compiled for the old release still runs."""

import subprocess

from .releases import BRIEFLY, Findings, Pair, RunError, case_name, rows_of


def example(pair: Pair) -> Findings:
    library = pair.empty_folder() / "serial.so"
    sources = ("-I", "backends/api/include", "backends/example/serial.c")
    command = ("cc", "-O2", "-shared", "-fPIC", *sources, "-o", str(library))
    if subprocess.call(command, cwd=pair.tree):
        raise RunError("the example plugin does not compile")

    def statuses(report: str) -> dict[str, str]:
        return {case_name(row): row["status"] for row in rows_of(report)}

    flags = ("--plugin", library, "--backend", "serial", "--set", "types=f32,f64", "--out", "-")
    old, new = (
        statuses(binary.output("run", "specs/quick.toml", *flags, *BRIEFLY, allow=(0, 1)))
        for binary in pair
    )
    for name in old | new:
        yield None if new.get(name) == "ok" else f"{name} is {new.get(name, 'gone')}"
