"""Puts edge-agoe and what it needs into a version or a bundle. Run by install.sh and bundle.sh.

It needs only the standard library, since a bare Jetson has neither pip nor ensurepip.
"""

import argparse
import hashlib
import importlib.util
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
sys.path.insert(0, str(SCRIPTS))
sys.dont_write_bytecode = True  # root must leave nothing in a clone or a bundle

import nvidia  # noqa: E402

SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
JETPACK_6 = 36  # as Jetson Linux numbers it
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
NO_CPU_BUILDS = f"""\
{CPU_INDEX} did not provide torch, so the ordinary build is taken, which may bring
3 GB of CUDA's libraries. To avoid them, give a mirror with --cpu-index, or add --no-torch."""
NO_BUILDS = """\
NVIDIA's builds of these were not found: {}.
The ordinary ones cannot use a Jetson's GPU. Get those for your JetPack, by NVIDIA's guide
"Installing PyTorch for Jetson Platform" and the Jetson AI Lab's package index, and add
--nvidia with their folder or the index's URL. To do without the GPU, add --cpu."""


class Pip:
    """A pip from outside the environment that it works on, which then needs none of its own."""

    def __init__(self, python, work, bundle):
        self._python = python
        self._offline = bool(bundle)
        self.path = bundle / "pip.zip" if bundle else _borrow_pip(work)

    def run(self, command, *arguments, remedy, only_given_sources=False):
        """Whether it worked. With a `remedy`, it must."""
        environment = os.environ | {"PYTHONPATH": str(self.path)}
        flags = ["--disable-pip-version-check", "--no-cache-dir", "--no-input"]
        if self._offline or only_given_sources:
            for name in "FIND_LINKS", "EXTRA_INDEX_URL", "NO_INDEX", "CONSTRAINT":
                environment.pop(f"PIP_{name}", None)
            environment["PIP_CONFIG_FILE"] = os.devnull
        if self._offline:
            flags.append("--no-index")
        line = [self._python, "-m", "pip", command, *flags, *arguments]
        done = subprocess.run(line, env=environment, stdout=sys.stderr, cwd=self.path.parent)
        if done.returncode and remedy:
            sys.exit(f"pip failed, for the reason above. {remedy}")
        return not done.returncode

    def pack(self, target):
        if self.path.is_file():
            shutil.copyfile(self.path, target)
            return
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in (self.path / "pip").rglob("*"):
                if "__pycache__" not in file.parts:
                    archive.write(file, file.relative_to(self.path))


def _borrow_pip(work):
    if spec := importlib.util.find_spec("pip"):
        # Alone in a folder, or its neighbours would count as installed.
        (work / "borrowed").mkdir()
        (work / "borrowed/pip").symlink_to(Path(spec.origin).parent)
        return work / "borrowed"
    folders = [Path("/usr/share/python-wheels"), Path(os.__file__).parent / "ensurepip/_bundled"]
    for folder in folders:
        for wheel in folder.glob("pip-*.whl"):
            return wheel
    sys.exit(f"{sys.executable} has no pip. Run `apt install python3-pip`, or use a bundle.")


def package_wheel(given, pip, work):
    source = next(given.bundle.glob("package/*.whl")) if given.bundle else given.package
    if source.suffix == ".whl":
        return nvidia.Build.of_wheel(source)
    if not (source / "pyproject.toml").exists():
        sys.exit(f"{source} is not a clone of edge-agoe. Run the script in a clone or a bundle.")

    def litter(folder, names):
        top = {"build", "dist", "benchmark-results"} if Path(folder) == source else set()
        if "SHA256SUMS" in names:  # a bundle that was made inside the clone
            return names
        return [name for name in names if name in top or re.match(r"\.|__pyc|.*egg-info", name)]

    # On a copy: setuptools writes beside the source, and would pack stale files from build/.
    shutil.copytree(source, work / "source", ignore=litter, symlinks=True)
    remedy = "With no network, install from a bundle."
    pip.run("wheel", "--no-deps", "--wheel-dir", work / "package", work / "source", remedy=remedy)
    return nvidia.Build.of_wheel(next((work / "package").glob("*.whl")))


def fitted(given, package, builds, work):
    """The same wheel, with this station's needs. pip cannot swap one of them, or leave one out."""
    (work / "fitted").mkdir()
    path = work / "fitted" / package.place.name
    with zipfile.ZipFile(package.place) as plain, zipfile.ZipFile(path, "w") as changed:
        for item in plain.infolist():
            data = plain.read(item)
            if item.filename.endswith(".dist-info/METADATA"):
                if builds:
                    data = re.sub(
                        rb"(?m)^Requires-Dist: onnxruntime(?![\w.-])", rb"\g<0>-gpu", data
                    )
                if not has_torch(given):
                    names = rb"sentencepiece|timm|torch|torchvision"
                    data = re.sub(rb"(?m)^Requires-Dist: (%b)\b.*\n" % names, b"", data)
            elif item.filename.endswith(".dist-info/RECORD"):
                data = re.sub(rb"(\.dist-info/METADATA),[^\r\n]*", rb"\1,,", data)
            changed.writestr(item, data)
    return path


def has_torch(given):
    """Unless a flag says, it is as in the bundle, or else as in the serving version."""
    if given.torch is not None:
        return given.torch
    if given.bundle and not any(given.bundle.glob("*/torch-*.whl")):
        if any(given.serving.glob(f"{SITE}/torch-*")):
            sys.exit(
                "This bundle has no torch, so rounds would stop. To accept that, add --no-torch."
            )
        return False
    return not (given.serving / "no-torch").exists()


def download(index, wanted, folder, pip, **options):
    # That index alone: beside another, pip would prefer any build with a higher number.
    arguments = "--no-deps", "--only-binary=:all:", "--index-url", index, "--dest", folder
    return pip.run("download", *arguments, *wanted, only_given_sources=True, **options)


def torch_requirements(package):
    names = {re.match(r"[\w.-]+", line)[0]: line for line in package.about.requires}
    return [names["torch"], names["torchvision"]]


def cpu_builds(given, package, builds, pip, work):
    """The ordinary index's torch for Linux brings about 3 GB of CUDA's libraries."""
    has_gpu = builds or (Path("/dev/nvidiactl").exists() and not given.cpu)
    has_index = given.cpu_index or not os.environ.get("PIP_NO_INDEX")
    if has_gpu or given.bundle or not (has_torch(given) and has_index):
        return []
    wanted = *torch_requirements(package), "--retries=1"
    remedy = given.cpu_index and "Check --cpu-index."
    if not download(given.cpu_index or CPU_INDEX, wanted, work / "cpu", pip, remedy=remedy):
        print(NO_CPU_BUILDS, file=sys.stderr)
    return sorted((work / "cpu").glob("*.whl"))


def choose_builds(given, package, pip, work):
    if given.cpu:
        return {}
    places = []
    for number, source in enumerate(given.nvidia):
        if "://" in source:
            places.append(work / f"index-{number}")
            wanted = [*torch_requirements(package) * has_torch(given), "onnxruntime-gpu"]
            remedy = "Check that --nvidia is the index for this JetPack."
            download(source, wanted, places[-1], pip, remedy=remedy)
        elif Path(source).exists():
            places.append(Path(source).resolve())
        else:
            sys.exit(f"There is no file or folder {source}. Check --nvidia.")
    if given.bundle:
        places.append(given.bundle / "nvidia")
    places.append(given.serving / SITE)
    if given.l4t:
        places += map(Path, site.getsitepackages())
    names = nvidia.NAMES if has_torch(given) else ("onnxruntime-gpu",)
    builds, remarks = nvidia.find(places, names, nvidia.gpu_of(given.root, given.l4t))
    if not (given.l4t or given.nvidia or "onnxruntime-gpu" in builds):
        return {}
    for remark in remarks:
        print(remark, file=sys.stderr)
    required = names if given.l4t else ["onnxruntime-gpu"]
    if missing := [name for name in required if name not in builds]:
        sys.exit(NO_BUILDS.format(", ".join(missing)))
    for build in builds.values():
        print(f"Keeping {build.name} {build.about.version} from {build.place}.", file=sys.stderr)
    return builds


def constraints(given, builds):
    # No version is below 0, so whatever asks for the plain wheel fails, and overwrites nothing.
    return ["onnxruntime<0"] * bool(builds) + ["numpy<2"] * (given.l4t == JETPACK_6)


def resolve(command, given, package, builds, pip, work, *arguments):
    (work / "constraints.txt").write_text("\n".join(constraints(given, builds)))
    folders = [Path(source).resolve() for source in given.nvidia if Path(source).is_dir()]
    if given.bundle:
        folders += [given.bundle / "wheels", given.bundle / "nvidia"]
    pip.run(
        command,
        *arguments,
        "--constraint",
        work / "constraints.txt",
        *(f"--find-links={folder.as_uri()}" for folder in folders if folder.is_dir()),
        fitted(given, package, builds, work),
        remedy="Check the network and the free space, or that the bundle is for this JetPack. "
        "If NVIDIA's builds are too old, give newer ones with --nvidia.",
    )


def recipe(given, package, builds):
    """Equal for two versions that were made of the same things."""
    digest = hashlib.sha256()
    for file in sorted(SCRIPTS.iterdir()):
        if file.suffix in (".sh", ".py", ".service", ".rules"):
            digest.update(file.read_bytes())
    versions = sorted((build.name, build.about.version) for build in builds.values())
    wheels = sorted(path.name for path in given.bundle.glob("wheels/*.whl")) if given.bundle else []
    parts = (
        SITE,
        sorted(package.files()),
        versions,
        constraints(given, builds),
        wheels,
        has_torch(given),
    )
    digest.update(repr(parts).encode())
    return digest.hexdigest()


def make_version(given, work):
    target = given.target
    venv.create(target, symlinks=True)
    pip = Pip(target / "bin/python", work, given.bundle)
    package = package_wheel(given, pip, work)
    builds = choose_builds(given, package, pip, work)
    wanted, served = recipe(given, package, builds), given.serving / "recipe"
    if not given.rebuild and served.exists() and served.read_text() == wanted:
        shutil.rmtree(target)
        return
    libraries = nvidia.libraries_beside(builds["torch"]) if "torch" in builds else []
    for build in [*builds.values(), *libraries]:
        if not build.is_wheel:
            build.link_into(target / SITE)
    pins = [build.requirement for build in builds.values()]
    pins += cpu_builds(given, package, builds, pip, work)
    resolve("install", given, package, builds, pip, work, *pins)
    if not has_torch(given):
        (target / "no-torch").touch()
    (target / "recipe").write_text(wanted)


def make_bundle(given, work):
    target = given.target
    venv.create(work / "venv", symlinks=True)
    pip = Pip(work / "venv/bin/python", work, None)
    package = package_wheel(given, pip, work)
    builds = choose_builds(given, package, pip, work)
    for name in "package", "nvidia", "wheels":
        (target / name).mkdir()
    package.pack_into(target / "package")
    pip.pack(target / "pip.zip")
    libraries = nvidia.libraries_beside(builds["torch"]) if "torch" in builds else []
    packed = [build.pack_into(target / "nvidia") for build in [*builds.values(), *libraries]]
    pins = *packed, *cpu_builds(given, package, builds, pip, work)
    resolve("wheel", given, package, builds, pip, work, "--wheel-dir", target / "wheels", *pins)
    for wheel in [*packed, package.place]:
        (target / "wheels" / wheel.name).unlink(missing_ok=True)


def main():
    def path(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["version", "bundle"])
    parser.add_argument("target", type=path, help="stays absent if the serving version is the same")
    parser.add_argument("--package", type=path, help="a clone or a wheel")
    parser.add_argument("--bundle", type=path)
    parser.add_argument("--serving", type=path, required=True, help="the present environment")
    parser.add_argument("--l4t", type=int, required=True, help="0 on a machine that is no Jetson")
    parser.add_argument("--nvidia", action="append", default=[])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--cpu-index")
    parser.add_argument("--torch", action=argparse.BooleanOptionalAction)
    parser.add_argument("--root", type=path, default="/")
    parser.add_argument("--rebuild", action="store_true")
    given = parser.parse_args()
    if given.cpu and given.nvidia:
        sys.exit("--cpu and --nvidia contradict each other. Give one of them.")
    try:
        with tempfile.TemporaryDirectory() as work:
            (make_version if given.kind == "version" else make_bundle)(given, Path(work))
    except OSError as error:
        sys.exit(f"{error}. Check the disk's free space and the paths, and run this again.")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
