"""MKL's sparse routines, called through its C interface."""

import ctypes
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

# The values of mkl_spblas.h.
ZERO_BASED = 0
NO_TRANSPOSE = 10
GENERAL = 20

# Enough that MKL finds every optimisation worth its cost.
EXPECTED_CALLS = 100_000


class Description(ctypes.Structure):
    """MKL's `struct matrix_descr`."""

    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diag", ctypes.c_int))


def pointer(array: NDArray[Any]) -> ctypes.c_void_p:
    """The array's address, which also keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


class Matrix:
    """A CSR matrix that MKL borrows."""

    def __init__(self, a: csr_array) -> None:
        library = next(file for file in metadata.files("mkl") or [] if "mkl_rt" in file.name)
        self._mkl = ctypes.CDLL(str(library.locate()))
        single = a.dtype == np.float32
        self._letter = "s" if single else "d"
        self._real = ctypes.c_float if single else ctypes.c_double
        offsets, columns = (indices.astype(np.int32) for indices in (a.indptr, a.indices))
        self._borrowed = [pointer(array) for array in (offsets[:-1], offsets[1:], columns, a.data)]
        self._handle = ctypes.c_void_p()
        handle = ctypes.byref(self._handle)
        self._call(f"{self._letter}_create_csr", handle, ZERO_BASED, *a.shape, *self._borrowed)

    def _call(self, name: str, *args: object) -> None:
        if status := getattr(self._mkl, f"mkl_sparse_{name}")(*args):
            raise RuntimeError(f"mkl_sparse_{name} returned {status}")

    def product(self, x: NDArray[Any], y: NDArray[Any]) -> Callable[[], None]:
        """A function that sets y = Ax, after `mkl_sparse_optimize`."""
        general = Description(GENERAL, 0, 0)
        self._call("set_mv_hint", self._handle, NO_TRANSPOSE, general, EXPECTED_CALLS)
        self._call("optimize", self._handle)
        one, zero = self._real(1), self._real(0)
        args = (NO_TRANSPOSE, one, self._handle, general, pointer(x), zero, pointer(y))
        name = f"{self._letter}_mv"
        return lambda: self._call(name, *args)
