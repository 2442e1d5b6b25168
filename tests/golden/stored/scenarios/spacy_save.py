"""Train a spaCy pipeline, and save it with its predictions. spacy_load.py reads them in another release."""

import json
import os
from pathlib import Path

import spacy
from spacy.training import Example

spacy.util.fix_random_seed(0)
nlp = spacy.blank("en")
nlp.add_pipe("textcat")
nlp.add_pipe("ner")
labelled = {"numpy builds on this host": 1.0, "torch does not import": 0.0}
batch = [
    Example.from_dict(
        nlp.make_doc(text), {"cats": {"works": works, "broken": 1 - works}, "entities": [(0, 5, "PACKAGE")]}
    )
    for text, works in labelled.items()
]
optimizer = nlp.initialize(lambda: batch)
for _ in range(20):
    nlp.update(batch, sgd=optimizer)

predictions = {
    doc.text: {"cats": doc.cats, "ents": [[ent.text, ent.label_] for ent in doc.ents]}
    for doc in nlp.pipe([*labelled, "thinc does import on that host"])
}
assert all(predictions[text]["ents"] for text in labelled), "it has learnt nothing, so any reader would agree"
data = Path(os.environ["COMPATGRID_DATA"])
nlp.to_disk(data / "pipeline")
(data / "predictions.json").write_text(json.dumps(predictions))
