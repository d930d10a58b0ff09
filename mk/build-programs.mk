# The programs. All code but their main files is in one archive, from which each takes what it
# uses; --as-needed then keeps only the libraries that this code calls, since start-up time counts.

CORE_FOLDERS := proto $(wildcard daemon/* daemon/*/* client/cli client/cli/*)
CORE_SOURCES := $(filter-out %main.c,$(call sources,$(CORE_FOLDERS))) \
	client/preload/sanitizer/run_folder.c \
	$(addprefix client/shim/,transport.c spool.c settings.c phrase.c)
CORE := $(BUILD)/obj/core.a
LIBRARIES := -lev -ljansson -liberty -ldw -lelf -lisal -ldeflate -lzstd -llzma -lseccomp \
	-ldebuginfod -lsystemd -l:libxxhash.a -pthread

define link_program
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed $(filter %.o %.a,$^) \
		$(1) $(LIBRARIES) -o $@
endef

$(CORE): $(call objects,$(CORE_SOURCES))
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

.PHONY: programs
programs: $(PROGRAMS)
all: programs ## build the programs and the libraries
