#!/bin/sh
# Finds the libraries of mk/libraries.txt, and LLVM's demangler, and names all that are missing.
# For each it writes FOLDER/NAME with the linker's flags. FOLDER/cflags gets the compiler's flags.
#
# Usage: find-libraries.sh FOLDER, with the variables that mk/find-libraries.mk describes.
# shellcheck disable=SC2086 # commands and flags are lists of words
set -eu

folder=$1
oldest_llvm=18 # the first to read the names of constrained templates
missing=
all_cflags=
mkdir -p "$folder"
: >"$folder/log"

lack() {
    missing="$missing
  $1"
}

has_archive() {
    $CXX $LDFLAGS -shared -x c /dev/null "-l:lib$1.a" -o "$folder/probe" 2>>"$folder/log"
}

# prefer_archive NAME: whether to link that library statically.
prefer_archive() {
    case " $STATIC_LIBRARIES " in
    *" $1 "*) has_archive "$1" ;;
    *) false ;;
    esac
}

# as_archives FLAG...: the same flags, with the archive of each library that is no part of libc.
as_archives() {
    for flag; do
        case $flag in
        -lc | -lm | -ldl | -lrt | -lpthread) ;;
        -l*) ! has_archive "${flag#-l}" || flag="-l:lib${flag#-l}.a" ;;
        esac
        printf '%s ' "$flag"
    done
}

# links COMPILER LANGUAGE FLAGS, with a program on standard input.
links() {
    $1 $CPPFLAGS $LDFLAGS -x "$2" - -x none $3 -o "$folder/probe" 2>>"$folder/log"
}

# has_function HEADER FUNCTION FLAGS
has_function() {
    printf '#include <%s>\nint main(void) { return 0; }\n' "$1" | links "$CC" c "-Wl,-u,$2 $3"
}

# find_library NAME MODULE HEADER FUNCTION
find_library() {
    cflags='' libs="-l$1" static_libs="-l$1"
    if [ "$2" != - ]; then
        cflags=$($PKG_CONFIG --cflags "$2" 2>>"$folder/log") || return
        libs=$($PKG_CONFIG --libs "$2")
        static_libs=$($PKG_CONFIG --static --libs "$2")
    fi
    has_function "$3" "$4" "$cflags $libs" || return
    # An archive can lack functions that it calls, as Debian 13's of libdw and libelf do.
    if prefer_archive "$1"; then
        static_libs=$(as_archives $static_libs)
        ! has_function "$3" "$4" "$cflags $static_libs" || libs=$static_libs
    fi
    all_cflags="$all_cflags $cflags"
    echo "$libs" >"$folder/$1"
}

# Distributions that keep several LLVMs side by side put the version at the end of the name.
newest_llvm_config() {
    IFS=:
    for directory in $PATH; do
        for program in "$directory"/llvm-config "$directory"/llvm-config-[0-9]*; do
            [ ! -x "$program" ] || [ ! -d "$("$program" --includedir)/llvm/Demangle" ] ||
                echo "$("$program" --version) $program"
        done
    done | sort -V | tail -n 1 | cut -d ' ' -f 2-
}

find_demangler() {
    if [ -z "$LLVM_LIBS" ]; then
        config=${LLVM_CONFIG:-$(newest_llvm_config)}
        [ -n "$config" ] || return
        LLVM_CFLAGS="-isystem $("$config" --includedir)"
        LLVM_LIBS="$("$config" --libdir)/libLLVMDemangle.a"
    fi
    runtime=-lstdc++
    ! prefer_archive stdc++ || runtime="-l:libstdc++.a -static-libgcc"
    links "$CXX -std=gnu++17" c++ "$LLVM_CFLAGS $LLVM_LIBS" <<END || return
#include <llvm/Config/llvm-config.h>
#include <llvm/Demangle/Demangle.h>
static_assert(LLVM_VERSION_MAJOR >= $oldest_llvm);
int main() { return !llvm::itaniumDemangle("_Z1fv"); }
END
    echo "$LLVM_CFLAGS" >"$folder/cxxflags"
    echo "$LLVM_LIBS $runtime" >"$folder/llvm"
}

for tool in "${CC%% *}:gcc" "${CXX%% *}:g++" "${PKG_CONFIG%% *}:pkg-config" scdoc:scdoc; do
    command -v "${tool%:*}" >/dev/null || lack "the program ${tool%:*} (Debian: ${tool##*:})"
done
if [ -z "$missing" ]; then
    while read -r name module header function package; do
        case $name in '#'* | '') continue ;; esac
        find_library "$name" "$module" "$header" "$function" ||
            lack "lib$name, with $header (Debian: $package)"
    done <"$(dirname "$0")/libraries.txt"
    find_demangler ||
        lack "libLLVMDemangle.a of LLVM $oldest_llvm or later, with llvm-config (Debian: llvm-19-dev)"
fi
rm -f "$folder/probe"

if [ -n "$missing" ]; then
    cat >&2 <<END
symd cannot be built, because these are missing:$missing
Install them, or run \`make deps\` on Debian. $folder/log has the errors.
END
    exit 1
fi
echo "$all_cflags" >"$folder/cflags"
