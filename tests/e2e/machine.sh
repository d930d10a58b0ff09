#!/bin/sh
# Runs as PID 1 of fresh namespaces. Builds a root in memory, with the host's /usr read-only and the
# archive on standard input unpacked over it, then moves there and runs its arguments.
set -eu
root=/tmp
mount -t tmpfs -o mode=755 root $root
cd $root
mkdir -p usr etc proc sys dev run home root var/lib var/cache var/spool var/log var/tmp tmp old
chmod 1777 tmp var/tmp
for name in usr bin sbin lib lib64; do
    if [ -L "/$name" ]; then
        cp -P "/$name" .
    elif [ -d "/$name" ]; then
        mkdir -p "$name"
        mount --rbind "/$name" "$name"
        mount -o remount,bind,ro "$name"
    fi
done
mount -t tmpfs -o mode=755 local usr/local
mount -t proc proc proc
mount -t tmpfs -o mode=755 dev dev
ln -s pts/ptmx dev/ptmx
for name in null zero full random urandom tty; do
    : >"dev/$name"
    mount --bind "/dev/$name" "dev/$name"
done
cp /etc/ld.so.cache etc
tar -x --no-same-owner -f -
if [ "${container-}" ]; then
    mount -t sysfs -o ro sysfs sys
    mount -t cgroup2 cgroup2 sys/fs/cgroup
fi
pivot_root . old
umount -l /old
echo ready
exec "$@" </dev/null >&2
