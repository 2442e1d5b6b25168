"""A training step with cupy allocating from torch's pool, through thinc's `cupy_pytorch_allocator`.

https://github.com/explosion/spaCy/issues/10527 holds an error there that was never diagnosed.
"""

import os
from unittest import SkipTest

if os.environ.get("COMPATGRID_DEVICE", "cuda") != "cuda":
    raise SkipTest("only a GPU has a pool to allocate from")

import cupy
import numpy
import torch
from thinc.api import SGD, Linear, PyTorchWrapper, chain, require_gpu, set_gpu_allocator

require_gpu()
set_gpu_allocator("pytorch")

before = torch.cuda.memory_allocated()
block = cupy.ones(2**20, dtype="float32")
assert torch.cuda.memory_allocated() - before >= block.nbytes, "cupy did not allocate from torch's pool"

first, second = torch.nn.Linear(2, 1), Linear(1, 1).initialize()
first.load_state_dict({"weight": torch.tensor([[2.0, -1.0]]), "bias": torch.tensor([0.5])})
second.set_param("W", second.ops.asarray2f([[2.0]]))
model = chain(PyTorchWrapper(first.cuda()), second)

output, backpropagate = model.begin_update(model.ops.asarray2f([[1.0, 3.0]]))
backpropagate(model.ops.asarray2f([[0.125]]))
model.finish_update(SGD(1.0, grad_clip=0.0, L2=0.0))

numpy.testing.assert_allclose(output.tolist(), [[-1.0]])
numpy.testing.assert_allclose(first.weight.tolist(), [[1.75, -1.75]])
numpy.testing.assert_allclose(second.get_param("W").tolist(), [[2.0625]])
