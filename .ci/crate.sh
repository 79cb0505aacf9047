#!/usr/bin/env bash
# Installs `agent` from the crate that `cargo package` makes and from a git URL, and runs the tour with each.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The dependencies are shared with the checkout's build. Turning incremental builds off gives this crate another
# fingerprint, so that cargo never takes the checkout's build of it for the package's.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} CARGO_INCREMENTAL=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# install_and_tour NAME CARGO-ARGUMENT...
install_and_tour() {
    local root=$scratch/$1
    cargo install --locked --debug --root "$root" "${@:2}"
    # The package's own tour and bundles, so that nothing of the checkout is in reach.
    (cd "$scratch" && AGENT_BIN=$root/bin/agent crate/examples/tour.sh) >"$root/tour"
    "$root/bin/agent-bundles" --version
    grep -x gpt-5.5 "$root/tour"
    grep 'preserve-local .*max_turns .*30' "$root/tour"
}

# The install below is the verification.
cargo package --locked --allow-dirty --no-verify
id=$(cargo pkgid)
mkdir "$scratch/crate"
tar -xzmf "$CARGO_TARGET_DIR/package/agent-bundles-${id##*[@#]}.crate" -C "$scratch/crate" --strip-components 1
install_and_tour from-crate --path "$scratch/crate"

# A repository of the files as they are now: the checkout may be shallow, or have changes that are not committed.
git init --quiet "$scratch/repository"
git --git-dir "$scratch/repository/.git" --work-tree . add --all
git -C "$scratch/repository" -c user.name=Test -c user.email=test@example.invalid commit --quiet --message Snapshot
# Like a release build, this one has no debug assertions, and so cannot be told to crash.
AGENT_BUNDLES_FAULT=crash:1 install_and_tour from-git --git "file://$scratch/repository" agent-bundles \
    --config profile.dev.package.agent-bundles.debug-assertions=false

# `cargo install` moves the binary out of the shared directory, so put the checkout's own back.
env -u CARGO_INCREMENTAL cargo build --locked
