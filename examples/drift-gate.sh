#!/usr/bin/env bash
# A CI step: writes what an upgrade would do to REPORT, as Markdown, and fails unless every agent is up to date.
# Exits 3 on drift, and 1 if something could not be checked. An operator's overrides pass.
set -euo pipefail

# Without --refresh, a remote that gives no answer would be a warning, and the gate would pass unchecked.
agent diff --all --refresh --exit-code --format markdown >"${1:?usage: drift-gate.sh REPORT}"
