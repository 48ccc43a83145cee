"""MKL's sparse routines, called through its C interface on a case that benchrun dumped."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, eye_array, triu

from .timing import Array, Variants, aligned, empty, median_seconds, require

# The values of mkl_spblas.h.
ZERO_BASED = 0
NO_TRANSPOSE = 10
GENERAL = 20
TRIANGULAR = 23
LOWER = 40
UNIT_DIAGONAL = 51

# As a local thread count, this leaves the choice to MKL.
ALL_THREADS = 0

# Enough that MKL finds every optimisation worth its cost.
EXPECTED_CALLS = 100_000


class Description(ctypes.Structure):
    """MKL's `struct matrix_descr`."""

    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diag", ctypes.c_int))


@cache
def library() -> ctypes.CDLL:
    file = next(file for file in metadata.files("mkl") or [] if "mkl_rt" in file.name)
    return ctypes.CDLL(str(file.locate()))


def pointer(array: Array) -> ctypes.c_void_p:
    """The array's address, which also keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


class Matrix:
    """A CSR matrix that MKL borrows."""

    def __init__(self, a: csr_array) -> None:
        single = a.dtype == np.float32
        self._letter = "s" if single else "d"
        self._real = ctypes.c_float if single else ctypes.c_double
        offsets, columns = (indices.astype(np.int32) for indices in (a.indptr, a.indices))
        self._borrowed = [pointer(array) for array in (offsets[:-1], offsets[1:], columns, a.data)]
        self._handle = ctypes.c_void_p()
        handle = ctypes.byref(self._handle)
        self._call(f"{self._letter}_create_csr", handle, ZERO_BASED, *a.shape, *self._borrowed)

    def _call(self, name: str, *args: object) -> None:
        if status := getattr(library(), f"mkl_sparse_{name}")(*args):
            raise RuntimeError(f"mkl_sparse_{name} returned {status}")

    def _optimize(self, routine: str, description: Description) -> Description:
        self._call(f"set_{routine}_hint", self._handle, NO_TRANSPOSE, description, EXPECTED_CALLS)
        self._call("optimize", self._handle)
        return description

    def product(self, x: Array, y: Array) -> Callable[[], None]:
        """A function that sets y = Ax, after `mkl_sparse_optimize`."""
        general = self._optimize("mv", Description(GENERAL, 0, 0))
        one, zero = self._real(1), self._real(0)
        args = (NO_TRANSPOSE, one, self._handle, general, pointer(x), zero, pointer(y))
        name = f"{self._letter}_mv"
        return lambda: self._call(name, *args)

    def solve(self, b: Array, x: Array) -> Callable[[], None]:
        """A function that solves Ax = b for a unit lower triangle, after `mkl_sparse_optimize`."""
        lower = self._optimize("sv", Description(TRIANGULAR, LOWER, UNIT_DIAGONAL))
        args = (NO_TRANSPOSE, self._real(1), self._handle, lower, pointer(b), pointer(x))
        name = f"{self._letter}_trsv"
        return lambda: self._call(name, *args)


def load(folder: Path, vector: str) -> tuple[csr_array, Array]:
    names = ("row_offsets", "col_indices", "values", vector)
    offsets, columns, values, dense = (np.load(folder / f"{name}.npy") for name in names)
    shape = (len(offsets) - 1, len(dense))
    return csr_array((values, columns, offsets), shape=shape), aligned(dense)


def require_product(a: csr_array, x: Array, y: Array) -> None:
    """That y = Ax, to within the rounding of two sums in any order."""
    require(abs(y - a @ x) <= (np.diff(a.indptr) + 1) * np.finfo(a.dtype).eps * (abs(a) @ abs(x)))


def spmv(folder: Path) -> Variants:
    a, x = load(folder, "x")
    y = empty(a.dtype, a.shape[0])
    seconds = median_seconds(Matrix(a).product(x, y))
    require_product(a, x, y)
    return {"": seconds}


def sptrsv(folder: Path) -> Variants:
    """MKL gets L itself, so it neither transposes A nor skips A's other entries."""
    a, b = load(folder, "b")
    lower = (triu(a, 1).T + eye_array(len(b), dtype=a.dtype)).tocsr()
    variants = {}
    # MKL shares the solve among its threads even where their waits cost more than they save.
    for variant, threads in (("all cores", ALL_THREADS), ("one core", 1)):
        library().MKL_Set_Num_Threads_Local(threads)
        x = aligned(np.zeros_like(b))
        variants[variant] = median_seconds(Matrix(lower).solve(b, x))
        require_product(lower, x, b)
    return variants
