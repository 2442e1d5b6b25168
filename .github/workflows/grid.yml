# Runs a project's grid in shards, and publishes it. docs/publishing.md explains it, and `init --workflow` writes a caller.
#
# Only a night, which is a scheduled or manual run, uses the caller's own runners or publishes.
# Jobs that run cells can only read, and jobs that can write run none.
# Inputs and results reach a `run:` step only as variables, so that they stay text.
name: Grid

on:
  workflow_call:
    inputs:
      install:
        description: What pip installs to get compatgrid. Name the same commit as in `uses`.
        type: string
        required: true
      file:
        description: The matrix file.
        type: string
        default: matrix.yaml
      profile:
        description: The profiles to run, with commas between them.
        type: string
        default: default
      shards:
        description: The most shards for the CPU, and for the GPU.
        type: number
        default: 4
      nights:
        description: Over how many nights the cells are spread. Each run takes the next share.
        type: number
        default: 1
      every-night:
        description: The profiles that are in every night's share, with commas between them.
        type: string
        default: ""
      fail-on:
        description: What fails a pull request, as unexpected or regression.
        type: string
        default: unexpected
      backend:
        description: Where cells run, as docker, local or auto.
        type: string
        default: auto
      cpu-runner:
        description: The labels of a night's runner, as a JSON list. Without them it is ubuntu-latest.
        type: string
        default: ""
      gpu-runner:
        description: The labels of a night's GPU runner, as a JSON list. Without them no cuda cell runs.
        type: string
        default: ""
      publish:
        description: Whether a night on the default branch commits its results, deploys the page and reports regressions.
        type: boolean
        default: false
      pages:
        description: Whether publishing deploys the page, which replaces the repository's Pages site.
        type: boolean
        default: true
      reports:
        description: More files to commit, each as a line of arguments for `compatgrid report`.
        type: string
        default: ""

permissions:
  contents: read

concurrency:
  group: compatgrid-${{ github.workflow }}-${{ github.ref }}-${{ github.event_name == 'push' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  IS_NIGHT: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
  ON_DEFAULT_BRANCH: ${{ github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
  # A pull request saves no cache, so each of its runs is compared with the default branch.
  SAVES: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' || github.event_name == 'push' }}
  # With no GPU runner, a job for one would wait in the queue for a day.
  PLANNED: ${{ (github.event_name != 'schedule' && github.event_name != 'workflow_dispatch' || inputs.gpu-runner == '') && 'device!=cuda' || '' }}
  FILE: ${{ inputs.file }}
  PROFILE: ${{ inputs.profile }}
  EVERY_NIGHT: ${{ inputs.every-night }}
  # Only a plain run accepts a regression as the next baseline, so the default branch never has the flag.
  FAIL_ON: ${{ github.event_name == 'pull_request' && inputs.fail-on || 'unexpected' }}
  COMPATGRID_BACKEND: ${{ inputs.backend }}

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      night: ${{ steps.plan.outputs.night }}
      since: ${{ steps.plan.outputs.since }}
      last-results: ${{ steps.last.outputs.cache-matched-key }}
      cpu-runner: ${{ env.IS_NIGHT == 'true' && inputs.cpu-runner || '["ubuntu-latest"]' }}
      gpu-runner: ${{ env.IS_NIGHT == 'true' && inputs.gpu-runner || '["ubuntu-latest"]' }}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          fetch-depth: 0 # for a version that comes from tags
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - &install
        name: Install compatgrid
        env:
          REQUIREMENT: ${{ inputs.install }}
        run: |
          python -I -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet -- "$REQUIREMENT"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      # Every later job takes this same cache, so that a re-run too is compared with the results before it.
      # The plan reads from it which share ran last.
      - id: last
        if: ${{ !inputs.publish }}
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/compatgrid/results
          key: compatgrid-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: compatgrid-results-
      - id: plan
        env:
          SHARDS: ${{ inputs.shards }}
          NIGHTS: ${{ inputs.nights }}
        run: >-
          compatgrid ci plan -f "$FILE" --profile "$PROFILE" --where "$PLANNED" --shards "$SHARDS"
          --nights "$NIGHTS" --every-night "$EVERY_NIGHT"
      - name: Fail a night in which no cell can run
        if: steps.plan.outputs.jobs == '' && env.IS_NIGHT == 'true'
        run: |
          echo "::error::Every cell needs a GPU. Give the workflow a gpu-runner."
          exit 2

  shard:
    name: ${{ matrix.name }}
    needs: plan
    if: needs.plan.outputs.jobs != '' # there are none if every cell needs a GPU, and this run has none
    runs-on: ${{ fromJSON(matrix.gpu && needs.plan.outputs.gpu-runner || needs.plan.outputs.cpu-runner) }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - *checkout
      - *python
      - *install
      # Locks, metadata and builds: slow to make, and small. Large wheels come faster from the index than from this cache.
      - uses: actions/cache/restore@v6
        with:
          path: &locks |
            ~/.cache/compatgrid/v1/builds
            ~/.cache/compatgrid/v1/locks
            ~/.cache/compatgrid/v1/metadata
            ~/.cache/compatgrid/v1/runtime-locks
          key: compatgrid-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: compatgrid-${{ matrix.name }}-
      - &last-results
        name: Restore the last results, if they are not committed
        if: needs.plan.outputs.last-results != ''
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/compatgrid/results
          key: ${{ needs.plan.outputs.last-results }}
      - run: compatgrid ci restore -f "$FILE"
      - name: Run the shard
        timeout-minutes: 170
        env:
          SHARD: ${{ matrix.shard }}
          WHERE: ${{ matrix.where }}
          NIGHT: ${{ needs.plan.outputs.night }}
        run: >-
          compatgrid run -f "$FILE" --profile "$PROFILE" --where "$WHERE" --shard "$SHARD" --require-card
          --night "$NIGHT" --every-night "$EVERY_NIGHT" --fail-on "$FAIL_ON"
      - if: always()
        run: compatgrid ci collect -f "$FILE"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: compatgrid-shard-${{ matrix.name }}
          path: ${{ runner.temp }}/compatgrid/tonight
          overwrite: true # or a re-run's records would be compared with the first attempt's, not with last night's
          retention-days: 7
      - if: ${{ !cancelled() && env.SAVES == 'true' }}
        uses: actions/cache/save@v6
        with:
          path: *locks
          key: compatgrid-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}

  merge:
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.jobs != '' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      # A night that has failed is published too, so later jobs go by this, and not by this job's result.
      publish: ${{ inputs.publish && env.IS_NIGHT == 'true' && env.ON_DEFAULT_BRANCH == 'true' && steps.results.outcome == 'success' }}
      regressions: ${{ steps.merge.outputs.regressions }}
      bisections: ${{ steps.merge.outputs.bisections }}
      site: compatgrid-pages-${{ github.run_attempt }} # `pages` may run again in a later attempt than this job
    steps:
      - *checkout
      - *python
      - *install
      - *last-results
      - uses: actions/download-artifact@v8
        with:
          pattern: compatgrid-shard-*
          path: ${{ runner.temp }}/compatgrid/tonight
          merge-multiple: true
      - id: merge
        env:
          SINCE: ${{ needs.plan.outputs.since }}
          NIGHT: ${{ needs.plan.outputs.night }}
        run: >-
          compatgrid ci merge -f "$FILE" --profile "$PROFILE" --where "$PLANNED" --since "$SINCE"
          --night "$NIGHT" --every-night "$EVERY_NIGHT" --fail-on "$FAIL_ON"
      - id: results
        if: &merged ${{ !cancelled() && steps.merge.outputs.regressions != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: compatgrid-results
          path: ${{ runner.temp }}/compatgrid/results
          include-hidden-files: true
          overwrite: true
      - if: *merged
        uses: actions/upload-artifact@v7
        with:
          name: compatgrid-page
          path: ${{ runner.temp }}/compatgrid/site
          overwrite: true
      - if: ${{ !cancelled() && steps.results.outcome == 'success' && inputs.publish && inputs.pages && env.IS_NIGHT == 'true' }}
        uses: actions/upload-pages-artifact@v5
        with:
          name: compatgrid-pages-${{ github.run_attempt }} # a second artifact of one name would stop the deploy
          path: ${{ runner.temp }}/compatgrid/site
      - if: ${{ !cancelled() && steps.results.outcome == 'success' && !inputs.publish && env.SAVES == 'true' }}
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/compatgrid/results
          key: compatgrid-results-${{ github.run_id }}-${{ github.run_attempt }}

  pages:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.publish == 'true' && inputs.pages }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.merge.outputs.site }}

  commit:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.publish == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: true
      - *python
      - *install
      - &results
        uses: actions/download-artifact@v8
        with:
          name: compatgrid-results
          path: ${{ runner.temp }}/compatgrid/results
      - env:
          REPORTS: ${{ inputs.reports }}
        run: compatgrid ci commit -f "$FILE" --reports "$REPORTS"

  bisect:
    name: bisect-${{ matrix.name }}
    needs: [plan, merge]
    if: &regressed ${{ !cancelled() && needs.merge.outputs.publish == 'true' && needs.merge.outputs.regressions != '0' }}
    runs-on: ${{ fromJSON(matrix.gpu && needs.plan.outputs.gpu-runner || needs.plan.outputs.cpu-runner) }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.merge.outputs.bisections) }}
    steps:
      - *checkout
      - *python
      - *install
      - *results
      - &site
        uses: actions/download-artifact@v8
        with:
          name: compatgrid-page
          path: ${{ runner.temp }}/compatgrid/site
      - run: compatgrid ci restore -f "$FILE"
      - timeout-minutes: 50
        env:
          WHERE: ${{ matrix.where }}
        run: compatgrid ci bisect -f "$FILE" --profile "$PROFILE" --where "$WHERE"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: compatgrid-culprits-${{ matrix.name }}
          path: ${{ runner.temp }}/compatgrid/culprits
          overwrite: true

  track:
    needs: [merge, bisect]
    if: *regressed
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      issues: write
    steps:
      - *checkout
      - *python
      - *install
      - *site
      - uses: actions/download-artifact@v8
        with:
          pattern: compatgrid-culprits-*
          path: ${{ runner.temp }}/compatgrid/culprits
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: compatgrid ci track
