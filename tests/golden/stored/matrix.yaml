# The part of this repository's matrix file that the sample of results covers, as of commit e5627db.
version: 1
defaults:
  profiles: [default, published]
scenarios:
  from_dlpack:
    with: [packaging]
    as_of: 2022-08-10
    matrix: {python: [3.9], torch: [1.9.0, 1.10.0], numpy: [1.21.6, 1.22.0], thinc: [8.1.0]}
    blocks:
      - matrix: {python: [3.9], device: [cuda], cuda: [10.2], cupy: [10.6.0], torch: [1.9.0], numpy: [1.22.0], thinc: [8.1.0]}
  scatter_add:
    as_of: 2020-12-15
    matrix: {python: [3.6], device: [stub], cuda: [10.0], cupy: [7.3.0, 8.0.0], thinc: [7.4.3]}
  spacy_train:
    profiles: [quick]
    as_of: 2024-10-15
    matrix: {python: [3.11], spacy: [3.7.5], thinc: [8.2.5], numpy: [2.0.0]}
  spacy_load:
    profiles: [published]
    writer: {script: scenarios/spacy_save.py}
    with: [numpy==1.26.4, click]
    matrix: {python: [3.11], writer.spacy: [3.7.5], spacy: [3.5.4]}
known:
  dlpack-capsule:
    error: RuntimeError
    match: from_dlpack received an invalid capsule
    where: {torch: "<1.10"}
    scenarios: [from_dlpack]
    link: https://github.com/explosion/thinc/issues/741
    workaround: Upgrade torch to 1.10 or newer, or keep numpy below 1.22.
