# The measurement of signatures on real projects. docs/triage.md has the method.

$(BUILD)/planted:
	mk/unpack-debian-sources.sh $@ cjson libyaml tinyxml2

.PHONY: check-planted
check-planted: all $(BUILD)/planted ## measure signatures on bugs planted in three real projects
	$(PYTEST) -s -m opt_in tests/e2e/test_planted_bugs.py $(TESTS)
