# Refreshes the published grid. docs/publishing.md explains it. Each step of substance is a script in .github/nightly.
# Jobs that run other people's packages can only read; jobs that can write run none.
name: Nightly grid

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

env:
  PROFILES: published,quick,nightly
  COMPATGRID_BACKEND: docker

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      since: ${{ steps.plan.outputs.since }}
      where: ${{ steps.plan.outputs.where }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: plan
        env:
          SHARDS: ${{ vars.COMPATGRID_SHARDS || 6 }}
          GPU_RUNNER: ${{ vars.COMPATGRID_GPU_RUNNER }}
        run: .github/nightly/plan.sh

  shard:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ${{ fromJSON(matrix.gpu && vars.COMPATGRID_GPU_RUNNER || vars.COMPATGRID_CPU_RUNNER || '["ubuntu-latest"]') }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      # Locks, metadata and builds: slow to make, and small. Large wheels come faster from the index than from this cache.
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cache/compatgrid/v1/builds
            ~/.cache/compatgrid/v1/locks
            ~/.cache/compatgrid/v1/metadata
            ~/.cache/compatgrid/v1/runtime-locks
          key: compatgrid-${{ matrix.name }}-${{ github.run_id }}
          restore-keys: compatgrid-${{ matrix.name }}-
      - timeout-minutes: 170
        env:
          SHARD: ${{ matrix.shard }}
          WHERE: ${{ matrix.where }}
        run: .github/nightly/shard.sh
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: records-${{ matrix.name }}
          overwrite: true  # or a re-run's records would be compared with the first attempt's, not with last night's
          path: results
          retention-days: 7

  gpu-tests:
    if: vars.COMPATGRID_GPU_RUNNER != ''
    runs-on: ${{ fromJSON(vars.COMPATGRID_GPU_RUNNER || '["ubuntu-latest"]') }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: docker pull debian:bookworm-slim
      - run: python3 bootstrap.py -s tests -- -m gpu --require gpu --numprocesses=0

  downstream:
    runs-on: ${{ fromJSON(vars.COMPATGRID_CPU_RUNNER || '["ubuntu-latest"]') }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/cache@v6  # so that the baselines are reused
        with:
          path: downstream-results
          key: compatgrid-downstream-${{ github.run_id }}
          restore-keys: compatgrid-downstream-
      - run: .github/nightly/downstream.sh
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: downstream
          overwrite: true
          path: downstream

  merge:
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      complete: ${{ steps.merge.outputs.complete }}
      regressions: ${{ steps.merge.outputs.regressions }}
      devices: ${{ steps.merge.outputs.devices }}
      site: github-pages-${{ github.run_attempt }}  # `pages` may run again in a later attempt than this job
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v8
        with:
          pattern: records-*
          path: results
          merge-multiple: true
      - id: merge
        env:
          SINCE: ${{ needs.plan.outputs.since }}
          WHERE: ${{ needs.plan.outputs.where }}
        run: .github/nightly/merge.sh
      - uses: actions/upload-pages-artifact@v5
        with:
          name: github-pages-${{ github.run_attempt }}  # a second artifact of one name would stop the deploy
          path: site
      - uses: actions/upload-artifact@v7
        with:
          name: merged
          overwrite: true
          path: |
            results
            site/diff.*
            docs/compatibility.md
            README.md

  pages:
    needs: merge
    if: ${{ !cancelled() && needs.merge.result == 'success' }}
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

  keep:
    needs: merge
    if: ${{ !cancelled() && needs.merge.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - run: rm -rf results  # the merged folder is thinned, and replaces this one
      - uses: actions/download-artifact@v8
        with:
          name: merged
      - run: .github/nightly/keep.sh

  bisect:
    needs: merge
    if: ${{ !cancelled() && needs.merge.result == 'success' && needs.merge.outputs.regressions != '0' }}
    runs-on: ${{ fromJSON(matrix.device == 'gpu' && vars.COMPATGRID_GPU_RUNNER || vars.COMPATGRID_CPU_RUNNER || '["ubuntu-latest"]') }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        device: ${{ fromJSON(needs.merge.outputs.devices) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v8
        with:
          name: merged
      - timeout-minutes: 50
        env:
          DEVICE: ${{ matrix.device }}
          BUDGET: 1800
        run: .github/nightly/bisect.sh
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: culprits-${{ matrix.device }}
          overwrite: true
          path: culprits

  track:
    needs: [merge, bisect]
    if: ${{ !cancelled() && needs.merge.result == 'success' && needs.merge.outputs.regressions != '0' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: merged
      - uses: actions/download-artifact@v8
        with:
          pattern: culprits-*
          path: culprits
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN_URL: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
        run: .github/nightly/track.sh

  conclude:
    needs: merge
    if: ${{ !cancelled() && (needs.merge.outputs.complete != 'true' || needs.merge.outputs.regressions != '0') }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions: {}
    steps:
      - run: |
          echo "Cells are missing, stale or regressed. The summary of the merge job says which."
          exit 1
