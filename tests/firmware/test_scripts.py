import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.firmware.scratch import SCRIPTS, Scratch

COMMANDS = "bundle.sh", "card.sh", "install.sh", "power-mode.sh", "rollback.sh", "uninstall.sh"
MANUAL = Path(__file__).parents[2] / "docs/operator/install.md"


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck_finds_nothing():
    command = "shellcheck", "--external-sources", *SCRIPTS.glob("*.sh")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_installed_units(station, tmp_path):
    (tmp_path / "opt").symlink_to(station.prefix)
    for unit in (station.root / "etc/systemd/system").iterdir():
        text = unit.read_text().replace("/opt/edge-agoe", str(tmp_path / "opt"))
        (tmp_path / unit.name).write_text(text)
    units = [tmp_path / f"edge-agoe{name}.service" for name in ("", "-card@sda1", "-review")]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "edge-agoe" not in done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_in_the_help_and_the_manual(name, tmp_path):
    cases = re.findall(r"^    (--[a-z| -]+)\)", (SCRIPTS / name).read_text(), re.MULTILINE)
    flags = set(re.findall(r"--[a-z-]+", " ".join(cases))) - {"--help"}
    text = Scratch(tmp_path).call(SCRIPTS / name, "--help").stdout
    assert flags == set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE))
    assert [flag for flag in flags if flag not in MANUAL.read_text("utf-8")] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_mistaken_argument_is_named(name, tmp_path):
    scratch = Scratch(tmp_path)
    assert "--wrong is not an argument" in scratch.script(name, "--wrong", succeeds=False)
    # An unset variable must not turn a scratch root into the real one.
    assert "--root needs a value" in scratch.script(name, "--root", "", "--help", succeeds=False)
