"""Times a host library on one problem, checks its result, and prints `variant,median_seconds`.

    python -m peers.host WORKLOAD TYPE SIZE|FOLDER|FILE

Each timing has a process to itself, since these libraries' threads spin on after a call.
"""

import sys
from pathlib import Path

from . import dense, market, mkl
from .table import READING

DTYPES = {"f32": "float32", "f64": "float64", "u32": "uint32"}

OF_A_SIZE = {
    "dot": dense.dot,
    "asum": dense.asum,
    "matmul": dense.matmul,
    "scan-sum": dense.scan_sum,
    "filter": dense.filter_above,
    "radix-sort": dense.sort,
    "integral-image": dense.integral_image,
    "black-scholes": dense.black_scholes,
}
OF_A_PATH = {"spmv": mkl.spmv, "sptrsv": mkl.sptrsv, READING: market.read}

if __name__ == "__main__":
    workload, element, source = sys.argv[1:]
    if workload in OF_A_PATH:
        variants = OF_A_PATH[workload](Path(source))
    else:
        variants = OF_A_SIZE[workload](DTYPES[element], int(source))
    for variant, seconds in variants.items():
        print(f"{variant},{seconds:.6g}")
