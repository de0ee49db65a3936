"""Look at a running program's tensors with tx, record a model's activations, and find its copies.

Each call imports what it needs, so that importing this module costs next to nothing.
"""

from __future__ import annotations

import sys

from ._trace import Trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from os import PathLike

    import torch

__all__ = ["Trace", "record", "show", "snapshot", "trace"]


def show(*tensors: object, **named: object) -> None:
    """Open the explorer on these tensors, or with no argument on the caller's variables.

    It returns on quitting. A notebook gets the figure instead, and a program with no terminal the listing.
    """
    from . import _show, _snapshot

    _show.show(_snapshot.Snapshot.of_call(sys._getframe(1), tensors, named))


def snapshot(path: str | PathLike[str], *tensors: object, **named: object) -> None:
    """Write what `show` would open to a safetensors file, with strides, offsets and sharing."""
    from . import _file, _snapshot

    taken = _snapshot.Snapshot.of_call(sys._getframe(1), tensors, named)
    with _file.replacing(path) as file:
        taken.write(file)


def record(model: torch.nn.Module, path: str | PathLike[str]) -> AbstractContextManager[None]:
    """Within the `with` block, save the model's inputs and each submodule's output, for `tx diff`."""
    from . import _record

    return _record.recording(model, path)


def trace() -> Trace:
    """Within the `with` block, find the copies that PyTorch makes to change layout, dtype or device."""
    return Trace()
