"""Training the text classifier on a GPU: `TypeError: Only cupy arrays can be concatenated`.

https://github.com/explosion/spaCy/issues/1798

The probe runs the one layer of the report, so its pass says nothing of the others.
"""

import math
import os
from unittest import SkipTest

device = os.environ.get("COMPATGRID_DEVICE", "cuda")
if device == "cpu":
    raise SkipTest("this is about cupy, which needs a GPU or the stub driver")

import cupy
import numpy
import spacy

TEXTS = ["a good film", "a bad film indeed"]
ANSWERS = [{"cats": {"GOOD": 1.0, "BAD": 0.0}}, {"cats": {"GOOD": 0.0, "BAD": 1.0}}]
SPACY_2 = spacy.__version__.startswith("2.")


def train():
    spacy.require_gpu()
    nlp, losses = spacy.blank("en"), {}
    textcat = nlp.create_pipe("textcat") if SPACY_2 else nlp.add_pipe("textcat")
    for label in ANSWERS[0]["cats"]:
        textcat.add_label(label)
    if SPACY_2:
        nlp.add_pipe(textcat)
        nlp.update(TEXTS, ANSWERS, sgd=nlp.begin_training(), losses=losses)
    else:
        examples = [spacy.training.Example.from_dict(nlp.make_doc(t), a) for t, a in zip(TEXTS, ANSWERS)]
        nlp.update(examples, sgd=nlp.initialize(lambda: examples), losses=losses)
    assert textcat.model.ops.xp is cupy, "the model is not on the GPU"
    assert 0 < float(losses["textcat"]) < math.inf, f"the loss is {losses}"
    scores = nlp(TEXTS[0]).cats
    assert len(scores) == 2 and all(0 <= score <= 1 for score in scores.values()), f"the scores are {scores}"


def probe():
    if not spacy.__version__.startswith(("2.0.", "2.1.")):
        raise SkipTest("the probe is for spaCy 2.0 and 2.1, which have the layer that it runs")
    from spacy._ml import _preprocess_doc
    from thinc.neural.ops import CupyOps
    from thinc.v2v import Model

    assert CupyOps.xp is cupy, "thinc swallowed an error as it imported cupy"
    # This one call would touch the device, a line before the bug.
    CupyOps.asarray = lambda self, data, dtype=None: numpy.asarray(data, dtype=dtype)
    Model.Ops, Model.ops = CupyOps, CupyOps()
    nlp = spacy.blank("en")
    (keys, _, lengths), _ = _preprocess_doc.begin_update([nlp.make_doc(text) for text in TEXTS])
    assert (len(keys), lengths.tolist()) == (7, [3, 4]), f"{len(keys)} keys, in lengths of {lengths}"


if device == "cuda":
    train()
else:
    probe()
