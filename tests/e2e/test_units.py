"""What systemd's own checkers say of the units."""
import pytest

from harness import BUILD, CLEAN_ENV, ROOT, run


@pytest.mark.parametrize("scope", ["system", "user"])
def test_verify_is_clean(scope, tmp_path):
    for unit in (ROOT / "systemd" / scope).iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("=/usr/", f"={BUILD}/"))
    result = run("systemd-analyze", f"--{scope}", "verify", "--recursive-errors=no", "--man=no",
                 *tmp_path.glob("symd*.s*"), env={**CLEAN_ENV, "XDG_RUNTIME_DIR": str(tmp_path)})
    assert result.stdout + result.stderr == ""


@pytest.mark.parametrize("unit", ["symd.service", "symd-forward.service"])
def test_a_service_is_exposed_no_more_than_2_5(unit):
    run("systemd-analyze", "security", "--offline=true", "--threshold=25",
        ROOT / "systemd" / "system" / unit)
