import shutil

import pytest

from tests.firmware.scratch import Scratch, package


@pytest.fixture(scope="module")
def made(first_install, shelf):
    """From an installed station, so NVIDIA's builds have to be packed into wheels again."""
    station, folder = first_install(), shelf / "a bundle"
    given = "--package", package(shelf / "packages", "1"), "--weights", shelf / "weights"
    (shelf / "detector").write_text("a detector")
    given = *given, "--detector", shelf / "detector"
    station.script("bundle.sh", *given, "--python", shelf / "python/bin/python", folder)
    return folder, station.installed()


@pytest.fixture
def bundle(made, tmp_path):
    """With no file modes, as from a FAT stick."""
    return shutil.copytree(made[0], tmp_path / "on a stick", copy_function=shutil.copyfile)


def install(scratch, bundle, python, succeeds=True):
    folder = bundle / "firmware_scripts"
    return scratch.script("install.sh", "--python", python, folder=folder, succeeds=succeeds)


def test_a_bundle_needs_no_index_and_no_pip(made, bundle, bare, tmp_path, shelf):
    bare.call(shelf / "python/bin/python", "-m", "venv", "--without-pip", tmp_path / "no pip")
    bare.be_jetson()
    # Any use of pip's own settings would now fail.
    bare.environment["PIP_CONSTRAINT"] = "/absent"
    del bare.environment["PIP_FIND_LINKS"]
    install(bare, bundle, tmp_path / "no pip/bin/python")
    assert bare.installed() == made[1]
    assert (bare.state / "models/first").read_text() == "starting weights"
    assert (bare.state / "models/detector").read_text() == "a detector"
    assert bare.edge_agoe("--version") == "edge-agoe 1"


def cut_list(bundle):
    lines = (bundle / "SHA256SUMS").read_text().splitlines(keepends=True)
    (bundle / "SHA256SUMS").write_text("".join(lines[:-1]))


@pytest.mark.parametrize(
    "damage",
    [
        lambda bundle: (bundle / "weights").write_text("starting weighty"),
        lambda bundle: next(bundle.glob("wheels/*")).unlink(),
        lambda bundle: (bundle / "wheels/numpy-1.99-py3-none-any.whl").touch(),
        lambda bundle: (bundle / "SHA256SUMS").unlink(),
        cut_list,
    ],
    ids=["changed", "missing", "added", "no list", "short list"],
)
def test_a_damaged_bundle_changes_nothing(bundle, bare, shelf, damage):
    damage(bundle)
    assert "is damaged" in install(bare, bundle, shelf / "python/bin/python", succeeds=False)
    assert list(bare.root.iterdir()) == []


def test_a_bundle_for_another_machine_changes_nothing(bundle, bare, tmp_path):
    other = Scratch(tmp_path / "other").write("python", "#!/bin/sh\necho riscv64 with Python 3.99")
    other.chmod(0o755)
    message = install(bare, bundle, other, succeeds=False)
    assert "this machine is riscv64 with Python 3.99" in message
    assert list(bare.root.iterdir()) == []


def test_a_bundle_that_cannot_be_completed_leaves_no_folder(bare, shelf):
    bare.be_jetson()
    given = "--package", package(shelf / "packages", "1"), "--weights", shelf / "weights"
    given += "--python", shelf / "python/bin/python"
    assert "--nvidia" in bare.script("bundle.sh", *given, bare.root / "bundle", succeeds=False)
    assert list(bare.root.glob("bundle*")) == []
