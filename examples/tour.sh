#!/usr/bin/env bash
# Builds `agent` and, in a temporary home, takes one bundle through an operator's edit and a new release.
# Set AGENT_BIN to use a binary that is already built.
set -euo pipefail

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ -z ${AGENT_BIN:-} ]]; then
    cargo build --locked --manifest-path "$project/Cargo.toml" --bin agent
    AGENT_BIN=${CARGO_TARGET_DIR:-$project/target}/debug/agent
fi
AGENT_BIN=$(cd "$(dirname "$AGENT_BIN")" && pwd)/$(basename "$AGENT_BIN")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export AGENT_BUNDLES_HOME=$scratch/home
unset AGENT_BUNDLES_CACHE AGENT_BUNDLES_PATH
shipped=plugins/shop/bundles/support-desk
live=home/agents/support-desk

step() { printf '\n# %s\n' "$1"; }

agent() {
    printf '\n$ agent %s\n' "$*"
    "$AGENT_BIN" "$@" </dev/null
}

# replace FILE OLD NEW
replace() {
    local text
    text=$(<"$1")
    printf '%s\n' "${text/"$2"/$3}" >"$1"
}

step "A plugin ships a bundle, and the operator installs it."
mkdir -p "$(dirname "$shipped")"
cp -R "$project/bundles/support-desk" "$shipped"
agent registry add plugins
agent install support-desk

step "The operator edits the live copy: more turns, and a note on the shop's hours."
replace "$live/manifest.json" '"max_turns": 12' '"max_turns": 30'
printf '\n## Opening hours\n\nPeople answer tickets from 9 to 17, Monday to Friday.\n' >>"$live/memory/agent/SOUL.md"

step "The plugin's next release changes the model and a rule, and not its version."
replace "$shipped/manifest.json" gpt-5.4-nano gpt-5.5
replace "$shipped/memory/agent/SOUL.md" "or a full card number." "or any part of a card number."
agent status
agent diff support-desk
agent upgrade --all

step "The update has arrived, and the edits are still there."
agent get support-desk manifest.json:agent.agent_config.default_model
agent status support-desk --exit-code
