#!/bin/sh
# Turns the files that `make deb` staged in WORK/debian/symd into a package.
# Usage: build.sh WORK VERSION OUTPUT-FOLDER
set -eu
umask 022

sources=$(realpath "$(dirname "$0")")
version=$2
output=$(realpath "$3")
maintainer="${DEBFULLNAME:-The symd authors} <${DEBEMAIL:-symd@localhost}>"
if [ -z "${SOURCE_DATE_EPOCH:-}" ]; then
    SOURCE_DATE_EPOCH=$(if [ -e .git ]; then git log -1 --format=%ct; else date -r Makefile +%s; fi)
    export SOURCE_DATE_EPOCH
fi
cd "$1"
root=debian/symd
share=$root/usr/share
linked_in=$("$sources/../linked-archives.sh" maps | xargs -d '\n' dpkg-query --search | cut -d : -f 1 | sort -u)

write_source_files() {
    cp "$sources/control" debian/control
    cat >debian/changelog <<END
symd ($version) unstable; urgency=medium

  * Build symd $version from its source.

 -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END
}

follow_policy() {
    strip --remove-section=.comment --strip-unneeded \
        $root/usr/bin/* $root/usr/libexec/symd/* $root/usr/lib/libsymd.so.* $root/usr/lib/*-*.so
    strip -D --remove-section=.comment --strip-debug $root/usr/lib/*.[ao]
    mv $share/zsh/site-functions $share/zsh/vendor-completions
    find $share/man -type f -exec gzip -9n {} +
    find $share/man -type l | while read -r link; do
        ln -s "$(readlink "$link").gz" "$link.gz"
        rm "$link"
    done
    mkdir $root/etc
    mv $share/doc/symd/symd.conf $root/etc
    rm $share/doc/symd/LICENSE
    install -m 644 "$sources/copyright" $share/doc/symd/copyright
    for package in $linked_in; do
        install -D -m 644 "/usr/share/doc/$package/copyright" "$share/doc/symd/licences/$package"
    done
    gzip -9n <debian/changelog >$share/doc/symd/changelog.gz
    install -D -m 644 "$sources/lintian-overrides" $share/lintian/overrides/symd
}

write_control_files() {
    mkdir $root/DEBIAN
    for script in postinst prerm postrm; do
        install -m 755 "$sources/$script.sh" $root/DEBIAN/$script
    done
    echo /etc/symd.conf >$root/DEBIAN/conffiles
    echo "activate-noawait ldconfig" >$root/DEBIAN/triggers
    echo "libsymd 0 symd (>= $version)" >$root/DEBIAN/shlibs
    (cd $root && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-shlibdeps $root/usr/bin/* $root/usr/libexec/symd/* $root/usr/lib/*.so
    # shellcheck disable=SC2016,SC2086 # dpkg-query expands these, for each package
    built_using=$(dpkg-query -W -f '${source:Package} (= ${source:Version})\n' $linked_in |
        sort -u | paste -sd , | sed 's/,/, /g')
    dpkg-gencontrol -P$root -DMaintainer="$maintainer" -Vstatic:Built-Using="$built_using"
}

write_source_files
follow_policy
write_control_files
find $root -type d -exec chmod 755 {} +
package=$output/symd_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build $root "$package" >/dev/null
echo "$package"
