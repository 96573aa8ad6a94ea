import shutil
import subprocess

import pytest

from tests.firmware.scratch import SYSTEMCTL, Scratch, make_python, nvidia_wheels, ordinary_wheels


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware") / "a shelf"
    ordinary_wheels(folder / "ordinary")
    nvidia_wheels(folder / "nvidia")
    make_python(folder / "python")
    (folder / "weights").write_text("starting weights")
    return folder


@pytest.fixture
def bare(tmp_path, shelf):
    return Scratch(tmp_path / "a root", shelf)


@pytest.fixture(scope="session")
def keep(shelf):
    """Saves a root, and gives a function that puts it back. An environment cannot move."""

    def save(scratch, name):
        subprocess.run(["cp", "-a", scratch.root, shelf / name], check=True)

        def put_back():
            shutil.rmtree(scratch.root)
            subprocess.run(["cp", "-a", shelf / name, scratch.root], check=True)
            return Scratch(scratch.root, shelf)

        return put_back

    return save


@pytest.fixture(scope="session")
def first_install(shelf, keep):
    scratch = Scratch(shelf / "a station", shelf)
    scratch.be_jetson()
    scratch.stand_in("systemctl", SYSTEMCTL)
    scratch.stand_in("getent", "[[ $2 == video ]]")
    for name in "useradd", "usermod", "udevadm":
        scratch.stand_in(name)
    scratch.install("1", "--nvidia", shelf / "nvidia")
    scratch.edge_agoe("label", "--as", "bobcat")
    return keep(scratch, "first")


@pytest.fixture(scope="session")
def migrating_upgrade(first_install, keep):
    scratch = first_install()
    scratch.install("2", database_format=2)
    return keep(scratch, "migrated")


@pytest.fixture
def station(first_install):
    """JetPack 6 with version 1 and one label."""
    return first_install()


@pytest.fixture
def upgraded(migrating_upgrade):
    """The same after version 2, which migrated the database."""
    return migrating_upgrade()
