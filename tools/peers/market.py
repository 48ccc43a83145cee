"""Writes a Matrix Market file of about a given size, and times SciPy's reading of it.

    python -m peers.market FILE BYTES

What a reader should find goes beside the file, as JSON.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np
from scipy.io import mmread, mmwrite
from scipy.sparse import csr_array, random_array

from .timing import Variants, median_seconds, require

ROWS = 10**6
# Two indices of about six digits, and a value of about sixteen with its sign and exponent.
LINE_BYTES = 35.4


def facts(a: csr_array) -> dict[str, float]:
    """As `benchrun inspect --json` defines them."""
    rows, cols = a.shape
    checksum = (1 + np.arange(rows) % 7) @ (a @ (1 + np.arange(cols) % 11))
    return {"rows": rows, "nnz": a.nnz, "sum_abs": abs(a.data).sum(), "checksum": checksum}


def write(file: Path, size: int) -> None:
    random = np.random.default_rng(1)
    # Column by column, as the SuiteSparse collection's files are.
    a = random_array((ROWS, ROWS), density=size / LINE_BYTES / ROWS**2, format="csc", rng=random)
    a.data = 2 * a.data - 1
    mmwrite(file, a, symmetry="general")
    file.with_suffix(".json").write_text(json.dumps(facts(a.tocsr())))


def read(file: Path) -> Variants:
    # Freeing the last matrix is not part of reading the next.
    last: list[csr_array] = []
    seconds = median_seconds(lambda: last.append(mmread(file, spmatrix=False).tocsr()), last.clear)
    found, expected = facts(last[0]), json.loads(file.with_suffix(".json").read_text())
    require([math.isclose(found[name], value) for name, value in expected.items()])
    return {"": seconds}


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
