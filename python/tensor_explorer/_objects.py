"""Telling tensors and containers from other objects, without importing any library."""

import dataclasses
import sys
import types
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _dlpack, _interface
from ._view import Unsupported, View

# Containers are followed this deep.
MAX_DEPTH = 32


def is_from(value: object, module: str, name: str) -> bool:
    """Whether it is of that class. Nothing can be unless the module has been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: object) -> bool:
    protocols = ("__dlpack__", "__array_interface__")
    if any(hasattr(type(value), name) for name in protocols):
        return True
    # Asking the object itself would run the `__getattr__` of every lazy module and proxy in sight.
    try:
        own = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return False
    return not isinstance(value, type) and any(name in own for name in protocols)


def view(tensor: object) -> View:
    try:
        if is_from(tensor, "torch", "Tensor"):
            from . import _torch

            return _torch.view(tensor)  # type: ignore[arg-type]
        if is_from(tensor, "numpy", "ndarray") or is_from(tensor, "numpy", "generic"):
            return _interface.numpy_view(tensor)
        return _dlpack.view(tensor) if hasattr(tensor, "__dlpack__") else _interface.view(tensor)
    except Unsupported:
        raise
    except Exception as error:
        # A library can refuse in any way, and one refusal must not hide the other tensors.
        raise Unsupported(f"a {type(tensor).__name__} that does not give up its data ({error})") from error


def items(value: Any) -> Iterable[tuple[object, object]] | None:
    """What a container holds, by key or index. None for anything else."""
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple | deque):
        return enumerate(value)
    if isinstance(value, types.SimpleNamespace):
        return vars(value).items()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    return None


def walk(value: object, name: str, within: tuple[int, ...] = ()) -> Iterator[tuple[str, object]]:
    """The value and all that it holds, under dotted names."""
    yield name, value
    if not is_tensor(value) and id(value) not in within and len(within) < MAX_DEPTH:
        for key, item in items(value) or ():
            yield from walk(item, f"{name}.{key}", (*within, id(value)))


def tensors_in(value: object, name: str) -> Iterator[tuple[str, object]]:
    return (found for found in walk(value, name) if is_tensor(found[1]))


def warn(notes: Iterable[str]) -> None:
    """Warn at the line that called this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in (__package__, "contextlib"):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(f"tx: {note}", stacklevel=level)
