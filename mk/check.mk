# Tests and linters. docs/testing.md describes them.

.PHONY: check check-unit check-e2e check-sanitized check-durability check-soak check-fuzz
.PHONY: check-more check-power-cuts check-signatures fuzzers fuzz lint format tidy

UNIT := $(BUILD)/tests/unit
LOAD := $(BUILD)/bench/load
PYTEST = SYMD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
SELECTED ?= not opt_in and not ci

$(UNIT): $(call objects,$(call sources,tests/unit)) $(EVERYTHING)
	$(call link_program,$(shell $(PKG_CONFIG) --libs check))

$(LOAD): $(call objects,tests/bench/load.c) $(EVERYTHING)
	$(link_program)

bench: $(LOAD)

check: all $(UNIT) ## run the unit and end-to-end tests
	$(MAKE) check-unit
	$(MAKE) check-e2e

check-more: ## run the tests that CI adds, but for the compiler matrix; see mk/packages-ci.txt
	$(MAKE) SELECTED=ci check-e2e
	$(MAKE) check-sanitized
	$(MAKE) check-fuzz

check-unit: $(UNIT) programs
	$(UNIT)

check-e2e: all $(LOAD) ## run the end-to-end tests; TESTS passes arguments to pytest
	$(PYTEST) -n $(JOBS) -m '$(SELECTED)' $(TESTS)

# One instrumented build serves the second run of the tests and the fuzzers.
SANITIZED := $(BUILD)/sanitized
MAKE_SANITIZED = $(MAKE) BUILD=$(SANITIZED) CC=clang-19 CFLAGS='-O1 -g' \
	SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link'

check-sanitized: ## run the tests that are marked so against a build with ASan and UBSan
	+$(MAKE_SANITIZED) all $(SANITIZED)/tests/unit
	+$(MAKE_SANITIZED) check-unit
	+$(MAKE_SANITIZED) SELECTED='sanitized and (ci or not opt_in)' check-e2e

check-durability: all ## kill the daemon 1,000 times under load
	$(PYTEST) -s -m opt_in tests/e2e/test_durability.py $(TESTS)

check-power-cuts: all ## cut the power of a virtual machine under load; POWER_CUTS says how often
	$(PYTEST) -s -m opt_in tests/e2e/test_power_cuts.py $(TESTS)

check-soak: all $(LOAD) ## pass 1,000,000 reports through one daemon
	$(PYTEST) -s -m opt_in tests/e2e/test_soak.py $(TESTS)

check-signatures: all ## group the reports of 1,000 failing processes
	$(PYTEST) -m opt_in tests/e2e/test_signature.py $(TESTS)

# Each tests/fuzz/NAME.c is a libFuzzer target, and tests/fuzz/corpus/NAME holds its seeds.
FUZZERS := $(basename $(notdir $(call sources,tests/fuzz)))
FUZZ_SECONDS ?= 600

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(EVERYTHING)
	$(call link_program,-fsanitize=fuzzer $(FUZZER_FLAGS))

$(BUILD)/fuzzers/markup: FUZZER_FLAGS := -Wl,--wrap=cache_get

fuzzers:
	+$(MAKE_SANITIZED) $(FUZZERS:%=$(SANITIZED)/fuzzers/%)

check-fuzz: fuzzers
	set -e; for name in $(FUZZERS); do \
		$(SANITIZED)/fuzzers/$$name -verbosity=0 -runs=0 tests/fuzz/corpus/$$name; done

fuzz: $(FUZZERS:%=fuzz-%) ## run each fuzzer for FUZZ_SECONDS; fuzz-NAME runs one

fuzz-%: fuzzers
	@mkdir -p $(SANITIZED)/corpus/$*
	$(SANITIZED)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(SANITIZED)/$*- \
		$(SANITIZED)/corpus/$* tests/fuzz/corpus/$*

# tests/fixtures holds the programs that are buggy on purpose, or whose line numbers are answers.
linted = $(shell find $(wildcard proto lib daemon client tests mk .ci packaging docs) \
	-path tests/fixtures -prune -o -type f \( $(1) \) -print | sort)
C_FILES = $(call linted,-name '*.[ch]' -o -name '*.cc')

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@clang-tidy-19 --quiet $< -- $(SOURCE_FLAGS) -Iclient/shim -fno-caret-diagnostics $(TIDY_FLAGS)
	@touch $@

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

lint: tidy ## run the formatters' checks and the linters
	mk/check-includes.sh
	clang-format-19 --dry-run -Werror $(C_FILES)
	shellcheck $(call linted,-name '*.sh' -o -name '*.bash' -o -path .ci/run)
	$(PYTHON) -m flake8 tests
	$(PYTHON) -m mypy --cache-dir=$(BUILD)/mypy tests/bench

format: ## format the C code
	clang-format-19 -i $(C_FILES)
