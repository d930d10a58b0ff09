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
	cues.c options.c $(notdir $(wildcard client/preload/sanitizer/print_site*.c)) \
	symbol_table.c) client/shim/deliver.c client/shim/isolate.c))

# A folder that has only a main file has an empty archive, and so no object that would wait for `deps`.
$(BUILD)/obj/%.a: | $(LIBRARIES_FOUND)
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) qcs $@ $^

# What each folder calls. The names are those of mk/libraries.txt.
LIBRARIES_lib/base = $(call found,jansson xxhash)
LIBRARIES_lib/input = $(call found,archive)
LIBRARIES_lib/sandbox = $(call found,seccomp)
LIBRARIES_lib/service = $(call found,ev systemd)
LIBRARIES_lib/store = $(call found,sqlite3) -lm
# lib/symbols/bounded_demanglers.c says why the allocator is wrapped.
LIBRARIES_lib/symbols = $(call found,iberty llvm) -Wl,--wrap=malloc,--wrap=realloc,--wrap=free
LIBRARIES_client/cli/export = $(call found,z)
LIBRARIES_daemon/fetch = $(call found,debuginfod)
LIBRARIES_daemon/forwarder = $(call found,curl)
LIBRARIES_daemon/indexer/elf = $(call found,dw elf isal zstd lzma)
LIBRARIES_daemon/indexer/types = $(call found,dw elf)
LIBRARIES_daemon/walker = $(call found,dw elf z iberty)

# link_program(more flags). The archives among the prerequisites bring their libraries.
define link_program
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed $(filter %.o,$^) \
		-Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(1) \
		$(foreach folder,$(patsubst $(BUILD)/obj/%.a,%,$^),$(LIBRARIES_$(folder))) -pthread -o $@
endef

$(call archives,lib/symbols): $(BUILD)/obj/lib/symbols/llvm_demangler.o
$(BUILD)/obj/%.o: %.cc | $(LIBRARIES_FOUND)
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 -I. $(call found,cxxflags) $(CPPFLAGS) $(CXX_WARNINGS) $(WERROR) $(CXXFLAGS) \
		-fno-exceptions -MMD -MP -c $< -o $@

# The linker applies --wrap only to code that is already compiled.
$(BUILD)/obj/lib/symbols/bounded_demanglers.o: PROGRAM_FLAGS += -fno-lto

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
$(eval $(call program,libexec/symd/symd-catcher,daemon/catcher/main.c,lib/snapshot lib/config))
$(eval $(call program,libexec/symd/symd-fetch,daemon/fetch/main.c))
$(eval $(call program,libexec/symd/symd-forwarder,daemon/forwarder/main.c,lib/store $(REPORTS)))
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
