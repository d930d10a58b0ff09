# Catching crashes through the kernel, which is tried only in a virtual machine.

.PHONY: check-catch
check-catch: all ## catch crashes in a virtual machine, with systemd-coredump and without
	$(PYTEST) -s -m opt_in tests/e2e/test_catch.py $(TESTS)
