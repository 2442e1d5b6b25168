"""thinc finds cupy, and clips a gradient with it, as every step of training on a GPU does.

With the stub driver no array can be on a GPU, so the probe shows only that both import and that the call reaches cupy.
"""

import os
from unittest import SkipTest

device = os.environ.get("COMPATGRID_DEVICE", "cuda")
if device == "cpu":
    raise SkipTest("this is about cupy, which needs a GPU or the stub driver")

import cupy  # before thinc, which may swallow the error and later say that cupy is not installed
import numpy
from thinc.api import SGD, CupyOps, Linear, require_gpu

ops = CupyOps()
assert ops.xp is cupy, "thinc swallowed an error as it imported cupy"


def train():
    require_gpu()
    model = Linear(1, 2).initialize()
    _, backpropagate = model.begin_update(cupy.asarray([[3, 4]], dtype="float32"))
    before = model.get_param("W").copy()
    backpropagate(cupy.ones((1, 1), dtype="float32"))
    model.finish_update(SGD(1.0, grad_clip=1.0, L2=0.0))
    step = before - model.get_param("W")
    numpy.testing.assert_allclose(step.tolist(), [[0.6, 0.8]], rtol=1e-4)  # the gradient (3, 4), cut to length 1


def probe():
    try:
        ops.clip_gradient(numpy.asarray([3, 4], dtype="float32"), 1.0)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        print(f"The call got as far as CUDA: {error}")
    else:
        raise AssertionError("thinc clipped the gradient without cupy")


if device == "cuda":
    train()
else:
    probe()
