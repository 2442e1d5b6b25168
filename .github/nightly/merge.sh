#!/usr/bin/env bash
# With every shard's records in results/: compares them with the night before, and writes the site and the docs.
# A lost shard is an output, not a failure, so that the rest is still published.
set -euo pipefail
mkdir -p site
tonight=(--profile "$PROFILES" --since "$SINCE")
compatgrid prune --records

for file in site/diff.json site/diff.md; do
  compatgrid diff "${tonight[@]}" -o "$file" || test $? = 1
done

complete=true
compatgrid report "${tonight[@]}" --format summary >>"$GITHUB_STEP_SUMMARY" || { test $? = 3 && complete=false; }
for file in site/index.html site/grid.json site/grid.csv site/badge.svg; do
  compatgrid report "${tonight[@]}" -o "$file" || test $? = 3
done
compatgrid report -o docs/compatibility.md
compatgrid report -o results/grid.csv
compatgrid report -o README.md --compact --profile quick

{
  echo "complete=$complete"
  jq -r '"regressions=\(.counts.regressions)"' site/diff.json
  jq -r '"devices=\([.regressions[] | if .axes.device == "cuda" then "gpu" else "cpu" end] | unique | tojson)"' site/diff.json
} >>"$GITHUB_OUTPUT"
