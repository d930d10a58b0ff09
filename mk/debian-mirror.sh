#!/bin/sh
# Prints the address of a mirror of Debian: DEBIAN_MIRROR, or else the one that apt uses here.
set -eu

# shellcheck disable=SC2016 # apt expands this
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
    grep -m 1 -E '/debian(\.list)?/?$' || true)}
if [ -z "$mirror" ]; then
    echo "apt has no mirror of Debian on this machine. Set DEBIAN_MIRROR to the address of one." >&2
    exit 1
fi
echo "$mirror"
