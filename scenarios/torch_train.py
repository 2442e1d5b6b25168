"""Train a torch layer for one step inside a thinc model, as spaCy's transformer components do."""

import os

import torch
from thinc.api import SGD, PyTorchWrapper, get_current_ops, require_gpu

if os.environ.get("COMPATGRID_DEVICE") == "cuda":
    require_gpu()

ops = get_current_ops()
layer = torch.nn.Linear(3, 2)
model = PyTorchWrapper(layer)
inputs = ops.alloc2f(4, 3) + 1
model.initialize(X=inputs)

before, backprop = model.begin_update(inputs)
backprop(before / len(inputs))  # the gradient of the squared distance from zero
model.finish_update(SGD(0.05))
after = model.predict(inputs)
assert float((after**2).sum()) < float((before**2).sum()), "the step did not lower the loss"
