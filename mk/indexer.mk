# The programs that the cache starts: one builds an index, the other downloads debug files.

$(eval $(call program,libexec/symd/symd-indexer,daemon/indexer/main.c))
$(eval $(call program,libexec/symd/symd-fetch,daemon/fetch/main.c))

programs: $(BUILD)/libexec/symd/symd-indexer $(BUILD)/libexec/symd/symd-fetch

DIFFERENTIAL_INPUTS ?= $(BUILD)/bench/inputs

.PHONY: differential
differential: programs ## compare with llvm-symbolizer on six real modules; ONLY picks some
	SYMD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/e2e/differential.py $(DIFFERENTIAL_INPUTS) $(ONLY)

$(BUILD)/bench/libdw_walk: $(call objects,tests/bench/libdw_walk.c)
	$(link_program)

bench: $(BUILD)/bench/libdw_walk

$(BUILD)/tests/compare_parts: $(call objects,tests/tools/compare_parts.c) $(CORE)
	$(link_program)

check-e2e differential: $(BUILD)/tests/compare_parts
