"""The `tx` program that came in this module's wheel."""

import functools
import os
import subprocess
from pathlib import Path
from typing import Any

NAME = "tx.exe" if os.name == "nt" else "tx"


@functools.cache
def _installed() -> Path:
    # Imported here since it is slow, and TX_BINARY does without it.
    import importlib.metadata

    site = Path(__file__).parent.parent
    wheels = importlib.metadata.distributions(name="tensor-explorer")
    listed = [Path(str(file.locate())) for wheel in wheels for file in wheel.files or [] if file.name == NAME]
    # `pip install --target` lists the program in one place and puts it in another.
    for path in [site / "bin" / NAME, *listed]:
        if path.is_file():
            return path
    raise FileNotFoundError("the tx program is missing: install tensor-explorer again, or set TX_BINARY to its path")


def path() -> str:
    return os.environ.get("TX_BINARY") or str(_installed())


def run(*arguments: str, script: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
    """Run tx with no terminal. It runs `script` if there is one."""
    command = [path(), "--color=never", *arguments]
    return subprocess.run(command, input=script, capture_output=True, encoding="utf-8", check=False, **options)


def must_run(*arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
    done = run(*arguments, **options)
    if done.returncode != 0:
        raise RuntimeError(f"tx failed: {done.stderr.strip()}")
    return done
