"""Times a host library on a dumped case, and prints `variant,median_seconds`.

    python -m peers.host PEER FOLDER

Each timing has a process to itself, since these libraries' threads spin on after a call.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from . import mkl

WARMUP = 3
MIN_SAMPLES = 11
MIN_SECONDS = 0.3


def median_seconds(run: Callable[[], object]) -> float:
    for _ in range(WARMUP):
        run()
    samples: list[float] = []
    total = 0.0
    while len(samples) < MIN_SAMPLES or total < MIN_SECONDS:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
        total += samples[-1]
    return statistics.median(samples)


def load(folder: Path, *names: str) -> list[NDArray[Any]]:
    return [np.load(folder / f"{name}.npy") for name in names]


def mkl_spmv(folder: Path) -> dict[str, float]:
    offsets, columns, values, x = load(folder, "row_offsets", "col_indices", "values", "x")
    a = csr_array((values, columns, offsets), shape=(len(offsets) - 1, len(x)))
    y = np.zeros(a.shape[0], a.dtype)
    seconds = median_seconds(mkl.Matrix(a).product(x, y))
    bound = (np.diff(offsets) + 1) * np.finfo(a.dtype).eps * (abs(a) @ abs(x))
    if not np.all(abs(y - a @ x) <= bound):
        sys.exit("MKL's product is wrong")
    return {"optimized": seconds}


PEERS = {peer.__name__: peer for peer in [mkl_spmv]}

if __name__ == "__main__":
    peer, folder = sys.argv[1:]
    for variant, seconds in PEERS[peer](Path(folder)).items():
        print(f"{variant},{seconds:.6g}")
