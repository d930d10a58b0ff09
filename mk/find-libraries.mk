# The other projects' libraries are looked for once, before anything compiles.

PKG_CONFIG ?= pkg-config
# Each library that is loaded adds to a program's start, so these are linked statically where the
# system has their archives, with the libraries that they need. Set it empty to link none that way.
STATIC_LIBRARIES ?= archive z sqlite3 xxhash stdc++ jansson dw elf zstd lzma seccomp
# LLVM is found by the newest llvm-config in PATH. Set LLVM_CONFIG to choose another, or, for one
# that cannot run here, LLVM_CFLAGS and LLVM_LIBS.
FINDER_VARIABLES := CC CXX CPPFLAGS LDFLAGS PKG_CONFIG STATIC_LIBRARIES LLVM_CONFIG LLVM_CFLAGS LLVM_LIBS

$(LIBRARIES_FOUND): mk/find-libraries.sh mk/find-libraries.mk mk/libraries.txt | $(AFTER_DEPS)
	$(foreach name,$(FINDER_VARIABLES),$(name)='$($(name))') $< $(@D)

# found(names): the linker's flags for those libraries. Only a recipe may ask.
found = $(strip $(foreach name,$(1),$(file <$(BUILD)/libraries/$(name))))
