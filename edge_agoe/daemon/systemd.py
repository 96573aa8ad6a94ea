"""Messages to systemd, for a unit of Type=notify. Outside one they do nothing."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address:
        # A message that cannot be sent at once is dropped, so that systemd never stalls the daemon.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            abstract = address.startswith("@")
            target = "\0" + address[1:] if abstract else address
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, target)
