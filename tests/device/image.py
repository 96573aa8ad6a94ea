"""The guest's disks, made with no Arm program running on the host."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.device.guest import emulator

SUITE, PYTHON, GLIBC = "bookworm", "3.11", 36
PACKAGES = "systemd-sysv,udev,dbus,kmod,python3,python3-pip-whl,qemu-guest-agent"
# The last release whose wheel for Arm, on the ordinary index, has no CUDA libraries.
CPU_TORCH = "torch<2.10"

_INIT = """#!/bin/busybox sh
busybox mount -t proc proc /proc
busybox mount -t devtmpfs dev /dev
for module in {modules}; do busybox insmod $module; done
until busybox mount /dev/vda /root; do busybox sleep 1; done
exec busybox switch_root /root ${{program:-/sbin/init}}
"""
_SECOND_STAGE = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
/debootstrap/debootstrap --second-stage && echo "Debian is installed."
rm /second-stage /var/cache/apt/archives/*.deb
mount -t proc proc /proc
sync
echo u >/proc/sysrq-trigger
sleep 2
echo o >/proc/sysrq-trigger
sleep 60
"""


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout.decode()


def make_debian(folder, disk):
    """Also leaves the kernel and its initrd in `folder`. Debian's own scripts run in the guest."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root, kernel = Path(scratch, "root"), Path(scratch, "kernel")
        minimal = "--foreign", "--arch=arm64", "--variant=minbase", f"--include={PACKAGES}"
        call("debootstrap", *minimal, SUITE, root)
        only = "--variant=extract", "--arch=arm64", "--include=linux-image-arm64,busybox-static"
        call("mmdebstrap", *only, SUITE, kernel)
        (modules,) = (kernel / "lib/modules").iterdir()
        call("depmod", "--basedir", kernel, modules.name)
        shutil.copyfile(kernel / f"boot/vmlinuz-{modules.name}", folder / "vmlinuz")
        _make_initrd(kernel, modules.name, folder / "initrd")
        shutil.copytree(modules, root / "usr/lib/modules" / modules.name, symlinks=True)
        _write_program(root / "second-stage", _SECOND_STAGE)
        filesystem_of(root, raw := Path(scratch, "raw"), "12G")
        log = disk.with_suffix(".log")
        call("qemu-img", "convert", "-O", "qcow2", raw, disk)
        call(*emulator(folder, disk, log, "program=/second-stage"))
        assert "Debian is installed." in log.read_text(), f"See {log}."


def fetch_wheels(projects, folder):
    """All that these folders' projects need on the guest. pip alone would go by the host's kind."""
    platform = f"--python-platform=aarch64-manylinux_2_{GLIBC}", f"--python-version={PYTHON}"
    resolve = "uv", "pip", "compile", "--quiet", "--system-certs", *platform, "--constraint=-"
    sources = [project / "pyproject.toml" for project in projects]
    with tempfile.NamedTemporaryFile("w") as pins:
        pins.write(call(*resolve, *sources, input=CPU_TORCH.encode()))
        pins.flush()
        download_wheels(folder, "--requirement", pins.name)


def download_wheels(folder, *wanted):
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, GLIBC + 1))]
    platforms = (f"--platform={tag}_aarch64" for tag in tags)
    flags = "--quiet", "--no-deps", f"--python-version={PYTHON}", f"--dest={folder}"
    call("pip", "download", *flags, *platforms, *wanted)


def filesystem_of(folder, disk, size):
    disk.unlink(missing_ok=True)
    call("mke2fs", "-q", "-t", "ext4", "-d", folder, disk, size)
    return disk


def overlay(base, disk):
    call("qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b", base, disk)
    return disk


def make_card(disk, serial, files):
    """As a camera formats one: a partition of FAT32, with the pictures under DCIM."""
    with disk.open("wb") as file:
        file.truncate(64 << 20)
    call("sfdisk", "--quiet", disk, input=b"2048,,c")
    volume = "-i", f"{disk}@@1M"
    call("mformat", *volume, "-F", "-N", serial)
    call("mmd", *volume, "::DCIM", "::DCIM/100MEDIA")
    call("mcopy", *volume, *files, "::DCIM/100MEDIA")
    return disk


def _make_initrd(kernel, version, target):
    wanted = "--all", "virtio_pci", "virtio_blk", "crc32c_generic", "ext4"
    lines = call("modprobe", "--dirname", kernel, "-S", version, "--show-depends", *wanted)
    paths = (line.split()[1] for line in lines.splitlines() if line.startswith("insmod"))
    modules = [Path(path) for path in dict.fromkeys(paths)]
    for name in "bin", "dev", "proc", "root":
        (root := kernel / "initrd").joinpath(name).mkdir(parents=True)
    shutil.copy(kernel / "bin/busybox", root / "bin")
    for module in modules:
        shutil.copy(module, root)
    _write_program(root / "init", _INIT.format(modules=" ".join(each.name for each in modules)))
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    call("cpio", "--quiet", "-o", "-H", "newc", "-O", target, input=names.encode(), cwd=root)


def _write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)
