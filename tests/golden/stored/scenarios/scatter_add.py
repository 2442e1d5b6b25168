"""thinc's CupyOps.scatter_add: `AttributeError: module 'cupy' has no attribute 'scatter_add'`.

https://github.com/explosion/spaCy/issues/5193

With the stub driver no array can be on a GPU, so the probe shows only whether the call reaches cupy.
"""

import os
import traceback
from unittest import SkipTest

device = os.environ.get("COMPATGRID_DEVICE", "cuda")
if device == "cpu":
    raise SkipTest("this is about cupy, which needs a GPU or the stub driver")

import cupy
import numpy
import thinc

if thinc.__version__.startswith(("6.", "7.")):
    from thinc.neural.ops import CupyOps
else:
    from thinc.api import CupyOps

ops = CupyOps()
assert ops.xp is cupy, "thinc swallowed an error as it imported cupy"

xp = cupy if device == "cuda" else numpy
table = xp.zeros((3, 2), dtype="float32")
rows = xp.asarray([0, 2, 0], dtype="int32")
values = xp.asarray([[1, 2], [3, 4], [5, 6]], dtype="float32")
try:
    ops.scatter_add(table, rows, values)
except AttributeError as error:
    # cupy refuses host arrays in much the same words as the bug's. Where it was raised tells them apart.
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    if device == "cuda" or not frame.f_globals.get("__name__", "").startswith("cupy"):
        raise
else:
    assert table.tolist() == [[6, 8], [0, 0], [3, 4]], f"the sums are {table.tolist()}"
