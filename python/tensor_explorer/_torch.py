"""PyTorch's tensors as views."""

import functools
from collections.abc import Iterable

import torch

from ._view import Unsupported, View, item_size, read_host

# What crosses from a device at a time, so that a large tensor needs little host memory.
DOWNLOAD_CHUNK = 64 << 20


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def unsupported_kind(tensor: torch.Tensor) -> str | None:
    """What the tensor is, unless it is one strided storage."""
    if tensor.is_nested:
        return "a nested tensor"
    if tensor.is_quantized:
        return "a quantised tensor"
    if tensor.layout != torch.strided:
        layout = str(tensor.layout).removeprefix("torch.")
        return "a sparse tensor" if layout.startswith("sparse") else f"a tensor in the layout {layout}"
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "a tensor inside a torch.func transform"
    return _unsupported_class(type(tensor))


@functools.lru_cache
def _unsupported_class(kind: type[torch.Tensor]) -> str | None:
    if kind.__module__.startswith("torch.distributed"):
        return f"a distributed tensor ({kind.__name__})"
    if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"a tensor that holds no plain values ({kind.__name__})"
    if issubclass(kind, torch.nn.UninitializedParameter | torch.nn.UninitializedBuffer):
        return "a parameter that is not initialised yet"
    return None


def view(tensor: torch.Tensor) -> View:
    if kind := unsupported_kind(tensor):
        raise Unsupported(kind)
    dtype, note = dtype_name(tensor.dtype), None
    size = item_size(dtype)
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.detach().resolve_conj().resolve_neg()
        note = "is a copy, with its pending conjugation or negation applied"
    storage, is_on_host = tensor.untyped_storage(), tensor.device.type == "cpu"
    start = storage.data_ptr() if is_on_host else 0
    found = View(
        dtype=dtype,
        shape=tuple(tensor.shape),
        strides=tuple(tensor.stride()),
        address=start + int(tensor.storage_offset()) * size,
        storage=range(start, start + storage.nbytes()),
        owner=tensor,
        rules="torch",
        device=str(tensor.device),
        packed=lambda: view(tensor.detach().contiguous()),
        note=note,
    )
    if not is_on_host:
        found.space = storage._cdata
        found.read = None if tensor.is_meta else functools.partial(_download, storage)
    return found


def _download(storage: torch.UntypedStorage, start: int, stop: int) -> Iterable[memoryview]:
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    for first in range(start, stop, DOWNLOAD_CHUNK):
        piece = whole[first : min(stop, first + DOWNLOAD_CHUNK)].cpu()
        yield from read_host(piece.data_ptr(), piece.data_ptr() + piece.numel())
