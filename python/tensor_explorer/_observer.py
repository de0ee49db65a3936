"""What is noted of PyTorch's operations: each copy, and how each tensor that is not contiguous came to be so."""

import contextlib
import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
from torch import Tensor

from . import _frames, _torch
from ._copies import KEEPS_ORDER, Copy, Layout, Site, Step, Tally

# The views of one storage that are remembered.
MAX_VIEWS = 512

SPELLINGS = {"_to_copy": "to", "numpy_T": "T"}

# The axis, start, stop and step of `aten::slice`.
SLICE_DEFAULTS: list[Any] = [0, None, None, 1]

# Each running trace, with its thread.
_tallies: list[tuple[int, Tally]] = []
_steps: "weakref.WeakKeyDictionary[torch.UntypedStorage, dict[Hashable, Step]]" = weakref.WeakKeyDictionary()


class _Running(threading.local):
    call: "Call | None" = None


_running = _Running()


@contextlib.contextmanager
def counting(tally: Tally) -> Iterator[None]:
    entry = (threading.get_ident(), tally)
    _tallies.append(entry)
    try:
        yield
    finally:
        _tallies.remove(entry)
        if not _tallies:
            _steps.clear()


def _watchers() -> list[tuple[int, Tally]]:
    """A thread with no trace of its own is one that runs a GPU's part of a backward pass."""
    return [entry for entry in _tallies if entry[0] == threading.get_ident()] or _tallies


class Call:
    """An operation that the program called, while it runs."""

    def __init__(self, name: str, args: tuple[Any, ...] = ()) -> None:
        op = name.partition(".")[0]
        self.op = SPELLINGS.get(op, op)
        self.args = args
        # The latest copy and its result, until it is known whether a reshape made it.
        self.latest: tuple[Copy, Tensor] | None = None

    def __enter__(self) -> "Call":
        self._outer, _running.call = _running.call, self
        return self

    def __exit__(self, *_: object) -> None:
        _running.call = self._outer

    def site(self) -> Site | None:
        thread = next((thread for thread, _ in _watchers()), threading.get_ident())
        frame = sys._getframe() if thread == threading.get_ident() else sys._current_frames().get(thread)
        line = _frames.users_line(frame)
        is_backward = torch._C._current_graph_task_id() >= 0
        return line and Site(*line, f"{self.op} in backward" if is_backward else self.op)

    def returned(self, result: Any) -> None:
        """Notes the results whose strides no view explains, since a kernel chose them."""
        for tensor in result if isinstance(result, list | tuple) else [result]:
            if _is_disordered(tensor) and not self._was_given(tensor) and not _is_known(tensor):
                _remember(tensor, self._inherited(tensor) or Step(_layout(tensor), self.site()))

    def viewed(self, source: Tensor, result: Tensor, code: str) -> None:
        layout, parent = _layout(result), self._step(source)
        _remember(result, parent if parent.layout == layout else parent.then(code, layout, self.site()))

    def _was_given(self, tensor: Tensor) -> bool:
        return any(tensor is arg for arg in self.args)

    def _step(self, tensor: Tensor) -> Step:
        steps, (exact, alike) = _steps.get(tensor.untyped_storage(), {}), _keys(tensor)
        return steps.get(exact) or steps.get(alike) or self._inherited(tensor) or Step(_layout(tensor))

    def _inherited(self, tensor: Tensor) -> Step | None:
        """The step of a tensor that this operation computed, if it has the order of axes of an argument."""
        if tensor.is_contiguous() or self._was_given(tensor):
            return None
        layout = _layout(tensor)
        for arg in self.args:
            if _is_disordered(arg) and arg.shape == tensor.shape and _order(_layout(arg)) == _order(layout):
                return self._step(arg).then(KEEPS_ORDER, layout, self.site())
        return None

    def copied(self, source: Tensor, result: Tensor, changes_layout: bool) -> None:
        devices = str(source.device), str(result.device)
        if devices[0] != devices[1]:
            kind, code = "device", ""
        elif source.dtype != result.dtype:
            kind, code = "dtype", f".to({result.dtype})"
        else:
            kind, code = "layout", _packing(result)
        # Kernels convert the numbers that they are given as tensors of no axes.
        is_number = kind == "dtype" and source.dim() == 0 and self.op != "to"
        is_void = result.numel() == 0 or (kind == "device" and result.is_meta)
        if is_number or is_void or (kind == "layout" and not changes_layout) or not (site := self.site()):
            return
        copy = Copy(site, kind, result.numel() * result.element_size(), self._step(source), code, devices)
        self.latest = (copy, result) if kind == "layout" else None
        for _, tally in _watchers():
            tally.add(copy)


Observe = Callable[[Call, str, Tensor, tuple[Any, ...], Tensor], None]


def within_call(name: str, first: Tensor, args: tuple[Any, ...], result: Tensor) -> None:
    if _is_plain(first) and _is_plain(result):
        INNER[name](_running.call or Call(name), name.partition(".")[0], first, args, result)


def _on_new_copy(call: Call, _op: str, source: Tensor, _args: tuple[Any, ...], result: Tensor) -> None:
    call.copied(source, result, _layout(source).long_axes() != _layout(result).long_axes())


def _on_write(call: Call, _op: str, target: Tensor, args: tuple[Any, ...], _result: Tensor) -> None:
    """Kernels such as `cat` and `addmm` write their results by `copy_`. That changes no layout, unlike the user's."""
    if _is_plain(source := args[0]):
        is_whole = source.shape == target.shape and 0 not in source.stride()
        call.copied(
            source, target, call.op == "copy_" and is_whole and _order(_layout(source)) != _order(_layout(target))
        )


def _on_view(call: Call, op: str, source: Tensor, args: tuple[Any, ...], result: Tensor) -> None:
    # A reshape that finds no view is a clone followed by this.
    if op == "_unsafe_view" and call.latest and call.latest[1] is source:
        call.latest[0].reshaped, call.latest = tuple(result.shape), None
    if not result.is_contiguous():
        call.viewed(source, result, _spelling(op, source, args, result))


VIEWS = "diagonal expand permute select.int slice.Tensor squeeze squeeze.dim squeeze.dims transpose.int unfold"
VIEWS += " unsqueeze view _reshape_alias _unsafe_view"

# What is noted of each operation that is seen at any depth.
INNER: dict[str, Observe] = {"clone": _on_new_copy, "_to_copy": _on_new_copy, "copy_": _on_write}
INNER |= dict.fromkeys(VIEWS.split(), _on_view)


def _spelling(op: str, source: Tensor, args: tuple[Any, ...], result: Tensor) -> str:
    if op == "slice":
        axis, start, stop, step = [*args, *SLICE_DEFAULTS[len(args) :]]
        start, stop, step = slice(start, stop, step).indices(source.shape[axis])
        bounds = f"{start or ''}:{stop if stop < source.shape[axis] else ''}{f':{step}' if step > 1 else ''}"
        return f"[{':, ' * (axis % source.dim())}{bounds}]"
    if op.startswith("_"):
        op, args = "reshape", tuple(result.shape)
    numbers = args[0] if len(args) == 1 and isinstance(args[0], list) and op != "squeeze" else args
    return f".{op}({', '.join(map(str, numbers))})"


def _packing(result: Tensor) -> str:
    """What asks for a copy with the result's order of axes."""
    if result.is_contiguous():
        return ".contiguous()"
    for memory_format in (torch.channels_last, torch.channels_last_3d):
        if result.is_contiguous(memory_format=memory_format):
            return f".contiguous(memory_format={memory_format})"
    return f".permute({_layout(result).memory_order()}).contiguous()"


def _is_plain(value: object) -> bool:
    return isinstance(value, Tensor) and _torch.unsupported_kind(value) is None


def _is_disordered(value: Any) -> bool:
    return _is_plain(value) and not value.is_contiguous()


def _layout(tensor: Tensor) -> Layout:
    return Layout(_torch.dtype_name(tensor.dtype), tuple(tensor.shape), tuple(tensor.stride()))


def _order(layout: Layout) -> list[int]:
    return [axis for axis in layout.memory_order() if layout.shape[axis] > 1]


def _keys(tensor: Tensor) -> tuple[Hashable, Hashable]:
    """One for this very tensor, and one that also finds it after `detach`, which goes by unseen."""
    place = (_layout(tensor), tensor.storage_offset())
    return (place, tensor._cdata), place


def _is_known(tensor: Tensor) -> bool:
    return _keys(tensor)[0] in _steps.get(tensor.untyped_storage(), {})


def _remember(tensor: Tensor, step: Step) -> None:
    steps = _steps.setdefault(tensor.untyped_storage(), {})
    if len(steps) > MAX_VIEWS:
        steps.clear()
    steps.update(dict.fromkeys(_keys(tensor), step))
