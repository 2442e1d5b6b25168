#!/usr/bin/env bash
# Commits the records, which the next night compares with, and the tables made from them.
set -euo pipefail
git add --all results docs/compatibility.md README.md
git diff --cached --quiet && exit
as_bot=(git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com')
"${as_bot[@]}" commit --quiet -m "Refresh the compatibility grid"
"${as_bot[@]}" pull --quiet --rebase
git push --quiet
