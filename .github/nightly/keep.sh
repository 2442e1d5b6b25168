#!/usr/bin/env bash
# Commits the records, which the next night compares with, and the tables made from them.
# A re-run starts from the same commit as the first attempt, so it takes back what that one committed.
set -euo pipefail
git() {
  command git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
    -c merge.renames=false "$@"
}
branch=$(git branch --show-current)
start=$(git rev-parse HEAD)
mark="Measured-at: $start"

git add --all results docs/compatibility.md README.md
git diff --cached --quiet && exit
git commit --quiet -m "Refresh the compatibility grid" -m "$mark"
tonight=$(git rev-parse HEAD)

apply() {
  for earlier in $(git rev-list --grep="^$mark$" "$start..HEAD"); do git revert --no-commit "$earlier" || return; done
  git cherry-pick --no-commit "$tonight"
}

for _ in 1 2 3; do # someone may push at the same moment
  git fetch --quiet origin "$branch"
  git reset --quiet --hard FETCH_HEAD
  if ! apply; then
    echo "Other results have reached $branch since this run began, and they stay. Start a new run." >&2
    exit 1
  fi
  git diff --cached --quiet && exit
  git commit --quiet --reuse-message="$tonight"
  git push --quiet origin "HEAD:$branch" && exit
done
exit 1
