# The programs. All code but their main files is in one archive, from which each takes what it
# uses; --as-needed then keeps only the libraries that this code calls, since start-up time counts.

CORE_FOLDERS := proto $(wildcard lib/* daemon/* daemon/*/* client/cli client/cli/*)
FUZZED_HOOKS := lines.c options.c output.c print_site.c symbol_table.c transcript.c
CORE_SOURCES := $(filter-out %main.c,$(call sources,$(CORE_FOLDERS))) \
	$(addprefix client/preload/,common/installation.c launch/launch.c launch/program.c) \
	$(addprefix client/preload/sanitizer/,$(FUZZED_HOOKS)) \
	$(addprefix client/shim/,module.c phrase.c run_link.c settings.c spool.c startup.c transport.c)
CORE := $(BUILD)/obj/core.a
LIBRARIES := -lev -ljansson -liberty -ldw -lelf -lisal -ldeflate -lzstd -llzma -lseccomp \
	-ldebuginfod -lsystemd -l:libxxhash.a -pthread

define link_program
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed $(filter %.o %.a,$^) \
		$(1) $(LIBRARIES) -o $@
endef

# LLVM's demangler, with a private copy of the C++ runtime that it needs: see llvm_demangler.c.
LIBCXXABI ?= /usr/lib/llvm-19/lib/libc++abi.a

$(BUILD)/obj/cxa_demangle.o: mk/build-programs.mk | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(AR) p $(LIBCXXABI) cxa_demangle.cpp.o >$@.alone
	$(OBJCOPY) --redefine-sym __cxa_demangle=llvm_cxa_demangle \
		$(foreach name,malloc realloc free,--redefine-sym $(name)=llvm_demangler_$(name)) $@.alone
	$(LD) -r --force-group-allocation $@.alone $(LIBCXXABI) \
		$(shell $(CC) -print-file-name=libgcc_eh.a) -o $@
	$(OBJCOPY) --keep-global-symbol=llvm_cxa_demangle $@

$(CORE): $(call objects,$(CORE_SOURCES)) $(BUILD)/obj/cxa_demangle.o
	@rm -f $@
	$(AR) qcs $@ $^

# program(path under the build folder, main file)
define program
PROGRAMS += $(BUILD)/$(1)
$(BUILD)/$(1): $(call objects,$(2)) $(CORE)
	$$(link_program)
endef

$(eval $(call program,bin/symd,daemon/server/main.c))
$(eval $(call program,bin/symctl,client/cli/main.c))
$(eval $(call program,bin/llvm-symbolizer-symd,client/cli/dropin/symbolizer_main.c))
$(eval $(call program,libexec/symd/addr2line,client/cli/dropin/addr2line_main.c))
$(eval $(call program,libexec/symd/symd-symbolizer,client/cli/symbolizer/main.c))

.PHONY: programs
programs: $(PROGRAMS)
all: programs ## build the programs and the libraries
