import os
import random
import shutil
import signal
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support import Terminal, python

from tensor_explorer import show

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks at /proc")

ARRAY = "import numpy as np; from tensor_explorer import show; a = np.arange(6).reshape(2, 3).T"


def script(folder, code):
    (folder / "script.py").write_text(code, encoding="utf-8")
    return Terminal([sys.executable, "script.py"], folder)


def test_a_script_opens_the_explorer_and_gets_its_terminal_back(tmp_path):
    code = f"""{ARRAY}
import torch
x = torch.arange(24).view(2, 3, 4)
show(x, a, k=x[1].T)
print("read", input("back>"), x[0, 0, 0].item())
"""
    with script(tmp_path, code) as terminal:
        terminal.expect_explorer()
        terminal.evaluate("k.stride(), k.storage_offset(), overlaps(x, k), a.strides", ((1, 4), 12, True, (8, 24)))
        terminal.evaluate("x.fill_(9).sum().item()", 216)
        terminal.quit_explorer()
        terminal.expect("back>")
        assert terminal.modes() == terminal.first_modes
        terminal.send("typed\r")
        terminal.expect("read typed 0")
        assert terminal.process.wait() == 0
        assert not [path for path in terminal.temporary.iterdir() if path.is_file()]


def test_at_a_pdb_prompt_it_shows_the_stopped_frame(tmp_path):
    code = f"{ARRAY}\ndef forward(q, heads):\n    breakpoint()\n    return q\nforward(a[1:], 3)\nprint('went on')"
    with script(tmp_path, code) as terminal:
        for call, expression, answer in ("show()", "q.shape, heads", ((2, 2), 3)), ("show(q)", "q[0, 0].item()", 1):
            terminal.expect("(Pdb)")
            terminal.send(f"{call}\r")
            terminal.expect_explorer()
            terminal.evaluate(expression, answer)
            terminal.quit_explorer()
        terminal.expect("(Pdb)")
        terminal.send("c\r")
        terminal.expect("went on")


def test_in_ipython_it_shows_the_users_variables_only(tmp_path):
    with Terminal([sys.executable, "-m", "IPython", "--no-banner", "--colors=nocolor"], tmp_path) as terminal:
        terminal.expect("In [1]")
        terminal.send(f"{ARRAY}; a\r")
        terminal.expect("In [2]")
        terminal.send("show()\r")
        terminal.expect_explorer()
        terminal.evaluate("a.strides", (8, 24))
        terminal.quit_explorer()
        terminal.expect("In [3]")
        terminal.send(
            "import tensor_explorer; tensor_explorer.snapshot('s'); print(b'Out' in open('s', 'rb').read())\r"
        )
        terminal.expect("False")


@on_linux
def test_its_file_is_private_and_goes_even_if_python_is_killed(tmp_path):
    with script(tmp_path, f"{ARRAY}; show(a)") as terminal:
        terminal.expect_explorer()
        opened = Path(f"/proc/{terminal.process.pid}/fd").iterdir()
        (file,) = (link.stat() for link in opened if link.readlink().parent == terminal.temporary)
        assert (stat.S_IMODE(file.st_mode), file.st_nlink) == (0o600, 0)
    assert not list(terminal.temporary.iterdir())


@on_linux
def test_the_terminal_comes_back_even_if_tx_is_killed(tmp_path):
    with script(tmp_path, f"{ARRAY}; show(a); input('back>')") as terminal:
        terminal.expect_explorer()
        os.kill(terminal.explorer_id(), signal.SIGKILL)
        terminal.expect("\x1b[?1049l")
        terminal.expect("back>")
        assert terminal.modes() == terminal.first_modes


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no shell with job control")
def test_ctrl_z_stops_the_whole_job(tmp_path):
    (tmp_path / "script.py").write_text(f"{ARRAY}; show(a); print('went on')", encoding="utf-8")
    with Terminal(["env", "HISTFILE=", "bash", "--norc", "-i"], tmp_path) as terminal:
        terminal.send(f"{sys.executable} script.py\r")
        terminal.expect_explorer()
        terminal.send("\x1a")
        terminal.expect("Stopped")
        terminal.send("fg\r")
        terminal.expect_explorer()
        terminal.quit_explorer()
        terminal.expect("went on")


def test_with_no_terminal_it_prints_the_listing(capsys):
    x = torch.ones(2, 3)
    with pytest.warns(UserWarning, match="label is skipped"):
        show(x, row=x[1], label="text")
    headline, first, second = capsys.readouterr().out.splitlines()
    assert headline.startswith("snapshot, 2 tensors")
    assert first.split()[:2] == ["x", "f32"]
    assert second.endswith("view of x, offset 3")


def test_the_listing_says_what_is_not_as_it_was(capsys):
    show(part=np.ones(4 << 20)[7:9])
    assert capsys.readouterr().out.endswith("the memory around part was too large to save, and reads as zeros\n")


def test_it_leaves_piped_input_to_the_program():
    assert python(f"{ARRAY}; show(a); print(input())", input="mine\n").stdout.endswith("[1, 3]\nmine\n")


def test_in_a_notebook_it_displays_the_figure_and_the_layout(tmp_path):
    manager = pytest.importorskip("ipykernel.inprocess.manager")
    code = f"""
from {manager.__name__} import InProcessKernelManager
kernels = InProcessKernelManager()
kernels.start_kernel()
client = kernels.client()
client.start_channels()
client.execute({ARRAY!r} + "; show(a, more={{'it\\\\'s': [a[::-1]] * 9}})")
with open("shown", "w") as shown:
    for message in client.iopub_channel.get_msgs():
        parts = message["content"] | message["content"].get("data", {{}})
        print(*(parts.get(part, "") for part in ("image/svg+xml", "text", "evalue")), file=shown)
"""
    python(code, cwd=tmp_path, env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    figure, _, listing = (tmp_path / "shown").read_text(encoding="utf-8").partition("</svg>")
    assert "<svg" in figure and "strides (-1, 3)" in figure, figure
    assert "more.it's.8" in listing


def test_it_leaves_every_random_state_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    show(torch.ones(3), np.ones(2))
    assert states() == before
