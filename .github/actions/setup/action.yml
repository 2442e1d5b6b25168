name: Set up compatgrid
description: Installs this checkout, and puts its command on the PATH.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    - shell: bash
      run: |
        python -m venv --clear "$RUNNER_TEMP/venv"
        "$RUNNER_TEMP/venv/bin/pip" install --quiet .
        echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
