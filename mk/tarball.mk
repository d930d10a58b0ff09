# The tarball that runs anywhere, and the checks that need another machine than this one.

ARCH ?= $(shell uname -m)
IS_CROSS = $(filter-out $(shell uname -m),$(ARCH))

# The tarball's programs load their libraries from this folder under the prefix. The older kind of
# run path is used because it also serves the libraries that those load.
ifdef BUNDLED_LIBRARIES
run_path = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/$(1)/$(BUNDLED_LIBRARIES)'
$(BUILD)/bin/%: private override LDFLAGS += $(call run_path,..)
$(BUILD)/libexec/%: private override LDFLAGS += $(call run_path,../..)
endif

.PHONY: tarball check-aarch64 check-bare
tarball: | $(AFTER_DEPS) ## build symd-VERSION-linux-ARCH.tar.gz; ARCH is x86_64 or aarch64
	MAKE='$(MAKE)' packaging/tarball/build.sh $(BUILD)/tarball-$(ARCH) $(VERSION) $(ARCH) $(BUILD)

check-aarch64: all ## compare the AArch64 tarball, in a virtual machine, with this build
	$(MAKE) ARCH=aarch64 tarball
	$(PYTEST) -m opt_in tests/e2e/test_aarch64.py $(TESTS)

check-bare: all ## try the README's commands, the tarball and the package on a bare Debian 12 and 13
	$(MAKE) tarball deb
	$(PYTEST) -m opt_in tests/e2e/test_bare_debian.py $(TESTS)
