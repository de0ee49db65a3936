"""Seeing PyTorch's operations, and those that its kernels call, without changing what any of them does.

A `TorchDispatchMode` misses the copies inside a kernel, and makes some operators take other paths. So this uses two
dispatch keys that PyTorch leaves free, and turns them on for one thread. They come before autograd and autocast.
OUTER sees each operation that the program calls, and is off while that runs. INNER stays on, and sees only copies
and views, at any depth.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import _observer
from ._copies import Tally

OUTER, INNER = "TESTING_ONLY_GenericMode", "TESTING_ONLY_GenericWrapper"

# PyTorch makes a Parameter or another subclass of these results, and cannot once they have been in Python.
UNSEEN = "alias detach detach_ empty.memory_format lift_fresh to.device to.dtype to.dtype_layout to.other"
# These are given numbers as tensors, which Python cannot pass on.
UNSEEN += " result_type.Tensor result_type.Scalar"

_C: Any = torch._C
_EVAL_FRAME = _C._dynamo.eval_frame
_KEYS = {name: _C._dispatch_key_parse(name) for name in (OUTER, INNER)}
_KEY_SETS = {name: _C.DispatchKeySet(key) for name, key in _KEYS.items()}
_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_registering = threading.Lock()


@contextlib.contextmanager
def watching(tally: Tally) -> Iterator[None]:
    with _registering:
        _register()
    outer, inner = (_C._IncludeDispatchKeyGuard(key) for key in _KEYS.values())
    with _observer.counting(tally), outer, inner:
        yield


@functools.cache
def _register() -> list[Any]:
    """The kernels last as long as the libraries that are returned, and do nothing while the keys are off."""
    library: Any = torch.library
    every, aten = library.Library("_", "IMPL"), library.Library("aten", "IMPL")
    for key in _KEYS:
        every.fallback(library.fallthrough_kernel, key)
    # One fallback in Python would do for all of these, but PyTorch cannot call one under a TorchDispatchMode.
    names = (name.removeprefix("aten::") for name in _C._dispatch_get_all_op_names() if name.startswith("aten::"))
    for name in set(names).difference(UNSEEN.split()):
        aten.impl(name, functools.partial(_kernel, _outer, name), OUTER)
    for name in _observer.INNER:
        aten.impl(name, functools.partial(_kernel, _inner, name), INNER)
    skip = _EVAL_FRAME._FrameAction.SKIP
    _EVAL_FRAME.set_code_exec_strategy(_kernel.__code__, _EVAL_FRAME._FrameExecStrategy(skip, skip))
    return [every, aten]


@functools.cache
def _op(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _kernel(run: Callable[..., Any], name: str, /, *args: Any, **kwargs: Any) -> Any:
    """torch.compile is told to leave this alone, and all that it calls."""
    # `__torch_function__` has had its turn, on the way in from Python.
    with _C.DisableTorchFunction():
        return run(name, args, kwargs)


def _outer(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with _C._ExcludeDispatchKeyGuard(_KEY_SETS[OUTER]), _observer.Call(name, args) as call:
        result = _op(name)(*args, **kwargs)
        call.returned(result)
    return result


def _inner(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    first, *rest = args
    with _C._ExcludeDispatchKeyGuard(_KEY_SETS[INNER]):
        if type(first) in _NUMBER_DTYPES:
            # The 2 of `x * 2` is a tensor to the kernels, and arrives here as a number.
            return _op(name)(torch.tensor(first, dtype=_NUMBER_DTYPES[type(first)], device="cpu"), *rest, **kwargs)
        result = _op(name)(*args, **kwargs)
        _observer.within_call(name, first, tuple(rest), result)
    return result
