#!/bin/sh
set -e

if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop symd.socket symd.service symd-forward.service symd-catch.service || true
fi

# Catching may have been turned on without the unit, and the kernel must not be left with no catcher.
if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] &&
    [ "$(readlink /run/symd-catch/symd-catcher)" = /usr/libexec/symd/symd-catcher ]; then
    symctl catch off
fi
