#!/usr/bin/env bash
# Writes the agents' drift to FILE, for node_exporter's textfile collector.
set -euo pipefail

file=${1:?usage: agent-metrics.sh FILE}
staged=$file.$$
trap 'rm -f "$staged"' EXIT

status=0
agent status --format prometheus >"$staged" || status=$?
# An agent that could not be checked is in the figures. With no figures at all, the old file stays and grows stale.
if [[ -s $staged ]]; then
    mv "$staged" "$file"
fi
exit "$status"
