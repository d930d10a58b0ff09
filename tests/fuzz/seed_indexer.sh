#!/bin/sh
# Builds the seeds of dwarf_units, elf_module and index_reader from the fixtures.
#
#     tests/fuzz/seed_indexer.sh build/libexec/symd/symd-indexer
set -eu
indexer=$(realpath "${1:?usage: seed_indexer.sh INDEXER}")
here=$(dirname "$(realpath "$0")")
corpus=$here/corpus
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$here"/../fixtures/dwarf/* .
mkdir -p "$corpus/dwarf_units" "$corpus/elf_module" "$corpus/index_reader"

# build NAME COMPILER ARGUMENT...
build() {
    name=$1
    shift
    "$@" -g -O2 -fPIC -shared -nostdlib -fdebug-prefix-map="$work=/seed" \
        -Wl,-z,norelro,-z,max-page-size=16,-z,common-page-size=16 -o "$name"
}

# The sections, in the order of enum debug_section.
sections() {
    for section in info str line loclists loc types rnglists ranges abbrev str_offsets addr \
        line_str cu_index; do
        rm -f part
        llvm-objcopy-19 --dump-section=".debug_$section=part" "$1" unused 2>/dev/null && cat part
        printf '<end>'
    done
}

# units FLAGS FILE [DWZ_FILE]
units() {
    { printf '%b' "\\00$1" && sections "$2" && sections "${3:-unused-file}"; } >"$corpus/dwarf_units/$2"
}

build gcc-5 g++ garden.cc
build gcc-2 gcc -gdwarf-2 nested.c
build gcc-4-types g++ -xc++ -gdwarf-4 -fdebug-types-section locals.c
build gcc-lto gcc -flto -gdwarf64 locals.c
build clang-5 clang++-19 -fuse-ld=lld-19 garden.cc
build big-endian clang-19 --target=powerpc-linux-gnu -fuse-ld=lld-19 locals.c
build folded gcc -ffunction-sections -fuse-ld=gold -Wl,--icf=all -DFIRST=a -DSECOND=b folded.c
cp gcc-5 dwz
cp gcc-5 twin
dwz -m common dwz twin
for name in gcc-5 gcc-2 gcc-4-types gcc-lto clang-5 folded; do units 2 $name; done
units 3 big-endian
units 0 dwz common

build versions gcc -Wl,--version-script=aliases.map aliases.c
objcopy --compress-debug-sections=zlib-gabi gcc-2 zlib
objcopy --compress-debug-sections=zlib-gnu gcc-2 zdebug
objcopy --compress-debug-sections=zstd gcc-2 zstd
llvm-objcopy-19 --strip-sections versions no-sections
objcopy --only-keep-debug versions mini
objcopy --strip-debug mini
xz mini
objcopy --strip-all --add-section=.gnu_debugdata=mini.xz --add-gnu-debuglink=mini.xz versions mini
yaml2obj-19 descriptors.yaml -o descriptors
for version in 4 5; do
    clang-19 -gdwarf-$version -gsplit-dwarf -O2 -fPIC -fdebug-prefix-map="$work=/seed" -c locals.c
    build package-$version gcc locals.o
    llvm-dwp-19 locals.dwo -o dwp
    for section in $(readelf -SW dwp | grep -o '\.debug[a-z_.]*'); do
        llvm-objcopy-19 --dump-section="$section=part" dwp unused
        llvm-objcopy-19 --add-section="$section=part" package-$version
    done
done
for target in x86_64 i386 riscv64; do
    clang-19 --target=$target-linux-gnu -g -O2 -ffunction-sections -fdebug-prefix-map="$work=/seed" \
        -c locals.c -o "$corpus/elf_module/object-$target"
done
for name in zlib zdebug zstd no-sections mini descriptors package-4 package-5; do
    install -m 644 $name "$corpus/elf_module"
done

# One page each, from which the checksum is cut.
for name in gcc-5 gcc-lto no-sections; do
    "$indexer" --locals --debug-root /seed --output index $name
    head -c -8 index >"$corpus/index_reader/$name"
done
