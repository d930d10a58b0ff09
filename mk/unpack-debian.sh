#!/bin/sh
# Unpacks packages of Debian 12, for any architecture, into a new folder. It needs no root, runs
# none of the packages' scripts, and leaves this machine's own packages alone.
#
# Usage: [DEBIAN_RELEASE=trixie] unpack-debian.sh ARCHITECTURE FOLDER PACKAGE...
#
# A package brings those that it depends on, unless it is written as NAME:PATTERN,... Then it comes
# alone, and only its paths that match. In FOLDER/var/lib/dpkg/info, NAME.list names a package's
# files, and NAME.source its source package and version.
set -eu

architecture=$1
root=$(realpath -m "$2")
shift 2
work=$root.partial
tree=$work/tree
rm -rf "$root" "$work"
mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/parts" "$tree/var/lib/dpkg/info"
: >"$work/status"
mirror=$("$(dirname "$0")/debian-mirror.sh")
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${DEBIAN_RELEASE:-bookworm} main" >"$work/sources"

private_apt() {
    apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" \
        -o "Dir::State::extended_states=$work/states" -o "Dir::Cache=$work/cache" \
        -o "Dir::Etc::SourceList=$work/sources" -o "Dir::Etc::SourceParts=$work/parts" \
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3 "$@"
}

# unpack FILE PATTERNS
unpack() {
    info=$tree/var/lib/dpkg/info/$(dpkg-deb --field "$1" Package)
    # shellcheck disable=SC2016 # dpkg expands these
    dpkg-deb --show --showformat '${source:Package} (= ${source:Version})\n' "$1" >"$info.source"
    echo "$2" | tr , '\n' >"$work/patterns"
    dpkg-deb --fsys-tarfile "$1" |
        tar -xv -C "$tree" --no-same-owner --keep-directory-symlink --wildcards \
            --files-from "$work/patterns" >"$info.list"
}

for folder in bin lib lib64 sbin; do
    mkdir -p "$tree/usr/$folder"
    ln -s "usr/$folder" "$tree/$folder"
done

private_apt update --error-on=any
whole=
for package in "$@"; do
    case $package in
    *:*)
        (cd "$work" && private_apt download "${package%%:*}")
        unpack "$work/${package%%:*}"_*.deb "${package#*:}"
        ;;
    *) whole="$whole $package" ;;
    esac
done
# shellcheck disable=SC2086 # one argument per package
private_apt install --yes --download-only --no-install-recommends $whole >/dev/null
for file in "$work"/cache/archives/*.deb; do
    unpack "$file" '*'
done

# A link with an absolute target would lead out of the folder, to this machine's file.
find "$tree" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$tree$(readlink "$link")" "$link"
done
mv "$tree" "$root"
rm -rf "$work"
