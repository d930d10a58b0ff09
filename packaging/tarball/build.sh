#!/bin/sh
# Makes the tarball that runs anywhere. Whatever this machine is, it is built against the libraries
# of Debian 12, and takes along all that it needs of them but glibc.
# Usage: build.sh WORK VERSION ARCHITECTURE OUTPUT-FOLDER, from the top of the source.
set -eu
umask 022

mkdir -p "$1/maps"
work=$(realpath "$1")
name=symd-$2-linux-$3
triplet=$3-linux-gnu
output=$4/$name.tar.gz
system=$work/system
prefix=$work/$name
licences=$prefix/share/doc/symd/licences

case $3 in
x86_64) debian_architecture=amd64 protection=-fcf-protection ;;
aarch64) debian_architecture=arm64 protection=-mbranch-protection=standard ;;
*)
    echo "ARCH must be x86_64 or aarch64, and \"$3\" is neither." >&2
    exit 1
    ;;
esac
if ! command -v "$triplet-g++" >/dev/null; then
    echo "There is no $triplet-g++. On Debian, \`make deps tarball ARCH=$3\` installs it." >&2
    exit 1
fi

# Of LLVM's large package only the demangler is needed.
unpack_system() {
    packages=$(sed 's/#.*//' mk/packages-build.txt | tr ' |' '\n' | grep -- '-dev$' |
        sed 's|^llvm-.*|\0:*/Demangle.h,*/llvm-config.h,*/libLLVMDemangle.a,*/copyright|')
    [ "$packages" != "$(cat "$work/packages" 2>/dev/null)" ] || return 0
    rm -rf "$work/build"
    echo "$packages" | xargs -d '\n' mk/unpack-debian.sh $debian_architecture "$system" \
        libstdc++-12-dev 'base-files:*/common-licenses/*'
    echo "$packages" >"$work/packages"
}

# A cross compiler looks at its own copy of glibc before the system root, so the folders are named.
build() {
    libraries=$system/usr/lib/$triplet
    includes="-isystem $("$triplet-gcc" -print-file-name=include)"
    includes="$includes -idirafter $system/usr/include/$triplet -idirafter $system/usr/include"
    cxx_includes="-I$(echo "$system"/usr/include/c++/*) -I$(echo "$system/usr/include/$triplet"/c++/*)"
    flags="-O2 -fstack-protector-strong $protection"
    rm -rf "$prefix"
    PKG_CONFIG_SYSROOT_DIR=$system PKG_CONFIG_PATH='' \
        PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$system/usr/share/pkgconfig \
        "${MAKE:-make}" install BUILD="$work/build" DESTDIR="$work/stage" PREFIX=/opt/symd \
        CC="$triplet-gcc --sysroot=$system" CXX="$triplet-g++ --sysroot=$system $cxx_includes" \
        AR="$triplet-ar" OBJCOPY="$triplet-objcopy" BUNDLED_LIBRARIES=lib/symd \
        CPPFLAGS="-nostdinc $includes -D_FORTIFY_SOURCE=2" CFLAGS="$flags" CXXFLAGS="$flags" \
        LDFLAGS="-B$libraries -L$libraries -L$(echo "$system/usr/lib/gcc/$triplet"/*) \
            -Wl,-rpath-link,$libraries,-Map=$work/maps/" \
        LLVM_CFLAGS="-isystem $(echo "$system"/usr/include/llvm-[0-9]*)" \
        LLVM_LIBS="$(echo "$system"/usr/lib/llvm-*/lib/libLLVMDemangle.a)"
    mv "$work/stage/opt/symd" "$prefix"
    # shellcheck disable=SC2016 # pkg-config expands this
    sed -i '1c prefix=${pcfiledir}/../..' "$prefix/lib/pkgconfig/symd.pc"
    "$triplet-strip" --strip-debug "$prefix"/bin/* "$prefix"/libexec/symd/*
}

# The package that has the file with this path. Lists name the files of /usr/lib as in /lib too.
owner_of() {
    list=$(grep -lE "^\.(/usr)?$(realpath "$1" | sed "s|^$system/usr||; s/[+.]/\\\\&/g")\$" \
        "$system"/var/lib/dpkg/info/*.list) || { echo "$1 is of no package." >&2 && exit 1; }
    basename "$list" .list
}

add_licence() {
    cp "$system/usr/share/doc/$1/copyright" "$licences/$1"
    echo "$1: $(cat "$system/var/lib/dpkg/info/$1.source")" >>"$work/sources"
}

# bundle FILE...: copies the libraries that these load, and those that they load in turn.
bundle() {
    for library in $(readelf --dynamic "$@" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u); do
        [ ! -e "$prefix/lib/symd/$library" ] || continue
        package=$(owner_of "$libraries/$library")
        [ "$package" != libc6 ] || continue
        install -D -m 644 "$libraries/$library" "$prefix/lib/symd/$library"
        add_licence "$package"
        bundle "$prefix/lib/symd/$library"
    done
}

unpack_system
build
mkdir "$licences"
: >"$work/sources"
bundle "$prefix"/bin/* "$prefix"/libexec/symd/*
for archive in $(packaging/linked-archives.sh "$work/maps"); do
    package=$(owner_of "$archive")
    add_licence "$package"
done
cp -rL "$system/usr/share/common-licenses" "$licences"
{
    cat packaging/tarball/licences.txt
    sort -u "$work/sources"
} >"$licences/README"
tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$output" "$name"
echo "$output"
