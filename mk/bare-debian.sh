#!/bin/sh
# A Debian that has only apt and make, in a folder: what a new user's machine has. It needs root.
#
#   bare-debian.sh create FOLDER RELEASE    RELEASE is a name, such as bookworm
#   bare-debian.sh run FOLDER COMMAND...    runs as root there; its processes end with it
set -eu
verb=$1
root=$(realpath -m "$2")
shift 2

case $verb in
create)
    rm -rf "$root"
    # Nothing here outlives a crash of the host, so dpkg need not wait for the disk.
    mmdebstrap --quiet --variant=apt --include=make,mount --dpkgopt=force-unsafe-io "$1" "$root" \
        "$("$(dirname "$0")/debian-mirror.sh")"
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    ;;
run)
    exec unshare --mount --pid --fork --kill-child "$0" enter "$root" "$@"
    ;;
enter)
    # The kernel gives no user namespace to a process under chroot, so the root is replaced.
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    mount --rbind /sys "$root/sys"
    cd "$root"
    pivot_root . mnt
    cd /
    umount --lazy /mnt
    mount -t tmpfs run /run
    # This shell stays as the first process, and reaps those that lose their parents.
    env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "$@"
    exit
    ;;
*)
    echo "$0: there is no verb $verb" >&2
    exit 2
    ;;
esac
