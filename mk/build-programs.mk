# The programs. Each names the folders and the libraries that it uses, so a call into any other fails
# to link. Start-up time counts, and --as-needed drops a library whose callers the program leaves out.

CLI_FOLDERS := $(shell find client/cli -mindepth 1 -type d | sort)
FOLDERS := proto $(shell find lib daemon -mindepth 1 -type d | sort) client/cli $(CLI_FOLDERS) \
	client/dropin client/symbolizer

# archive(folder, sources)
archives = $(patsubst %,$(BUILD)/obj/%.a,$(1))
define archive
$(call archives,$(1)): $(call objects,$(filter-out %main.c,$(2)))
endef
$(foreach folder,$(FOLDERS),$(eval $(call archive,$(folder),$(call sources,$(folder)))))

# The parts of the preload that the unit tests and the fuzzers call.
$(eval $(call archive,client/preload,$(addprefix client/preload/sanitizer/, \
	framing.c lines.c lock.c options.c output.c $(notdir $(wildcard client/preload/sanitizer/print_site*.c)) \
	symbol_table.c transcript.c)))

# A folder that has only a main file has an empty archive, and so no object that would wait for `deps`.
$(BUILD)/obj/%.a: | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) qcs $@ $^

# What each folder calls.
LIBRARIES_lib/base := -ljansson -l:libxxhash.a
LIBRARIES_lib/sandbox := -lseccomp
LIBRARIES_lib/service := -lev -lsystemd
LIBRARIES_lib/store := -l:libsqlite3.a -lm
LIBRARIES_lib/symbols := -liberty
LIBRARIES_daemon/indexer/elf := -ldw -lelf -lisal -lzstd -llzma
LIBRARIES_daemon/indexer/types := -ldw -lelf
LIBRARIES_lib/input := -lz -lzstd
LIBRARIES_daemon/walker := -ldw -lelf
LIBRARIES_daemon/fetch := -ldebuginfod

# link_program(more flags). The archives among the prerequisites bring their libraries.
define link_program
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed $(filter %.o,$^) \
		-Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(1) \
		$(foreach folder,$(patsubst $(BUILD)/obj/%.a,%,$^),$(LIBRARIES_$(folder))) -pthread -o $@
endef

# LLVM's demangler, with a private copy of the C++ runtime that it needs: see bounded_demanglers.c.
LIBCXXABI ?= /usr/lib/llvm-19/lib/libc++abi.a

$(call archives,lib/symbols): $(BUILD)/obj/cxa_demangle.o
$(BUILD)/obj/cxa_demangle.o: mk/build-programs.mk | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(AR) p $(LIBCXXABI) cxa_demangle.cpp.o >$@.alone
	$(OBJCOPY) --redefine-sym __cxa_demangle=llvm_cxa_demangle \
		$(foreach name,malloc realloc free,--redefine-sym $(name)=demangler_$(name)) $@.alone
	$(LD) -r --force-group-allocation $@.alone $(LIBCXXABI) \
		$(shell $(CC) -print-file-name=libgcc_eh.a) -o $@
	$(OBJCOPY) --keep-global-symbol=llvm_cxa_demangle $@

# libiberty's demangler for D gets the same allocator.
$(call archives,lib/symbols): $(BUILD)/obj/d_demangle.o
$(BUILD)/obj/d_demangle.o: mk/build-programs.mk | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(AR) p $(shell $(CC) -print-file-name=libiberty.a) d-demangle.o >$@
	$(OBJCOPY) --redefine-sym dlang_demangle=bounded_dlang_demangle --redefine-sym free=demangler_free \
		$(foreach name,malloc realloc,--redefine-sym x$(name)=demangler_$(name)) $@

# program(path under the build folder, main file, folders beside the main file's own)
define program
PROGRAMS += $(BUILD)/$(1)
$(BUILD)/$(1): $(call objects,$(2)) $(call archives,$(patsubst %/,%,$(dir $(2))) $(3) lib/base lib/raw proto)
	$$(link_program)
endef

SYMBOLS := lib/config lib/cache lib/symbols lib/index
REPORTS := lib/finish lib/log lib/log/dialect lib/report $(SYMBOLS)
DROPIN := lib/filter lib/input lib/local $(REPORTS)

$(eval $(call program,bin/symd,daemon/server/main.c,lib/service lib/store $(REPORTS)))
$(eval $(call program,libexec/symd/symd-broker,daemon/broker/main.c,lib/service lib/config))
$(eval $(call program,libexec/symd/symd-fetch,daemon/fetch/main.c))
$(eval $(call program,libexec/symd/symd-indexer,daemon/indexer/main.c, \
	daemon/indexer/dwarf daemon/indexer/elf daemon/indexer/types lib/cache lib/index lib/sandbox))
$(eval $(call program,libexec/symd/symd-walker,daemon/walker/main.c, \
	lib/snapshot lib/report lib/sandbox lib/symbols lib/index))
$(eval $(call program,bin/symctl,client/cli/main.c,$(CLI_FOLDERS) lib/snapshot lib/store $(DROPIN)))
$(eval $(call program,bin/llvm-symbolizer-symd,client/dropin/symbolizer_main.c,$(DROPIN)))
$(eval $(call program,libexec/symd/addr2line,client/dropin/addr2line_main.c,$(DROPIN)))
$(eval $(call program,libexec/symd/symd-symbolizer,client/symbolizer/main.c,lib/local $(REPORTS)))

# For the tests' programs.
EVERYTHING := $(call archives,$(FOLDERS) client/preload)

.PHONY: programs
programs: $(PROGRAMS)
all: programs ## build the programs and the libraries
