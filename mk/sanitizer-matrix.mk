.PHONY: check-matrix

check-matrix: all ## compare every sanitizer, compiler and mode with native runs
	$(PYTEST) -n $(JOBS) tests/e2e/test_sanitizer_*.py tests/e2e/test_filter_reports.py $(TESTS)
