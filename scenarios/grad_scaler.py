"""Backpropagation with mixed precision: `AssertionError: Gradient scaling is only supported for CUDA tensors`.

https://github.com/explosion/spaCy/issues/10527

MIXED_PRECISION=off takes the same step in full precision.
"""

import os
from unittest import SkipTest

import numpy
import thinc.api
import torch
from thinc.layers import pytorchwrapper

if not hasattr(pytorchwrapper, "PyTorchWrapper_v2"):
    raise SkipTest("this thinc has no mixed precision")

layer = torch.nn.Linear(2, 1)
layer.load_state_dict({"weight": torch.tensor([[2.0, -1.0]]), "bias": torch.tensor([0.5])})
if os.environ.get("COMPATGRID_DEVICE") == "cuda":
    thinc.api.require_gpu()
    layer.cuda()
model = pytorchwrapper.PyTorchWrapper_v2(layer, mixed_precision=os.environ.get("MIXED_PRECISION") != "off")

output, backpropagate = model.begin_update(model.ops.asarray2f([[1.0, 3.0]]))
# Small, so that it still fits half precision once it is scaled by 65536.
backpropagate(model.ops.asarray([[0.125]], dtype=output.dtype))
model.finish_update(thinc.api.SGD(1.0, grad_clip=0.0, L2=0.0))

numpy.testing.assert_allclose(output.tolist(), [[-0.5]])
numpy.testing.assert_allclose(layer.weight.tolist(), [[1.875, -1.375]])
