import pytest

from tests.firmware.scratch import SCRIPTS, Scratch

TABLE = """\
# < POWER_MODEL ID=9 NAME=EXAMPLE >
< POWER_MODEL ID=0 NAME=15W >
CPU_ONLINE CORE_0 1
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
< POWER_MODEL ID=3 NAME=7W >
< PM_CONFIG DEFAULT=0 >
"""
NVPMODEL = """
case $* in
  -q) echo "NV Power Mode: $(<"$root/mode")" ;;
  "-m 0") echo 15W >"$root/mode" ;;
  "-m 2") echo MAXN_SUPER >"$root/mode" ;;
  "-m 3") echo "NVPM WARN: Reboot required for changing to this power mode"; cat >"$root/answer" ;;
esac
"""


@pytest.fixture
def board(tmp_path):
    scratch = Scratch(tmp_path / "a root")
    scratch.write("etc/nvpmodel.conf", TABLE)
    scratch.write("mode", "15W")
    scratch.stand_in("nvpmodel", NVPMODEL)
    return scratch


def test_a_mode_is_chosen_by_name_and_set_once(board):
    for _ in range(2):
        board.script("power-mode.sh", "maxn_super")
    assert [call for call in board.calls() if " -m" in call] == ["nvpmodel -m 2"]
    listing = board.call(SCRIPTS / "power-mode.sh", "--root", board.root).stdout
    assert listing == "15W\nMAXN_SUPER (now)\n7W\n"


def test_a_wrong_name_lists_the_modes(board):
    assert "one of: 15W MAXN_SUPER 7W" in board.script("power-mode.sh", "5W", succeeds=False)
    assert board.calls() == []


def test_the_board_reboots_only_when_asked(board):
    assert "--reboot 7W" in board.script("power-mode.sh", "7W", succeeds=False)
    assert (board.root / "answer").read_text() == "no\n"
    board.script("power-mode.sh", "--reboot", "7W")
    assert (board.root / "answer").read_text() == "yes\n"


def test_a_machine_with_no_modes_says_so_before_anything_is_installed(bare):
    assert "no power modes" in bare.install("1", "--power-mode", "7W", succeeds=False)
    assert list(bare.root.iterdir()) == []


def test_a_name_is_found_with_or_without_the_boards_prefix(board):
    board.write("etc/nvpmodel.conf", TABLE.replace("NAME=MAXN_SUPER", "NAME=MODE_30W"))
    for name in "30w", "MODE_30W", "MODE_15W":
        board.script("power-mode.sh", "--check", name)


def test_a_mode_in_which_the_runtime_would_abort_is_not_set(board):
    board.write("etc/nvpmodel.conf", TABLE.replace("SUPER >", "SUPER >\nCPU_ONLINE CORE_4 0"))
    core = board.write("sys/devices/system/cpu/cpu4/online", "1\n")
    python = f"#!/bin/sh\ngrep -q 1 '{core}' || kill -ABRT $$"
    board.write("opt/edge-agoe/current/bin/python", python).chmod(0o755)
    assert "ONNX Runtime crashes" in board.script("power-mode.sh", "MAXN_SUPER", succeeds=False)
    assert (board.calls(), core.read_text()) == ([], "1\n")
    board.script("power-mode.sh", "--check", "7W")


@pytest.mark.parametrize(("fault", "mode"), [("", "MAXN_SUPER"), ("doctor", "15W")])
def test_the_installer_checks_in_the_new_mode_and_undoes_it_on_failure(station, fault, mode):
    station.write("etc/nvpmodel.conf", TABLE)
    station.write("mode", "15W")
    station.stand_in("nvpmodel", NVPMODEL)
    station.calls()
    station.install("2", "--power-mode", "MAXN_SUPER", fault=fault, succeeds=not fault)
    changes = [call for call in station.calls() if " -m " in call or "restart" in call]
    then = "nvpmodel -m 0" if fault else "systemctl restart edge-agoe.service"
    assert changes == ["nvpmodel -m 2", then]
    assert (station.root / "mode").read_text().strip() == mode
