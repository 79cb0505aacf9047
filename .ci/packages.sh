#!/usr/bin/env bash
# Builds this machine's wheel and npm packages, installs them from those files, and runs the tour and `setup` with each.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
packaging/build.sh "$scratch/dist"

python3 -m venv "$scratch/pip"
"$scratch/pip/bin/pip" install --quiet --disable-pip-version-check --no-index "$scratch"/dist/*.whl
npm install --global --prefix "$scratch/npm" --offline --ignore-scripts --silent "$scratch"/dist/*.tgz

for installer in pip npm; do
    programs=$scratch/$installer/bin
    test ! -e "$programs/agent"
    AGENT_BIN=$programs/agent-bundles examples/tour.sh >"$scratch/tour"
    grep -x gpt-5.5 "$scratch/tour"
    grep 'next: agent-bundles upgrade' "$scratch/tour"

    # The hook must outlive the installation, as it must the cache of npx or uvx.
    user=$scratch/$installer-user
    mkdir -p "$user/.claude"
    env -i HOME="$user" PATH="$PATH" "$programs/agent-bundles" setup --yes
    rm -r "${scratch:?}/$installer"
    hook=$(grep -o 'test ! -x .* status --format notice' "$user/.claude/settings.json" | tr -d "\\\\")
    rm -r "$user/.claude/skills/agent-bundles"
    env -i HOME="$user" sh -c "$hook" | grep 'gone from agent-bundles'
done
