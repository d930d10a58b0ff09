# The measurement of signatures on real projects. docs/triage.md has the method.

$(BUILD)/planted/leveldb:
	mk/unpack-debian-sources.sh $(@D) cjson libyaml tinyxml2 expat leveldb

.PHONY: check-planted
check-planted: all $(BUILD)/planted/leveldb ## measure signatures on bugs planted in five real projects
	$(PYTEST) -s -m opt_in tests/e2e/test_planted_bugs.py $(TESTS)
