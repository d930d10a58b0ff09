# A first look. It keeps its files in the build folder, and needs no daemon.

.PHONY: demo

$(BUILD)/demo/crash: tests/fixtures/demo.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) -g -O2 $< -o $@

demo: all $(BUILD)/demo/crash ## show a crash, symbolized
	echo '$$ symctl run -- $(BUILD)/demo/crash'
	export SYMD_DIR=$(BUILD)/demo/symd; \
		$(BUILD)/bin/symctl run -- $(BUILD)/demo/crash; status=$$?; \
		echo "The exit status was $$status. The report is in $$SYMD_DIR/reports."; \
		test $$status -eq 139
