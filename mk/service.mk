# The system service.

.PHONY: check-systemd
check-systemd: all ## boot systemd in private namespaces, and test the installed units there
	$(PYTEST) -m opt_in tests/e2e/test_systemd.py $(TESTS)
