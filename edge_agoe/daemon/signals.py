"""What wakes the daemon: a signal, or another thread."""

import select
import signal
import socket
import time
from contextlib import suppress


class Signals:
    """SIGTERM and SIGINT ask for a stop, which comes after the current transaction."""

    def __init__(self) -> None:
        self.stop = self.rescan = False
        # Before Python 3.11 a lock's timeout goes by the wall clock, and so does a queue's.
        self._sender, self._receiver = socket.socketpair()

    def listen(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # Under nohup, the terminal's own hang-up must stay ignored by the children too.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._caught)

    def wake(self) -> None:
        with suppress(BlockingIOError):
            self._sender.send(b"!", socket.MSG_DONTWAIT)

    def wait(self, seconds: float) -> None:
        """Until woken, or for that long at most."""
        if select.select([self._receiver], [], [], seconds)[0]:
            self._receiver.recv(2**16)

    def sleep(self, seconds: float) -> None:
        """Only a stop cuts this short."""
        end = time.monotonic() + seconds
        while not self.stop and (left := end - time.monotonic()) > 0:
            self.wait(left)

    def _caught(self, number: int, _: object) -> None:
        self.rescan |= number == signal.SIGHUP
        self.stop |= number != signal.SIGHUP
        self.wake()
