#!/bin/sh
# Fails unless includes point one way: each folder uses only what its layer may, and no folders need
# each other, however many lie between them.
set -eu
cd "${1:-$(dirname "$0")/..}"

# Lines of "FILE FOLDER INCLUDED-FOLDER".
edges=$(grep -r --include='*.[ch]' '^#include "' proto lib daemon client |
    sed -E 's|^((.*)/[^/:]*):#include "(.*)/.*|\1 \2 \3|')

echo "$edges" | awk '
    function allowed(from) {
        if (from ~ /^proto/) return "^proto"
        if (from ~ /^lib\/raw/) return "^(proto|lib/raw)"
        if (from ~ /^lib/) return "^(proto|lib)"
        if (from ~ /^client\/shim/) return "^(proto|lib/raw|client/shim)"
        if (from ~ /^client\/preload/) return "^(proto|lib/raw|client/shim|client/preload)"
        split(from, parts, "/")
        return "^(proto|lib|" parts[1] "/" parts[2] ")"
    }
    $3 !~ allowed($2) { print $1 " must not include from " $3; failed = 1 }
    END { exit failed }' >&2

echo "$edges" | cut -d ' ' -f 2,3 | tsort >/dev/null

# Nor may the server's files need each other. A source and its header count as one file.
grep '^#include "daemon/server/' daemon/server/*.[ch] |
    sed -E 's|^(.*)\.[ch]:#include "(.*)\.h"|\1 \2|' | tsort >/dev/null
