#!/usr/bin/env bash
# With every shard's records in results/: compares them with the night before, and writes the site and the docs.
# A lost shard is an output, not a failure, so that the rest is still published.
set -euo pipefail
mkdir -p site
tonight=(--profile "$PROFILES" --since "$SINCE")

# The night is complete if each planned cell has a record of its own, even one that says that the card cannot run it.
# Among the older records, such a cell would keep the verdict of another card, and count as stale.
new=$(mktemp -d)
git ls-files -z --others results | xargs -0 -r cp --parents -t "$new"
complete=true
compatgrid report "${tonight[@]}" ${WHERE:+--where "$WHERE"} --results "$new/results" --format csv >/dev/null ||
  { test $? = 3; complete=false; }

compatgrid prune --records

for file in site/diff.json site/diff.md; do
  compatgrid diff "${tonight[@]}" -o "$file" || test $? = 1
done

compatgrid report "${tonight[@]}" --format summary >>"$GITHUB_STEP_SUMMARY" || test $? = 3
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
