"""Make a tiny BERT, train a spaCy tagger on top of it with spacy-transformers, then save it and load it again."""

import os
import tempfile
from pathlib import Path

import spacy
import spacy_transformers  # noqa: F401  spaCy would import it later, and hide where an error came from
import torch
from spacy.training import Example
from transformers import BertConfig, BertModel

if os.environ.get("COMPATGRID_DEVICE") == "cuda":
    spacy.require_gpu()

TEXT = "the build is green"
TAGS = ["DET", "NOUN", "VERB", "ADJ"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TEXT.split()]
LISTENER = {
    "@architectures": "spacy-transformers.TransformerListener.v1",
    "pooling": {"@layers": "reduce_mean.v1"},
    "grad_factor": 1.0,
}


def save_tiny_bert(folder):
    """Writes a model with random weights and its vocabulary, as a download from a model hub would."""
    config = BertConfig(
        vocab_size=len(WORDS), hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
    )
    BertModel(config).save_pretrained(folder)
    Path(folder, "vocab.txt").write_text("\n".join(WORDS) + "\n")


def bert_weights(nlp):
    """All the weights of the pipeline's BERT, as one vector."""
    bert = nlp.get_pipe("transformer").model.transformer
    return torch.nn.utils.parameters_to_vector(bert.parameters()).detach().clone()


spacy.util.fix_random_seed(0)
nlp = spacy.blank("en")
batch = [Example.from_dict(nlp.make_doc(TEXT), {"tags": TAGS})]
with tempfile.TemporaryDirectory() as folder:
    save_tiny_bert(folder)
    nlp.add_pipe("transformer", config={"model": {"name": folder}})
    nlp.add_pipe("tagger", config={"model": {"@architectures": "spacy.Tagger.v2", "tok2vec": LISTENER}})
    optimizer = nlp.initialize(lambda: batch)
optimizer.learn_rate = 0.01

untrained = bert_weights(nlp)
for _ in range(30):
    nlp.update(batch, sgd=optimizer)
assert not torch.equal(bert_weights(nlp), untrained), "training did not reach the transformer"
assert [token.tag_ for token in nlp(TEXT)] == TAGS, "the tagger did not learn its one sentence"

with tempfile.TemporaryDirectory() as folder:
    nlp.to_disk(folder)
    loaded = spacy.load(folder)
assert torch.equal(bert_weights(loaded), bert_weights(nlp)), "the transformer was loaded with other weights"
assert [token.tag_ for token in loaded(TEXT)] == TAGS, "the loaded tagger gives other tags"
