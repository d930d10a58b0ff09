#!/bin/sh
# Prints the path of each of the system's static libraries from which the linker took code, by the
# maps that -Wl,-Map=FOLDER/ had it write.
# Usage: linked-archives.sh FOLDER
set -eu
# Those under a folder named obj are symd's own.
sed -n 's|^\(/.*\.a\)(.*|\1|p' "$1"/*.map | sort -u | xargs -d '\n' realpath | grep -v obj/ | sort -u
