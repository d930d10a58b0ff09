# The sanitizer hooks as one object, for programs that are linked with them. A member of an archive
# would never be pulled in, since the runtimes' references are weak.

HOOK_SOURCES := $(filter client/preload/sanitizer/%,$(PRELOAD_SOURCES)) \
	$(addprefix client/preload/common/,abort_message.c dynamic.c helper.c joining.c \
	stack_switch.c tell.c)

$(BUILD)/lib/symd-sanitizer.o: $(call library_objects,$(HOOK_SOURCES)) $(PARTS_ARCHIVE) \
		$(RAW_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib $(filter -L%,$(LDFLAGS)) $^ $(call found,iberty) -o $@
	$(OBJCOPY) --wildcard --keep-global-symbol='__sanitizer_*' $@

libraries: $(BUILD)/lib/symd-sanitizer.o
