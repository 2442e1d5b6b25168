#!/usr/bin/env bash
# Bisects one regression of each cause on this DEVICE (cpu or gpu), and starts nothing after BUDGET seconds.
set -euo pipefail
mkdir -p culprits
mapfile -t cells < <(
  jq -r --arg device "$DEVICE" \
    '[.regressions[] | select((.axes.device == "cuda") == ($device == "gpu"))] | unique_by(.cause)[].id' site/diff.json
)
for cell in "${cells[@]}"; do
  ((SECONDS < BUDGET)) || break
  compatgrid bisect --budget $((BUDGET - SECONDS)) --format markdown -- "$cell" >>"culprits/$DEVICE.md" ||
    echo "That bisection ended without a culprit." >&2
  echo >>"culprits/$DEVICE.md"
done
