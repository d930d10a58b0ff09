"""An unprivileged container may forbid namespaces, and no package can change that. So tests that
need them are skipped there, which conftest.py turns into a failure in CI."""
import pytest

from harness import run


def require_namespaces(*options):
    """`options` are for unshare, beside a user and a mount namespace in which a tmpfs is tried."""
    probe = run("unshare", "--map-root-user", "--mount", *options,
                "mount", "-t", "tmpfs", "none", "/tmp", check=False)
    if probe.returncode:
        pytest.skip(f"this host does not allow private namespaces ({probe.stderr.strip()})")
