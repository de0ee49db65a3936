"""Anything with `__dlpack__` as a view. The capsule is read here, so no library is needed."""

import ctypes
from typing import Any

from ._view import Unsupported, View, item_size, row_major, span

CPU = 1
# Device types whose memory the host can read: its own, and CUDA's and ROCm's pinned memory.
ON_HOST = {CPU, 3, 11}
DEVICES = {2: "cuda", 4: "opencl", 7: "vulkan", 8: "metal", 10: "rocm", 13: "cuda", 14: "oneapi"}
DTYPES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}
DTYPES |= {10: "float8_e4m3fn", 12: "float8_e5m2"}
READ_ONLY = 1


class Tensor(ctypes.Structure):
    """`DLTensor`, with its inner structures written out."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Versioned(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _export(exporter: Any, is_on_host: bool) -> object:
    if not is_on_host:
        return exporter.__dlpack__(max_version=(1, 0), dl_device=(CPU, 0), copy=True)
    try:
        return exporter.__dlpack__(max_version=(1, 0))
    except TypeError:
        # Before version 1, the method took no such argument.
        return exporter.__dlpack__()


def view(exporter: Any) -> View:
    kind, index = exporter.__dlpack_device__() if hasattr(exporter, "__dlpack_device__") else (CPU, 0)
    # The capsule is never marked as used, so it frees the tensor when the view lets go of it.
    capsule = _export(exporter, kind in ON_HOST)
    name = _name(capsule)
    if name == b"dltensor_versioned":
        managed = Versioned.from_address(_pointer(capsule, name))
        if managed.major != 1:
            raise Unsupported(f"a tensor in version {managed.major} of DLPack")
        tensor, read_only = managed.tensor, bool(managed.flags & READ_ONLY)
    else:
        tensor, read_only = Tensor.from_address(_pointer(capsule, b"dltensor")), False
    if tensor.device_type not in ON_HOST:
        raise Unsupported("a tensor that its library does not copy to the host")
    if tensor.code not in DTYPES or tensor.lanes != 1:
        raise Unsupported(f"a tensor of a dtype that tx lacks, DLPack's code {tensor.code}")
    dtype, shape = DTYPES[tensor.code].format(tensor.bits), tuple(tensor.shape[: tensor.ndim])
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else row_major(shape)
    size, address = item_size(dtype), (tensor.data or 0) + tensor.byte_offset
    storage = span(address, shape, [stride * size for stride in strides], size)
    # JAX, CuPy and the array API standard all follow NumPy.
    found = View(dtype, shape, strides, address, storage, capsule, "numpy", read_only=read_only)
    if kind not in ON_HOST:
        found.device = f"{DEVICES.get(kind, f'device{int(kind)}')}:{index}"
        found.note = "has the strides of the copy that its library made on the host"
    return found
