#!/usr/bin/env bash
# The last step of a deploy: brings every bundle below PLUGINS into its agent.
# A conflict is shown and does not fail the deploy, since the agent still loads with the operator's value.
# Nor does a release that is held for its risks. A failed check or health command does, and a source that gives no answer.
set -euo pipefail

agent registry add "${1:?usage: deploy.sh PLUGINS}"

status=0
agent upgrade --all --install --yes || status=$?
if ((status == 3)); then
    agent conflicts
    exit 0
fi
exit "$status"
