"""Running tx, and running Python on a pseudo-terminal."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
import torch

from tensor_explorer import _binary

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

TIMEOUT = 120


def tx(*arguments, status=0):
    done = _binary.run(*map(str, arguments))
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def ask(path, expression):
    """The value of an expression in the file's entries."""
    return json.loads(tx("--json", "--unpack", path, "-e", expression))


def names(path):
    return [json.loads(line)["name"] for line in tx("--json", path).splitlines()]


def layout(path, name):
    found = ask(path, name)
    return tuple(found["shape"]), tuple(found["strides"]), found["offset"]


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert done.returncode == 0, done.stderr
    return done


def line_of(marker):
    """The line of the calling test that ends in the comment."""
    code = sys._getframe(1).f_code
    lines = enumerate(Path(code.co_filename).read_text(encoding="utf-8").splitlines(), start=1)
    return next(number for number, line in lines if number > code.co_firstlineno and line.endswith(f"# {marker}"))


class Terminal:
    """A program whose controlling terminal is a pseudo-terminal. `temporary` is its folder for temporary files."""

    def __init__(self, command, folder):
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
        self.first_modes = self.modes()
        self.output, self._seen = "", 0
        settings = {"TERM": "xterm-256color", "TMPDIR": str(self.temporary), "TX_STATE_DIR": str(folder / "state")}
        settings |= {"IPYTHONDIR": str(folder / "ipython"), "PROMPT_TOOLKIT_NO_CPR": "1", "PS1": "shell> "}
        self.process = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=folder,
            env=os.environ | settings,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def modes(self):
        return termios.tcgetattr(self.master)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Waits for the text, after whatever was last expected."""
        self.wait_until(lambda: text in self.output[self._seen :], text)
        self._seen = self.output.index(text, self._seen) + len(text)

    def wait_until(self, condition, what):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, f"no {what!r} in {self.output[-3000:]!r}"
            if select.select([self.master], [], [], 0.02)[0]:
                self.output += os.read(self.master, 1 << 16).decode(errors="replace")

    def expect_explorer(self):
        self.expect("\x1b[?1049h")
        self.expect("\x1b[?25")

    def expect_words(self, words):
        """Waits for the explorer to draw the words. It moves the cursor in place of writing spaces."""
        wanted = words.replace(" ", "")
        self.wait_until(lambda: wanted in re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]| ", "", self.output), words)

    def evaluate(self, expression, answer):
        """Checks an expression in the explorer, by a file that it writes."""
        path = self.temporary.parent / f"answer{len(self.output)}.npy"
        self.send(f'\x1b[200~save(tensor(({expression}) == {answer!r}), "{path.name}")\x1b[201~\r')
        self.wait_until(path.exists, expression)
        assert path.read_bytes()[-1] == 1, expression

    def quit_explorer(self):
        self.send("\x04")
        self.expect("\x1b[?1049l")

    def explorer_id(self):
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text(encoding="ascii").split()[0])
