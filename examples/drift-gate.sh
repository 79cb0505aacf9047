#!/usr/bin/env bash
# A CI step: writes what an upgrade would do to REPORT, as Markdown, and fails unless every agent is up to date.
# Exits 3 on drift, and 1 if something could not be checked, or if there is nothing to check. Overrides pass.
# In a project, a fresh clone is all that it needs.
set -euo pipefail
report=${1:?usage: drift-gate.sh REPORT}

listing=$(agent list --format json)
if [[ $listing != *'"slug":'* ]]; then
    echo "drift-gate.sh: there is no agent to check; run it in a project, or in a home that has agents" >&2
    exit 1
fi

# Amplifier's local settings are made by `sync` too, and are not committed.
uncommitted() {
    git status --porcelain --untracked-files=all -- ':/' ':(top,exclude,glob)**/.amplifier/**'
}

# A clone has no modules yet. Whatever else `sync` has to restore was missing from the commit.
before='' after=''
if [[ $listing == *'"project":'* ]]; then
    before=$(uncommitted)
    agent sync >&2
    after=$(uncommitted)
fi

agent diff --all --exit-code --format markdown >"$report"

if [[ $before != "$after" ]]; then
    echo "The project lacks agents or links that its lock names. To restore them: agent sync" | tee -a "$report" >&2
    exit 3
fi
