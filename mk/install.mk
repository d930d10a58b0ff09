# Installing. The prefix gets the layout of the build folder, since programs find their helpers and
# the preload library relative to themselves.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*define SYMD_VERSION "\(.*\)"/\1/p' proto/places.h)
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

# The loader searches these. Under any other prefix, symd.pc gives programs a run path.
IS_SYSTEM_PREFIX = $(filter /usr /usr/local,$(PREFIX:/=))
RUN_PATH := -Wl,-rpath,$${libdir}

# docs/man/NAME.N.scd becomes share/man/manN/NAME.N.
man_page = share/man/man$(subst .,,$(suffix $(1)))/$(1)
MAN_NAMES := $(basename $(notdir $(wildcard docs/man/*.scd)))
MAN_PAGES := $(foreach name,$(MAN_NAMES),$(call man_page,$(name)))
API_PAGES := $(shell sed -n 's|^ *\(symd_.*\);|share/man/man3/\1.3|p' client/shim/libsymd.map)

define man_rule
$(BUILD)/$(call man_page,$(1)): docs/man/$(1).scd | $(LIBRARIES_FOUND)
	@mkdir -p $$(@D)
	scdoc <$$< >$$@
endef
$(foreach name,$(MAN_NAMES),$(eval $(call man_rule,$(name))))
all: $(addprefix $(BUILD)/,$(MAN_PAGES))

# Paths under the prefix. In COPIED_FILES each comes after its source and a colon.
PROGRAM_FILES = $(PROGRAMS:$(BUILD)/%=%)
UNITS := $(wildcard systemd/*/symd*)
BUILT_FILES := $(addprefix lib/,$(SONAME) libsymd.a libsymd-preload.so symd-sanitizer.o) \
	include/symd.h $(MAN_PAGES)
COPIED_FILES := $(foreach file,$(BUILT_FILES),$(BUILD)/$(file):$(file)) \
	systemd/tmpfiles.conf:lib/tmpfiles.d/symd.conf systemd/symd.conf:share/doc/symd/symd.conf \
	$(foreach file,$(wildcard README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs/*.md),$(file):share/doc/symd/$(file)) \
	packaging/completion/symd.zsh:share/zsh/site-functions/_symd \
	packaging/completion/symd.bash:share/bash-completion/completions/symctl
LINKS := $(SONAME):lib/libsymd.so $(addprefix libsymd.3:,$(API_PAGES)) \
	$(addprefix symctl:share/bash-completion/completions/,symd llvm-symbolizer-symd)
INSTALLED_FILES = $(PROGRAM_FILES) $(UNITS:%=lib/%) lib/pkgconfig/symd.pc \
	$(foreach pair,$(COPIED_FILES) $(LINKS),$(lastword $(subst :, ,$(pair))))

install_input := install -D -m 644 /dev/stdin

define refresh_loader
	if [ -z "$(DESTDIR)" ] && [ -n "$(IS_SYSTEM_PREFIX)" ] && [ -w /etc ]; then /sbin/ldconfig; fi
endef

ifneq ($(filter install uninstall,$(MAKECMDGOALS)),)
ifeq ($(filter /%,$(firstword $(PREFIX))),)
$(error PREFIX must be an absolute path, and "$(PREFIX)" is not)
endif
endif

.PHONY: install uninstall
install: all ## install under PREFIX (/usr/local), staged in DESTDIR if it is set
	set -e; for file in $(PROGRAM_FILES); do \
		install -D -m 755 $(BUILD)/$$file "$(INSTALL_ROOT)/$$file"; done
	set -e; for pair in $(COPIED_FILES); do \
		install -D -m 644 $${pair%:*} "$(INSTALL_ROOT)/$${pair#*:}"; done
	set -e; for pair in $(LINKS); do ln -sfn $${pair%:*} "$(INSTALL_ROOT)/$${pair#*:}"; done
	set -e; for unit in $(UNITS); do \
		sed '/^Exec/s|=/usr/|=$(subst $() ,\\x20,$(PREFIX))/|' $$unit | \
		$(install_input) "$(INSTALL_ROOT)/lib/$$unit"; done
	{ echo "prefix=$(PREFIX)" | sed 's/ /\\ /g'; sed -e 's/@VERSION@/$(VERSION)/' \
		-e 's/ @RUN_PATH@/$(if $(IS_SYSTEM_PREFIX),, $(RUN_PATH))/' packaging/symd.pc.in; } | \
		$(install_input) "$(INSTALL_ROOT)/lib/pkgconfig/symd.pc"
	$(refresh_loader)

uninstall: ## remove what install put there; reports, caches and configuration stay
	if [ /run/symd-catch/symd-catcher -ef "$(INSTALL_ROOT)/libexec/symd/symd-catcher" ]; then \
		"$(INSTALL_ROOT)/bin/symctl" catch off; fi
	set -e; for file in $(INSTALLED_FILES); do rm -f "$(INSTALL_ROOT)/$$file"; done
	set -e; for folder in libexec/symd share/doc/symd/docs share/doc/symd; do \
		[ ! -d "$(INSTALL_ROOT)/$$folder" ] || \
		rmdir --ignore-fail-on-non-empty "$(INSTALL_ROOT)/$$folder"; done
	$(refresh_loader)
