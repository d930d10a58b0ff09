#!/bin/sh
# Unpacks source packages of Debian 12, each into FOLDER/PACKAGE. It needs no root, and leaves this
# machine's own lists of packages alone.
#
# Usage: unpack-debian-sources.sh FOLDER PACKAGE...
set -eu

root=$(realpath -m "$1")
shift
work=$root.partial
mirror=$("$(dirname "$0")/debian-mirror.sh")
rm -rf "$root" "$work"
mkdir -p "$work/lists/partial" "$work/cache" "$work/parts" "$work/tree"
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" >"$work/sources"

private_apt() {
    apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" \
        -o "Dir::Etc::SourceList=$work/sources" -o "Dir::Etc::SourceParts=$work/parts" \
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 "$@"
}

cd "$work"
private_apt update --error-on=any
private_apt source --download-only "$@"
for package in "$@"; do
    dpkg-source --no-copy --extract "$package"_*.dsc "tree/$package" >/dev/null
done
mv tree "$root"
rm -rf "$work"
