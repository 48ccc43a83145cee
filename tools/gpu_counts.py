"""Prints what the simulator counts for each GPU-shaped kernel. docs/cuda.md has the method."""

import argparse
import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIBRARIES = ["cublas", "cusparse"]

# Each size is many tiles. A limit is on the bytes that a workload's best kernel moves, as a
# multiple of the compulsory bytes. Those of a sort are twice its keys' bytes.
VECTOR = "250000"
STREAMING = """map-abs map-plus map-square vec-add vec-mul copy axpy black-scholes fold-sum asum dot
    dot-plus-one dot-sum dot-exp fold-product fold-max fold-min block-sum block-dot scan-sum
    scan-seg-sum filter"""
WORKLOADS: dict[str, tuple[str, float | None]] = {
    **dict.fromkeys(STREAMING.split(), (VECTOR, 1.1)),
    "fold-2d-sum": ("500x500", 1.1),
    "fold-2d-product": ("500x500", 1.1),
    "radix-sort": ("100000", 13 / 2),
    "transpose": ("512", None),
    "stencil-3x3": ("512", None),
    "matmul": ("256", None),
    "integral-image": ("512", None),
    "canny": ("256", None),
    "spmv": ("4000", None),
    "sptrsv": ("2000", None),
}

# These are the resources of one multiprocessor of sm_90.
WARP = 32
MOST_WARPS, MOST_GROUPS = 64, 32
PARTITIONS, PARTITION_REGISTERS, REGISTER_GRAIN = 4, 16384, 256
SHARED_BYTES, RESERVED_SHARED_BYTES = 228 * 1024, 1024

Launch = dict[str, int]


def occupancy(launch: Launch) -> float:
    """Returns the share of a multiprocessor's warps that a launch can fill."""
    warps = -(-launch["threads"] // WARP)
    warp_registers = -(-launch["registers"] * WARP // REGISTER_GRAIN) * REGISTER_GRAIN
    groups = min(
        MOST_GROUPS,
        MOST_WARPS // warps,
        PARTITION_REGISTERS // warp_registers * PARTITIONS // warps,
        SHARED_BYTES // (launch["shared_bytes"] + RESERVED_SHARED_BYTES),
    )
    return groups * warps / MOST_WARPS


def simulate(command: list[str], variables: dict[str, str]) -> list[dict[str, str]]:
    """Runs benchrun on the simulator, and returns its rows, which must all have passed."""
    done = subprocess.run(
        [ROOT / "scripts/with-cuda-sim", *command, "--backend", "cuda", "--strict", "-o", "-"],
        env=os.environ | variables | {"BENCHRUN_SIM_ARCH": "90"},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stderr, file=sys.stderr)
        sys.exit(2)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def first_sequence(counts: Path) -> list[Launch]:
    """Returns the first launch sequence, which is on the timed inputs and not on a probe."""
    # A table's `setup` comes before it, and runs behind the blocking kernel.
    sequences = counts.read_text().split("\n\n")
    first = next(it for it in sequences if '"entry"' in it and "blocking_kernel" not in it)
    return [json.loads(line) for line in first.strip().splitlines()]


def count(benchrun: str, name: str, folder: Path) -> bool:
    """Prints a row for each kernel of a workload, and returns whether the best is in its limit."""
    size, limit = WORKLOADS[name]
    spec, counts = folder / "spec.toml", folder / "counts"
    types = "types = 'u32'" if name == "radix-sort" else ""
    spec.write_text(f"[[workload]]\nname = '{name}'\nsizes = '{size}'\n{types}")
    ratios = []
    for row in simulate([benchrun, "run", str(spec), "--no-peaks"], {}):
        if row["kernel"] in LIBRARIES:
            continue
        counts.unlink(missing_ok=True)
        alone = ["--only", f"case_id={row['case_id']}"]
        simulate([benchrun, "run", str(spec), *alone], {"BENCHRUN_SIM_COUNTS": str(counts)})
        sequence = first_sequence(counts)
        kernels = [launch for launch in sequence if "entry" in launch]
        heaviest = max(kernels, key=lambda launch: launch["bytes"])
        ratios.append(sum(launch["bytes"] for launch in sequence) / int(row["bytes"]))
        wavefronts, conflicts = (
            sum(it[key] for it in kernels) for key in ["wavefronts", "conflicts"]
        )
        cells = [
            f"{name} {row['type']}",
            f"{row['format']} {row['kernel']}".strip(),
            f"{ratios[-1]:.2f}",
            f"{conflicts / wavefronts:.0%}" if wavefronts else "",
            str(heaviest["registers"]),
            f"{occupancy(heaviest):.0%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return limit is None or min(ratios) <= limit


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-counts", description=__doc__)
    parser.add_argument("benchrun", help="the binary")
    parser.add_argument("workloads", nargs="*", help="only these; the default is all")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"there are no counts for {', '.join(sorted(unknown))}")
    print("These are counts from a simulator, and not times.\n")
    print("| Workload | Kernel | Bytes over compulsory | Bank conflicts | Registers | Occupancy |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        names = arguments.workloads or WORKLOADS
        missed = [name for name in names if not count(arguments.benchrun, name, Path(folder))]
    if missed:
        sys.exit(f"every kernel moves more bytes than the limit for {', '.join(missed)}")


if __name__ == "__main__":
    main()
