#!/bin/sh
# Enables and starts the system service. An upgrade keeps what the administrator has disabled.
set -e

case $1 in
configure | abort-upgrade | abort-deconfigure | abort-remove) ;;
*) exit 0 ;;
esac

for unit in symd.socket symd.service; do
    if deb-systemd-helper --quiet was-enabled $unit; then
        deb-systemd-helper enable $unit >/dev/null || true
    else
        deb-systemd-helper update-state $unit >/dev/null || true
    fi
done

if command -v systemd-tmpfiles >/dev/null; then
    systemd-tmpfiles ${DPKG_ROOT:+--root="$DPKG_ROOT"} --create symd.conf || true
fi

if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload || true
    # The socket stays open through an upgrade, so that no report is turned away.
    deb-systemd-invoke start symd.socket || true
    deb-systemd-invoke restart symd.service || true
    # The forwarder needs a DSN, so only the administrator enables it.
    deb-systemd-invoke try-restart symd-forward.service || true
fi
