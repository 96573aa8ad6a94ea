"""An arm64 machine under QEMU, with no network. Commands reach it through QEMU's guest agent."""

import base64
import json
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

PATIENCE_SECONDS = 3600
# Each of these defences makes the emulator translate code or addresses again.
_FOR_SPEED = "mitigations=off nokaslr norandmaps"


def emulator(folder, disk, log, command_line="", cores=1):
    """With more than one core, emulation is much slower."""
    return [
        *("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a76"),
        *("-smp", str(cores), "-m", "4096", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-kernel", folder / "vmlinuz", "-initrd", folder / "initrd", "-serial", f"file:{log}"),
        *("-append", f"console=ttyAMA0 panic=-1 rw {_FOR_SPEED} {command_line}"),
        *("-drive", f"file={disk},if=virtio"),
    ]


def wait_for(condition, seconds=PATIENCE_SECONDS, pause=1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The guest made no progress."
        time.sleep(pause)
    return result


class Channel:
    """The monitor and the agent both take a line of JSON, and answer with one."""

    def __init__(self, path):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(PATIENCE_SECONDS)
        wait_for(lambda: self._socket.connect_ex(str(path)) == 0, 60)
        self._lines = self._socket.makefile("rb")

    def ask(self, command, arguments=None):
        self._socket.sendall(
            json.dumps({"execute": command, "arguments": arguments or {}}).encode()
        )
        for reply in map(json.loads, self._lines):
            assert "error" not in reply, reply
            if "return" in reply:
                return reply["return"]
        raise ConnectionError("The guest has stopped.")


class Guest:
    """`supplies` is a disk that it reads at /mnt, in place of a stick."""

    def __init__(self, folder, disk, supplies):
        self.folder, self.disk, self.supplies = folder, disk, supplies
        self._sockets = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._numbers = count()

    def power_on(self, cores=1):
        monitor, agent = (Path(self._sockets.name) / name for name in ("monitor", "agent"))
        self._process = subprocess.Popen(
            [
                *emulator(self.folder, self.disk, self.disk.with_suffix(".log"), cores=cores),
                *("-drive", f"file={self.supplies},if=virtio,format=raw,readonly=on"),
                *("-qmp", f"unix:{monitor},server=on,wait=off", "-device", "qemu-xhci"),
                *("-chardev", f"socket,id=agent,path={agent},server=on,wait=off"),
                *("-device", "virtio-serial"),
                *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
            ]
        )
        self._monitor, self._agent = Channel(monitor), Channel(agent)
        self._monitor.ask("qmp_capabilities")
        self.run("mount -o ro /dev/vdb /mnt")
        return self

    def cut_power(self):
        """All that the guest's kernel has not written is lost."""
        self._process.kill()
        self._process.wait()

    def shut_down(self):
        with suppress(ConnectionError):
            self.run("systemctl poweroff")
        self._process.wait(PATIENCE_SECONDS)

    def run(self, script, *, succeeds=True):
        """Its standard output, or its standard error if it is meant to fail."""
        arguments = {"path": "/bin/bash", "arg": ["-elc", script], "capture-output": True}
        process, start = self._agent.ask("guest-exec", arguments), time.monotonic()
        while not (ended := self._agent.ask("guest-exec-status", process))["exited"]:
            assert time.monotonic() < start + PATIENCE_SECONDS, script
            time.sleep(0.5)
        out, error = (base64.b64decode(ended.get(f"{n}-data", "")).decode() for n in ("out", "err"))
        print(f"{time.monotonic() - start:5.0f} s  {script}", flush=True)
        assert succeeds is None or (ended.get("exitcode") == 0) == succeeds, out + error
        return (error if succeeds is False else out).strip()

    def insert(self, card):
        """In a new USB reader."""
        reader = self._reader = f"reader{next(self._numbers)}"
        slot = {
            "driver": "scsi-hd",
            "id": f"{reader}-slot",
            "bus": f"{reader}.0",
            "removable": True,
        }
        self._monitor.ask("device_add", {"driver": "usb-bot", "id": reader})
        self._monitor.ask("device_add", slot | {"drive": self._node_of(card)})
        self._monitor.ask("qom-set", {"path": reader, "property": "attached", "value": True})

    def unplug_reader(self):
        self._monitor.ask("device_del", {"id": self._reader})

    def pull_card(self):
        """The reader stays plugged in."""
        self._monitor.ask("eject", {"id": f"{self._reader}-slot", "force": True})

    def put_in_reader(self, card):
        medium = {"id": f"{self._reader}-slot", "filename": str(card), "format": "raw"}
        self._monitor.ask("blockdev-change-medium", medium)

    def _node_of(self, card):
        name, file = f"card{next(self._numbers)}", {"driver": "file", "filename": str(card)}
        self._monitor.ask("blockdev-add", {"driver": "raw", "node-name": name, "file": file})
        return name
