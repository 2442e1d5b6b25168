"""Train spaCy's text classifier for one step, from a blank pipeline."""

import math
import os

import spacy
from spacy.training import Example

if os.environ.get("COMPATGRID_DEVICE") == "cuda":
    spacy.require_gpu()

nlp = spacy.blank("en")
nlp.add_pipe("textcat")
labelled = {"the build is green": 1.0, "the import is broken": 0.0}
batch = [
    Example.from_dict(nlp.make_doc(text), {"cats": {"works": works, "broken": 1 - works}})
    for text, works in labelled.items()
]
losses = nlp.update(batch, sgd=nlp.initialize(lambda: batch))
assert 0 < losses["textcat"] < math.inf, losses
