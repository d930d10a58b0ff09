# Debian 12 packages. `deps` installs those that the goals beside it need.

needed_by = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))
PACKAGE_LISTS := build \
	$(if $(filter-out deps all demo install,$(MAKECMDGOALS))$(filter 1,$(words $(MAKECMDGOALS))),test) \
	$(call needed_by,check-more check-sanitized,ci) $(call needed_by,lint tidy format,lint)

.PHONY: deps
deps: ## install the Debian packages that the other goals need; alone, those of `check`
	mk/install-packages.sh $(PACKAGE_LISTS:%=mk/packages-%.txt)
