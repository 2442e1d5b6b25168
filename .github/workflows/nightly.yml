# Refreshes the published grid. docs/publishing.md lists the variables.
name: Nightly grid

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  grid:
    uses: ./.github/workflows/grid.yml # zizmor: ignore[self-repository] actionlint does not know that syntax yet
    permissions: {contents: write, issues: write, pages: write, id-token: write}
    with:
      install: .
      profile: published,quick,nightly
      nights: 7
      every-night: default,quick,nightly
      backend: docker
      shards: ${{ fromJSON(vars.COMPATGRID_SHARDS || '6') }}
      cpu-runner: ${{ vars.COMPATGRID_CPU_RUNNER }}
      gpu-runner: ${{ vars.COMPATGRID_GPU_RUNNER }}
      publish: true
      reports: |
        -o docs/compatibility.md
        -o results/grid.csv
        -o harness/compatgrid/rules/shipped_report.json --compact
        -o README.md --compact --profile quick

  gpu-tests:
    if: vars.COMPATGRID_GPU_RUNNER != ''
    runs-on: ${{ fromJSON(vars.COMPATGRID_GPU_RUNNER || '["ubuntu-latest"]') }}
    timeout-minutes: 60
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: docker pull debian:bookworm-slim
      - run: python3 bootstrap.py -s tests -- -m gpu --require gpu --numprocesses=0

  downstream:
    runs-on: ${{ fromJSON(vars.COMPATGRID_CPU_RUNNER || '["ubuntu-latest"]') }}
    timeout-minutes: 90
    steps:
      - *checkout
      - *python
      - uses: actions/cache@v6 # so that the baselines are reused
        with:
          path: downstream-results
          key: compatgrid-downstream-${{ github.run_id }}
          restore-keys: compatgrid-downstream-
      - run: |
          python -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet .
      - name: Try the candidate on its dependents
        run: >-
          "$RUNNER_TEMP/venv/bin/compatgrid" downstream --backend docker --results downstream-results
          -o downstream/index.html -o downstream/result.json -o downstream/comment.md
          --format markdown >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: downstream
          overwrite: true
          path: downstream
