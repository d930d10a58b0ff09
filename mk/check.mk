# Tests and linters. TESTS passes arguments to pytest, as in `make check-e2e TESTS='-k cache'`.

.PHONY: check check-unit check-e2e check-sanitized check-fuzz fuzzers fuzz lint format tidy

UNIT := $(BUILD)/tests/unit
PYTEST = SYMD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
SELECTED ?= not opt_in

$(UNIT): $(call objects,$(call sources,tests/unit)) $(CORE)
	$(call link_program,$(shell pkg-config --libs check))

check: all $(UNIT) ## run the unit and end-to-end tests, then again under ASan and UBSan
	$(MAKE) check-unit
	$(MAKE) check-e2e
	$(MAKE) check-sanitized
	$(MAKE) check-fuzz

check-unit: $(UNIT) programs
	$(UNIT)

check-e2e: all
	$(PYTEST) -n $(JOBS) -m '$(SELECTED)' $(TESTS)

check-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS)' \
		SELECTED='sanitized and not opt_in' check-unit check-e2e

# Each tests/fuzz/NAME.c is a libFuzzer target, and tests/fuzz/corpus/NAME holds its seeds.
FUZZERS := $(basename $(notdir $(call sources,tests/fuzz)))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SECONDS ?= 600

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(CORE)
	$(call link_program,-fsanitize=fuzzer)

fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang-19 CFLAGS='-O1 -g' \
		SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(FUZZERS:%=$(FUZZ_BUILD)/fuzzers/%)

check-fuzz: fuzzers
	set -e; for name in $(FUZZERS); do \
		$(FUZZ_BUILD)/fuzzers/$$name -verbosity=0 -runs=0 tests/fuzz/corpus/$$name; done

fuzz: $(FUZZERS:%=fuzz-%) ## run each fuzzer for FUZZ_SECONDS; fuzz-NAME runs one

fuzz-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(FUZZ_BUILD)/corpus/$* tests/fuzz/corpus/$*

# tests/fixtures holds the programs that are buggy on purpose, or whose line numbers are answers.
linted = $(shell find $(wildcard proto daemon client tests mk .ci packaging docs) \
	-path tests/fixtures -prune -o -type f \( $(1) \) -print | sort)
C_FILES = $(call linted,-name '*.[ch]' -o -name '*.cc')

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@clang-tidy-19 --quiet $< -- $(SOURCE_FLAGS) -Iclient/shim -fno-caret-diagnostics \
		-idirafter $(shell gcc -print-file-name=include)
	@touch $@

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

lint: tidy ## run the formatters' checks and the linters
	clang-format-19 --dry-run -Werror $(C_FILES)
	shellcheck $(call linted,-name '*.sh' -o -name '*.bash' -o -path .ci/run)
	$(PYTHON) -m flake8 tests
	$(PYTHON) -m mypy --cache-dir=$(BUILD)/mypy tests/bench

format: ## format the C code
	clang-format-19 -i $(C_FILES)
