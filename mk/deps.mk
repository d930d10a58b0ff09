# Debian 12 packages. Beside goals that only build or install, `deps` leaves out the tests' many.

OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
BUILDS_ONLY := $(if $(filter-out all demo install,$(OTHER_GOALS)),,$(OTHER_GOALS))

.PHONY: deps
deps: ## install the Debian packages that the other goals need; alone, those of all goals
	mk/install-packages.sh mk/packages-build.txt $(if $(BUILDS_ONLY),,mk/packages-test.txt)
