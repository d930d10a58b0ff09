#!/bin/sh
# Removing keeps the service's reports and caches. Purging deletes them.
set -e

if [ "$1" = remove ]; then
    # Clients take the socket for a sign that the service is there.
    rm -f "$DPKG_ROOT/run/symd/symd.sock"
    if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
        systemctl --system daemon-reload || true
    fi
fi

if [ "$1" = purge ]; then
    deb-systemd-helper purge symd.socket symd.service >/dev/null || true
    rm -f "$DPKG_ROOT/etc/systemd/system/multi-user.target.wants/symd-forward.service"
    rm -f "$DPKG_ROOT/etc/systemd/system/sysinit.target.wants/symd-catch.service"
    # While the link leads somewhere, another copy of symd may be catching.
    [ -e "$DPKG_ROOT/run/symd-catch/symd-catcher" ] || rm -rf "$DPKG_ROOT/run/symd-catch"
    for parent in /var/lib /var/cache /var/spool /run; do
        rm -rf --one-file-system "$DPKG_ROOT$parent/symd"
    done
fi
