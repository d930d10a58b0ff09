# The system service.

$(eval $(call program,libexec/symd/symd-broker,daemon/broker/main.c))

programs: $(BUILD)/libexec/symd/symd-broker

.PHONY: check-systemd
check-systemd: all ## boot systemd in private namespaces, and test the installed units there
	$(PYTEST) -m opt_in tests/e2e/test_systemd.py $(TESTS)
