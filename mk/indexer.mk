# The comparisons of the indexer with its peers.

DIFFERENTIAL_INPUTS ?= $(BUILD)/bench/inputs

.PHONY: differential
differential: programs ## compare with llvm-symbolizer on six real modules; ONLY picks some
	SYMD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/e2e/differential.py $(DIFFERENTIAL_INPUTS) $(ONLY)

$(BUILD)/bench/libdw_walk: $(call objects,tests/bench/libdw_walk.c)
	$(call link_program,$(call found,dw elf))

bench: $(BUILD)/bench/libdw_walk

$(BUILD)/tests/compare_parts: $(call objects,tests/tools/compare_parts.c) $(EVERYTHING)
	$(link_program)

check-e2e differential: $(BUILD)/tests/compare_parts
