#!/usr/bin/env bash
# Writes a wheel and the npm packages into DIR, for TARGET or else for this machine. It publishes nothing.
# Needs Rust, npm and Python 3.11 or later. For another machine it also needs `rustup target add TARGET`, or micromamba.
set -euo pipefail

targets=(x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu aarch64-apple-darwin)
host=$(rustc --print host-tuple)
target=${2:-$host}
if (($# < 1 || $# > 2)) || [[ " ${targets[*]} " != *" $target "* ]]; then
    echo "usage: packaging/build.sh DIR [TARGET], where TARGET is one of: ${targets[*]}" >&2
    exit 2
fi

mkdir -p "$1"
out=$(cd "$1" && pwd)
packaging=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
mkdir -p "${CARGO_TARGET_DIR:=$packaging/../target}/packaging"
work=$(cd "$CARGO_TARGET_DIR/packaging" && pwd)
export CARGO_TARGET_DIR=$work/build
flags=(--release --locked --target "$target")
cd "$packaging/.."

install_tools() {
    if ! cmp -s packaging/requirements.txt "$work/venv/requirements.txt"; then
        python3 -m venv --clear "$work/venv"
        "$work/venv/bin/pip" install --quiet --disable-pip-version-check --requirement packaging/requirements.txt
        cp packaging/requirements.txt "$work/venv/"
    fi
    PATH=$work/venv/bin:$PATH
}

# conda-forge lacks some targets' standard libraries, but has the source to build them from.
build_the_standard_library() {
    local version=1.96
    local prefix=$work/rust-$version
    if [[ ! -d $prefix/lib/rustlib/src ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "no Rust for $target: run \`rustup target add $target\`, or install micromamba" >&2
            exit 1
        fi
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge --no-deps "rust=$version" \
            "rust-src=$version" "rust-std-$host=$version"
    fi
    PATH=$prefix/bin:$PATH
    export RUSTC_BOOTSTRAP=1
    flags+=(-Z build-std)
}

install_tools
if [[ ! -d $(rustc --print target-libdir --target "$target") ]]; then
    build_the_standard_library
fi
if [[ $target == *-linux-* ]]; then
    # Zig links against glibc 2.17, whichever this machine has.
    flags+=(--zig --compatibility manylinux2014)
else
    export MACOSX_DEPLOYMENT_TARGET=11.0
    if [[ $host != *-darwin ]]; then
        python3 packaging/framework_stubs.py "$target" "$work/frameworks"
        export CARGO_ENCODED_RUSTFLAGS=-Lframework=$work/frameworks
        flags+=(--zig)
    fi
fi

wheels=$work/wheels/$target
rm -rf "$wheels"
maturin build "${flags[@]}" --out "$wheels"
python3 packaging/npm/pack.py "$wheels"/*.whl "$target" "$out"
cp "$wheels"/*.whl "$out"
