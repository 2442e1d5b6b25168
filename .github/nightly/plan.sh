#!/usr/bin/env bash
# Outputs the shards as a job matrix, the selector of the cells that they cover, and the time after which a record
# counts as tonight's. With no GPU_RUNNER it plans no GPU job, which would wait in the queue for a day.
set -euo pipefail
since=$(date -u +%FT%TZ)
where='device!=cuda'
if [ -n "${GPU_RUNNER:-}" ]; then where=; fi
jobs=$(compatgrid plan --profile "$PROFILES" ${where:+--where "$where"} --github "$SHARDS")
printf 'since=%s\nwhere=%s\njobs=%s\n' "$since" "$where" "$jobs" >>"$GITHUB_OUTPUT"
