"""What the Python peers share: the timer, their arrays, and the check of a result."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

WARMUP_SECONDS = 0.05
MIN_SAMPLES = 3
MIN_SECONDS = 0.2

# As benchrun's buffers are. NumPy's own 16 bytes would split vector loads across cache lines.
ALIGNMENT = 256

Array = NDArray[Any]
Variants = dict[str, float]
"""Median seconds, for each way that a library offers to do the work."""


def median_seconds(run: Callable[[], object], setup: Callable[[], object] = lambda: None) -> float:
    """The median wall time of `run`, after a warm-up. `setup` precedes each call, untimed."""

    def sample(least: int, seconds: float) -> list[float]:
        samples: list[float] = []
        total = 0.0
        while len(samples) < least or total < seconds:
            setup()
            start = time.perf_counter()
            run()
            samples.append(time.perf_counter() - start)
            total += samples[-1]
        return samples

    sample(1, WARMUP_SECONDS)
    return statistics.median(sample(MIN_SAMPLES, MIN_SECONDS))


def empty(dtype: DTypeLike, *shape: int) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned(array: Array) -> Array:
    copy = empty(array.dtype, *array.shape)
    copy[...] = array
    return copy


def require(holds: ArrayLike) -> None:
    """Ends the process unless every comparison holds, which one with NaN does not."""
    if not np.all(holds):
        sys.exit("the peer's result is wrong")
