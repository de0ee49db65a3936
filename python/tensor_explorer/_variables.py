"""The names that the caller knows its tensors by."""

import dis
import itertools
from collections import ChainMap, UserDict
from collections.abc import Mapping
from types import FrameType

from . import _objects

# How many of a container's items are searched for a tensor. A notebook's variables can hold a whole corpus.
MAX_SEARCHED = 10_000

LOADS = ("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")


def of_arguments(frame: FrameType, tensors: tuple[object, ...], named: dict[str, object]) -> dict[str, object]:
    """The arguments of the call that `frame` is making. One that is no variable goes by its position."""
    scope = ChainMap(dict(frame.f_locals), frame.f_globals)
    # Several variables can hold one tensor, so those that the code has just loaded come first.
    candidates = [*_loaded(frame), *(name for name in scope if not name.startswith("_"))] if tensors else []
    found: dict[str, object] = {}
    for position, tensor in reversed(list(enumerate(tensors, start=1))):
        holders = (name for name in candidates if name in scope and scope[name] is tensor)
        name = next((name for name in holders if name not in found and name not in named), f"arg{position}")
        while name in found or name in named:
            name += "_"
        found[name] = tensor
    return dict(reversed(found.items())) | named


def _loaded(frame: FrameType) -> list[str]:
    """The variables that the frame's code reads before its current instruction, the latest first."""
    names: list[str] = []
    for step in dis.get_instructions(frame.f_code):
        if step.offset < frame.f_lasti and any(load in step.opname for load in LOADS):
            names.extend(step.argval if isinstance(step.argval, tuple) else [step.argval])
    return names[::-1]


def of_frame(frame: FrameType) -> dict[str, object]:
    """The frame's tensors and containers of them, with the numbers and shapes that its lines may need."""
    return {
        name: value
        for name, value in frame.f_locals.items()
        # IPython keeps earlier results in `_`, `_1` and `Out`.
        if not name.startswith("_") and value is not frame.f_globals.get("_oh", ...) and _is_of_interest(value)
    }


def _is_of_interest(value: object) -> bool:
    if isinstance(value, int | float):
        return True
    if isinstance(value, tuple) and value and all(isinstance(item, int) for item in value):
        return True
    # Other mappings can be files or databases, which nobody asked to have read.
    if isinstance(value, Mapping) and not isinstance(value, dict | UserDict):
        return False
    return any(_objects.is_tensor(item) for _, item in itertools.islice(_objects.walk(value, ""), MAX_SEARCHED))
