#!/usr/bin/env bash
# A scheduled job for a clone of a project: upgrades its agents, commits the result to BRANCH, and writes the plan
# to REPORT as Markdown, for the body of a pull request. With nothing new, it makes neither.
# A conflict does not fail it: the files keep the team's value, and the lock takes the conflict to the reviewer.
set -euo pipefail
report=${1:?usage: scheduled-upgrade.sh REPORT [BRANCH]}
branch=${2:-agent-upgrades}

if [[ ! -f agent-bundles.lock || -n $(git status --porcelain) ]]; then
    echo "scheduled-upgrade.sh: run it at the top of a project, with nothing uncommitted" >&2
    exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Exit code 3 says that something needs a person, which is what the pull request is for.
allow_attention() {
    "$@" || (($? == 3))
}

agent sync
if agent diff --all --refresh --exit-code --format markdown --out "$scratch/plan.json" >"$scratch/plan.md"; then
    echo "Every agent is up to date."
    exit 0
elif (($? != 3)); then
    exit 1
fi

# The saved plan is carried out, so the commit is exactly what the report says.
allow_attention agent apply "$scratch/plan.json"
if [[ -z $(git status --porcelain) ]]; then
    echo "Nothing is new; conflicts from an earlier upgrade are still open."
    exit 0
fi
git checkout --quiet -B "$branch"
git add --all
git commit --quiet --message "Upgrade the agents"
cp "$scratch/plan.md" "$report"
echo "The upgrade is on the branch $branch, and its plan is in $report."
