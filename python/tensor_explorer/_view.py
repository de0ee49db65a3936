"""A tensor of any library, as a layout over some memory."""

import ctypes
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

# Each of tx's dtypes, with its item size and its name in safetensors, which lacks complex128.
DTYPES = {
    "bool": (1, "BOOL"),
    "int8": (1, "I8"),
    "int16": (2, "I16"),
    "int32": (4, "I32"),
    "int64": (8, "I64"),
    "uint8": (1, "U8"),
    "uint16": (2, "U16"),
    "uint32": (4, "U32"),
    "uint64": (8, "U64"),
    "float8_e4m3fn": (1, "F8_E4M3"),
    "float8_e5m2": (1, "F8_E5M2"),
    "float16": (2, "F16"),
    "bfloat16": (2, "BF16"),
    "float32": (4, "F32"),
    "float64": (8, "F64"),
    "complex64": (8, "C64"),
    "complex128": (16, "F64"),
}

MAX_RANK = 64

Reader = Callable[[int, int], Iterable[memoryview]]


class Unsupported(Exception):
    """An object that tx cannot show. The message says what it is: "a sparse tensor"."""


def item_size(dtype: str) -> int:
    if dtype not in DTYPES:
        raise Unsupported(f"a tensor of a dtype that tx lacks, {dtype}")
    return DTYPES[dtype][0]


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def span(address: int, shape: Sequence[int], byte_strides: Iterable[int], size: int) -> range:
    """The addresses from the lowest that a layout touches to just past the highest."""
    if 0 in shape:
        return range(address, address)
    reaches = [(length - 1) * stride for length, stride in zip(shape, byte_strides, strict=True)]
    return range(address + sum(min(0, r) for r in reaches), address + sum(max(0, r) for r in reaches) + size)


def read_host(start: int, stop: int) -> Iterable[memoryview]:
    return [memoryview((ctypes.c_char * (stop - start)).from_address(start))] if stop > start else []


@dataclass(eq=False)
class View:
    dtype: str
    shape: tuple[int, ...]
    # In elements.
    strides: tuple[int, ...]
    # That of the first element.
    address: int
    # The addresses of the whole storage.
    storage: range
    # What keeps those addresses valid.
    owner: object
    rules: str
    device: str = "cpu"
    # Two addresses can be compared only within one space. All host memory is one.
    space: Hashable = None
    # None where there is no data.
    read: Reader | None = read_host
    # Gives the same values in row-major order, where the library can.
    packed: "Callable[[], View] | None" = None
    read_only: bool = False
    # How it differs from the original, if it had to.
    note: str | None = None

    def __post_init__(self) -> None:
        if len(self.shape) > MAX_RANK:
            raise Unsupported(f"a tensor of {len(self.shape)} axes, past the limit of {MAX_RANK}")
        if self.span and not self.storage.start <= self.span.start < self.span.stop <= self.storage.stop:
            raise Unsupported("a tensor whose storage has been freed or shrunk")

    @property
    def item_size(self) -> int:
        return item_size(self.dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.item_size

    @property
    def span(self) -> range:
        size = self.item_size
        return span(self.address, self.shape, (stride * size for stride in self.strides), size)

    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return 0 in self.shape or all(size == 1 or stride == wanted for size, stride, wanted in axes)

    def values(self) -> Iterable[memoryview]:
        """The bytes of the elements in row-major order. Each piece is valid until the next is asked for."""
        packed = self.packed() if self.packed and not self.is_contiguous() else self
        assert packed.read and packed.is_contiguous()
        yield from packed.read(packed.span.start, packed.span.stop)
