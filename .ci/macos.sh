#!/usr/bin/env bash
# Runs clippy on the code as it is for macOS on Apple silicon. Nothing is linked or run.
# Needs `rustup target add aarch64-apple-darwin`, or else micromamba, which then fetches a toolchain that has it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=aarch64-apple-darwin
rust_version=1.96
zig_version=0.17.0
work=${CARGO_TARGET_DIR:-$PWD/target}/macos
mkdir -p "$work"

use_a_toolchain_with_the_target() {
    if [[ -d $(rustc --print target-libdir --target "$target") ]]; then
        return
    fi
    local prefix=$work/rust-$rust_version
    if [[ ! -d $prefix/lib/rustlib/$target ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "no Rust for $target: run \`rustup target add $target\`, or install micromamba" >&2
            exit 1
        fi
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
            "rust=$rust_version" "rust-std-$target=$rust_version"
    fi
    PATH=$prefix/bin:$PATH
}

# Zig comes with Apple's C headers, which SQLite, ring and zstd need.
use_zig_for_c() {
    local zig=$work/zig-$zig_version
    if [[ ! -d $zig ]]; then
        python3 -m pip install --quiet --disable-pip-version-check --target "$zig" "ziglang==$zig_version"
    fi
    printf '#!/bin/sh\nexec "%s" cc -target aarch64-macos -O0 -g0 -fno-sanitize=all "$@"\n' "$zig/ziglang/zig" >"$work/cc"
    printf '#!/bin/sh\nexec "%s" ar "$@"\n' "$zig/ziglang/zig" >"$work/ar"
    chmod +x "$work/cc" "$work/ar"
    # The cc crate's own flags name the target in a way that Zig does not know.
    export CC_aarch64_apple_darwin=$work/cc AR_aarch64_apple_darwin=$work/ar CRATE_CC_NO_DEFAULTS=1
    export ZIG_GLOBAL_CACHE_DIR=$work/zig-cache ZIG_LOCAL_CACHE_DIR=$work/zig-cache
}

use_a_toolchain_with_the_target
if [[ $(uname) != Darwin ]]; then
    use_zig_for_c
fi
cargo clippy --locked --all-targets --target "$target" --target-dir "$work/build" \
    --config 'profile.dev.package."*".opt-level=0' -- -D warnings
