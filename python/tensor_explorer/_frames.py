"""Which line of the stack is the user's."""

import functools
import os
import re
from types import FrameType

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]([^/\\]+)")


@functools.lru_cache(maxsize=4096)
def _library(file: str) -> str | None:
    """The installed package that the file belongs to, "" for Python's own, and None for the user's."""
    if installed := INSTALLED.match(file):
        return installed[1]
    return "" if file.startswith((STANDARD_LIBRARY, "<frozen ")) else None


def users_line(frame: FrameType | None) -> tuple[str, int] | None:
    """The innermost line of the user's code, or of the model's if an installed package defines it.

    So a copy within einops or `torch.nn` goes to the line that called them, and one within a model from
    transformers to its line there. None if this package's own call made the copy.
    """
    innermost: dict[str, FrameType] = {}
    while frame:
        module = frame.f_globals.get("__name__") or ""
        if module == f"{__package__}._torch":
            return None
        if module.partition(".")[0] not in ("torch", __package__):
            library = _library(frame.f_code.co_filename)
            if library is None:
                return _line(frame)
            if library:
                innermost.setdefault(library, frame)
                if frame.f_code.co_name == "forward":
                    return _line(innermost[library])
        frame = frame.f_back
    return next(map(_line, innermost.values()), ("<unknown>", 0))


def _line(frame: FrameType) -> tuple[str, int]:
    return frame.f_code.co_filename, frame.f_lineno
