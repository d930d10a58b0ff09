# Sentry's own receiver, from npm. It needs a later Node.js than Debian 12 has, so that comes from
# conda-forge, by the rule in mk/sanitizer-matrix.mk.

NEWEST ?= $(BUILD)/newest
NEWEST_PACKAGES_node := nodejs
SPOTLIGHT := $(NEWEST)/spotlight
NODE_PROGRAMS := $(abspath $(NEWEST))/node/bin

$(SPOTLIGHT)/node_modules/.package-lock.json: $(wildcard tests/fixtures/spotlight/*.json) \
		$(NEWEST)/node/conda-meta/history
	install -D -m 644 -t $(SPOTLIGHT) $(filter %.json,$^)
	cd $(SPOTLIGHT) && PATH="$(NODE_PROGRAMS):$$PATH" npm ci --ignore-scripts --no-audit --no-fund

.PHONY: check-sentry
check-sentry: all $(SPOTLIGHT)/node_modules/.package-lock.json ## forward to Sentry's own receiver
	SYMD_SPOTLIGHT=$(abspath $(SPOTLIGHT))/node_modules/.bin/spotlight SYMD_NODE=$(NODE_PROGRAMS)/node \
		$(PYTEST) -m opt_in tests/e2e/test_spotlight.py tests/e2e/test_fleet_recipe.py $(TESTS)
