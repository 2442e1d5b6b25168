"""Train a spaCy tagger whose encoder is a torch LSTM, then save it and load it again."""

import os
import tempfile

import spacy
import torch
from spacy.training import Example

if os.environ.get("COMPATGRID_DEVICE") == "cuda":
    spacy.require_gpu()

TEXT = "the build is green"
TAGS = ["DET", "NOUN", "VERB", "ADJ"]
EMBED = {
    "@architectures": "spacy.MultiHashEmbed.v2",
    "width": 16,
    "attrs": ["NORM"],
    "rows": [500],
    "include_static_vectors": False,
}
ENCODE = {"@architectures": "spacy.TorchBiLSTMEncoder.v1", "width": 16, "depth": 1, "dropout": 0.0}
MODEL = {
    "@architectures": "spacy.Tagger.v2",
    "tok2vec": {"@architectures": "spacy.Tok2Vec.v2", "embed": EMBED, "encode": ENCODE},
}


def torch_weights(nlp):
    """All the weights that torch holds for the tagger, as one vector."""
    for layer in nlp.get_pipe("tagger").model.walk():
        if layer.shims:
            return torch.nn.utils.parameters_to_vector(layer.shims[0]._model.parameters()).detach().clone()
    raise AssertionError("the tagger has no torch layer")


spacy.util.fix_random_seed(0)
nlp = spacy.blank("en")
nlp.add_pipe("tagger", config={"model": MODEL})
batch = [Example.from_dict(nlp.make_doc(TEXT), {"tags": TAGS})]
optimizer = nlp.initialize(lambda: batch)
optimizer.learn_rate = 0.02

untrained = torch_weights(nlp)
for _ in range(30):
    nlp.update(batch, sgd=optimizer)
assert not torch.equal(torch_weights(nlp), untrained), "training did not reach the torch layer"
assert [token.tag_ for token in nlp(TEXT)] == TAGS, "the tagger did not learn its one sentence"

with tempfile.TemporaryDirectory() as folder:
    nlp.to_disk(folder)
    loaded = spacy.load(folder)
assert torch.equal(torch_weights(loaded), torch_weights(nlp)), "the torch layer was loaded with other weights"
assert [token.tag_ for token in loaded(TEXT)] == TAGS, "the loaded tagger gives other tags"
