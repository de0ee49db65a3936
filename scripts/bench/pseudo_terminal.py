"""Run a program on a pseudo-terminal, for the scripts that watch the explorer."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import tempfile
import termios
import time

TIMEOUT = 30


class Terminal:
    """A running tx, with a history of its own. `output` collects all that it writes."""

    def __init__(self, command: list[str], columns: int, rows: int) -> None:
        self.state = tempfile.TemporaryDirectory()
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        settings = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "TX_STATE_DIR": self.state.name}
        self.output = bytearray()
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, env=settings, start_new_session=True
        )
        os.close(slave)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        self.state.cleanup()

    def send(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read(self, seconds: float) -> bytes:
        """What arrives next, or nothing if that takes longer."""
        arrived = os.read(self.master, 1 << 20) if select.select([self.master], [], [], seconds)[0] else b""
        self.output += arrived
        return arrived

    def wait_for_frame(self) -> None:
        """A frame ends by showing or hiding the caret."""
        start = len(self.output)
        while self.output.find(b"\x1b[?25", start) < 0:
            if not self.read(TIMEOUT):
                raise TimeoutError("tx drew no frame")

    def settle(self, seconds: float) -> None:
        """Reads until tx has been quiet for so long."""
        while self.read(seconds):
            pass
