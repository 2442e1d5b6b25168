"""thinc hands an array to torch: `RuntimeError: from_dlpack received an invalid capsule`.

https://github.com/explosion/thinc/issues/741
"""

import os

import numpy
from thinc.api import require_gpu, xp2torch

device = "cuda" if os.environ.get("COMPATGRID_DEVICE") == "cuda" else "cpu"
values = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
array = numpy.array(values, dtype="float32")
if device == "cuda":
    import cupy

    require_gpu()  # from thinc 8.1, xp2torch moves its result to the current device
    array = cupy.asarray(array)

tensor = xp2torch(array)

assert tensor.device.type == device, f"the tensor is on {tensor.device}"
assert tensor.tolist() == values, f"the tensor holds {tensor.tolist()}"
