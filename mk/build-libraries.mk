# The libraries. They run inside other programs, in signal handlers and in sanitizer runtimes.

OBJCOPY ?= objcopy

# These come after CFLAGS because the code relies on them: small size, no call to libc that the
# source does not show, unwind tables, and wrappers that leave no frame behind.
LIBRARY_FLAGS = $(CFLAGS) -Os -foptimize-sibling-calls -fPIC -fvisibility=hidden -fno-builtin \
	-fasynchronous-unwind-tables -ffunction-sections -fdata-sections -fno-lto -fno-plt \
	-fno-stack-protector -U_FORTIFY_SOURCE
# -z now: binding a symbol lazily in a handler would take much of its stack.
SHARED_FLAGS = $(LIBRARY_FLAGS) $(LDFLAGS) -shared -static-libgcc \
	-Wl,-z,now,-z,relro,-z,defs,-z,noexecstack,--gc-sections,--as-needed

library_objects = $(patsubst %.c,$(BUILD)/library-obj/%.o,$(1))
SHIM_OBJECTS := $(call library_objects,$(call sources,client/shim))
RAW_ARCHIVE := $(BUILD)/library-obj/raw.a
# The preload takes from this archive what it needs of the shim, and its own machine's decoder.
PARTS_ARCHIVE := $(BUILD)/library-obj/parts.a
DECODER_SOURCES := $(wildcard client/preload/sanitizer/print_site_*.c)
PRELOAD_SOURCES := $(filter-out $(DECODER_SOURCES),$(call sources,client/preload client/preload/*))
SONAME := libsymd.so.0

$(BUILD)/library-obj/%.o: %.c mk/build-libraries.mk | $(LIBRARIES_FOUND)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(LIBRARY_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/lib/$(SONAME): $(SHIM_OBJECTS) $(RAW_ARCHIVE) client/shim/libsymd.map
	@mkdir -p $(@D)
	$(CC) $(SHARED_FLAGS) -nostartfiles \
		-Wl,-soname,$(SONAME),--version-script,client/shim/libsymd.map \
		$(SHIM_OBJECTS) $(RAW_ARCHIVE) -o $@

$(BUILD)/lib/libsymd.so: $(BUILD)/lib/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/library-obj/libsymd.o: $(SHIM_OBJECTS) $(RAW_ARCHIVE)
	$(CC) -r -nostdlib $^ -o $@
	$(OBJCOPY) --wildcard --keep-global-symbol='symd_*' $@

$(BUILD)/lib/libsymd.a: $(BUILD)/library-obj/libsymd.o
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) qcsD $@ $^

# It exports what its sources mark as visible, and nothing of the shim. It has few segments, since
# each one costs every test a mapping, and a line in the /proc/self/maps that a runtime reads.
# Sorting its sections puts the variables that are STARTUP_LARGE last.
$(BUILD)/lib/libsymd-preload.so: $(call library_objects,$(PRELOAD_SOURCES)) $(PARTS_ARCHIVE) \
		$(RAW_ARCHIVE) client/preload/launch/versions.map
	@mkdir -p $(@D)
	$(CC) $(SHARED_FLAGS) -Wl,-soname,$(@F),-z,nodelete,-z,noseparate-code,--exclude-libs,ALL \
		-Wl,--sort-section=name,--version-script,$(filter %.map,$^) \
		$(filter-out %.map,$^) $(call found,iberty) -o $@

$(PARTS_ARCHIVE): $(SHIM_OBJECTS) $(call library_objects,$(DECODER_SOURCES))
$(RAW_ARCHIVE): $(call library_objects,$(call sources,proto lib/raw))
$(PARTS_ARCHIVE) $(RAW_ARCHIVE):
	@rm -f $@
	$(AR) qcsD $@ $^

$(BUILD)/include/symd.h: client/shim/symd.h
	install -D -m 644 $< $@

.PHONY: libraries
libraries: $(addprefix $(BUILD)/,lib/libsymd.so lib/libsymd.a lib/libsymd-preload.so include/symd.h)
all: libraries
