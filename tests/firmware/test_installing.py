import re
import shutil

import pytest

from tests.firmware.scratch import (
    NVIDIA_TORCH,
    REQUIRES,
    SCRIPTS,
    SITE,
    make_python,
    package,
    wheel,
)

ON_JETPACK_6 = {
    "av": "14.1",
    "edge_agoe": "1",
    "numpy": "1.26.4",
    "onnxruntime_gpu": "1.23.0",
    "sympy": "1.13",
    "torch": NVIDIA_TORCH,
    "torchvision": "0.20.0a0+afc54f7",
}


def as_index(folder):
    for path in list(folder.glob("*/*.whl")):
        path.with_name("index.html").write_text(f'<a href="{path.as_uri()}">{path.name}</a>')
    return folder.as_uri()


def test_jetpack_6_gets_nvidias_builds_and_the_old_numpy(station):
    assert station.installed() == ON_JETPACK_6


def test_one_command_makes_the_user_the_station_and_the_service(station):
    calls = station.calls()
    assert any(call.startswith("useradd --system") for call in calls)
    assert [call for call in calls if call.startswith("usermod")] == [
        "usermod --append --groups video edge-agoe"
    ]
    assert "systemctl enable --quiet edge-agoe.service" in calls
    assert "systemctl restart edge-agoe.service" in calls
    assert (station.state / "models/first").read_text() == "starting weights"
    assert (station.root / "srv/edge-agoe/inbox").is_dir()
    assert (station.root / "etc/udev/rules.d/90-edge-agoe-card.rules").is_file()


def test_a_second_run_mends_the_unit_caps_the_log_and_changes_nothing_else(station):
    settings = station.write("etc/default/edge-agoe", "INBOX=/mine\n")
    unit = station.write("etc/systemd/system/edge-agoe.service", "")
    station.calls()
    assert "already installed" in station.install("1", "--log-mib", "64")
    assert station.versions() == ["1"]
    stirred = [call for call in station.calls() if "restart" in call or "stop" in call]
    assert stirred == ["systemctl restart systemd-journald"]
    journal = station.root / "etc/systemd/journald.conf.d/edge-agoe.conf"
    assert "\nSystemMaxUse=64M\n" in journal.read_text()
    assert settings.read_text() == "INBOX=/mine\n"
    assert unit.read_text() == (SCRIPTS / "edge-agoe.service").read_text()


def test_the_short_command_has_the_settings_of_the_service(station):
    station.write("etc/default/edge-agoe", "#A=0\nA = two words \nB=\"$(false)\"\nC='last'")
    assert [station.edge_agoe("env", name) for name in "ABC"] == ["two words", "$(false)", "last"]
    assert station.edge_agoe("status") == "bobcat"


def test_plain_debian_gets_ordinary_wheels_and_a_scratch_root_touches_no_host(bare, tmp_path):
    for name in "systemctl", "useradd", "usermod", "udevadm", "chown", "setpriv", "nvpmodel":
        trap = bare.write(f"host/{name}", f"#!/bin/sh\ntouch '{tmp_path}/touched'")
        trap.chmod(0o755)
    bare.environment["PATH"] = f"{trap.parent}:{bare.environment['PATH']}"
    bare.install("1")
    versions = bare.installed()
    assert [versions[name] for name in ("torch", "onnxruntime", "numpy")] == [
        "2.9.0",
        "1.24.0",
        "2.2.0",
    ]
    bare.call(bare.root / "usr/local/sbin/edge-agoe-uninstall")
    assert not (tmp_path / "touched").exists()


def test_jetpack_7_keeps_the_builds_of_the_system_python(bare, shelf, tmp_path):
    library = wheel(tmp_path, "nvidia-cudss-cu13", "0.7")
    python = make_python(tmp_path / "system", [*(shelf / "nvidia").iterdir(), library])
    bare.be_jetson(39, "2.0")
    bare.install("1", "--python", python)
    assert bare.installed() == ON_JETPACK_6 | {"numpy": "2.2.0", "nvidia_cudss_cu13": "0.7"}


def test_builds_come_from_the_given_index_though_pip_knows_newer_ones(bare, shelf, tmp_path):
    wheel(tmp_path / "torch", "torch", NVIDIA_TORCH, {"torch/version.py": "cuda = '12'"}, ["sympy"])
    for path in [*(shelf / "nvidia").glob("[!t]*"), *(shelf / "nvidia").glob("torchvision*")]:
        folder = tmp_path / path.name.split("-")[0].replace("_", "-")
        folder.mkdir()
        shutil.copy(path, folder)
    bare.be_jetson()
    bare.install("1", "--nvidia", as_index(tmp_path))
    assert bare.installed() == ON_JETPACK_6


def test_with_no_gpu_torch_comes_from_the_index_of_cpu_builds(bare, tmp_path):
    wheel(tmp_path / "torch", "torch", "2.8.0+cpu", requires=["sympy"])
    wheel(tmp_path / "torchvision", "torchvision", "0.23.0+cpu", requires=["torch==2.8.0"])
    assert "--cpu-index" in bare.install(
        "1", "--cpu", "--cpu-index", tmp_path.as_uri(), succeeds=False
    )
    bare.install("1", "--cpu", "--cpu-index", as_index(tmp_path))
    assert bare.installed()["torch"] == "2.8.0+cpu"


def test_a_station_with_no_torch_stays_so_until_it_is_asked_for(station):
    without = {
        name: each for name, each in ON_JETPACK_6.items() if not re.match("torch|sympy", name)
    }
    station.install("1", "--no-torch")
    station.install("2")
    assert station.installed() == without | {"edge_agoe": "2"}
    station.install("2", "--torch", "--nvidia", station.shelf / "nvidia")
    assert station.installed() == ON_JETPACK_6 | {"edge_agoe": "2"}


@pytest.mark.parametrize(
    ("chip", "kernels", "fits"),
    [("", "sm_80 sm_90", False), ("", "sm_87", True), ("tegra264", "sm_87", False)],
)
def test_a_torch_with_no_kernels_for_this_jetson_is_passed_over(
    bare, shelf, tmp_path, chip, kernels, fits
):
    files = {"torch/version.py": "cuda = '12'", "torch/lib/libtorch_python.so": f"ELF\0{kernels}\0"}
    generic = wheel(tmp_path, "torch", "2.8.0", files)
    bare.be_jetson()
    if chip:
        bare.write("proc/device-tree/compatible", f"nvidia,p3834\0nvidia,{chip}\0")
    said = bare.install("1", "--nvidia", generic, "--nvidia", shelf / "nvidia")
    assert bare.installed()["torch"] == ("2.8.0" if fits else NVIDIA_TORCH)
    assert (f"it has kernels for {kernels[:5]}" in said) != fits


def test_a_jetson_with_no_gpu_builds_stops_unless_the_cpu_is_chosen(bare, shelf):
    bare.be_jetson()
    message = bare.install("1", "--nvidia", shelf / "ordinary", succeeds=False)
    assert "built for the CPU" in message
    assert "not found: torch, torchvision, onnxruntime-gpu" in message
    assert "--cpu" in message
    assert not (bare.root / "etc/systemd").exists()
    bare.install("1", "--cpu")
    assert (bare.installed()["torch"], bare.installed()["numpy"]) == ("2.9.0", "1.26.4")


def test_an_onnxruntime_gpu_that_was_overwritten_is_not_carried_on(station):
    (station.prefix / "current" / SITE / "onnxruntime/__init__.py").write_text("# CPU")
    message = station.install("2", succeeds=False)
    assert "overwritten" in message
    assert "not found: onnxruntime-gpu." in message


@pytest.mark.parametrize("wish", ["onnxruntime", "torch>=2.9"])
def test_no_dependency_can_bring_an_ordinary_build(station, shelf, wish):
    wheel(shelf / "ordinary", "pushy", "1", requires=[wish])
    assert "ResolutionImpossible" in station.install(
        "2", requires=[*REQUIRES, "pushy"], succeeds=False
    )
    assert station.installed() == ON_JETPACK_6
    assert station.versions() == ["1"]


@pytest.mark.parametrize(
    ("major", "revision", "name"), [(36, "3.0", "6.0"), (35, "6.0", "5"), (32, "7.1", "4")]
)
def test_an_old_jetpack_is_refused_by_name(bare, major, revision, name):
    bare.be_jetson(major, revision)
    assert f"runs JetPack {name} " in bare.install("1", "--cpu", succeeds=False)
    assert not bare.prefix.exists()


def test_with_no_weights_no_service_is_installed(bare, shelf):
    given = "--package", package(bare.root, "1"), "--python", shelf / "python/bin/python"
    assert "add --weights FILE" in bare.script("install.sh", *given, succeeds=False)
    assert not (bare.root / "etc/systemd").exists()


def test_uninstall_keeps_the_data_and_can_be_repeated(station):
    kept = [
        station.write(name, "mine")
        for name in ("srv/edge-agoe/inbox/1.jpg", "srv/edge-agoe/cards/A/DCIM/1.jpg")
    ]
    kept += [station.write("opt/edge-agoe/mine", ""), station.root / "etc/default/edge-agoe"]
    kept += [station.state / "station.db", station.state / "models/first"]
    before = [path.read_bytes() for path in kept]
    station.call(station.root / "usr/local/sbin/edge-agoe-uninstall")
    station.script("uninstall.sh")
    assert [path.read_bytes() for path in kept] == before
    assert "systemctl disable --now --quiet edge-agoe.service" in station.calls()
    assert sorted(path.name for path in station.prefix.iterdir()) == ["mine", "weights"]
    for folder in "etc/systemd/system", "etc/udev/rules.d", "usr/local/bin", "usr/local/sbin":
        assert list((station.root / folder).iterdir()) == []
