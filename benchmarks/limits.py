"""The machine's own limits, from a small program compiled for it."""

import ctypes
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

from fastreg._config import thread_count


@cache
def library():
    with tempfile.TemporaryDirectory() as folder:
        built, source = f"{folder}/limits.so", Path(__file__).with_name("limits.cpp")
        flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["c++", *flags, "-pthread", source, "-o", built], check=True)
        return ctypes.CDLL(built)


def read(*arrays):
    for array in arrays:
        address, count = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes // 8)
        library().read_values(address, count, thread_count(None))


def multiply_and_add(count):
    library().multiply_and_add(ctypes.c_double(0.5), ctypes.c_size_t(count), thread_count(None))


def of_columns(arrays, predictors):
    """The calls that bound a fit: reading its input, and the triangle of products of [1, X, y]."""
    products = len(arrays[0]) * (predictors + 2) * (predictors + 3) // 2
    return {
        ("limit", "read"): partial(read, *arrays),
        ("limit", "FMA"): partial(multiply_and_add, products),
    }


def of_fit(X, y):
    return of_columns([X, y], X.shape[1])
