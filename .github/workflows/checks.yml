# Pull requests run strangers' code: ordinary runners only, no secrets and no GPU.
name: Checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: lint, arguments: -s lint}
          - {name: tests, arguments: -s tests -- --require docker --slow}
          - {name: quick, arguments: -s matrix -- --profile quick --backend docker --rerun}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - if: matrix.name == 'tests'
        run: docker pull debian:bookworm-slim
      - run: python3 bootstrap.py ${{ matrix.arguments }}
