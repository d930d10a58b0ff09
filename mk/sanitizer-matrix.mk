# The matrix of compilers. Debian has no newest gcc and clang, and its Rust lacks the sanitizers, so
# those come from conda-forge, each in a prefix of its own.

NEWEST ?= $(BUILD)/newest
NEWEST_PACKAGES_gcc := gcc gxx
NEWEST_PACKAGES_clang := clang clangxx compiler-rt
NEWEST_PACKAGES_llvm := llvm-tools
NEWEST_PACKAGES_rust := rust

$(NEWEST)/%/conda-meta/history:
	micromamba create --yes --quiet --prefix $(abspath $(NEWEST))/$* --override-channels \
		--channel conda-forge $(NEWEST_PACKAGES_$*)

.PHONY: newest-compilers check-matrix
newest-compilers: $(foreach name,gcc clang llvm rust,$(NEWEST)/$(name)/conda-meta/history)

check-matrix: all newest-compilers ## compare with native runs what check leaves out: all compilers
	SYMD_NEWEST=$(abspath $(NEWEST)) $(PYTEST) -n $(JOBS) -m opt_in \
		tests/e2e/test_sanitizer_*.py tests/e2e/test_filter_reports.py $(TESTS)
