version: 1

# default: five bugs. quick: a first look, with no torch. published: the bugs, and what works today. nightly: today, on a GPU.
# host: today's thinc and spaCy, on a GPU host's own Python, torch and cupy.
defaults:
  profiles: [default, published]

# Each bug has cells on both sides of its boundary, and twins on `cuda`, which a host with no GPU skips.
# Scenarios share their Python, torch and cupy, since each of those is a large download.
scenarios:
  from_dlpack:
    title: Passing arrays from thinc to torch
    description: Converts an array to a torch tensor, as each torch layer in thinc does.
    with: [packaging]  # thinc 8.0.15 to 8.1.5 use it without declaring it
    as_of: 2022-08-10
    matrix:
      python: [3.9]
      torch: [1.9.0, 1.10.0]
      numpy: [1.21.6, 1.22.0]
      thinc: [8.0.17, 8.1.0]
    blocks:
      - as_of: release
        matrix: {python: [3.9], torch: [1.9.0], numpy: [1.21.6, 1.22.0], thinc: [8.1.12, 8.2.5]}
      - matrix:
          python: [3.9]
          device: [cuda]
          cuda: [10.2]
          cupy: [10.6.0]
          torch: [1.9.0, 1.10.0]
          numpy: [1.22.0]
          thinc: [8.0.17, 8.1.0]
      - &nightly
        profiles: [nightly]
        as_of: today
        with: []
        expect: [pass]
        # No `cuda` axis: cupy loads the CUDA that torch's wheels bring, and the record says which that was.
        matrix: {python: [3.12], device: [cuda], cupy-cuda13x: [latest], torch: [latest], thinc: [latest]}
      - &nightly-pre
        profiles: [nightly]
        as_of: today
        with: []
        expect: [pass, conflict]  # a cap may keep a pre-release out
        matrix: {python: [3.12], device: [cuda], cupy-cuda13x: [pre], torch: [pre], thinc: [pre]}
      - &host
        profiles: [host]
        as_of: today
        with: []
        expect: [pass]
        matrix: {python: [system], device: [cuda], cupy: [installed], torch: [installed], thinc: [latest]}

  grad_scaler:
    title: Mixed precision in thinc
    description: Trains a torch layer with gradient scaling on or off.
    with: [packaging]
    as_of: 2022-08-10
    matrix:
      python: [3.9]
      torch: [1.10.0]
      thinc: [8.0.8, 8.0.9, 8.0.14, 8.0.15, 8.0.16, 8.1.0]
      env.MIXED_PRECISION: [on, off]
    blocks:
      - matrix:
          python: [3.9]
          device: [cuda]
          cuda: [10.2]
          cupy: [10.6.0]
          torch: [1.10.0]
          thinc: [8.0.14, 8.0.16]
          env.MIXED_PRECISION: [on, off]
      - *nightly
      - *nightly-pre
      - *host

  pytorch_allocator:
    title: Sharing GPU memory between cupy and torch
    description: Has cupy allocate through torch, as spaCy's transformer pipelines do.
    with: [packaging]
    as_of: 2022-08-10
    matrix: {python: [3.9], device: [cuda], cuda: [10.2], cupy: [10.6.0], torch: [1.10.0], thinc: [8.0.14, 8.1.0]}
    blocks: [*nightly, *nightly-pre, *host]

  scatter_add:
    title: thinc's scatter_add with cupy
    description: Calls the operation with which thinc trains embeddings on a GPU.
    as_of: 2020-12-15
    matrix:
      python: [3.6]
      device: [stub, cuda]
      cuda: [10.0]
      cupy: [7.3.0, 8.0.0]
      thinc: [7.3.1, 7.4.3, 7.4.4, 8.0.0a2, 8.0.0a3]
    blocks:
      - profiles: [nightly]
        as_of: today
        expect: [pass]
        matrix: {python: [3.12], device: [cuda], cuda: [13.0], cupy: [latest, pre], thinc: [latest]}
      - {<<: *host, matrix: {python: [system], device: [cuda], cupy: [installed], thinc: [latest]}}

  coref_indexing:
    title: Coreference in spacy-experimental
    description: Runs the model's distance encoder, which indexes tensors across devices.
    as_of: 2023-02-20
    blocks:
      - probe: true  # on torch's meta device
        matrix: {python: [3.9], torch: [1.13.0], spacy: [3.4.2], spacy-experimental: [0.6.0, 0.6.1, 0.6.2]}
      - matrix:
          python: [3.9]
          device: [cuda]
          torch: [1.12.1, 1.13.0]
          spacy: [3.4.2]
          spacy-experimental: [0.6.1, 0.6.2]
      - profiles: [nightly]
        as_of: today
        with: [numpy<2, click]  # or its spaCy 3.7 cannot be imported, which the script would not notice
        expect: [pass]
        matrix: {python: [3.11], device: [cuda], torch: [latest], spacy-experimental: [latest]}

  textcat_concat:
    title: spaCy 2's text classifier on a GPU
    description: Trains the text classifier for one step, with cupy.
    with: [setuptools]  # spaCy 2.0 and 2.1 use pkg_resources without declaring it
    as_of: 2020-03-25
    matrix: {python: [3.6], device: [stub], cuda: [10.0], cupy: [7.3.0], spacy: [2.0.18, 2.1.0]}
    blocks:
      # Before 2.2.2, a whole training step needs thinc_gpu_ops, which takes nvcc to build. The bug strikes before that.
      - matrix: {python: [3.6], device: [cuda], cuda: [10.0], cupy: [7.3.0], spacy: [2.0.18, 2.2.2]}
      - profiles: [nightly]
        as_of: today
        with: []
        expect: [pass]
        matrix: {python: [3.12], device: [cuda], cuda: [13.0], cupy: [latest, pre], spacy: [latest]}
      - &host-spacy {<<: *host, matrix: {python: [system], device: [cuda], cupy: [installed], spacy: [latest]}}

  cupy_ops:
    title: thinc with cupy
    description: >-
      thinc finds cupy and clips a gradient with it, as each step of training on a GPU does.
      With no GPU, the probe shows only that both import and that the call reaches CUDA.
    profiles: [published]
    expect: [pass, known, conflict, skipped]
    # One toolkit serves all, since cupy 11.6 was made for no later one.
    matrix: &cupy
      python: [3.11]
      device: [stub, cuda]
      cuda: [12.0]
      cupy: [11.6.0, 12.3.0, 13.0.0, 13.6.0]
      thinc: [8.1.12, 8.2.2, 8.2.3, 8.3.14]
      numpy: [1.26.4]
    blocks:
      - matrix: {<<: *cupy, cupy: [13.1.0, 13.2.0, 13.6.0, 14.0.0], thinc: [8.3.14], numpy: [1.26.4, 2.0.2]}
      - matrix: {<<: *cupy, cupy: [latest], thinc: [8.3.14, latest], numpy: [latest]}
      # The thinc of spaCy 3.7 needs numpy 1, and cupy 14 needs numpy 2.
      - matrix: {<<: *cupy, cupy: [13.6.0, 14.0.0], thinc: [8.2.5], numpy: [1.26.4, 2.0.2]}
      - matrix: {<<: *cupy, cupy: [14.0.0], thinc: [8.2.3], numpy: [2.0.2]}
      # pip only warns if a later install takes numpy beyond cupy's bounds.
      - ignore_bounds: {cupy-cuda12x: [numpy]}
        matrix: {<<: *cupy, cupy: [12.3.0, 13.1.0], thinc: [8.3.14], numpy: [2.0.2]}
      - ignore_bounds: {cupy-cuda12x: [numpy]}
        matrix: {<<: *cupy, cupy: [14.0.0], thinc: [8.3.14], numpy: [1.26.4]}

  spacy_train:
    title: spaCy
    description: Trains a text classifier for one step, from a blank pipeline.
    profiles: [published]
    matrix:
      python: [3.9, 3.10, 3.11, 3.12]
      spacy: [3.5.4, 3.6.1, 3.7.5, 3.8.7, latest]
      numpy: [1.26.4, latest]
    exclude:
      - {python: 3.12, spacy: [3.5.4, 3.6.1], reason: no wheels}
      - {python: 3.9, spacy: latest, reason: 3.8.7 is the last release with a wheel}
    blocks:
      - matrix: {python: [3.13, 3.14, 3.15], spacy: [latest], numpy: [latest]}  # numpy 1 has no wheels here
      # What lies behind spacy-needs-click.
      - matrix: {python: [3.12], spacy: [3.7.5, 3.8.7], numpy: [1.26.4, latest], click: [latest]}
      # What lies behind spacy-needs-pkg-resources.
      - with: [click]
        matrix: {python: [3.11], spacy: [3.4.4, 3.5.0, 3.5.1], numpy: [1.26.4], setuptools: [81.0.0, latest]}
      - profiles: [quick]
        as_of: 2024-10-15
        matrix: {python: [3.11], spacy: [3.7.5], thinc: [8.2.4, 8.2.5], numpy: [1.26.4, 2.0.0]}
        include:
          - {python: 3.11, spacy: 3.8.2, thinc: 8.3.0, numpy: 2.0.0}
      - *host-spacy

  spacy_load:
    title: Loading a pipeline that another spaCy saved
    description: One release of spaCy saves a pipeline, and another loads and runs it.
    profiles: [published]
    writer: {script: scenarios/spacy_save.py}
    with: [numpy==1.26.4, click]  # for the writer too; see thinc-built-for-numpy-1 and spacy-needs-click
    matrix:
      python: [3.11]
      writer.spacy: [3.5.4, 3.7.5, latest]
      spacy: [3.5.4, 3.7.5, latest]

  torch_train:
    title: thinc with a torch layer
    description: Trains a torch layer for one step inside a thinc model.
    profiles: [published]
    matrix:
      python: [3.11]
      torch: [2.15.*, 2.16.*]
      thinc: [8.2.5, 8.3.14, latest]
      numpy: [1.26.4, latest]
    blocks:
      - matrix: {python: [3.15], torch: [2.15.*, 2.16.*], thinc: [8.3.14, latest], numpy: [latest]}
      - *host

  # Each torch is the last patch of its minor release. Python 3.11 has wheels for most, so the other Pythons get a few cells each.
  spacy_torch:
    title: spaCy with a torch layer
    description: Trains a tagger whose encoder is a torch LSTM, saves it and loads it again.
    profiles: [published]
    blocks:
      - matrix:
          python: [3.11]
          torch: &torches
            [1.13.1, 2.0.1, 2.1.2, 2.2.2, 2.3.1, 2.4.1, 2.5.1, 2.6.0, 2.7.1, 2.8.0, 2.9.1, 2.10.0,
             2.11.0, 2.12.1, 2.13.0, 2.14.1, 2.15.0, 2.16.0]
          spacy: [latest]
          numpy: [1.26.4, latest]
      - with: &for-old-spacy [click, setuptools<82]  # see spacy-needs-click and spacy-needs-pkg-resources
        matrix: {python: [3.11], torch: *torches, spacy: &old-spacy [3.4.4, 3.5.4, 3.6.1, 3.7.5], numpy: [1.26.4]}
      - with: *for-old-spacy
        matrix: {python: [3.11], torch: [2.3.1, 2.16.0], spacy: *old-spacy, numpy: [latest]}
      - with: *for-old-spacy
        matrix: {python: [3.9], torch: [1.9.0, 1.10.0], spacy: *old-spacy, numpy: [1.26.4]}
      - matrix: {python: [3.9], torch: [1.9.0, 1.10.0], spacy: [3.8.7], numpy: [latest]}
      - matrix: {python: [3.9], torch: [1.10.0], spacy: [3.8.7], numpy: [1.26.4, latest], setuptools: [81.0.0]}
      - with: *for-old-spacy
        matrix: {python: [3.9], torch: [1.9.0], spacy: [3.4.4, 3.7.5], numpy: [1.21.6]}
      - with: *for-old-spacy
        matrix: {python: [3.10], torch: [1.11.0, 1.12.1], spacy: *old-spacy, numpy: [1.26.4]}
      - matrix: {python: [3.10], torch: [1.11.0, 1.12.1], spacy: [latest], numpy: [1.26.4, latest]}
      - matrix: {python: [3.12], torch: &on-3-12 [2.2.2, 2.5.1, 2.9.1, 2.16.0], spacy: [latest], numpy: [1.26.4, latest]}
      - with: [click]
        matrix: {python: [3.12], torch: *on-3-12, spacy: [3.7.5], numpy: [1.26.4]}
      - matrix: {python: [3.13], torch: [2.6.0, 2.16.0, latest], spacy: [latest], numpy: [latest]}
      - matrix: {python: [3.14, 3.15], torch: [2.16.0], spacy: [latest], numpy: [latest]}

  spacy_bert:
    title: spaCy with spacy-transformers
    description: Makes a tiny BERT, trains a tagger on top of it, saves the pipeline and loads it again.
    profiles: [published]
    blocks:
      - matrix:
          python: [3.11]
          torch: [2.3.1, 2.4.1, 2.5.1, 2.6.0, 2.9.1, 2.12.1, 2.16.0]
          spacy: [latest]
          spacy-transformers: [1.4.0, latest]
          numpy: [latest]
      - matrix:  # where transformers gave up torch 2.5
          python: [3.11]
          torch: [2.5.1]
          spacy: [latest]
          spacy-transformers: [latest]
          transformers: [5.18.0, 5.19.0, 5.20.0, 5.22.0]
      - matrix: {python: [3.11], torch: [2.0.1, 2.1.2, 2.2.2], spacy: [latest], spacy-transformers: [1.4.0], numpy: [1.26.4]}
      - with: *for-old-spacy
        matrix: {python: [3.11], torch: [2.0.1, 2.1.2, 2.3.1], spacy: [3.7.5], spacy-transformers: [1.3.9], numpy: [1.26.4]}
        include:
          - {python: 3.11, torch: 2.0.1, spacy: 3.6.1, spacy-transformers: 1.2.5, numpy: 1.26.4}
          - {python: 3.11, torch: 1.13.1, spacy: 3.4.4, spacy-transformers: 1.1.9, numpy: 1.26.4}

  decode_video:
    title: torchcodec
    description: Loads conda-forge's C++ library, has its ffmpeg write a short video, and decodes a frame.
    profiles: [published]
    with: [numpy]
    blocks:
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.4.1], torchcodec: [0.1.1]}
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.5.1], torchcodec: [0.1.1, 0.2.1]}
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.6.0], torchcodec: [0.1.1, 0.2.1, 0.3.0, 0.4.0, 0.5]}
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.7.1], torchcodec: [0.2.1, 0.3.0, 0.4.0, 0.5, 0.6.0, 0.7.0]}
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.8.0], torchcodec: [0.5, 0.6.0, 0.7.0, 0.8.1, 0.9.1, latest]}
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.9.1], torchcodec: [0.7.0, 0.8.1, 0.9.1, 0.10.0, latest]}
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.10.0], torchcodec: [0.9.1, 0.10.0, 0.11.1, 0.12.0, latest]}
      - matrix:
          python: [3.11]
          conda/ffmpeg: [7.*]
          torch: [2.11.0, 2.16.0]
          torchcodec: [0.10.0, 0.11.1, 0.12.0, 0.13.0, 0.14.0, 0.15.0, 0.16.0, 0.17.0, latest]
      - matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.12.1, 2.13.0, 2.14.1, 2.15.0], torchcodec: [0.11.1, latest]}
      # Each release is built for certain major releases of ffmpeg.
      - matrix: {python: [3.11], conda/ffmpeg: [8.*], torch: [2.8.0], torchcodec: [0.7.0]}
      - matrix: {python: [3.11], conda/ffmpeg: [8.*], torch: [2.9.1], torchcodec: [0.8.1]}
      - matrix: {python: [3.11], conda/ffmpeg: [8.*, 9.*], torch: [2.16.0], torchcodec: [0.15.0, 0.16.0, latest]}

  load_ffmpeg:
    title: conda-forge's ffmpeg beside torch
    description: Loads one of ffmpeg's libraries after torch, on Debian 12.
    profiles: [published]
    with: [numpy]
    matrix: {python: [3.11], conda/ffmpeg: [7.*], torch: [2.8.0, 2.10.0, 2.11.0, 2.13.0, 2.14.1, 2.16.0]}

  filter_audio:
    title: torchaudio
    description: Filters two tones, in torchaudio's compiled extension.
    profiles: [published]
    with: [numpy]
    blocks:
      - matrix: {python: [3.11], torch: [2.8.0, 2.9.1, 2.10.0, 2.11.0, 2.12.1, 2.13.0, 2.14.1, 2.15.0, 2.16.0], torchaudio: [2.11.0]}
      - matrix: {python: [3.11], torch: [2.10.0, 2.11.0, 2.12.1, 2.13.0, 2.14.1, 2.15.0, 2.16.0], torchaudio: [latest]}
      - matrix: {python: [3.11], torch: [2.10.0, 2.11.0], torchaudio: [2.10.0]}
    include:  # these releases pin their torch
      - {python: 3.11, torch: 2.0.1, torchaudio: 2.0.2}
      - {python: 3.11, torch: 2.1.2, torchaudio: 2.1.2}
      - {python: 3.11, torch: 2.2.2, torchaudio: 2.2.2}
      - {python: 3.11, torch: 2.3.1, torchaudio: 2.3.1}
      - {python: 3.11, torch: 2.4.1, torchaudio: 2.4.1}
      - {python: 3.11, torch: 2.5.1, torchaudio: 2.5.1}
      - {python: 3.11, torch: 2.6.0, torchaudio: 2.6.0}
      - {python: 3.11, torch: 2.7.1, torchaudio: 2.7.1}
      - {python: 3.11, torch: 2.8.0, torchaudio: 2.8.0}
      - {python: 3.11, torch: 2.9.1, torchaudio: 2.9.1}

  detect_boxes:
    title: torchvision
    description: Turns an image into a tensor, and drops overlapping boxes in torchvision's compiled extension.
    profiles: [published]
    blocks:
      - matrix: {python: [3.11], torch: [2.13.0, 2.14.1, 2.15.0, 2.16.0], torchvision: [0.28.0, 0.29.1, latest]}
    include:  # these releases pin their torch
      - {python: 3.11, torch: 2.0.1, torchvision: 0.15.2, numpy: 1.26.4}
      - {python: 3.11, torch: 2.1.2, torchvision: 0.16.2, numpy: 1.26.4}
      - {python: 3.11, torch: 2.1.2, torchvision: 0.16.2, numpy: 1.26.4, setuptools: 81.0.0}
      - {python: 3.11, torch: 2.2.2, torchvision: 0.17.2, numpy: 1.26.4}
      - {python: 3.11, torch: 2.2.2, torchvision: 0.17.2, numpy: latest}
      - {python: 3.11, torch: 2.3.1, torchvision: 0.18.1, numpy: latest}
      - {python: 3.11, torch: 2.4.1, torchvision: 0.19.1, numpy: latest}
      - {python: 3.11, torch: 2.5.1, torchvision: 0.20.1, numpy: latest}
      - {python: 3.11, torch: 2.6.0, torchvision: 0.21.0, numpy: latest}
      - {python: 3.11, torch: 2.7.1, torchvision: 0.22.1, numpy: latest}
      - {python: 3.11, torch: 2.8.0, torchvision: 0.23.0, numpy: latest}
      - {python: 3.11, torch: 2.9.1, torchvision: 0.24.1, numpy: latest}
      - {python: 3.11, torch: 2.10.0, torchvision: 0.25.0, numpy: latest}
      - {python: 3.11, torch: 2.11.0, torchvision: 0.26.0, numpy: latest}
      - {python: 3.11, torch: 2.12.1, torchvision: 0.27.1, numpy: latest}

# Whom thinc's next pre-release breaks. `compatgrid downstream` runs it, and so does the nightly.
downstream:
  package: thinc
  candidate: pre
  matrix: {python: [3.12]}
  dependents:
    spacy:  # the quick part of its suite that leans on thinc
      command: >-
        python -m pytest --pyargs spacy.tests.test_models spacy.tests.pipeline.test_models
        spacy.tests.pipeline.test_tagger spacy.tests.pipeline.test_tok2vec spacy.tests.training.test_pretraining
      with: [hypothesis, mock]
    spacy-legacy: {with: [spacy]}
    sense2vec:
    negspacy:

known:
  dlpack-capsule:
    title: thinc cannot pass numpy arrays to torch 1.9
    description: numpy 1.22 gave arrays a DLPack interface. thinc uses it from 8.1 on, but torch accepts such arrays only from 1.10 on.
    error: RuntimeError
    match: from_dlpack received an invalid capsule
    where: {thinc: ">=8.1", numpy: ">=1.22", torch: "<1.10"}  # cupy 14 gives the same message for another reason
    scenarios: [from_dlpack, spacy_torch]
    link: https://github.com/explosion/thinc/issues/741
    workaround: Upgrade torch to 1.10 or newer, or keep numpy below 1.22.
  grad-scaler-assertion:
    title: Mixed precision fails on the CPU
    description: thinc asserts that the tensors of gradient scaling are on a GPU.
    error: AssertionError
    match: Gradient scaling is only supported for CUDA tensors
    where: {thinc: ">=8.0.9,<8.0.16", device: cpu}  # 8.0.15 asserts only if it sees a GPU
    scenarios: [grad_scaler]
    link: https://github.com/explosion/spaCy/issues/10527
    workaround: Set mixed_precision to false on the CPU.
  mixed-precision-refused:
    title: thinc 8.0.15 refuses mixed precision without a GPU
    description: Mixed precision needs a GPU, and thinc checks for one.
    error: ValueError
    match: Mixed-precision training is not supported
    where: {thinc: 8.0.15, device: cpu}
    scenarios: [grad_scaler]
    link: https://github.com/explosion/thinc/pull/624
    workaround: This refusal is deliberate. Set mixed_precision to false on the CPU.
  grad-scaler-refused:
    title: thinc refuses gradient scaling on the CPU
    description: Gradient scaling needs a GPU, and thinc checks for one.
    error: ValueError
    match: Gradient scaling is not supported
    where: {thinc: ">=8.0.16", device: cpu}
    scenarios: [grad_scaler]
    link: https://github.com/explosion/thinc/pull/624
    workaround: This refusal is deliberate. Set mixed_precision to false on the CPU.
  cupy-scatter-add:
    title: Old thinc cannot train with cupy 8
    description: thinc calls cupy.scatter_add, which cupy 8 has only as cupyx.scatter_add.
    error: AttributeError
    match: module 'cupy' has no attribute 'scatter_add'
    where: {cupy: ">=8", thinc: [">=7.3.1,<7.4.4", 8.0.0a2]}
    scenarios: [scatter_add]
    link: https://github.com/explosion/spaCy/issues/5193
    workaround: Upgrade thinc to 7.4.5, or keep cupy below 8.
  coref-cpu-indices:
    title: Coreference fails on a GPU with torch 1.13
    description: spacy-experimental indexes a tensor on the CPU with one on the GPU, which torch 1.13 forbids.
    error: RuntimeError
    match: indices should be either on cpu or on the same device
    where: {spacy-experimental: "<0.6.2", torch: ">=1.13"}
    scenarios: [coref_indexing]
    link: https://github.com/explosion/spaCy/issues/11734
    workaround: Upgrade spacy-experimental to 0.6.2 or newer.
  textcat-host-arrays:
    title: spaCy 2.0 cannot train its text classifier on a GPU
    description: The classifier hands numpy arrays to cupy.
    error: TypeError
    match: Only cupy arrays can be concatenated
    where: {spacy: ">=2,<2.1"}  # 2.1.3 is reported to raise it from another place
    scenarios: [textcat_concat]
    link: https://github.com/explosion/spaCy/issues/1798
    workaround: Upgrade spaCy, or train the text classifier on the CPU.
  cupy-cublas-not-imported:
    title: thinc before 8.2.3 cannot train with cupy 13
    description: thinc uses cupy.cublas without importing it, and cupy 13 no longer imports it by itself.
    error: AttributeError
    match: module 'cupy' has no attribute 'cublas'
    where: {cupy: ">=13", thinc: ">=8.0.11,<8.2.3"}
    scenarios: [cupy_ops]
    link: https://github.com/explosion/thinc/issues/920
    workaround: Upgrade thinc to 8.2.3 or newer, or keep cupy below 13.
  cupy-needs-numpy-1:
    title: cupy 13.1 cannot be imported with numpy 2
    description: >-
      cupy uses a name that numpy 2 has moved. It declares that it needs numpy 1, but pip only warns if numpy is upgraded later.
    error: AttributeError
    match: module 'numpy' has no attribute 'AxisError'
    where: {cupy: "<13.2", numpy: ">=2"}
    scenarios: [cupy_ops]
    link: https://github.com/cupy/cupy/pull/8346
    workaround: Upgrade cupy to 13.2 or newer, or keep numpy below 2.
  cupy-12-needs-numpy-1:
    title: cupy 12 cannot be imported with numpy 2
    description: cupy uses a name that numpy 2 has removed. It declares that it needs numpy 1, but pip only warns if numpy is upgraded later.
    error: AttributeError
    match: "`np.float_` was removed in the NumPy 2.0 release"
    where: {cupy: "<13.2", numpy: ">=2"}
    scenarios: [cupy_ops]
    link: https://github.com/cupy/cupy/pull/8346
    workaround: Upgrade cupy to 13.2 or newer, or keep numpy below 2.
  cupy-needs-numpy-2:
    title: cupy 14 cannot be imported with numpy 1
    description: >-
      cupy 14 is built for numpy 2 only. It declares that, but pip only warns if numpy is downgraded later, as for spaCy 3.7.
      thinc hides the error, and says "Cannot use GPU, CuPy is not installed".
    error: ImportError
    match: numpy.core.multiarray failed to import
    where: {cupy: ">=14", numpy: "<2"}
    scenarios: [cupy_ops]
    link: https://github.com/lllyasviel/Fooocus/issues/4150
    workaround: Keep cupy below 14, or upgrade to numpy 2 with thinc 8.3.
  thinc-built-for-numpy-1:
    title: spaCy before 3.8 cannot be imported with numpy 2
    description: Its thinc is compiled for numpy 1, and most such releases do not say so in their metadata.
    error: ValueError
    match: numpy.dtype size changed, may indicate binary incompatibility
    where: {thinc: "<8.3", numpy: ">=2"}
    link: https://github.com/explosion/thinc/issues/939
    workaround: Keep numpy below 2, or upgrade to spaCy 3.8 and thinc 8.3.
  pipeline-names-vectors:
    title: spaCy 3.5 cannot load a pipeline from 3.7
    description: The saved config names a function that came with spaCy 3.7.
    error: RegistryError
    match: "Unknown function registry: 'vectors'"
    where: {writer.spacy: ">=3.7", spacy: "<3.7"}
    scenarios: [spacy_load]
    link: https://github.com/explosion/spaCy/issues/13296
    workaround: Load the pipeline with spaCy 3.7 or newer, or train it with the release that will load it.
  spacy-needs-click:
    title: spaCy cannot be imported without click
    description: spaCy imports click without declaring it, and typer no longer brings it.
    error: ModuleNotFoundError
    match: No module named 'click'
    where: {spacy: "<3.8.21", typer: ">=0.26", click: none}
    link: https://github.com/explosion/spaCy/issues/13971
    workaround: Install click, or upgrade spaCy to the newest release.
  spacy-needs-pkg-resources:
    title: spaCy before 3.5.1 cannot be imported with setuptools 82
    description: spaCy imports pkg_resources, which setuptools 82 removed.
    error: ModuleNotFoundError
    match: No module named 'pkg_resources'
    where: {spacy: "<3.5.1", setuptools: ">=82"}
    scenarios: [spacy_train]
    workaround: Upgrade spaCy to 3.5.1 or newer, or keep setuptools below 82.
  torch-needs-pkg-resources:
    title: torch 1.10.0 cannot be imported with setuptools 82
    description: torch imports pkg_resources, which setuptools 82 removed.
    error: ModuleNotFoundError
    match: No module named 'pkg_resources'
    where: {torch: 1.10.0, setuptools: ">=82"}
    scenarios: [spacy_torch]
    workaround: Keep setuptools below 82, or upgrade torch to 1.11 or newer.
  torch-needs-packaging:
    title: torchvision 0.16 cannot be imported without pkg_resources
    description: torch 2.1 compares versions with pkg_resources or packaging, and declares neither.
    error: ModuleNotFoundError
    match: No module named 'pkg_resources'
    where: {torch: 2.1.*, torchvision: 0.16.*, packaging: none, setuptools: [none, ">=82"]}
    scenarios: [detect_boxes]
    workaround: Install setuptools below 82.
  torch-built-for-numpy-1:
    title: torch before 2.3 cannot use numpy 2
    description: >-
      These releases are compiled for numpy 1, and do not say so in their metadata. The import only warns, with "A module that was
      compiled using NumPy 1.x cannot be run in NumPy 2" or "_ARRAY_API not found". The error comes at the first conversion.
      This was measured on Linux. On Windows, the warning is reported with torch 2.3 and 2.4.0 too.
    error: RuntimeError
    match: Numpy is not available
    where: {torch: "<2.3", numpy: ">=2"}
    link: https://github.com/pytorch/pytorch/issues/132179
    workaround: Upgrade torch to 2.3 or newer, or keep numpy below 2.

  # transformers does not require torch, so nothing keeps a resolver from pairing it with one that is too old.
  transformers-needs-torch-2-6: &transformers
    title: transformers 5.22 and newer need torch 2.6
    description: transformers turns its torch support off if torch is too old for it. spacy-transformers allows both.
    error: ImportError
    match: requires PyTorch >= 2.6
    where: {transformers: ">=5.22", torch: "<2.6"}
    scenarios: [spacy_bert]
    workaround: Upgrade torch to 2.6 or newer. Or use transformers 5.18 with torch 2.5, and spacy-transformers 1.4.0 with torch 2.1 to 2.4.
  transformers-overlooks-torch:
    <<: *transformers
    title: transformers 5.20 and 5.21 say that torch is not installed
    match: requires the PyTorch library but it was not found
    where: {transformers: ">=5.20,<5.22", torch: "<2.6"}
  transformers-needs-torch-accelerator:
    <<: *transformers
    title: transformers 5.19 cannot import its models with torch 2.5
    description: It uses torch.accelerator, which came with torch 2.6. The error behind this one is "module 'torch' has no attribute 'accelerator'".
    error: ModuleNotFoundError
    match: Could not import module 'AutoModel'
    where: {transformers: 5.19.*, torch: "<2.6"}
  transformers-needs-torch-2-1:
    <<: *transformers
    title: transformers 4.53 says that torch 2.0 is not installed
    match: requires the PyTorch library but it was not found
    where: {transformers: ">=4.53,<5.20", torch: "<2.1"}
    link: https://github.com/XiaoxinHe/G-Retriever/issues/48
    workaround: Upgrade torch to 2.1 or newer, or use spacy-transformers 1.3.9 with spaCy 3.7.

  # torchcodec declares no torch. Before 0.11, each release is compiled for one minor release of torch.
  torchcodec-0-1-needs-torch-2-5: &torchcodec
    title: torchcodec 0.1 does not work with torch 2.4
    description: Its compiled code is made for another release of torch, and its metadata does not say so.
    error: NotImplementedError
    match: "Could not run 'torchcodec_ns::"
    where: {torchcodec: 0.1.*, torch: "<2.5"}
    scenarios: [decode_video]
    workaround: Upgrade torch to 2.5.
  torchcodec-0-2-needs-torch-2-6: &not-loaded
    <<: *torchcodec
    title: torchcodec 0.2 needs torch 2.6
    description: >-
      Its compiled code is made for another release of torch, and its metadata does not say so. A missing or unsupported ffmpeg
      gives the same error.
    error: RuntimeError
    match: Could not load libtorchcodec
    where: {torchcodec: 0.2.*, torch: "!=2.6.*"}
    link: https://github.com/meta-pytorch/torchcodec#installing-torchcodec
    workaround: Use torchcodec 0.1 with torch 2.5, 0.2 with torch 2.6, and 0.5 with torch 2.7.
  torchcodec-0-3-needs-torch-2-7:
    <<: *not-loaded
    title: torchcodec 0.3 to 0.5 do not load with torch 2.6
    where: {torchcodec: ">=0.3,<0.6", torch: "<2.7"}
    workaround: Use torchcodec 0.2 with torch 2.6, or upgrade torch to 2.7.
  torchcodec-0-5-needs-torch-2-7: &no-fallback
    <<: *torchcodec
    title: torchcodec 0.5 does not work with torch 2.8
    description: Its compiled code is made for torch 2.7, and its metadata does not say so. The linked report has the same error with 0.3.
    match: no fallback function is registered for schema torchcodec_ns
    where: {torchcodec: ">=0.3,<0.6", torch: ">=2.8"}
    link: https://github.com/meta-pytorch/torchcodec/issues/671
    workaround: Use torchcodec 0.7 with torch 2.8.
  torchcodec-0-6-needs-torch-2-8:
    <<: *no-fallback
    title: torchcodec 0.6 and 0.7 do not work with torch 2.7
    description: Their compiled code is made for torch 2.8, and their metadata does not say so.
    where: {torchcodec: ">=0.6,<0.8", torch: "<2.8"}
    link: https://github.com/meta-pytorch/torchcodec/issues/579
    workaround: Use torchcodec 0.5 with torch 2.7, or upgrade torch to 2.8.
  torchcodec-0-7-needs-torch-2-8: &aborts
    <<: *torchcodec
    title: torchcodec 0.7 aborts with torch 2.9
    description: Its compiled code is made for torch 2.8. Python ends with "terminate called after throwing an instance of 'std::length_error'".
    error: Signal
    match: SIGABRT
    where: {torchcodec: 0.7.*, torch: ">=2.9"}
    workaround: Use torchcodec 0.9 with torch 2.9.
  torchcodec-0-8-needs-torch-2-9:
    <<: *aborts
    title: torchcodec 0.8 and 0.9 abort with torch 2.8
    description: Their compiled code is made for torch 2.9. Python ends with "terminate called after throwing an instance of 'std::bad_alloc'".
    where: {torchcodec: ">=0.8,<0.10", torch: "<2.9"}
    link: https://github.com/meta-pytorch/torchcodec/issues/1162
    workaround: Use torchcodec 0.7 with torch 2.8, or upgrade torch to 2.9.
  torchcodec-0-9-needs-torch-2-9:
    <<: *not-loaded
    title: torchcodec 0.9 does not load with torch 2.10
    where: {torchcodec: 0.9.*, torch: ">=2.10"}
    workaround: Use torchcodec 0.10 with torch 2.10.
  torchcodec-0-10-needs-torch-2-10:
    <<: *not-loaded
    title: torchcodec 0.10 needs torch 2.10
    where: {torchcodec: 0.10.*, torch: "!=2.10.*"}
    workaround: Use torchcodec 0.9 with torch 2.9, 0.10 with torch 2.10, and the newest with torch 2.11 or newer.
  torchcodec-0-11-needs-torch-2-11:
    <<: *not-loaded
    title: torchcodec 0.11 to 0.17 do not load with torch 2.10
    where: {torchcodec: ">=0.11,<1", torch: "<2.11"}
    workaround: Use torchcodec 0.10 with torch 2.10, or upgrade torch to 2.11 or newer.
  torchcodec-1-needs-cuda-13:
    <<: *torchcodec
    title: torchcodec 1.0 does not load with torch 2.9 or 2.10
    description: It needs libnvrtc.so.13 even on a CPU. PyPI's torch brings CUDA 13 only from 2.11 on.
    error: OSError
    match: libtorchcodec_image.so
    where: {torchcodec: ">=1", torch: ">=2.9,<2.11"}
    workaround: Use torchcodec 0.9 with torch 2.9 and 0.10 with torch 2.10, or upgrade torch to 2.11 or newer.
  torchcodec-1-lacks-nvrtc:
    <<: *torchcodec
    title: torchcodec 1.0 does not load with torch 2.8
    description: It needs libnvrtc.so.13 even on a CPU. PyPI's torch brings CUDA 13 only from 2.11 on.
    error: OSError
    match: "libnvrtc.so.13: cannot open shared object file"
    where: {torchcodec: ">=1", torch: "<2.9"}
    workaround: Use torchcodec 0.7 with torch 2.8, or upgrade torch to 2.11 or newer.
  torchcodec-lacks-ffmpeg-8:
    <<: *torchcodec
    title: torchcodec before 0.8 cannot use ffmpeg 8
    description: It has a library for each major release of ffmpeg from 4 to 7.
    error: RuntimeError
    match: Could not load libtorchcodec
    where: {torchcodec: "<0.8", conda/ffmpeg: ">=8"}
    workaround: Install ffmpeg 7, or upgrade to torchcodec 0.8 and torch 2.9.
  torchcodec-lacks-ffmpeg-9:
    <<: *torchcodec
    title: torchcodec before 0.16 cannot use ffmpeg 9
    description: It has a library for each major release of ffmpeg from 4 to 8.
    error: RuntimeError
    match: Could not load libtorchcodec
    where: {torchcodec: ">=0.8,<0.16", conda/ffmpeg: ">=9"}
    workaround: Install ffmpeg 8, or upgrade torchcodec to 0.16 or newer.
  ffmpeg-needs-newer-libstdcxx:
    title: conda-forge's ffmpeg does not load after torch
    description: >-
      torch loads the system's C++ library, and Debian 12's is too old for conda-forge's ffmpeg. torchcodec reports this as
      "Could not load libtorchcodec".
    error: OSError
    match: "version `CXXABI_1.3.15' not found"
    where: {torch: ">=2.10,<2.14", conda/ffmpeg: ">=7"}
    scenarios: [load_ffmpeg]
    workaround: Call ctypes.CDLL("libstdc++.so.6") before you import torch, or upgrade torch to 2.14 or newer.

  torchaudio-needs-cuda-13: &torchaudio
    title: torchaudio 2.11.0 does not load with torch 2.9 or 2.10
    description: It declares no torch, and needs libcudart.so.13 even on a CPU. PyPI's torch brings CUDA 13 only from 2.11 on.
    error: OSError
    match: _torchaudio.abi3.so
    where: {torchaudio: 2.11.0, torch: ">=2.9,<2.11"}
    scenarios: [filter_audio]
    link: https://github.com/boson-ai/higgs-audio/issues/177
    workaround: Install the torchaudio that has your torch's version number, or keep this one and upgrade torch to 2.11.
  torchaudio-lacks-cudart:
    <<: *torchaudio
    title: torchaudio 2.11.0 does not load with torch 2.8
    match: "libcudart.so.13: cannot open shared object file"
    where: {torchaudio: 2.11.0, torch: "<2.9"}
  torchaudio-refuses-cuda-13-2:
    title: torchaudio 2.11.0 refuses torch 2.15 and newer
    description: It insists on the minor release of CUDA that it was built with, even on a CPU. That is 13.0, and PyPI's torch has moved to 13.2.
    error: RuntimeError
    match: PyTorch and TorchAudio were compiled with different CUDA versions
    where: {torchaudio: 2.11.0, torch: ">=2.15"}
    scenarios: [filter_audio]
    link: https://github.com/pytorch/audio/pull/4226
    workaround: Upgrade torchaudio to 2.11.1.
  torchaudio-needs-torch-2-13:
    title: torchaudio 2.11.1 does not load with torch 2.11 or 2.12
    description: It declares torch 2.11 or newer, but uses a symbol that these lack, torch_exception_get_what_without_backtrace.
    error: OSError
    match: torchaudio/lib/libtorchaudio.so
    where: {torchaudio: 2.11.1, torch: ">=2.11,<2.13"}
    scenarios: [filter_audio]
    workaround: Use torchaudio 2.11.0, or upgrade torch to 2.13 or newer.
