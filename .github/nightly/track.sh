#!/usr/bin/env bash
# Opens the one tracking issue, or adds tonight's regressions to it. The text travels as a file, never as an argument.
set -euo pipefail
shopt -s nullglob
label=compatibility-regression
most=65000 # GitHub refuses a longer body

printf 'From %s\n\n' "$RUN_URL" | cat - site/diff.md >issue.md
for found in culprits/*.md; do
  if (($(cat issue.md "$found" | wc -c) < most)); then printf '\n' | cat - "$found" >>issue.md; fi
done

number=$(gh issue list --label "$label" --state open --limit 1 --json number --jq '.[].number')
if [ -n "$number" ]; then
  gh issue comment "$number" --body-file issue.md
else
  gh label create "$label" --force --description "Opened by the nightly grid"
  gh issue create --label "$label" --title "The compatibility grid has regressed" --body-file issue.md
fi
