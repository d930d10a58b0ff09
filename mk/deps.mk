# The packages of Debian 12 and 13. `deps` installs those that the goals beside it need.

needed_by = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))
BUILDING_GOALS := deps all demo install
PACKAGE_LISTS = build \
	$(if $(filter-out $(BUILDING_GOALS) tarball,$(MAKECMDGOALS))$(filter 1,$(words $(MAKECMDGOALS))),test) \
	$(call needed_by,check-more check-sanitized,ci) $(call needed_by,lint tidy format check-planted,lint) \
	$(call needed_by,check-aarch64 check-bare check-catch check-power-cuts bench,machines) \
	$(call needed_by,check-aarch64,cross) $(call needed_by,tarball,$(if $(IS_CROSS),cross))

.PHONY: deps
deps: ## install the Debian packages that the other goals need; alone, those of `check`
	mk/install-packages.sh $(PACKAGE_LISTS:%=mk/packages-%.txt)
