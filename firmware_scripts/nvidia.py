"""Finding NVIDIA's builds, and taking them into a version or a bundle without pip's help."""

import base64
import csv
import hashlib
import os
import re
import shutil
import sys
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

NAMES = "torch", "torchvision", "onnxruntime-gpu"
# CUDA's libraries as wheels. Some builds of torch load them without requiring them.
_LIBRARIES = "nvidia-", "cuda-", "triton"
_GPUS = {b"tegra234": "sm_87", b"tegra264": "sm_110"}  # Orin and Thor


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class Build:
    """A package, as a wheel or as installed in a site-packages folder."""

    place: Path
    about: metadata.Distribution

    @classmethod
    def of_wheel(cls, path):
        try:
            (info,) = [
                item for item in zipfile.Path(path).iterdir() if item.name.endswith(".dist-info")
            ]
        except (OSError, ValueError, zipfile.BadZipFile):
            sys.exit(f"{path} is not a whole wheel. Fetch it again.")
        return cls(path.resolve(), metadata.PathDistribution(info))

    @property
    def name(self):
        return canonical(self.about.metadata.get("Name", ""))

    @property
    def is_wheel(self):
        return self.place.is_file()

    @property
    def requirement(self):
        # By path, because some of NVIDIA's file names disagree with the version inside, and pip
        # passes over such a wheel when it searches.
        return str(self.place) if self.is_wheel else f"{self.name}=={self.about.version}"

    def files(self):
        """Paths and hashes. Programs in bin/ are left out: they name another Python."""
        rows = csv.reader((self.about.read_text("RECORD") or "").splitlines())
        return [(row[0], row[1]) for row in rows if row and not row[0].startswith(("..", "/"))]

    def architectures(self):
        """Those that torch has kernels for, which `torch.cuda.get_arch_list()` reads from here."""
        library = self.about.locate_file("torch/lib/libtorch_python.so")
        data = library.read_bytes() if library.exists() else b""
        lists = re.findall(rb"\0((?:(?:sm|compute)_\d+[a-z]? ?)+)\0", data)
        return max(lists, key=len, default=b"").decode().split()

    def fault(self, gpu=None):
        if not self.files():
            return "it was not installed from a wheel"
        if self.name == "torch":
            version = self.about.locate_file("torch/version.py")
            text = version.read_text() if version.exists() else ""
            if not re.search(r"^cuda\b.*= *['\"]\d", text, re.MULTILINE):
                return "it is built for the CPU"
            # A Jetson does not run the kernels of other GPUs in its family, as a desktop's does.
            if gpu and (names := self.architectures()) and gpu not in names:
                return f"it has kernels for {', '.join(names)}, and this Jetson needs {gpu}"
        if not self.is_wheel:
            for name, recorded in self.files():
                # This is how a plain onnxruntime that was installed over the GPU one shows.
                if (
                    recorded
                    and not name.endswith(".pyc")
                    and not _matches(self.place / name, recorded)
                ):
                    return f"{name} was changed or overwritten"
        return None

    def link_into(self, site):
        """Hard links, so that versions share gigabytes and none depends on another."""
        for name, _ in self.files():
            source, target = self.place / name, site / name
            if source.is_file() and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):
                    if source.stat().st_uid == os.geteuid() and source.stat().st_mode & 0o004:
                        os.link(source.resolve(), target)
                        continue
                # Another disk, or a file that its owner could change or the service could not read.
                shutil.copyfile(source, target)
                target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)

    def pack_into(self, folder):
        if self.is_wheel:
            return Path(shutil.copyfile(self.place, folder / self.place.name))
        tags = re.findall(r"^Tag: (\S+)", self.about.read_text("WHEEL"), re.MULTILINE)
        parts = zip(*(tag.split("-") for tag in tags), strict=True)
        tag = "-".join(".".join(sorted(set(part))) for part in parts)
        path = folder / f"{self.name.replace('-', '_')}-{self.about.version}-{tag}.whl"
        of_the_install = ".pyc", "/INSTALLER", "/REQUESTED", "/direct_url.json"
        files = [row for row in self.files() if not row[0].endswith(of_the_install)]
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
            for name, _ in files:
                if name.endswith(".dist-info/RECORD") and name.count("/") == 1:
                    wheel.writestr(name, "".join(f'"{file}",{sum_},\n' for file, sum_ in files))
                else:
                    wheel.write(self.place / name, name)
        return path


def builds_in(place, wanted=NAMES):
    if place.is_file():
        return [Build.of_wheel(place)]
    wheels = [path for path in place.glob("*.whl") if canonical(path.name).startswith(wanted)]
    installed = [Build(place, about) for about in metadata.distributions(path=[str(place)])]
    builds = [*map(Build.of_wheel, sorted(wheels)), *installed]
    return [build for build in builds if build.name.startswith(wanted)]


def gpu_of(root, l4t):
    """A Jetson's, by its chip. JetPack 6 runs on Orin alone."""
    chips = root / "proc/device-tree/compatible"
    named = chips.read_bytes() if l4t and chips.exists() else b"tegra234" * (l4t == 36)
    return next((gpu for chip, gpu in _GPUS.items() if chip in named), None)


def find(places, names=NAMES, gpu=None):
    """Each build from the first place that has a sound one, and why others were passed over."""
    found, remarks = {}, []
    for place in places:
        builds = [build for build in builds_in(place) if build.name in set(names) - set(found)]
        if len({build.name for build in builds}) < len(builds):
            sys.exit(f"{place} has several versions of one package. Name each wheel with --nvidia.")
        torch_is_unfit = False
        for build in sorted(builds, key=lambda build: NAMES.index(build.name)):
            if build.name == "torchvision" and torch_is_unfit:
                continue  # it was compiled against that torch
            if fault := build.fault(gpu):
                remarks.append(f"Passed over {build.name} in {place}: {fault}.")
                torch_is_unfit |= build.name == "torch"
            else:
                found[build.name] = build
    return found, remarks


def libraries_beside(torch):
    builds = [] if torch.is_wheel else builds_in(torch.place, _LIBRARIES)
    return [build for build in builds if not build.is_wheel and build.files()]


def _matches(path, recorded):
    algorithm, _, expected = recorded.partition("=")
    digest = hashlib.new(algorithm)
    try:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except OSError:
        return False
    return expected in (
        base64.urlsafe_b64encode(digest.digest()).decode().rstrip("="),
        digest.hexdigest(),
    )
