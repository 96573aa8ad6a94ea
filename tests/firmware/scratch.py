"""A scratch root, and tiny wheels to install into it."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.util import find_spec
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "firmware_scripts"
SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
NVIDIA_TORCH = "2.5.0a0+872d972e41.nv24.8"
REQUIRES = (
    "numpy>=1.24",
    "onnxruntime>=1.19",
    "torch>=2.5.0a0",
    "torchvision>=0.20.0a0",
    "av>=14.1",
)
# The stand-in for systemctl runs the daemon for as long as it takes to open the database.
SYSTEMCTL = """
case $1 in
  start | restart)
    EDGE_AGOE_STATE=$root/var/lib/edge-agoe "$root/opt/edge-agoe/bin/edge-agoe" watch ;;
esac
"""


def wheel(folder, name, version, files=None, requires=(), file_version=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    files = {
        path.replace("INFO", info): text
        for path, text in (files or {f"{module}/__init__.py": ""}).items()
    }
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files[f"{info}/METADATA"] += "".join(f"Requires-Dist: {line}\n" for line in requires)
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
        record += f"{path},sha256={digest.decode().rstrip('=')},{len(text)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{module}-{file_version or version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def package(folder, version, database_format=1, fault="", requires=REQUIRES, store="store"):
    constants = f"VERSION, RELEASE, FAULT = {database_format}, {version!r}, {fault!r}"
    program = Path(__file__).with_name("stand_in.py").read_text()
    files = {
        "edge_agoe/__init__.py": "",
        "edge_agoe/cli.py": program.replace(".store.", f".{store}."),
        f"edge_agoe/{store}/schema.py": constants,
        "INFO/entry_points.txt": "[console_scripts]\nedge-agoe = edge_agoe.cli:main\n",
    }
    return wheel(folder, "edge-agoe", version, files, requires)


def nvidia_wheels(folder):
    """As with NVIDIA's own, the name of torch's file has a longer version than its metadata."""
    cuda = {"torch/version.py": "cuda: str = '12.6'"}
    wheel(folder, "torch", NVIDIA_TORCH, cuda, ["sympy"], f"{NVIDIA_TORCH}.17622132")
    wheel(folder, "torchvision", "0.20.0a0+afc54f7", requires=["torch", "numpy"])
    wheel(folder, "onnxruntime-gpu", "1.23.0", {"onnxruntime/__init__.py": "# GPU"}, ["numpy"])
    return folder


def ordinary_wheels(folder):
    """Each has a higher number than NVIDIA's, so that pip would prefer it."""
    wheel(folder, "torch", "2.9.0", {"torch/version.py": "cuda: str = None"}, ["sympy"])
    wheel(folder, "torchvision", "0.24.0", requires=["torch==2.9.0"])
    wheel(folder, "onnxruntime", "1.24.0", {"onnxruntime/__init__.py": "# CPU"})
    wheel(folder, "numpy", "1.26.4")
    wheel(folder, "numpy", "2.2.0")
    wheel(folder, "sympy", "1.13")
    wheel(folder, "av", "14.1")
    return folder


def make_python(folder, wheels=()):
    """A system's Python that has pip and these wheels, and none of the tests' own packages."""
    venv.create(folder, symlinks=True)
    (folder / SITE / "pip").symlink_to(Path(find_spec("pip").origin).parent)
    for path in wheels:
        shutil.unpack_archive(path, folder / SITE, "zip")
    return folder / "bin/python"


class Scratch:
    def __init__(self, root, shelf=None):
        self.root, self.shelf = root, shelf
        self.prefix = root / "opt/edge-agoe"
        self.state = root / "var/lib/edge-agoe"
        self.environment = {"PATH": os.defpath, "PIP_CONFIG_FILE": os.devnull}
        self.environment["PIP_NO_INDEX"] = "1"
        if shelf:
            self.environment["PIP_FIND_LINKS"] = (shelf / "ordinary").as_uri()
        root.mkdir(exist_ok=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def stand_in(self, name, body=""):
        head = f'#!/bin/bash\nroot=${{0%/stand-ins/*}}\necho {name} "$@" >>"$root/calls"\n'
        self.write(f"stand-ins/{name}", head + body).chmod(0o755)

    def calls(self):
        """The stand-ins' calls since this was last asked."""
        log = self.root / "calls"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return lines

    def be_jetson(self, major=36, revision="4.3"):
        line = f"# R{major} (release), REVISION: {revision}, GCID: 1, BOARD: generic, EABI: aarch64"
        self.write("etc/nv_tegra_release", f"{line}\n")

    def call(self, *command, succeeds=True):
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment)
        assert (done.returncode == 0) == succeeds, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def script(self, name, *arguments, succeeds=True, folder=SCRIPTS):
        command = "bash", folder / name, "--root", self.root, *arguments
        return self.call(*command, succeeds=succeeds).stderr

    def install(self, version, *arguments, succeeds=True, **traits):
        given = package(self.shelf / "packages", version, **traits)
        python, weights = self.shelf / "python/bin/python", self.shelf / "weights"
        usual = "--package", given, "--python", python, "--weights", weights
        return self.script("install.sh", *usual, *arguments, succeeds=succeeds)

    def rollback(self, *arguments, succeeds=True):
        command = self.root / "usr/local/sbin/edge-agoe-rollback"
        return self.call(command, *arguments, succeeds=succeeds).stderr

    def edge_agoe(self, *arguments):
        return self.call(self.root / "usr/local/bin/edge-agoe", *arguments).stdout.strip()

    def serving(self):
        """The version that the unit's path runs, and the labels that it can read."""
        program = self.prefix / "bin/edge-agoe"
        labels = self.call(program, "status", "--state", self.state).stdout.split()
        return self.call(program, "--version").stdout.split()[1], labels

    def installed(self):
        folders = (self.prefix / "current" / SITE).glob("*.dist-info")
        return dict(folder.stem.split("-") for folder in folders)

    def versions(self):
        return sorted(folder.name for folder in (self.prefix / "releases").iterdir())
