#!/bin/sh
# Installs the Debian packages that the given lists name, unless they are all there. It never
# removes one: if apt would have to, it stops and names them.
#
# Of packages that are joined by |, the first that the distribution offers is taken. One in
# parentheses is taken only if it is installed already.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Install the libraries that \`make\` names, and leave out \`deps\`." >&2
    exit 1
fi

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

is_offered() {
    LC_ALL=C apt-cache policy "$1" | grep -q 'Candidate: [0-9]'
}

# The first of these that is installed or on offer. Otherwise the first, for apt to complain of.
choose() {
    for choice; do
        package=$(echo "$choice" | tr -d '()')
        if [ $# = 1 ] || is_installed "$package" ||
            { [ "$package" = "$choice" ] && is_offered "$package"; }; then
            echo "$package"
            return
        fi
    done
    echo "$1" | tr -d '()'
}

# shellcheck disable=SC2013,SC2046 # the lists are read by the word
find_missing() {
    for choices in $(sed 's/#.*//' "$@"); do
        package=$(choose $(echo "$choices" | tr '|' ' '))
        is_installed "$package" || echo "$package"
    done
}

[ -n "$(find_missing "$@")" ] || exit 0
sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2046 # one argument for each package
set -- $(find_missing "$@")

doomed=$(apt-get install --simulate --no-install-recommends "$@" | awk '$1 == "Remv" {printf " %s", $2}')
if [ -n "$doomed" ]; then
    echo "Nothing was installed, because apt would have to remove:$doomed" >&2
    echo "Remove those yourself if you can spare them, or install what fits of these: $*" >&2
    exit 1
fi
$sudo env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-remove --no-install-recommends "$@"
