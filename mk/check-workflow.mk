# The GitHub Actions workflow in docs/guide.md. Debian has no actionlint, so it comes from
# conda-forge, by the rule in mk/sanitizer-matrix.mk.

NEWEST ?= $(BUILD)/newest
NEWEST_PACKAGES_actionlint := actionlint

.PHONY: check-workflow
check-workflow: $(NEWEST)/actionlint/conda-meta/history ## lint the manual's workflow with actionlint
	SYMD_TEST_PATH=$(abspath $(NEWEST))/actionlint/bin $(PYTEST) -m opt_in tests/e2e/test_workflow.py
