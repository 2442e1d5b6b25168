version: 1

# default: five bugs. quick: a first look, with no torch. published: the bugs, and what works today. nightly: today, on a GPU.
# host: today's thinc and spaCy, on a GPU host's own Python, torch and cupy.
defaults:
  profiles: [default, published]

# Each bug has cells on both sides of its boundary, and twins on `cuda`, which a host with no GPU skips.
# Scenarios share their Python, torch and cupy, since each of those is a large download.
scenarios:
  from_dlpack:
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
    with: [packaging]
    as_of: 2022-08-10
    matrix: {python: [3.9], device: [cuda], cuda: [10.2], cupy: [10.6.0], torch: [1.10.0], thinc: [8.0.14, 8.1.0]}
    blocks: [*nightly, *nightly-pre, *host]

  scatter_add:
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
      - profiles: [quick]
        as_of: 2024-10-15
        matrix: {python: [3.11], spacy: [3.7.5], thinc: [8.2.4, 8.2.5], numpy: [1.26.4, 2.0.0]}
        include:
          - {python: 3.11, spacy: 3.8.2, thinc: 8.3.0, numpy: 2.0.0}
      - *host-spacy

  spacy_load:
    profiles: [published]
    writer: {script: scenarios/spacy_save.py}
    with: [numpy==1.26.4, click]  # for the writer too; see thinc-built-for-numpy-1 and spacy-needs-click
    matrix:
      python: [3.11]
      writer.spacy: [3.5.4, 3.7.5, latest]
      spacy: [3.5.4, 3.7.5, latest]

  torch_train:
    profiles: [published]
    matrix:
      python: [3.11]
      torch: [2.15.*, 2.16.*]
      thinc: [8.2.5, 8.3.14, latest]
      numpy: [1.26.4, latest]
    blocks:
      - matrix: {python: [3.15], torch: [2.15.*, 2.16.*], thinc: [8.3.14, latest], numpy: [latest]}
      - *host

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
    error: RuntimeError
    match: from_dlpack received an invalid capsule
    where: {thinc: ">=8.1", numpy: ">=1.22", torch: "<1.10"}  # cupy 14 gives the same message for another reason
    scenarios: [from_dlpack]
    link: https://github.com/explosion/thinc/issues/741
    workaround: Upgrade torch to 1.10 or newer, or keep numpy below 1.22.
  grad-scaler-assertion:
    error: AssertionError
    match: Gradient scaling is only supported for CUDA tensors
    where: {thinc: ">=8.0.9,<8.0.16", device: cpu}  # 8.0.15 asserts only if it sees a GPU
    scenarios: [grad_scaler]
    link: https://github.com/explosion/spaCy/issues/10527
    workaround: Set mixed_precision to false on the CPU.
  mixed-precision-refused:
    error: ValueError
    match: Mixed-precision training is not supported
    where: {thinc: 8.0.15, device: cpu}
    scenarios: [grad_scaler]
    link: https://github.com/explosion/thinc/pull/624
    workaround: This refusal is deliberate. Set mixed_precision to false on the CPU.
  grad-scaler-refused:
    error: ValueError
    match: Gradient scaling is not supported
    where: {thinc: ">=8.0.16", device: cpu}
    scenarios: [grad_scaler]
    link: https://github.com/explosion/thinc/pull/624
    workaround: This refusal is deliberate. Set mixed_precision to false on the CPU.
  cupy-scatter-add:
    error: AttributeError
    match: module 'cupy' has no attribute 'scatter_add'
    where: {cupy: ">=8", thinc: [">=7.3.1,<7.4.4", 8.0.0a2]}
    scenarios: [scatter_add]
    link: https://github.com/explosion/spaCy/issues/5193
    workaround: Upgrade thinc to 7.4.5, or keep cupy below 8.
  coref-cpu-indices:
    error: RuntimeError
    match: indices should be either on cpu or on the same device
    where: {spacy-experimental: "<0.6.2", torch: ">=1.13"}
    scenarios: [coref_indexing]
    link: https://github.com/explosion/spaCy/issues/11734
    workaround: Upgrade spacy-experimental to 0.6.2 or newer.
  textcat-host-arrays:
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
    error: ValueError
    match: numpy.dtype size changed, may indicate binary incompatibility
    where: {thinc: "<8.3", numpy: ">=2"}
    link: https://github.com/explosion/thinc/issues/939
    workaround: Keep numpy below 2, or upgrade to spaCy 3.8 and thinc 8.3.
  pipeline-names-vectors:
    error: RegistryError
    match: "Unknown function registry: 'vectors'"
    where: {writer.spacy: ">=3.7", spacy: "<3.7"}
    scenarios: [spacy_load]
    link: https://github.com/explosion/spaCy/issues/13296
    workaround: Load the pipeline with spaCy 3.7 or newer, or train it with the release that will load it.
  spacy-needs-click:
    error: ModuleNotFoundError
    match: No module named 'click'
    where: {spacy: "<3.8.21", typer: ">=0.26", click: none}  # spaCy imports click, which typer used to bring
    link: https://github.com/explosion/spaCy/issues/13971
    workaround: Install click, or upgrade spaCy to the newest release.
