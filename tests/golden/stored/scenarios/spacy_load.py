"""Load the pipeline that spacy_save.py trained in another release, and get the same predictions."""

import json
import math
import os
from pathlib import Path

import spacy

data = Path(os.environ["COMPATGRID_DATA"])
nlp = spacy.load(data / "pipeline")
for text, saved in json.loads((data / "predictions.json").read_text()).items():
    doc = nlp(text)
    entities = [[ent.text, ent.label_] for ent in doc.ents]
    assert entities == saved["ents"], f"{text!r} has the entities {entities}, not {saved['ents']}"
    for label, score in saved["cats"].items():
        assert math.isclose(doc.cats[label], score, abs_tol=1e-4), f"{text!r} scores {doc.cats}, not {saved['cats']}"
