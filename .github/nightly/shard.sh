#!/usr/bin/env bash
# Runs one shard, reusing the committed results. However it ends, only its new records are left in results/.
set -euo pipefail
trap 'git ls-files -z results | xargs -0 rm -f' EXIT
compatgrid run --profile "$PROFILES" --where "$WHERE" --shard "$SHARD" --require-card
