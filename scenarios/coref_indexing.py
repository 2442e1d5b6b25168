"""The coref model's distance encoder: `RuntimeError: indices should be either on cpu or on the same device`.

https://github.com/explosion/spaCy/issues/11734

With no GPU, the probe puts the indices on torch's `meta` device, which has shapes and no values.
"""

import os
from unittest import SkipTest

import torch

device = "cuda" if os.environ.get("COMPATGRID_DEVICE") == "cuda" else "meta"
if device == "meta" and not torch.__version__.startswith("1.13."):
    raise SkipTest("the probe needs torch 1.13: earlier releases lack an operator, and later ones pass the bug")

from spacy_experimental.coref.pytorch_coref_model import DistancePairwiseEncoder

encoder = DistancePairwiseEncoder(4, 0.0).to(device)
antecedents = torch.tensor([[0, 0], [0, 0], [1, 0], [2, 0]], device=device)

encoded = encoder(antecedents)

assert (encoded.device.type, encoded.shape) == (device, (4, 2, 4)), f"{encoded.shape} on {encoded.device}"
if device == "cuda":
    distances = torch.tensor([[1, 1], [1, 1], [1, 2], [1, 3]], device=device)
    assert torch.equal(encoded, encoder.distance_emb(distances - 1)), "it looked up the wrong distances"
