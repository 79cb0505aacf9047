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

# A clone has no modules yet. They are fetched only if all else is in order, or `sync` would hide a missing agent.
if [[ $listing == *'"project":'* ]] && agent diff --all --no-modules --exit-code >/dev/null 2>&1; then
    agent sync >&2
fi

# Without --refresh, a remote that gives no answer would be a warning, and the gate would pass unchecked.
agent diff --all --refresh --exit-code --format markdown >"$report"
