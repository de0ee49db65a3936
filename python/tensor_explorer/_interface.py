"""NumPy's arrays, and anything else with `__array_interface__`, as views."""

import ctypes
import sys
from typing import Any

from ._view import Unsupported, View, item_size, row_major, span

KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}


def numpy_view(original: Any) -> View:
    numpy = sys.modules["numpy"]
    array = numpy.asarray(original)
    size, note = item_size(array.dtype.name), None
    if not array.dtype.isnative:
        array, note = array.astype(array.dtype.newbyteorder("=")), "is a copy in native byte order"
    elif any(stride % size for length, stride in zip(array.shape, array.strides, strict=True) if length > 1):
        array, note = array.copy(), f"is a copy, since its strides {array.strides} are no multiples of {size} bytes"
    elif hasattr(type(original), "mask"):
        note = "is shown without its mask"
    return View(
        dtype=array.dtype.name,
        shape=array.shape,
        strides=tuple(stride // size for stride in array.strides),
        address=array.ctypes.data,
        storage=_storage(array),
        owner=array,
        rules="numpy",
        packed=lambda: numpy_view(array.copy()),
        read_only=not array.flags.writeable,
        note=note,
    )


def _storage(array: Any) -> range:
    """The memory of the array and of all that it is a view of."""
    spans, ndarray = [], type(array)
    while array is not None:
        if isinstance(array, ndarray):
            spans.append(span(array.ctypes.data, array.shape, array.strides, array.itemsize))
        array = getattr(array, "base", None)
    return range(min(part.start for part in spans), max(part.stop for part in spans))


def view(exporter: Any) -> View:
    interface = exporter.__array_interface__
    typestr, shape, data = interface["typestr"], tuple(interface["shape"]), interface.get("data")
    if typestr[1] not in KINDS or typestr[0] == ">":
        raise Unsupported(f"an array of a dtype that tx lacks, {typestr}")
    dtype = "bool" if typestr[1] == "b" else f"{KINDS[typestr[1]]}{int(typestr[2:]) * 8}"
    size = item_size(dtype)
    strides = interface.get("strides") or [stride * size for stride in row_major(shape)]
    if any(stride % size for stride in strides):
        raise Unsupported(f"an array whose strides {strides} are no multiples of {size} bytes")
    if isinstance(data, tuple):
        (address, read_only), owner = data, (exporter, interface)
        storage = span(address, shape, strides, size)
    else:
        buffer = memoryview(exporter if data is None else data)
        # ctypes gives the address of a writable buffer only.
        read_only, memory = buffer.readonly, ctypes.c_char * buffer.nbytes
        held = memory.from_buffer_copy(buffer) if read_only else memory.from_buffer(buffer)
        storage = range(ctypes.addressof(held), ctypes.addressof(held) + buffer.nbytes)
        address, owner = storage.start + interface.get("offset", 0), (exporter, held)
    steps = tuple(stride // size for stride in strides)
    return View(dtype, shape, steps, address, storage, owner, "numpy", read_only=bool(read_only))
