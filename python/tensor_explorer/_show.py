"""A snapshot in the explorer, in a notebook, or as a listing."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import _binary
from ._snapshot import Snapshot

# The most that one figure holds.
MAX_DRAWN = 8

# Ends bracketed paste, the mouse's reports and the alternate screen, and shows the cursor.
LEAVE_SCREEN = "\x1b[?2004l\x1b[?1006l\x1b[?1015l\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1049l\x1b[?25h"


def show(snapshot: Snapshot) -> None:
    # The file has no name, or on Windows goes with its handle, so not even a killed process leaves it behind.
    with tempfile.TemporaryFile(prefix="tx-") as file:
        snapshot.write(file)
        path, shared = (file.name, []) if os.name == "nt" else (f"/dev/fd/{file.fileno()}", [file.fileno()])
        if _is_notebook():
            _display(snapshot, path, shared)
        elif _has_terminal():
            _explore(path, shared)
        else:
            _list(path, shared)


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _has_terminal() -> bool:
    """Python's own streams may have been replaced, and tx gets the descriptors, so both count."""
    return os.isatty(0) and os.isatty(1) and sys.stdout is not None and sys.stdout.isatty()


def _list(path: str, shared: list[int]) -> None:
    done = _binary.must_run(path, pass_fds=shared)
    # What was skipped has had its warning.
    notes = [line for line in done.stderr.splitlines(keepends=True) if " is skipped: " not in line]
    _print("".join([done.stdout, *notes]).replace(f"{path}: ", ""))


def _print(text: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


def _display(snapshot: Snapshot, path: str, shared: list[int]) -> None:
    """The figure has each tensor's layout. The listing adds sharing, devices, and whatever was not drawn."""
    if drawn := snapshot.leaves[:MAX_DRAWN]:
        views = ", ".join(f"{leaf.name!r}: shown" + "".join(f"[{key!r}]" for key in leaf.keys) for leaf in drawn)
        with tempfile.TemporaryDirectory(prefix="tx-") as folder:
            figure = Path(folder, "figure.svg")
            script = f"shown = load({path!r}); views = {{{views}}}; draw(views); draw(views, {str(figure)!r})"
            text = _binary.must_run(script=script, pass_fds=shared).stdout
            forms = {"image/svg+xml": figure.read_text(encoding="utf-8"), "text/plain": text}
        sys.modules["IPython.display"].display(forms, raw=True)
    _list(path, shared)


def _explore(path: str, shared: list[int]) -> None:
    sys.stdout.flush()
    with _terminal_kept():
        explorer = subprocess.Popen([_binary.path(), "--unpack", path], pass_fds=shared)
        try:
            status = _wait(explorer)
        except BaseException:
            explorer.terminate()
            explorer.wait()
            raise
    if status < 0:
        _print(LEAVE_SCREEN)
    if status != 0:
        print(f"tx ended with status {status}", file=sys.stderr)


@contextlib.contextmanager
def _terminal_kept() -> Iterator[None]:
    """tx restores the terminal's modes itself, unless it is killed."""
    if sys.platform == "win32":
        yield
        return
    import termios

    modes = termios.tcgetattr(0)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, modes)


def _wait(explorer: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return explorer.wait()
    while os.WIFSTOPPED(status := os.waitpid(explorer.pid, os.WUNTRACED)[1]):
        # Ctrl-Z has stopped tx alone, and the shell takes over only when the whole job stops.
        os.killpg(0, signal.SIGTSTP)
        os.kill(explorer.pid, signal.SIGCONT)
    explorer.returncode = os.waitstatus_to_exitcode(status)
    return explorer.returncode
