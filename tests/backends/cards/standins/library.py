"""Stands for torch or cupy. Like them, it loads the driver as it is imported. BROKEN_<NAME> makes its work fail."""

import ctypes
import os

float32 = float
driver = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcuda.so.1"))


class Array(list):
    def __mul__(self, other):
        return Array(map(lambda x, y: x * y, self, other))

    def sum(self):
        return sum(self)


def arange(count, dtype=float, device=None):
    if device == "cuda" or __name__ == "cupy":
        if message := os.environ.get(f"BROKEN_{__name__.upper()}"):
            raise RuntimeError(message)
        driver.work()
    return Array(map(dtype, range(count)))
