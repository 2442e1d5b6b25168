#!/usr/bin/env bash
# Tries the candidate of the matrix file's `downstream` on its dependents. Its records stay out of the grid's.
set -euo pipefail
mkdir -p downstream
code=0
compatgrid downstream --results downstream-results -o downstream/index.html -o downstream/result.json \
  -o downstream/comment.md || code=$?
if [ -f downstream/comment.md ]; then cat downstream/comment.md >>"$GITHUB_STEP_SUMMARY"; fi
exit "$code"
