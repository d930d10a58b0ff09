# Debian 12 packages.

.PHONY: deps
deps: ## install the Debian packages that the build, the tests and the linters need
	mk/install-packages.sh mk/packages.txt
