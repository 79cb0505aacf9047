#!/bin/sh
# Starts the program from the package for this platform, which npm installs as an optional dependency.
# A shell can replace itself with the program, so signals and the terminal reach that directly.
set -eu

case $(uname -m) in
    x86_64) processor=x64 ;;
    aarch64) processor=arm64 ;;
    *) processor=$(uname -m) ;;
esac
package=agent-bundles-$(uname -s | tr '[:upper:]' '[:lower:]')-$processor

folder=$(readlink -f "$0")
while [ -n "$folder" ]; do
    folder=${folder%/*}
    program=$folder/node_modules/$package/bin/agent-bundles
    if [ -x "$program" ]; then
        exec "$program" "$@"
    fi
done

echo "error: the package $package, which holds the program for this machine, is not installed" >&2
echo "hint: install agent-bundles again without --omit=optional; if there is no such package, build it with cargo" >&2
exit 1
