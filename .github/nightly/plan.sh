#!/usr/bin/env bash
# Outputs the shards as a job matrix, and the time after which a record counts as tonight's.
set -euo pipefail
since=$(date -u +%FT%TZ)
jobs=$(compatgrid plan --profile "$PROFILES" --github "$SHARDS")
printf 'since=%s\njobs=%s\n' "$since" "$jobs" >>"$GITHUB_OUTPUT"
