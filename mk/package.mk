# The Debian package and the tarball of the source. Both are written to the build folder.

DEB_WORK := $(BUILD)/deb
DEB_LDFLAGS := -Wl,-Map=$(DEB_WORK)/maps/
deb_flags = $(1)='$(shell dpkg-buildflags --get $(1)) $(DEB_$(1))'

.PHONY: deb dist
deb: | $(AFTER_DEPS) ## build a Debian package, with Debian's compiler flags
	rm -rf $(DEB_WORK)/debian
	mkdir -p $(DEB_WORK)/maps
	$(MAKE) BUILD=$(DEB_WORK)/build PREFIX=/usr DESTDIR="$(abspath $(DEB_WORK))/debian/symd" \
		$(foreach name,CFLAGS CXXFLAGS CPPFLAGS LDFLAGS,$(call deb_flags,$(name))) install
	packaging/debian/build.sh $(DEB_WORK) $(VERSION) $(BUILD)

dist: ## make a tarball of the last commit
	[ -e .git ] || { echo "make dist needs a git checkout" >&2; exit 1; }
	mkdir -p $(BUILD)
	git -c tar.umask=022 archive --prefix=symd-$(VERSION)/ -o $(BUILD)/symd-$(VERSION).tar.gz HEAD
	echo $(BUILD)/symd-$(VERSION).tar.gz

.PHONY: check-deb
check-deb: all deb ## install, upgrade and purge the package under systemd, in private namespaces
	$(PYTEST) tests/e2e/test_package_systemd.py
